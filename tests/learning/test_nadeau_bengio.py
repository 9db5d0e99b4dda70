import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from clinaudit.stats.nadeau_bengio import corrected_mean, corrected_t_test

D = [0.02, 0.01, 0.03, 0, 0.02, 0.01, 0.04, -0.01, 0.02, 0.01]


def test_the_interval_follows_from_the_worked_t():
    half = stats.t.ppf(0.975, 9) * 0.015 / 1.768449
    mean = corrected_mean([*D, np.nan], 1 / 4)
    assert (mean["low"], mean["high"], mean["n"]) == pytest.approx(
        (0.015 - half, 0.015 + half, 10), 1e-5
    )


def test_without_overlap_it_is_students_test():
    test, plain = corrected_t_test(D, 0), stats.ttest_1samp(D, 0)
    assert (test.t, test.p) == pytest.approx((plain.statistic, plain.pvalue))


@pytest.mark.parametrize(
    ("differences", "reason"),
    [([0.1] * 10, "same in every fold"), ([0.0] * 3, "same"), ([0.2], "one fold"), ([], "no fold")],
)
def test_differences_without_spread_say_why_there_is_no_test(differences, reason):
    test = corrected_t_test(differences, 1 / 9)
    assert test.p is None
    assert reason in test.difference["reason"]


def test_folds_without_an_error_get_wilsons_interval():
    mean = corrected_mean([1.0] * 100, 1 / 9, bounds=(0, 1), cases=5)
    assert (mean["low"], mean["high"]) == pytest.approx((0.5655, 1), abs=1e-4)


@given(st.lists(st.integers(-20, 20), min_size=2, max_size=30), st.floats(0.05, 1))
def test_the_interval_excludes_zero_exactly_when_the_test_rejects(steps, ratio):
    test = corrected_t_test(np.array(steps) / 100, ratio)
    if test.p is None:
        assert len(set(steps)) == 1
    else:
        assert (test.p < 0.05) == (test.difference["low"] > 0 or test.difference["high"] < 0)
