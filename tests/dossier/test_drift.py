import numpy as np
import pandas as pd
import pytest

from clinaudit.cohort.profile import profile_columns
from clinaudit.dossier.drift import compare_profiles
from clinaudit.findings.compare.inputs import sentence
from clinaudit.rules.evaluation.columns import Columns


def inputs(seed, n=600):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "urea": rng.lognormal(3, 0.4, n).round(),
            "ward": rng.choice(list("ABCDEFGHIJKLMNOPQRST"), n),
            "smoker": rng.integers(0, 2, n),
            "lactate": np.where(rng.random(n) < 0.4, np.nan, rng.lognormal(0, 1, n)),
        }
    )


def changes(old, new):
    return compare_profiles(*(profile_columns(Columns(x), list(x)) for x in (old, new)))


@pytest.mark.parametrize(
    ("column", "spoil", "kind", "words"),
    [
        ("urea", lambda x: x * np.nan, "blank", "blank in every row"),
        ("urea", lambda x: x.mask(x.index < 180), "missing", "30% (180 of 600)"),
        ("urea", lambda x: x * 0.357, "range", "Check its units"),
        ("urea", lambda x: x.mask(x.index < 60, -999), "range", "-999"),
        ("urea", lambda x: x * 0 + 20, "constant", "now 20 in most rows"),
        ("urea", lambda x: x * 1.45, "shift", "patients may differ"),
        ("ward", lambda x: x + "2", "categories", "now common"),
        ("smoker", lambda x: x + 1, "categories", "“2” is now common; “0” is now rare or gone"),
        ("smoker", lambda x: x.map({0: "never", 1: "ever"}), "kind", "now holds text"),
    ],
)
def test_a_broken_feed_is_named(column, spoil, kind, words):
    new = inputs(2)
    (change,) = changes(inputs(1), new.assign(**{column: spoil(new[column])}))
    assert (change["column"], change["change"]) == (column, kind)
    assert words in sentence(change)


@pytest.mark.parametrize("n", [12, 60, 600])
def test_other_patients_are_no_change(n):
    assert not any(changes(inputs(seed), inputs(seed + 100, n)) for seed in range(8))
