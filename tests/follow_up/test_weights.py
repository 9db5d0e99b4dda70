"""Properties of the weights, and of an audit that uses them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trials.time_to_event import HORIZON, followed

from clinaudit import AuditResult
from clinaudit.adherence.streaming import scan
from clinaudit.stats.censoring import Censoring

# Few distinct times, so that events and censorings tie. The last patient reaches the horizon.
ROWS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=40).map(
    lambda rows: np.array([*rows, (HORIZON, 0)], float).T
)


def aalen_johansen(time, status, frequency):
    risk, free = 0.0, 1.0
    for t in np.unique(time[status > 0]):
        at_risk, now = frequency @ (time >= t), frequency * (time == t)
        risk += free * (now @ (status == 1)) / at_risk
        free *= 1 - now @ (status > 0) / at_risk
    return risk


def fitted(time, status):
    return Censoring.fit(time, (status == 0) & (time < HORIZON))


@given(ROWS)
def test_the_weighted_share_of_cases_is_aalen_and_johansens_even_with_ties(rows):
    time, status = rows
    weights = fitted(time, status).weights
    assert weights.sum() == pytest.approx(len(time))
    expected = aalen_johansen(time, status, np.ones(len(time)))
    assert weights @ (status == 1) / len(time) == pytest.approx(expected)


@given(ROWS)
def test_a_pseudo_value_is_the_derivative_of_the_cases_by_a_rows_frequency(rows):
    time, status = rows
    ones, step = np.ones(len(time)), 1e-6

    def cases(frequency):
        return frequency.sum() * aalen_johansen(time, status, frequency)

    slopes = [(cases(ones + x) - cases(ones)) / step for x in step * np.eye(len(time))[:5]]
    assert fitted(time, status).pseudo_values(status == 1)[:5] == pytest.approx(slopes, abs=1e-4)


def values(model):
    figures = {x: model["calibration"][x] for x in ("brier", "intercept", "slope")}
    figures |= model["performance"] | {f"relative {k}": x for k, x in model["relative"].items()}
    return {name: x["value"] for name, x in figures.items()}


def test_without_censoring_it_is_the_plain_audit(run):
    table = followed(3, 400)
    table = table.assign(years=np.where(table["case"], 1, HORIZON), status=table["case"])
    timed, plain = (run(table, **x)["models"]["risk"] for x in ({}, {"truth": "case"}))
    assert values(timed) == pytest.approx(values(plain), abs=1e-6)
    assert timed["changes"] == plain["changes"]
    assert timed["relative"] == plain["relative"]


def test_the_horizon_itself_counts_for_events_and_for_follow_up(run):
    ends = [(5, 1), (5, 0), (4.9, 0), (5.1, 1), (0, 1), (2, 2), (7, 2), (0, 0)]
    table = pd.DataFrame(ends, columns=["years", "status"]).assign(x=range(8), risk=0.4, rule=1)
    result = run(table, competing=2, cases=True)
    fates = [result["cohort"][x] for x in ("cases", "followed", "competing", "censored")]
    assert (fates, result["time_to_event"]["later_events"]) == ([2, 3, 1, 2], 1)
    assert list(result.cases.index[result.cases["change"] == "censored"]) == [2, 7]


def test_the_order_of_rows_and_the_size_of_samples_change_nothing(run, table, monkeypatch):
    whole = run(table, groups="site")["models"]["risk"]
    shuffled = run(table.sample(frac=1, random_state=0), groups="site")["models"]["risk"]
    assert shuffled["relative"]["accuracy"] == pytest.approx(whole["relative"]["accuracy"])
    monkeypatch.setattr(scan, "EXACT_ROWS", 100)
    monkeypatch.setattr(scan, "SAMPLE_ROWS", 100)
    sampled = run(table, groups="site")["models"]["risk"]
    assert values(sampled) == pytest.approx(values(whole))
    assert values(shuffled) == pytest.approx(values(whole))


def test_the_weights_span_partitions(run, table, monkeypatch):
    whole = run(table, groups="site").to_json()
    monkeypatch.setattr("clinaudit.tables.table.PARTITION_ROWS", 70)
    assert run(table, groups="site").to_json() == whole


def test_repeated_rows_add_no_certainty(run, table):
    table = table.assign(id=range(len(table)))
    once, thrice = (run(x, patient="id")["models"]["risk"] for x in (table, pd.concat([table] * 3)))
    assert values(thrice) == pytest.approx(values(once))
    for part, key in (
        ("performance", "accuracy"),
        ("performance", "roc_auc"),
        ("calibration", "observed_expected"),
    ):
        widths = [x[part][key]["high"] - x[part][key]["low"] for x in (once, thrice)]
        assert widths[1] == pytest.approx(widths[0], rel=0.1)


def test_a_group_that_nobody_followed_to_the_horizon_has_no_estimates(run, table):
    late = (table["site"] == "north") & (table["years"] > 3)
    table.loc[late, ["years", "status"]] = 3, 0
    result = run(table, groups="site")
    north = result["models"]["risk"]["groups"]["site"]["north"]
    for estimate in (north["performance"]["precision"], north["calibration"]["observed"]):
        assert estimate["value"] is None
        assert "followed to the horizon" in estimate["reason"]
    assert "harmed_group" not in {x["code"] for x in result["findings"]}


def test_the_report_keeps_real_patients_apart_from_estimates(run, table, tmp_path, open_report):
    result = run(table, groups="site", labels={1: "relapse"})
    result.save(tmp_path)
    assert AuditResult.load(tmp_path).to_html() == result.to_html()
    page = " ".join(open_report(tmp_path / "report.html").inner_text("body").split())
    early = table["years"] < HORIZON
    case, flagged = early & (table["status"] == 1), table["risk"] >= 0.3
    assert (
        f"Of 300 patients, {case.sum()} had relapse by year 5, {(~early).sum()} were followed that "
        f"long without an event and {(early & ~case).sum()} were censored earlier."
    ) in page
    assert f"{(case & flagged).sum()} of {case.sum()} seen" in page
    assert f"{case.sum()} cases seen" in page
