import numpy as np
import pytest
from scipy import sparse, stats

from clinaudit.stats import (
    from_replicates,
    mean_of,
    paired_difference,
    paired_difference_of,
    proportion,
    proportion_of,
)
from clinaudit.stats.resampling import resample


def width(estimate):
    return estimate["high"] - estimate["low"]


def test_resampled_totals_have_the_bootstraps_mean_and_variance():
    x = np.random.default_rng(0).exponential(size=700)
    units = np.column_stack([x, np.ones(700)])
    totals = resample(len(units), seed=1, totals_of=units, resamples=4000)
    assert (totals[:, 1] == 700).all()
    assert totals[:, 0].mean() == pytest.approx(x.sum(), rel=0.005)
    assert totals[:, 0].var() == pytest.approx(700 * x.var(), rel=0.08)
    np.testing.assert_allclose(
        resample(len(units), 1, totals_of=sparse.csc_array(units), resamples=4000), totals
    )


@pytest.mark.parametrize("n", [8, 300])
def test_a_normal_means_interval_is_close_to_students(n):
    x = np.random.default_rng(0).normal(size=n)
    estimate, student = mean_of(x), stats.ttest_1samp(x, 0).confidence_interval()
    assert (estimate["value"], estimate["n"]) == (x.mean(), n)
    assert [estimate["low"], estimate["high"]] == pytest.approx(student, abs=0.08 * np.ptp(student))


def test_the_seed_fixes_the_interval():
    x = np.random.default_rng(0).normal(size=40)
    assert mean_of(x, seed=3) == mean_of(x, seed=3) != mean_of(x, seed=4)


def test_copying_a_patients_row_adds_no_certainty():
    rng = np.random.default_rng(0)
    x, y, patient = rng.random(150) < 0.8, rng.random(150) < 0.7, np.repeat(np.arange(150), 4)
    for estimate, columns in ((mean_of, [x]), (proportion_of, [x]), (paired_difference_of, [x, y])):
        copied = estimate(*(column[patient] for column in columns), clusters=patient)
        assert copied["n"] == 600
        assert width(copied) == pytest.approx(width(estimate(*columns)), rel=0.08)


def test_patients_with_one_row_each_change_nothing():
    x, y, patient = np.arange(50) < 40, np.arange(50) % 2 == 0, np.arange(50)
    assert proportion_of(x, clusters=patient) == proportion(40, 50)
    assert paired_difference_of(x, y, clusters=patient) == paired_difference(20, 5, 50)


def test_clustering_never_narrows_an_interval():
    balanced = proportion_of([True, False] * 30, clusters=np.arange(60) // 2)
    assert 1 <= width(balanced) / width(proportion(30, 60)) < 1.05


def test_without_an_error_each_patient_counts_once():
    estimate = proportion_of([True] * 50, clusters=list("abcde") * 10)
    assert (estimate["k"], estimate["low"]) == (50, proportion(5, 5)["low"])


def test_equal_replicates_never_give_a_point():
    estimate = from_replicates(1.0, [1.0] * 100, "", n=5, bounds=(0, 1))
    assert (estimate["low"], estimate["high"]) == pytest.approx((proportion(5, 5)["low"], 1))
    unbounded = mean_of([3, 3, 3])
    assert (unbounded["value"], unbounded["low"]) == (3, None)
    assert "no variation" in unbounded["reason"]


def test_nothing_to_average_is_undefined():
    for estimate in (mean_of([], "why"), from_replicates(np.nan, [], "why", n=4)):
        assert (estimate["value"], estimate["reason"]) == (None, "why")


def test_two_errors_in_different_patients_do_not_show_that_rows_are_independent():
    hits, patient = ~np.isin(np.arange(200), [0, 4]), np.arange(200) // 4
    # A design effect near 1 from two errors, and of 4 with the weight of a third.
    expected = proportion(198, 200, design_effect=(2 * 1 + 4) / 3)
    assert proportion_of(hits, clusters=patient)["low"] == pytest.approx(expected["low"], abs=0.002)


def test_counts_of_identical_units_are_drawn_as_a_multinomial():
    # So many kinds that the draws come in several blocks.
    counts, rng = np.arange(2000) % 5, np.random.default_rng(3)
    expected = [rng.multinomial(c.sum(), c / c.sum(), 300) for c in (counts, counts[:4])]
    rng = np.random.default_rng(3)
    for sample, draws in zip((counts, counts[:4]), expected, strict=True):
        np.testing.assert_array_equal(resample(sample, rng, resamples=300), draws)


def test_expansion_gives_students_width():
    draws = stats.norm.ppf(np.linspace(0.0001, 0.9999, 10_001))
    expanded = from_replicates(0, draws, "", n=5, expand=True)
    assert expanded["high"] == pytest.approx(2.776 * np.sqrt(5 / 4), rel=0.002)


def test_a_mean_of_many_rows_is_resampled_in_bins_to_the_same_interval():
    x = np.random.default_rng(0).uniform(-1, 1, 5000) ** 3
    estimate, student = mean_of(x, bounds=(-1, 1)), stats.ttest_1samp(x, 0).confidence_interval()
    assert [estimate["low"], estimate["high"]] == pytest.approx(student, abs=0.08 * np.ptp(student))
