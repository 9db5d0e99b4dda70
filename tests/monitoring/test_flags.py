"""What is flagged and how it is told; and that a later month rewrites nothing."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from clinaudit.monitoring import input_choice


def subjects(result):
    return {(x["period"], x["code"], *x["subject"].values()) for x in result["flags"]}


@pytest.mark.parametrize(
    ("column", "change", "figure", "severity"),
    [
        ("marker", lambda x: np.nan, "missing", "high"),
        ("marker", lambda x: x * 88.4, "low", "high"),
        ("marker", lambda x: x + 0.8, "high", "medium"),
        ("marker", lambda x: 0.0, "middle", "high"),
        ("marker", lambda x: x.mask(x > 1.5, 999), "far", "high"),
        ("marker", lambda x: x.astype(object).mask(x > 1, "see note"), "text", "high"),
        ("ward", lambda x: x.replace("South", "Annexe"), "new_category", "high"),
        ("ward", lambda x: "North", "category", "high"),
    ],
)
def test_a_broken_input_is_named_with_its_month(visits, watch, column, change, figure, severity):
    table = visits(5, 400)
    changed = pd.Series(change(table[column]), table.index)
    result = watch(table.assign(**{column: np.where(table.index < 5, table[column], changed)}))
    assert subjects(result) == {("2024-05-01", "input_changed", column)}
    assert figure in {x["figure"] for x in result["alarms"]}
    first = result["findings"][0]
    assert first["subject"] == {"feature": column, "period": "2024-05-01"}
    assert first["severity"] == severity
    assert [x["code"] for x in result["findings"]].count("input_changed") == 1


@pytest.mark.parametrize(("patients", "named"), [(4, []), (40, ["Annexe"])])
def test_a_new_category_is_named_once_several_patients_share_it(visits, watch, patients, named):
    table = visits(4).assign(who=np.arange(800))
    table.iloc[-160:, [3, 6]] = [["Annexe", 900 + i % patients] for i in range(160)]
    table.iloc[:-160, 6] //= 2
    alarms = watch(table, patient="who")["alarms"]
    assert [y for x in alarms for y in x.get("new_categories", [])] == named


def test_another_spelling_of_a_category_is_no_change(visits, watch):
    table = visits(5)
    ward = np.where(table.index < 5, table["ward"], table["ward"].str.upper() + " ")
    assert watch(table.assign(ward=ward), groups="ward")["flags"] == []


def test_missed_cases_are_counted_in_the_finding(watch):
    # Each month the protocol catches 100 cases. The model keeps 90, and from April 50.
    days = np.repeat([f"2024-0{month}-28" for month in range(1, 6)], 200)
    place, kept = np.arange(1000) % 200, np.where(days < "2024-04", 90, 50)
    table = {"day": days, "glucose": np.where(place < 100, 140, 90), "ill": 1 * (place < 100)}
    first = watch(pd.DataFrame(table).assign(risk=0.9 * (place < kept)))["findings"][0]
    assert (first["code"], first["severity"]) == ("misses_cases", "high")
    assert first["text"].startswith("In April 2024, “risk” missed more cases.")
    assert "50% (100 of 200) from April 2024 to May 2024, against 90%" in first["text"]
    assert "about 80 more missed" in first["text"]


def test_an_earlier_lesser_change_is_named_by_the_finding_that_leads(visits, watch):
    table = visits(7, 400)
    marker = table["marker"].mask((table.index >= 5) & (np.arange(len(table)) % 6 == 0))
    result = watch(table.assign(marker=marker, risk=table["risk"] / (1 + (table.index == 7))))
    first = result["findings"][0]
    assert first["code"] == "misses_cases"
    assert "first change came in May 2024: the input “marker” was blank more" in first["text"]


def test_an_input_that_was_nearly_always_blank_is_not_said_to_go_blank(visits, watch):
    table = visits(4, 1000)
    kept = np.arange(len(table)) % 100 < np.where(table.index < 4, 12, 2)
    first = watch(table.assign(marker=table["marker"].where(kept)))["findings"][0]
    assert "“marker” was blank more often" in first["text"]


def test_only_the_model_that_changed_is_flagged(visits, watch):
    table = visits(5)
    result = watch(table.assign(new=table["risk"] * (table.index < 5)), risks=["risk", "new"])
    assert {x["subject"]["model"] for x in result["flags"]} == {"new"}


def test_a_model_is_run_on_every_period(visits, watch):
    table, inputs = visits(5), ["glucose", "marker"]
    model = LogisticRegression().fit(table[inputs], table["ill"])
    table = table.drop(columns="risk").assign(marker=table["marker"] - 3 * (table.index == 5))
    result = watch(table, risks=None, models={"m": model})
    flagged = pd.Series(model.predict_proba(table[inputs])[:, 1] >= 0.4, table.index)
    found = [x["models"]["m"]["flagged"]["k"] for x in result["periods"]]
    assert found == flagged.groupby(level=0).sum().tolist()
    assert ("2024-05-01", "misses_cases", "m") in subjects(result)


def test_a_lost_month_is_flagged_and_ends(visits, watch):
    result = watch(visits(6).drop(5))
    assert subjects(result) == {("2024-05-01", "rows_missing")}
    assert result["alarm_counts"] == {"total": 1, "open": 0, "new": 0}


def test_a_stray_late_date_is_offered_as_the_cause_of_empty_months(visits, watch, told):
    table = visits(5)
    table.iloc[-1, 0] = "2024-09-30"
    assert "mistyped" in told(watch(table), "rows_missing")[0]["text"]


def test_columns_that_follow_the_calendar_are_not_watched(visits, watch):
    table = visits(5)
    result = watch(table.assign(batch=table.index * 10, discharged=table["day"]), exclude="ward")
    assert (result["watched"], result["flags"]) == (["glucose", "marker"], [])
    assert result["unwatched"]["batch"] == "follows the calendar"


def test_a_patients_repeated_rows_are_not_taken_for_more_evidence(visits, watch):
    table = visits(8, 40)
    rows = table.assign(who=np.arange(len(table))).iloc[np.arange(len(table)).repeat(25)]
    assert watch(rows, patient="who")["flags"] == []
    # With each row called a patient, chance alone is flagged.
    assert watch(rows.assign(who=np.arange(len(rows))), patient="who")["flags"]


def eventful(table, rng):
    """From months drawn at random: faults, a new group, and cells that change a column's type."""
    month, luck = table.index, rng.random((4, len(table)))

    def since():
        return month >= rng.integers(4, 9)

    marker = (table["marker"] + 0.6 * since()).mask(since() & (luck[0] < 0.15))
    return table.assign(
        who=pd.array(rng.integers(0, 1200, len(table)), "Int64"),
        marker=marker.astype(object).mask(since() & (luck[1] < 0.02), "clotted"),
        ward=table["ward"].mask(since() & (luck[2] < 0.1), "Annexe"),
        risk=(table["risk"] * (1 - 0.4 * since())).mask((month == 8) & (luck[3] < 0.1)),
    ).assign(who=lambda x: x["who"].mask((month == 8) & (luck[3] > 0.9)))


