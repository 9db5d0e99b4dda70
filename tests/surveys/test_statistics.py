import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from clinaudit.surveys import permutation, survey
from clinaudit.surveys.scales import SCS, SUS
from clinaudit.surveys.statistics import _mean, compare, cronbach_alpha, describe

scores = st.lists(st.integers(0, 40).map(lambda n: n * 2.5), min_size=1, max_size=9)


def people(values, start=0):
    return pd.Series(values, index=range(start, start + len(values)), dtype=float)


def test_alpha_is_the_consistency_of_a_two_way_analysis_of_variance(ratings):
    residual = ratings - ratings.mean(0) - ratings.mean(1)[:, None] + ratings.mean()
    f = 10 * ratings.mean(1).var(ddof=1) / ((residual**2).sum() / (11 * 9))
    alpha = cronbach_alpha(ratings.astype(float))
    assert alpha["value"] == pytest.approx(1 - 1 / f)
    # Shrout and Fleiss's interval for ICC(3, k).
    assert alpha["low"] == pytest.approx(1 - stats.f.ppf(0.975, 11, 99) / f)
    assert alpha["high"] == pytest.approx(1 - 1 / (f * stats.f.ppf(0.975, 99, 11)))


def test_sus_alpha_and_subscales_reverse_the_even_items(ratings):
    answers = np.where(np.arange(10) % 2, 6 - ratings, ratings).astype(float)
    group = describe(answers, SUS, 0)
    assert group["alpha"]["value"] == pytest.approx(cronbach_alpha(ratings)["value"])
    assert group["learnable"]["value"] == pytest.approx(25 * (ratings[:, [3, 9]].mean() - 1))
    assert group["usable"]["value"] == pytest.approx(
        25 * (np.delete(ratings, [3, 9], 1).mean() - 1)
    )


def test_the_scs_borrows_no_norms(ratings):
    assert not {"grade", "percentile", "usable"} & set(describe(ratings, SCS, 0))


def test_identical_answers_still_leave_doubt():
    group = describe(np.full((5, 10), 5.0), SCS, 0)
    assert group["score"]["low"] < 0.7 < group["score"]["high"] == 1
    assert group["alpha"]["reason"] == "everyone has the same score"


