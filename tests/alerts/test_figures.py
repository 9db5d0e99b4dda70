"""The figures, against counts by hand and the reference counts of real ICU records."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from statsmodels.stats.proportion import proportion_confint

from clinaudit import alerts, parse_protocol
from clinaudit.alerting.resampling import Resampling
from clinaudit.examples import ward


def counts(estimate):
    return estimate["k"], estimate["n"]


def test_events_are_counted_by_who_catches_them(run):
    result = run()
    model = result["models"]["risk"]
    assert model["events"] == {"kept": 1, "newly_missed": 1, "newly_caught": 1, "still_missed": 1}
    assert result.events.loc["risk"].tolist() == [1, 1, 1, 1]
    assert [counts(model[x]) for x in ("events_kept", "events_caught", "all_events_caught")] == [
        (1, 2),
        (2, 4),
        (2, 7),
    ]
    interval = model["all_events_caught"]["low"], model["all_events_caught"]["high"]
    assert interval == pytest.approx(proportion_confint(2, 7, method="wilson"))
    assert model["flagged_late"] == 1
    events = result["events"]
    assert (events["total"], events["scored"], events["later"]) == (7, 4, 1)
    assert events["why_unscored"] == {"no_rows": 1, "before_first_score": 1, "after_gap": 1}


def test_burden_counts_the_rows_and_the_time_before_an_event(run):
    result = run()
    # Four stays are at risk for five hours, and three for six.
    assert result["cohort"] == {
        "rows": 48,
        "unplaced": 0,
        "from_event_on": 10,
        "at_risk": 38,
        "stays": 7,
        "event_free_stays": 2,
        "patients": 7,
        "patient_days": pytest.approx(38 / 24),
    }
    burden = result["models"]["risk"]["burden"]
    assert (burden["alerts"], result["protocol"]["burden"]["alerts"]) == (7, 4)
    assert burden["per_100_patient_days"]["value"] == pytest.approx(700 / (38 / 24))
    assert (burden["per_event_caught"]["value"], burden["alert_ratio"]["value"]) == (3.5, 1.75)
    assert counts(burden["event_free_stays_alerted"]) == (1, 2)


@pytest.mark.parametrize(("snooze", "model", "protocol"), [(1, 7, 4), ("2h", 6, 3), (5, 4, 3)])
def test_a_snooze_silences_flags_until_it_ends(run, snooze, model, protocol):
    result = run(snooze=snooze)
    assert result["models"]["risk"]["burden"]["alerts"] == model
    assert result["protocol"]["burden"]["alerts"] == protocol
    assert result["models"]["risk"]["events"]["kept"] == 1


def test_an_event_whose_flags_are_all_snoozed_is_counted_and_warned_of(run):
    result = run(threshold=0.3, snooze=4)
    assert result["models"]["risk"]["silenced"] == 1
    assert any("longer than the window" in x for x in result["warnings"])


def test_lead_time_is_paired_on_the_events_that_both_catch(run):
    result = run()
    lead = result["models"]["risk"]["lead_time"]
    assert (lead["median"]["value"], result["protocol"]["lead_time"]["median"]["value"]) == (2, 2.5)
    assert [lead["paired"][x]["value"] for x in ("model", "protocol", "difference")] == [1, 3, -2]
    ahead = {x["lead"]: x["events_caught"]["k"] for x in lead["ahead"]}
    assert [ahead[x] for x in (0, 1, 1.25, 3)] == [2, 2, 1, 1]


def test_the_matched_thresholds(run):
    matched = run()["models"]["risk"]["matched"]
    # Five risks are tied at 0.6, so the next threshold down would exceed the protocol's 4 alerts.
    assert (matched["burden"]["threshold"], matched["burden"]["burden"]["alerts"]) == (0.7, 1)
    assert (matched["catch"]["threshold"], matched["catch"]["events_caught"]["k"]) == (0.5, 2)
    assert matched["reasons"] == {"stays": "the protocol alerts no event-free stay"}


def test_the_threshold_that_alerts_as_many_event_free_stays(run, scores):
    # The protocol now alerts the quiet stay, so the model may alert the noisy one, and no other.
    data = scores.assign(pulse=scores["pulse"].mask(scores["stay"] == "quiet", 130))
    point = run(data=data)["models"]["risk"]["matched"]["stays"]
    assert (point["threshold"], point["events_caught"]["k"]) == (0.2, 4)
    assert counts(point["burden"]["event_free_stays_alerted"]) == (1, 2)


def test_where_no_threshold_matches_the_reason_is_given(run, scores):
    constant = run(data=scores.assign(risk=0.4))
    assert constant["models"]["risk"]["matched"]["burden"] is None
    assert "highest risk alone" in constant.summary()
    silent = run(data=scores.assign(pulse=80))
    assert set(silent["models"]["risk"]["matched"]["reasons"]) == {"burden", "catch", "stays"}
    assert "too_little_data" in [x["code"] for x in silent["findings"]]
    assert "None: the protocol raises no alert" in silent.to_html()


def test_no_scored_event_is_no_reassurance(run, events):
    result = run(events=events.assign(hour=50))
    assert [x["code"] for x in result["findings"]][:2] == ["misses_events", "unscored_events"]
    assert "no event has a score in its window" in result.to_html()


def test_a_blank_risk_raises_no_alert_and_is_counted(run, scores):
    model = run(data=scores.assign(risk=scores["risk"].mask(scores["stay"] == "kept")))
    model = model["models"]["risk"]
    assert (model["events"]["newly_missed"], counts(model["missing_risk"])) == (2, (5, 38))


def test_fractions_of_time_meet_their_limits(run, scores, events):
    tenths = {"data": scores.assign(hour=scores["hour"] / 10 + 0.3), "time_unit": None}
    result = run(events=events.assign(hour=events["hour"] / 10 + 0.3), window=0.3, **tenths)
    assert result["models"]["risk"]["events"] == run()["models"]["risk"]["events"]
    assert result["protocol"]["burden"]["per_100_patient_days"]["value"] is None
    assert "per 100 stays" in result.summary()


def test_groups_follow_the_first_score_and_add_up(run, scores):
    unit = np.where((scores["hour"] == 0) & scores["stay"].isin(["lost", "noisy"]), "east", "west")
    result = run(data=scores.assign(unit=unit).sample(frac=1, random_state=0), groups="unit")
    east, west = result["models"]["risk"]["groups"]["unit"].values()
    assert (east["stays"], west["stays"]) == (2, 5)
    assert (counts(east["events_kept"]), counts(east["events_kept_elsewhere"])) == ((0, 1), (1, 1))
    assert east["per_100_patient_days"]["value"] == pytest.approx(500 / (11 / 24))
    assert counts(result["protocol"]["groups"]["unit"]["west"]["events_caught"]) == (1, 3)


def test_repeated_patients_widen_the_intervals():
    scores, events = ward.scores().assign(flag=lambda x: x["age"] > 60), ward.events()
    copies = [
        pd.concat(x.assign(patient=x["stay"], stay=x["stay"] + y) for y in "abcd")
        for x in (scores, events)
    ]
    options = {"encounter": "stay", "time": "time", "window": "12h", "protocol_column": "flag"}
    options |= {"risks": "risk", "threshold": 0.05}
    once = alerts(scores, events=events, **options).figures.loc["risk"].loc["own"]
    fourfold = alerts(copies[0], events=copies[1], patient="patient", **options)
    fourfold = fourfold.figures.loc["risk"].loc["own"]
    assert fourfold["value"].to_numpy() == pytest.approx(once["value"].to_numpy())
    widths = (fourfold["high"] - fourfold["low"]) / (once["high"] - once["low"])
    assert widths.between(0.8, 1.25).all(), widths


def test_pooled_patients_give_the_interval_of_the_delta_method():
    rng = np.random.default_rng(0)
    days = rng.exponential(4, 20_000)
    raised = rng.poisson(days * rng.gamma(0.5, 1, len(days)))
    rate = Resampling(rng.permutation(len(days)), 0).ratio(raised, days, "")
    error = np.sqrt(((raised - rate["value"] * days) ** 2).sum()) / days.sum()
    assert rate["high"] - rate["low"] == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_the_median_has_the_order_statistics_of_the_sign_test():
    values = np.arange(1.0, 101)
    median = Resampling(values, 0).median(values, values > 0, "")
    rank = binom.ppf(0.025, 100, 0.5)
    assert (median["low"], median["high"]) == (rank, 101 - rank)


def test_the_gain_at_equal_burden_allows_for_its_threshold():
    """One long stay holds most of the protocol's alerts, so the threshold rests on that stay."""
    rng = np.random.default_rng(0)
    hours = np.r_[np.full(400, 5), 600]
    stay = np.repeat(np.arange(len(hours)), hours)
    scores = pd.DataFrame({"stay": stay, "hour": np.arange(len(stay)) - 5 * stay})
    scores = scores.assign(risk=rng.random(len(stay)), flag=(stay == 400) | (stay % 7 == 0))
    options = {"events": {"stay": range(300), "hour": [5] * 300}, "window": 2, "risks": "risk"}
    options |= {"encounter": "stay", "time": "hour", "protocol_column": "flag"}
    chosen = alerts(scores, threshold=0.5, **options)["models"]["risk"]["matched"]["burden"]
    given = alerts(scores, threshold=chosen["threshold"], **options)["models"]["risk"]
    assert given["caught_difference"]["value"] == chosen["caught_difference"]["value"]
    assert given["caught_difference"]["low"] > 0.3 > chosen["caught_difference"]["low"] + 0.1


