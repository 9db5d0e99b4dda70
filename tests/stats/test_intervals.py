import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from clinaudit.stats import holm, make_estimate, paired_difference, proportion
from clinaudit.stats.combination import subtract

counts = st.integers(0, 400)


def limits(estimate):
    return [estimate["low"], estimate["high"]]


# Newcombe (1998), Statistics in Medicine 17:857: the score method without continuity correction.
@pytest.mark.parametrize(
    ("k", "n", "low", "high"),
    [
        (81, 263, 0.2553, 0.3662),
        (15, 148, 0.0624, 0.1605),
        (0, 20, 0.0, 0.1611),
        (1, 29, 0.0061, 0.1718),
    ],
)
def test_wilson_gives_the_published_values(k, n, low, high):
    assert limits(proportion(k, n)) == pytest.approx([low, high], abs=5e-5)


@given(counts, counts.filter(bool))
def test_wilson_equals_statsmodels_and_is_symmetric(k, others):
    n = k + others
    estimate, opposite = proportion(k, n), proportion(others, n)
    assert limits(estimate) == pytest.approx(proportion_confint(k, n, method="wilson"), abs=1e-12)
    assert limits(estimate) == pytest.approx([1 - opposite["high"], 1 - opposite["low"]])
    assert 0 <= estimate["low"] <= estimate["value"] < estimate["high"] <= 1


def test_tango_gives_the_published_value():
    """Bentur et al.'s 21 children, as worked by Fagerland, Lydersen and Laake."""
    estimate = paired_difference(1, 7, 21)
    assert [estimate["value"], *limits(estimate)] == pytest.approx(
        [-0.2857, -0.5172, -0.026], abs=5e-5
    )


@given(counts.filter(bool), counts.filter(bool), counts.filter(bool))
def test_tango_ends_where_the_score_test_rejects(gained, lost, same):
    """Pearson's statistic, with the shares fitted numerically in place of Tango's closed form."""
    seen, n = np.array([gained, lost, same]), gained + lost + same
    for limit in limits(paired_difference(gained, lost, n)):

        def expected(share, limit=limit):
            return n * np.array([share + limit, share, 1 - 2 * share - limit])

        fit = minimize_scalar(
            lambda share: -seen @ np.log(expected(share)),
            bounds=(max(0, -limit), (1 - limit) / 2),
            options={"xatol": 1e-12},
        )
        statistic = ((seen - expected(fit.x)) ** 2 / expected(fit.x)).sum()
        assert statistic == pytest.approx(3.841459, abs=1e-3)


@given(counts, counts, counts.filter(bool))
def test_swapping_the_pair_mirrors_the_interval(gained, lost, same):
    n = gained + lost + same
    forth, back = paired_difference(gained, lost, n), paired_difference(lost, gained, n)
    assert limits(forth) == pytest.approx([-back["high"], -back["low"]], abs=1e-9)
    assert -1 <= forth["low"] < forth["value"] < forth["high"] <= 1


def test_no_discordant_pair_still_leaves_an_interval():
    reach = 3.841459 / (50 + 3.841459)
    assert limits(paired_difference(0, 0, 50)) == pytest.approx([-reach, reach])
    assert limits(paired_difference(50, 0, 50)) == pytest.approx([1 - 2 * reach, 1])


def test_a_design_effect_divides_the_sample_but_keeps_the_counts():
    estimate = proportion(160, 200, design_effect=4)
    assert (estimate["k"], estimate["n"], limits(estimate)) == (
        160,
        200,
        limits(proportion(40, 50)),
    )
    clustered = paired_difference(20, 8, 200, design_effect=4)
    assert limits(clustered) == limits(paired_difference(5, 2, 50))


def test_nothing_counted_is_undefined_with_the_reason():
    undefined = {"value": None, "low": None, "high": None, "n": 0, "reason": "nobody"}
    assert proportion(0, 0, "nobody") == undefined | {"k": 0}
    assert paired_difference(0, 0, 0, "nobody") == undefined


def test_two_independent_shares_give_newcombes_published_interval():
    """Newcombe (1998), Statistics in Medicine 17:873, method 10."""
    difference = subtract(proportion(56, 70), proportion(48, 80))
    assert limits(difference) == pytest.approx([0.0524, 0.3339], abs=5e-5)


def test_weight_and_correlation_combine_as_variances_do():
    difference = subtract(
        make_estimate(10, 7, 13), make_estimate(2, 1, 3), weight=2, correlation=5 / 12
    )
    assert limits(difference) == pytest.approx([6 - 8**0.5, 6 + 8**0.5])


@pytest.mark.parametrize("p", [[0.3], [0.01, 0.04, 0.03], [0.02, 0.9, 0.02, 0.0, 0.6, 0.011]])
def test_holm_equals_statsmodels(p):
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])