def test_the_medians_interval_is_the_textbook_pair_of_ranks():
    # Of 17 values, the 5th and the 13th hold the median with 95.1% confidence.
    points = np.array([[1 + (total + item) // 10 for item in range(10)] for total in range(17)])
    median = describe(points, SCS, 0)["median"]
    assert (median["low"], median["value"], median["high"]) == (14 / 50, 18 / 50, 22 / 50)


def test_the_means_interval_covers_the_truth_in_small_groups():
    rng = np.random.default_rng(0)
    samples = 2.5 * rng.binomial(40, rng.beta(7, 3, (600, 8)))
    means = [_mean(sample, (0, 100), seed) for seed, sample in enumerate(samples)]
    assert 0.92 < np.mean([mean["low"] <= 70 <= mean["high"] for mean in means]) < 0.98


@settings(max_examples=25)
@given(scores, scores)
def test_separate_groups_match_mann_whitney(a, b):
    (pair,) = compare({"a": people(a), "b": people(b, 100)}, SUS, 0)
    u = stats.mannwhitneyu(a, b).statistic
    assert not pair["paired"]
    assert pair["effect"]["value"] == pytest.approx(2 * u / (len(a) * len(b)) - 1)
    assert pair["difference"]["value"] == pytest.approx(np.mean(a) - np.mean(b))
    assert -1 <= pair["effect"]["low"] < pair["effect"]["high"] <= 1
    assert 0 < pair["p"] <= 1


@settings(max_examples=25)
@given(scores)
def test_paired_effect_matches_the_signed_ranks(a):
    changes = np.array([x - 50 for x in a if x != 50])
    ranks = stats.rankdata(abs(changes))
    (pair,) = compare({"a": people(a), "b": people([50] * len(a))}, SUS, 0)
    assert pair["paired"]
    assert pair["effect"]["value"] == pytest.approx(ranks @ np.sign(changes) / max(ranks.sum(), 1))


def test_pairs_follow_the_respondent_and_not_the_row():
    before = people([10, 30, 50, 70, 90, 20, 40])
    after = (before + np.arange(1, 8)).iloc[:0:-1]
    (pair,) = compare({"after": after, "before": before}, SUS, 0)
    assert (pair["n"], pair["left_out"], pair["difference"]["value"]) == ([6, 6], 1, 4.5)
    assert pair["p"] == pytest.approx(2 / 2**6)


def test_the_few_who_rated_both_are_kept_out_of_an_unpaired_test():
    (pair,) = compare({"a": people([10, 20, 30, 99]), "b": people([0, 40, 50, 60], 3)}, SUS, 0)
    assert (pair["paired"], pair["n"], pair["effect"]["value"]) == (False, [3, 3], -1)
    assert pair["p"] == pytest.approx(2 / 20)


def test_several_comparisons_are_corrected():
    groups = {name: people(np.arange(6) * 10 + 7 * n, 10 * n) for n, name in enumerate("abcd")}
    pairs = compare(groups, SUS, 0)
    expected = multipletests([pair["p"] for pair in pairs], method="holm")[1]
    assert [pair["p_adjusted"] for pair in pairs] == pytest.approx(expected)


def mean_difference(a, b, axis):
    return a.mean(axis) - b.mean(axis)


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_p_and_interval_are_scipys_exact_test_and_its_inversion(paired, seed):
    rng = np.random.default_rng(seed)
    a, b = 2.5 * rng.integers(20, 26, 8), 2.5 * rng.integers(18, 24, 8 if paired else 5)
    kind = "samples" if paired else "independent"

    def p(shift):
        return stats.permutation_test((a - shift, b), mean_difference, permutation_type=kind).pvalue

    (pair,) = compare({"a": people(a), "b": people(b, 0 if paired else 100)}, SUS, 0)
    low, high = pair["difference"]["low"], pair["difference"]["high"]
    assert (pair["exact"], pair["p"]) == (True, pytest.approx(p(0)))
    assert max(p(low - 1e-4), p(high + 1e-4)) < 0.05 <= min(p(low + 1e-4), p(high - 1e-4))


def test_sampled_rearrangements_come_close_to_all_of_them(monkeypatch):
    a, b = np.random.default_rng(0).integers(0, 9, (2, 9)) + np.array([[2.0], [0]])

    def both():
        tests = permutation.paired(a - b, 9999, 0), permutation.independent(a, b, 9999, 0)
        return [x.p for x in tests], [x.interval(0.05, (-99, 99)) for x in tests]

    p, intervals = both()
    monkeypatch.setattr(permutation, "_MOST_ENUMERATED", 0)
    sampled_p, sampled_intervals = both()
    assert sampled_p == pytest.approx(p, abs=0.02)
    np.testing.assert_allclose(sampled_intervals, intervals, atol=0.3)


def test_five_pairs_can_show_nothing_and_six_equal_changes_can():
    few, enough = (compare({"a": people([80] * n), "b": people([75] * n)}, SUS, 0) for n in (5, 6))
    assert (few[0]["p"], few[0]["difference"]["low"]) == (2 / 32, -100)
    assert (enough[0]["p"], enough[0]["difference"]["low"]) == (2 / 64, 5)


@settings(max_examples=30)
@given(st.lists(scores, min_size=2, max_size=4), st.booleans())
def test_an_interval_leaves_out_zero_exactly_when_its_p_is_small(samples, paired):
    groups = {
        str(n): people(np.add(x, 40 * n) / 3, 0 if paired else 10 * n)
        for n, x in enumerate(samples)
    }
    for pair in compare(groups, SUS, 0):
        for p, key in (("p", "difference"), ("p_adjusted", "difference_adjusted")):
            assert (pair[p] < 0.05) == (pair[key]["low"] > 0 or pair[key]["high"] < 0)


def test_row_order_changes_no_figure(ratings):
    table = pd.DataFrame(ratings, columns=range(1, 11)).add_prefix("scs")
    assert survey(table, scale="scs")["groups"] == survey(table[::-1], scale="scs")["groups"]
