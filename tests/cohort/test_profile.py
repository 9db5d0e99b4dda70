import numpy as np
import pandas as pd

from clinaudit.cohort.profile import profile_columns
from clinaudit.rules.evaluation.columns import Columns


def profile(frame, patients=None):
    return profile_columns(Columns(frame), frame.columns, patients)


def test_numbers_have_rounded_quantiles_and_a_missing_count():
    found = profile(pd.DataFrame({"x": [*np.arange(201) + 0.123, np.nan], "gone": np.nan}))
    quantiles = {"0.05": 10, "0.25": 50, "0.5": 100, "0.75": 150, "0.95": 190}
    assert found["x"] == {"kind": "number", "n": 202, "missing": 1, "quantiles": quantiles}
    assert found["gone"] == {"kind": "blank", "n": 202, "missing": 202}


def test_a_quantile_needs_five_patients_beyond_it():
    frame = pd.DataFrame({"x": np.arange(120.0)})
    assert list(profile(frame[:16])["x"]["quantiles"]) == ["0.5"]
    assert list(profile(frame, np.arange(120) // 6)["x"]["quantiles"]) == ["0.25", "0.5", "0.75"]
    assert profile(frame[:4])["x"]["quantiles"] == {}


def test_a_category_needs_five_patients_however_many_rows_it_has():
    frame = pd.DataFrame({"ward": ["A"] * 5 + ["B"] * 9})
    found = profile(frame, np.array([0, 1, 2, 3, 4, *[5] * 9]))["ward"]
    assert (found["categories"], found["other"]) == ({"A": 5}, 9)


def test_the_order_of_rows_and_columns_does_not_matter():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=900), "code": rng.integers(80, size=900)})
    frame["ward"] = "W" + frame["code"].astype(str)
    shuffled = frame.sample(frac=1, random_state=1).iloc[:, ::-1]
    assert repr(profile(frame)) == repr(profile(shuffled))
