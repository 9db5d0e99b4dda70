"""The control chart alone, against SciPy's Fisher test and in simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from clinaudit.monitoring import control
from clinaudit.monitoring.control import WINDOWS, Baseline, Step, find_episodes
from clinaudit.monitoring.inputs import WatchedInput
from clinaudit.monitoring.series import REFERENCE_BUDGET, all_shares, watched_series
from clinaudit.monitoring.tallies import Layout

SHARES = st.integers(1, 300).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


def counts(k, n):
    return np.array([[k], [n]])


def episodes(baseline, hits, n, level=0.001):
    steps = [Step(i, counts(k, n), level) for i, k in enumerate(hits)]
    return [(x.since, x.flagged, x.ended) for x in find_episodes(baseline, steps)]


@given(SHARES, SHARES, st.sampled_from([0.011, 0.00013, 1.7e-7]))
def test_a_rise_is_judged_by_fishers_test(was, now, level):
    table = [[now[0], now[1] - now[0]], [was[0], was[1] - was[0]]]
    expected = fisher_exact(table, alternative="greater").pvalue < level
    assert Baseline(counts(*was)).exceeded(counts(*now), level) == expected


@given(SHARES, st.integers(1, 60), st.sampled_from([0, 0.1]))
def test_the_drawn_limit_is_the_first_share_that_is_flagged(was, n, points):
    baseline = Baseline(counts(*was), points=points, odds=1.3)
    flagged = [k / n for k in range(n + 1) if baseline.exceeded(counts(k, n), 0.001)]
    assert baseline.limit(counts(0, n), 0.001) == min(flagged, default=None)


def test_a_change_must_reach_both_the_points_and_the_odds():
    # Doubling odds of 1 to 9 gives 2 in 11, which is 18.2%.
    baseline = Baseline(counts(100_000, 10**6), points=0.05, odds=2)
    assert not baseline.exceeded(counts(181_000, 10**6), 0.001)
    assert baseline.exceeded(counts(182_000, 10**6), 0.001)
    assert Baseline(counts(1, 100), points=0.05, odds=2).margin == pytest.approx(0.06)


@pytest.mark.parametrize("per_year", [4, 12, 52])
def test_the_periods_never_spend_more_than_the_whole_chance(per_year):
    spent = np.cumsum([control.spent(place, per_year) for place in range(5000)])
    assert spent[2 * per_year - 1] == pytest.approx(2 / 3)
    assert spent[-1] == pytest.approx(5000 / (5000 + per_year))


def test_the_shares_and_windows_spend_the_whole_chance_and_no_more():
    quantiles = {"0.05": 1, "0.25": 2, "0.5": 3, "0.75": 4, "0.95": 5}
    pulse = WatchedInput.of(
        "pulse", {"kind": "number", "n": 9, "missing": 0, "quantiles": quantiles}
    )
    watched = watched_series(all_shares(Layout(["a", "b"], [pulse])), {("sex", "f"): "F"})
    spent = sum(x.budget * len(x.watch.directions) for x in watched)
    assert spent + REFERENCE_BUDGET == pytest.approx(1)
    assert sum(WINDOWS.values()) == pytest.approx(1)


def test_five_stable_years_keep_the_rate_that_a_test_each_month_would_break():
    rng, runs, alarms, naive = np.random.default_rng(0), 100, 0, 0
    for _ in range(runs):
        baseline = Baseline(counts(rng.binomial(600, 0.2), 600))
        months = [counts(k, 100) for k in rng.binomial(100, 0.2, 60)]
        steps = [Step(i, x, 0.05 * control.spent(i, 12)) for i, x in enumerate(months)]
        alarms += bool(find_episodes(baseline, steps))
        naive += any(baseline.exceeded(x, 0.05) for x in months)
    assert alarms <= 0.05 * runs
    assert naive > 0.5 * runs


def test_an_alarm_lasts_until_recovery_and_can_come_again():
    found = episodes(Baseline(counts(100, 1000)), [10, 60, 55, 9, 11, 70], 100)
    assert found == [(1, [1, 2], 3), (5, [5], None)]


def test_a_small_lasting_change_is_found_by_pooling():
    # Against 100 in 1,000, Fisher's p is 0.008 for 19 in 100, and 0.00047 for 38 in 200; the
    # levels are 0.0004 and 0.0003. It is 0.000007 for 76 in 400.
    assert episodes(Baseline(counts(100, 1000)), [19] * 5, 100) == [(0, [3, 4], None)]


@given(st.lists(st.integers(0, 40), min_size=2, max_size=14), st.integers(1, 13))
def test_later_periods_change_no_earlier_flag(hits, cut):
    def flagged(some):
        return [
            x for _, periods, _ in episodes(Baseline(counts(40, 200)), some, 40) for x in periods
        ]

    assert flagged(hits[:cut]) == [x for x in flagged(hits) if x < cut]


def test_copies_of_a_row_count_as_one():
    single = np.array([[1] * 30 + [0] * 70, [1] * 100])
    assert control.own_effect(single) == pytest.approx(1)
    assert control.own_effect(7 * single) == pytest.approx(7)
