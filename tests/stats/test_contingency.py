import numpy as np
import pytest

from clinaudit.stats import paired_difference, proportion
from clinaudit.stats.contingency import Cells
from clinaudit.stats.fisher import excess_p


@pytest.mark.parametrize("clustered", [False, True])
def test_cells_ignore_row_order_and_prior_counting(clustered):
    rng = np.random.default_rng(0)
    rows = rng.integers([-1, 0, 0], [2, 2, 40], size=(500, 3))

    def cells(rows, counts=None):
        a, b, patient = rows.T
        return Cells.count({"a": a, "b": b}, counts=counts, patients=patient if clustered else None)

    first = cells(rows)
    assert (
        first.total((first["a"] == -1) & (first["b"] == 1)) == (rows[:, :2] == [-1, 1]).all(1).sum()
    )
    assert first.units() == (40 if clustered else 500)
    for other in (
        cells(rng.permutation(rows)),
        cells(*np.unique(rows, axis=0, return_counts=True)),
    ):
        np.testing.assert_array_equal(other.counts, first.counts)
        np.testing.assert_array_equal(other.draws, first.draws)


@pytest.mark.parametrize("rows_each", [1, 4])
@pytest.mark.parametrize("heavier", [1, 6])
def test_a_weighted_share_keeps_its_coverage(heavier, rows_each):
    """A fifth are cases. They are sampled `heavier` times less often, and weigh that much more."""
    rng, covered = np.random.default_rng(0), []
    patients = np.repeat(np.arange(300), rows_each)
    for seed in range(300):
        case = rng.random(300) < 1 / (1 + 4 * heavier)
        weights = np.where(case, heavier, 1) * rng.lognormal(0, 0.5, 300)
        cells = Cells.count(
            {"case": 1 * case[patients]},
            weights=weights[patients],
            patients=patients if rows_each > 1 else None,
            seed=seed,
            resamples=100,
        )
        share = cells.proportion(cells["case"] == 1)
        covered.append(share["low"] <= 0.2 <= share["high"])
    assert 0.92 <= np.mean(covered) <= 0.99


def test_weights_count_as_kishs_effective_sample():
    # (3 + 1 + 1 + 1)² / (9 + 1 + 1 + 1) = 3.
    cells = Cells.count({"hit": np.ones(4, dtype=int)}, weights=np.array([3.0, 1, 1, 1]))
    assert (cells.total(), cells.weight(), cells.units()) == (4, 6, 3)
    assert cells.proportion(cells["hit"] == 1)["low"] == pytest.approx(proportion(3, 3)["low"])


def test_what_cannot_allow_for_weights_refuses_them():
    keys = {"wrong": np.array([0, 1])}
    with pytest.raises(ValueError, match="design_effect"):
        proportion(2.5, 7)
    with pytest.raises(ValueError, match="design_effect"):
        paired_difference(1, 0.5, 7)
    with pytest.raises(ValueError, match="whole numbers"):
        Cells.count(keys, counts=np.array([1, 1.5]))
    for bad in (-1, np.nan, np.inf):
        with pytest.raises(ValueError, match="finite and not negative"):
            Cells.count(keys, weights=np.array([1, bad]))
    cells = Cells.count(keys, weights=np.array([1, 2.0]))
    with pytest.raises(ValueError, match="not sums of weights"):
        excess_p(cells, cells["wrong"] == 1, cells["wrong"] == 1)
