"""Each period's figures against pandas, scikit-learn and statsmodels; and late outcomes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from statsmodels.stats.proportion import proportion_confint


def fraction(estimate):
    return estimate["k"], estimate["n"]


def tally(marks):
    return marks.sum(), len(marks)


def check(figures, rows):
    model, flagged = figures["models"]["risk"], rows["risk"] >= 0.4
    high, low, ill = rows["glucose"] >= 126, rows["glucose"] < 100, rows["ill"] == 1
    assert figures["n"] == len(rows)
    assert fraction(figures["inputs"]["marker"]["missing"]) == tally(rows["marker"].isna())
    assert fraction(figures["protocol"]["flagged"]) == tally(high)
    assert fraction(figures["protocol"]["coverage"]) == tally(high | low)
    assert fraction(figures["outcome_rate"]) == tally(ill)
    assert fraction(model["flagged"]) == tally(flagged)
    assert fraction(model["disagreement"]) == tally((flagged != high)[high | low])
    assert fraction(model["cleared"]) == tally(~flagged[high])
    assert fraction(model["relative"]["sensitivity"]) == tally(flagged[high & ill])
    assert (
        model["changes"]["newly_wrong"] == ((high & ill & ~flagged) | (low & ~ill & flagged)).sum()
    )
    performance = model["performance"]
    assert performance["sensitivity"]["value"] == pytest.approx(recall_score(ill, flagged))
    assert performance["specificity"]["value"] == pytest.approx(recall_score(~ill, ~flagged))
    assert performance["precision"]["value"] == pytest.approx(precision_score(ill, flagged))
    interval = proportion_confint(*tally(flagged), method="wilson")
    assert (model["flagged"]["low"], model["flagged"]["high"]) == pytest.approx(interval)


@pytest.mark.parametrize(("every", "code"), [("week", "W"), ("month", "M"), ("quarter", "Q")])
def test_every_period_and_group_has_the_figures_of_its_rows(visits, watch, every, code):
    table = visits(5, 600).sample(frac=1, random_state=0).reset_index(drop=True)
    table["marker"] = table["marker"].mask(table.index % 9 == 0)
    result = watch(table, every=every, groups="ward")
    periods = table.groupby(pd.to_datetime(table["day"]).dt.to_period(code).dt.start_time)
    assert [x["start"] for x in result["periods"]] == [str(x.date()) for x in periods.groups]
    for period, (_, rows) in list(zip(result["periods"], periods, strict=True))[-3:]:
        check(period, rows)
        check(period["groups"]["ward"]["South"], rows[rows["ward"] == "South"])
        area = period["models"]["risk"]["performance"]["roc_auc"]["value"]
        assert area == pytest.approx(roc_auc_score(rows["ill"], rows["risk"]))
    check(result["reference"], table[table["day"] <= "2024-03-31"])
    assert result["flags"] == []


@pytest.mark.parametrize("rows", [30, 8000])
def test_unusual_values_lie_outside_the_middle_of_the_reference(visits, watch, rows):
    # With 10% of the values at each end, the reference's middle 90% runs from 0 to 40.
    table = visits(4, rows)
    usual = np.resize([0, 0, *range(5, 37, 2), 40, 40], 3 * rows)
    later = np.random.default_rng(0).integers(-30, 70, rows)
    inputs = watch(table.assign(marker=[*usual, *later]), groups="ward")["latest"]
    unusual, south = (later < 0) | (later > 40), (table["ward"][4] == "South").to_numpy()
    assert fraction(inputs["inputs"]["marker"]["unusual"]) == tally(unusual)
    found = inputs["groups"]["ward"]["South"]["inputs"]["marker"]["unusual"]
    assert fraction(found) == tally(unusual[south])


def test_each_period_has_its_range_and_a_finding_shows_the_new_units(visits, watch):
    table = visits(4, 101).assign(marker=np.tile(np.arange(100, 201), 4))
    table["marker"] /= np.where(table.index == 4, 10, 1)
    result = watch(table)
    march, april = (x["inputs"]["marker"]["quantiles"] for x in result["periods"][2:])
    assert march == {"0.05": 105, "0.25": 125, "0.5": 150, "0.75": 175, "0.95": 195}
    assert list(april.values()) == [10.5, 12.5, 15, 17.5, 19.5]
    assert "The median went from 150 to 15." in result["findings"][0]["text"]


def test_a_range_leaves_out_the_extremes_of_a_few_patients(visits, watch):
    table = visits(4, 100).assign(who=np.arange(400))
    table.iloc[-10:, [2, 6]] = [987.0, 399]
    april = watch(table, patient="who")["latest"]["inputs"]["marker"]["quantiles"]
    assert "0.95" not in april
    assert april["0.5"] == pytest.approx(table["marker"][4].median(), abs=0.05)


def test_a_time_counts_on_its_local_day(visits, watch):
    table = visits(5)
    offsets = np.where(table.index % 2, "T23:30:00-05:00", "T00:30:00+09:00")
    assert watch(table.assign(day=table["day"] + offsets))["periods"] == watch(table)["periods"]


def test_rows_without_a_date_or_after_the_end_are_counted_apart(visits, watch):
    table = visits(6)
    table.iloc[:7, 0] = None
    result = watch(table, until="2024-05")
    assert [x["n"] for x in result["periods"]] == [193, 200, 200, 200, 200]
    assert (result["cohort"]["missing_date"], result["cohort"]["after"]) == (7, 200)
    assert "7 of 1,200 rows have no date" in result["warnings"][0]


def test_the_reference_is_made_of_whole_periods(visits, watch):
    result = watch(visits(5), reference_until="2024-03-15")
    assert (result["reference"]["until"], result["reference"]["n"]) == ("2024-02-29", 400)
    assert "ends on 2024-02-29" in result["warnings"][0]


def cases_first(table, month):
    late = (table.index == month) & (table["ill"] == 0) & (np.arange(len(table)) % 5 > 0)
    return table.assign(ill=table["ill"].mask(late))


def test_an_incomplete_period_is_judged_on_inputs_but_not_on_outcomes(visits, watch, told):
    table = cases_first(visits(6), 6)
    result = watch(table.assign(marker=table["marker"].mask(table.index == 6)), groups="ward")
    last = result["periods"][-1]
    assert (last["outcomes"], last["with_outcome"]) == ("incomplete", table["ill"][6].count())
    for figures in (last, last["groups"]["ward"]["North"]):
        assert "outcome_rate" not in figures
        assert "performance" not in figures["models"]["risk"]
    assert {(x["period"], x["code"]) for x in result["flags"]} == {("2024-06-01", "input_changed")}
    assert result["latest"]["start"] == "2024-05-01"
    assert "June 2024" in told(result, "outcomes_incomplete")[0]["text"]


def test_the_same_period_would_mislead_if_it_were_judged(visits, watch):
    result = watch(cases_first(visits(6), 6), complete=0.1)
    assert [x["code"] for x in result["flags"]] == ["outcome_rate_changed"]


def test_outcomes_that_were_never_all_known_are_complete_at_the_usual_share(visits, watch, told):
    table = visits(6)
    result = watch(table.assign(ill=table["ill"].mask(np.arange(len(table)) % 3 == 0)))
    assert {x["outcomes"] for x in result["periods"]} == {"complete"}
    assert "66.7%" in told(result, "reference_incomplete")[0]["text"]


def test_a_column_that_marks_only_the_cases_is_explained(visits, watch, told):
    table = visits(5)
    result = watch(table.assign(ill=table["ill"].mask(table["ill"] == 0)))
    assert "If a blank means no event" in told(result, "reference_incomplete")[0]["text"]


def test_a_delay_holds_back_outcomes_that_read_as_negative(visits, watch, told):
    table = visits(7)
    table["ill"] *= table.index < 6
    assert "outcome delay" in told(watch(table), "outcome_rate_changed")[0]["text"]
    # One mistyped date must not make the outcomes look final. May ends 61 days before the table.
    table.iloc[0, 0] = "2025-01-05"
    for delay, last in (("61d", "2024-05-01"), ("62d", "2024-04-01")):
        result = watch(table, outcome_delay=delay, until="2024-07")
        assert (result["latest"]["start"], result["flags"]) == (last, [])


def test_without_outcomes_the_decisions_are_still_judged(visits, watch, told):
    table = visits(5).drop(columns="ill")
    result = watch(table.assign(risk=table["risk"] * (table.index < 5)), truth=None)
    assert {x["code"] for x in result["flags"]} == {"flag_rate_changed", "disagreement_rose"}
    assert fraction(result["latest"]["models"]["risk"]["flagged"]) == (0, 200)
    assert told(result, "no_outcomes")


@pytest.mark.parametrize(("last", "partial"), [("2024-05-10", True), ("2024-05-31", False)])
def test_a_running_month_is_marked_and_its_few_rows_are_no_collapse(visits, watch, last, partial):
    table = visits(5)
    result = watch(table[table["day"] <= last])
    assert [x["partial"] for x in result["periods"]] == [False] * 4 + [partial]
    assert result["flags"] == []


@pytest.mark.parametrize(("until", "absent"), [("2024-06-29", 0), ("2024-06", 1), ("2024-09", 4)])
def test_an_extract_that_has_stopped_is_reported(visits, watch, told, until, absent):
    result = watch(visits(5), until=until)
    assert result["absent"] == absent
    assert len(told(result, "table_ends_early")) == bool(absent)