def test_an_example_protocol_with_several_alerting_outcomes(cli):
    protocol = parse_protocol(cli("example", "news2").stdout)
    scores, long = ward.scores()[:3000], ward.observations()
    options = {"events": ward.events(), "encounter": "stay", "time": "time", "window": "12h"}
    options |= {"risks": "risk", "threshold": 0.05, "protocol": protocol, "carry": "8h"}
    result = alerts(scores, observations=long, positive=["medium", "high"], **options)
    table = scores.assign(time=pd.to_datetime(scores["time"])).sort_values("time")
    for name, rows in long.assign(time=pd.to_datetime(long["time"])).groupby("parameter"):
        rows = rows[["stay", "time", "value"]].rename(columns={"value": name}).sort_values("time")
        table = pd.merge_asof(table, rows, on="time", by="stay", tolerance=pd.Timedelta("8h"))
    outcome, found = protocol.apply(table)["outcome"], result["protocol"]
    assert found["burden"]["alerts"] == outcome.isin(["medium", "high"]).sum() > 50
    assert found["abstained"] == outcome.isna().sum() > 0


@pytest.mark.parametrize(
    ("threshold", "flagged", "changes"),
    [(0.03, 18_045, [116, 33, 199, 31]), (0.02, 27_587, [132, 17, 215, 15])],
)
def test_real_icu_records(shared, cli_json, threshold, flagged, changes):
    icu = shared / "data" / "icu"
    result = cli_json(
        *("alerts", icu / "scores.csv.gz", "--protocol", shared / "cases" / "shock_index.yaml"),
        *("--events", icu / "events.csv", "--observations", icu / "observations.csv.gz"),
        *("--encounter", "stay", "--time", "minute", "--window", 720, "--carry", 240),
        *("--risk", "risk", "--threshold", threshold),
    )
    protocol, model = result["protocol"], result["models"]["risk"]
    assert (result["events"]["total"], result["events"]["scored"]) == (485, 379)
    assert result["cohort"]["at_risk"] == 172_110
    assert (protocol["burden"]["rows_flagged"], protocol["abstained"]) == (17_526, 8_977)
    assert counts(protocol["burden"]["event_free_stays_alerted"]) == (1_835, 3_511)
    assert (model["burden"]["rows_flagged"], list(model["events"].values())) == (flagged, changes)
    assert protocol["lead_time"]["median"]["value"] == 265
    if threshold == 0.03:
        assert model["burden"]["event_free_stays_alerted"]["k"] == 2_881
        assert model["lead_time"]["median"]["value"] == 213
        assert result["findings"][0]["code"] == "misses_events"