@pytest.mark.parametrize("seed", range(3))
def test_adding_a_month_rewrites_no_flag_or_limit(visits, watch, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(input_choice, "SAMPLE_ROWS", 500)
    rng = np.random.default_rng(seed)
    table = eventful(visits(8, 250, seed), rng).sample(frac=1, random_state=seed)
    options = {"groups": "ward"} | ({"patient": "who"} if seed else {"exclude": "who"})

    def run(months):
        table[table.index <= months].to_csv(tmp_path / "visits.csv", index=False)
        return watch(tmp_path / "visits.csv", **options)

    def points(result):
        return {
            repr((x["subject"], x["figure"], x.get("category"), point))
            for x in result["charts"]
            for point in x["points"]
        }

    whole = run(8)
    assert len({x["period"] for x in whole["flags"]}) > 1
    for months in (5, 6, 7):
        earlier = run(months)
        assert earlier["flags"] == [
            x for x in whole["flags"] if x["period"] < f"2024-0{months + 1}"
        ]
        assert points(earlier) <= points(whole)


def test_outcomes_that_arrive_add_flags_and_remove_none(visits, watch):
    table = visits(7)
    table["risk"] /= 1 + (table.index >= 5)
    runs = [subjects(watch(table[table.index <= x], outcome_delay="20d")) for x in (5, 6, 7)]
    assert runs[0] < runs[1] < runs[2]
    assert ("2024-05-01", "misses_cases", "risk") in runs[1] - runs[0]
