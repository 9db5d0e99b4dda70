import numpy as np
import pytest
from sklearn import metrics

from clinaudit.metrics.registry import count_table, performance, relative
from clinaudit.stats.contingency import Cells


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_performance_equals_scikit_learn(classes):
    rng = np.random.default_rng(classes)
    truth = rng.integers(classes, size=300)
    model = np.where(rng.random(300) < 0.6, truth, rng.integers(classes, size=300))
    positive, average = (1, "binary") if classes == 2 else (None, "macro")
    cleared = [metrics.recall_score(truth != c, model != c) for c in range(classes)]
    expected = {
        "accuracy": metrics.accuracy_score(truth, model),
        "sensitivity": metrics.recall_score(truth, model, average=average),
        "specificity": cleared[1] if positive else np.mean(cleared),
        "precision": metrics.precision_score(truth, model, average=average),
        "f1": metrics.f1_score(truth, model, average=average),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, model),
        "mcc": metrics.matthews_corrcoef(truth, model),
    }
    found = performance(count_table(truth, model, classes=classes), positive)
    assert found == pytest.approx(expected)


def test_what_cannot_be_had_is_nan_and_never_zero():
    found = performance(np.array([[9.0, 0], [0, 0]]), 1)
    assert {name for name, x in found.items() if not np.isnan(x)} == {"accuracy", "specificity"}


@pytest.mark.parametrize(("function", "axes"), [(performance, 2), (relative, 3)])
def test_a_stack_of_tables_gives_each_tables_figures(function, axes):
    stack = np.random.default_rng(0).integers(20, size=(4, *[3] * axes)).astype(float)
    together = function(stack, None)
    for i, table in enumerate(stack):
        assert {name: x[i] for name, x in together.items()} == pytest.approx(function(table, None))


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
