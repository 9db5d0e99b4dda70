import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.errors import InputError
from clinaudit.learning.folds import make_folds
from clinaudit.learning.recommendation import recommend
from clinaudit.stats import make_estimate

LABELS = ["a", "b", "c"]


@given(st.integers(0, 2**32 - 1), st.integers(2, 5), st.booleans())
def test_each_repeat_tests_every_row_once_and_every_fold_has_every_class(seed, k, grouped):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat([0, 1, 2], [120, 40, 15]))
    patients = np.arange(len(truth)) // 2 if grouped else None
    folds = make_folds(truth, LABELS, patients, folds=k, repeats=2, seed=seed)
    for repeat in (folds[:k], folds[k:]):
        assert sorted(np.concatenate([fold.test for fold in repeat])) == list(range(len(truth)))
    assert set(folds[0].test) != set(folds[k].test)
    assert len({fold.seed for fold in folds}) == 2 * k
    for fold in folds:
        counts = np.bincount(truth[fold.test], minlength=3)
        assert counts.all()
        if grouped:
            assert not set(patients[fold.test]) & set(patients[fold.train(len(truth))])
        else:
            assert (abs(counts - np.bincount(truth) / k) < 1).all()


def test_a_class_with_fewer_rows_or_patients_than_folds_is_refused():
    truth = np.repeat([0, 1, 2], [20, 20, 4])
    with pytest.raises(InputError, match=r"'c' has 4 rows, fewer than the 5 folds\. Use folds=4"):
        make_folds(truth, LABELS, None, folds=5, repeats=1, seed=0)
    with pytest.raises(InputError, match="'c' has 2 patients, fewer than the 3 folds"):
        make_folds(truth, LABELS, np.arange(44) // 2, folds=3, repeats=1, seed=0)


@pytest.mark.parametrize(
    ("rows", "chosen"),
    [
        ([(0.76, 0.72, 0.90), (0.76, 0.74, 0.95), (0.75, 0.74, 0.97), (0.74, 0.74, 0.99)], 2),
        ([(0.76, 0.72, 0.90), (0.76, 0.74, 0.965), (0.76, 0.74, 0.97)], 1),
        ([(0.76, 0.72, 0.90), (0.80, 0.70, 0.99)], 0),
        ([(0.76, 0.72, 0.99), (0.80, 0.80, 0.995)], 0),
    ],
)
def test_the_recommendation_follows_its_rule(rows, chosen):
    entries = [
        {
            "alpha": alpha,
            "performance": {
                "accuracy": make_estimate(plain),
                "balanced_accuracy": make_estimate(balanced),
            },
            "relative": {"accuracy": make_estimate(relative)},
            "by_class": {x: {"performance": {"sensitivity": make_estimate(0.7)}} for x in "ab"},
        }
        for alpha, (plain, balanced, relative) in enumerate(rows)
    ]
    assert recommend(entries, 0.01)["alpha"] == chosen
