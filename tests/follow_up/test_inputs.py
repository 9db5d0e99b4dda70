"""The ways in which tables record follow-up, and the message for each mistake."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

from clinaudit import InputError, parse_protocol
from clinaudit.cohort import follow_up
from clinaudit.learning import study

RULES = "format: 1\nrules:\n  - {if: x >= 7, then: 1}\n  - {if: x <= 3, then: 0}\n"
DATES = {"time": ["start", "end"], "horizon": "5y"}


@pytest.fixture
def dated(table):
    days = (table["years"] * 365.25).round()
    start = pd.Timestamp("2010-03-01") + pd.to_timedelta(np.arange(len(table)), unit="D")
    return table.assign(days=days, start=start, end=start + pd.to_timedelta(days, unit="D"))


def figures(result):
    model = result["models"]["risk"]
    return model["changes"], model["relative"], model["calibration"], model["performance"]


def test_every_way_to_write_the_time_gives_the_same_figures(run, dated, tmp_path):
    expected = figures(run(dated, time="days", horizon=1826))
    dated = dated.assign(length=dated["end"] - dated["start"], zero=100, last=dated["days"] + 100)
    dated.to_parquet(parquet := tmp_path / "cohort.parquet")
    dated.to_csv(csv := tmp_path / "cohort.csv", date_format="%d/%m/%Y", float_format="%.17g")
    for data, options in (
        (dated, DATES),
        (csv, {"time": "start,end", "horizon": "60mo"}),
        (parquet, {"time": "length", "horizon": datetime.timedelta(1826)}),
        (dated, {"time": dated["length"], "horizon": "5y"}),
        (dated, {"time": ["zero", "last"], "horizon": "5y", "time_unit": "days"}),
    ):
        result = run(data, **options)
        assert figures(result)[:2] == expected[:2]
        assert "by day 1,826" in result.summary()


def test_a_horizon_is_converted_to_the_times_unit(run, table):
    result = run(table.assign(t=table["years"] * 12), time="t", horizon="5y", time_unit="mo")
    assert figures(result) == figures(run(table))
    assert "by month 60" in result.summary()


@pytest.mark.parametrize(
    ("censoring", "event", "warned"), [(1, 2, True), (1, 0, True), ("Alive", "Dead", False)]
)
def test_a_protocols_1_is_a_flag_however_the_event_is_coded(run, table, censoring, event, warned):
    recoded = table.assign(status=table["status"].map({0: censoring, 1: event}))
    result = run(recoded, positive=event)
    assert figures(result) == figures(run(table))
    assert any("'1' as censoring" in x for x in result["warnings"]) == warned


def test_a_study_reads_the_codes_as_an_audit_does(table):
    protocol = parse_protocol(RULES.replace("7", "0.4").replace("3", "-0.3"))
    options = {"protocol": protocol, "time": "years", "event": "status", "horizon": 5}
    options |= {"estimator": "logistic", "alphas": [1], "leaves": [2], "folds": 2, "repeats": 1}
    usual = study(table[["x", "years", "status"]], **options)
    recoded = study(table[["x", "years"]].assign(status=1 - table["status"]), positive=0, **options)
    assert recoded["alphas"] == usual["alphas"]


def test_a_protocol_may_use_the_events_own_words(run, table):
    words = {0: "Alive", 1: "Dead"}
    worded = table.assign(**{x: table[x].map(words) for x in ("status", "rule")})
    assert figures(run(worded, positive="Dead")) == figures(run(table))


def test_a_column_that_is_named_for_censoring_is_queried(run, table):
    result = run(table.assign(CNSR=1 - table["status"]), event="CNSR")
    assert any("suggests the reverse. If so, add positive='0'" in x for x in result["warnings"])


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("years", -1, "'years', row 3: the follow-up time is negative"),
        ("years", np.nan, "'years', row 3: the time is missing"),
        ("years", np.inf, "row 3: 'inf' is not a number"),
        ("years", "5+", "row 3: the time written as '#\\+' is not a number"),
        ("status", np.nan, "'status', row 3: the event is blank"),
        ("status", 2, "'2' is neither the event .* add competing='2'"),
        ("risk", 35, "row 3: a risk of 35 is outside 0 to 1"),
    ],
)
def test_a_bad_cell_is_named(run, table, column, value, message):
    cells = table[column].astype(object).mask(table.index == 3, value).infer_objects()
    with pytest.raises(InputError, match=message):
        run(table.assign(**{column: cells}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": None}, "Add `horizon`"),
        ({"truth": "status", "time": "years"}, "take the place of `truth`"),
        ({"truth": "status", "time_unit": "days"}, "`time_unit` goes with `time`"),
        ({"horizon": 0}, "above 0, such as 5; got '0'"),
        ({"horizon": "soon"}, "above 0, such as 5; got 'soon'"),
        ({"horizon": "5y"}, "plain numbers.* `time_unit`"),
        ({"time_unit": "m"}, "has the unit 'm'"),
        ({"horizon": 20}, "Nobody was followed to the horizon. Choose an earlier one"),
        ({"horizon": 1826}, "Nobody was followed .* in the same unit"),
        ({"time": "days", "horizon": 0.5}, "None of the 80 events comes by then"),
        ({"competing": 1}, "not those of the event itself"),
        ({"positive": "dead"}, "never the event's code, 'dead'"),
        ({"time": "status"}, "`event` another"),
        ({"time": "end"}, "holds dates. Give `time` two columns"),
        ({"time": ["start", "days"]}, "Write all the times in one way"),
        (DATES | {"time": ["end", "start"]}, "ends before it starts"),
        (DATES | {"horizon": 5}, "Write it as 5d, 5mo or 5y"),
        (DATES | {"time_unit": "years"}, "is for plain numbers"),
        ({"features": ["years"]}, "cannot be a feature"),
        ({"groups": "years:2"}, "A group reads 'years'"),
        ({"groups": "site*status"}, "A group reads 'status'"),
        (
            {"protocol": parse_protocol(RULES.replace("x", "years")), "protocol_column": None},
            "reads 'years', which is known only once follow-up has ended",
        ),
    ],
)
def test_a_bad_option_is_explained(run, dated, options, message):
    with pytest.raises(InputError, match=message):
        run(dated, **options)


def test_a_table_past_the_limit_is_refused(run, table, monkeypatch):
    monkeypatch.setattr(follow_up, "MAX_ROWS", 299)
    with pytest.raises(InputError, match="takes up to 299"):
        run(table)


def test_a_competing_code_that_never_occurs_is_queried(run, table):
    assert any("'9' never occurs" in x for x in run(table, competing=9)["warnings"])


@pytest.fixture
def censored(tmp_path, monkeypatch):
    """Risks of 0.2 and 0.5 that are exactly right, with most survivors last seen at 4.9 years."""
    monkeypatch.chdir(tmp_path)
    rows = [
        (x, risk, *end)
        for x, risk, counts in ((1, 0.2, (8, 20, 12)), (8, 0.5, (20, 12, 8)))
        for end, n in zip([(2, 1, 1), (4.9, 0, None), (6, 0, 0)], counts, strict=True)
        for _ in range(n)
    ]
    table = pd.DataFrame(rows, columns=["x", "risk", "years", "died", "dead5"])
    table.to_csv("censored.csv", index=False)
    (tmp_path / "rule.yaml").write_text(RULES)
    return ["audit", "censored.csv", "--protocol", "rule.yaml", "--risk", "risk"]


def test_blank_outcomes_draw_an_offer_that_gives_the_right_figures(cli_json, censored):
    first, second, *_ = cli_json(*censored, "--truth", "dead5")["findings"]
    assert (first["code"], first["severity"]) == ("looks_censored", "high")
    assert second["text"].endswith("Censoring alone may cause that.")
    offer = first["text"].split("replace --truth with ")[1].replace("T.", "5").split()
    result = cli_json(*censored, *offer)
    calibration = result["models"]["risk"]["calibration"]
    assert calibration["observed_expected"]["value"] == pytest.approx(1)
    # The 20 who are followed to the end stand for the 52 who survive.
    brier = (8 * 0.8**2 + 20 * 0.5**2 + 52 / 20 * (12 * 0.2**2 + 8 * 0.5**2)) / 80
    assert calibration["brier"]["value"] == pytest.approx(brier)
    assert round(brier, 4) == 0.2071
    assert "miscalibrated" not in json.dumps(result["findings"])


@pytest.mark.parametrize("layout", [None, "%d/%m/%Y"])
def test_follow_up_between_dates_is_noticed_and_a_hospital_stay_is_not(run, dated, layout):
    dated = dated.drop(columns=["years", "days"])
    if layout:
        dated = dated.assign(**{x: dated[x].dt.strftime(layout) for x in ("start", "end")})
    followed = run(dated.rename(columns={"end": "Last contact"}), truth="status")
    assert "--time 'start,Last contact' --event status" in followed["findings"][0]["text"]
    stays = run(dated.rename(columns={"end": "discharged"}), truth="status")
    assert "looks_censored" not in {x["code"] for x in stays["findings"]}


def test_the_command_names_its_own_flags(cli, censored):
    timed = [*censored, "--time", "years", "--event", "died"]
    assert "Add --horizon" in cli(*timed, code=2).output
    assert "--time-unit can name" in cli(*timed, "--horizon", "5y", code=2).output
