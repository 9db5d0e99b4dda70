"""The saved model's format, pinned by a state written out by hand."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clinaudit.errors import InputError
from clinaudit.predictors import StudyModel, load_model, load_predictor
from clinaudit.predictors.encoding import Encoding

STATE = {
    "alpha": 1.5,
    "classes": ["healthy", "diabetes"],
    "missing": {"Glucose": [0.0], "Smoking": ["unknown"]},
    "encoding": {
        "Glucose": {"median": 110.0, "mean": 120.0, "scale": 10.0},
        "Smoking": {"categories": ["", "current", "never"]},
    },
    "model": [np.array([[1], [0.25], [2], [-2], [0.5]], dtype=np.float32)],
    # Of (130, current) and (missing, missing).
    "fingerprints": np.array([0x77E5B1DF0AF6255, 0x1F3EB874B6EB4418], dtype=np.uint64),
}
ROWS = pd.DataFrame(
    {
        "smoking ": ["CURRENT ", "Unknown", None, "pipe", "never"],
        "Name": list("abcde"),
        "GLUCOSE": ["130", "0", "n/a", "120", "130"],
    }
)
LOGITS = [1 + 2 + 0.5, -1 + 0.25 + 0.5, -1 + 0.25 + 0.5, 0.5, 1 - 2 + 0.5]


def test_a_model_of_format_1_reads_raw_values(tmp_path):
    StudyModel(STATE).save(tmp_path / "final.skops")
    predictor = load_predictor(tmp_path / "final.skops")
    assert (predictor.columns, predictor.classes) == (["Glucose", "Smoking"], STATE["classes"])
    model = load_model(tmp_path / "final.skops")
    np.testing.assert_allclose(model.predict_proba(ROWS)[:, 1], expit(LOGITS))
    assert model.predict(ROWS).tolist() == ["diabetes", "healthy", "healthy", "diabetes", "healthy"]
    assert model.seen(ROWS) == 3


def test_the_file_names_one_type_of_ours(tmp_path):
    StudyModel(STATE).save(tmp_path / "final.skops")
    stored = skops.io.get_untrusted_types(file=tmp_path / "final.skops")
    assert stored == ["clinaudit.predictors.saved.StudyModel"]


def test_a_newer_format_is_refused(tmp_path):
    StudyModel(STATE | {"format": 3}).save(tmp_path / "final.skops")
    with pytest.raises(InputError, match=r"final\.skops.*format 3.*newer clinaudit"):
        load_model(tmp_path / "final.skops")


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="no column 'Glucose'"):
        StudyModel(STATE).predict(ROWS.drop(columns="GLUCOSE"))


def test_numbers_are_prepared_as_scikit_learn_does_from_training_rows_alone(numbers):
    table = numbers.mask(numbers > 150).assign(Constant=0.1)
    train, test = table[:50], table[50:]
    peer = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(train)
    np.testing.assert_allclose(Encoding.learn(train).inputs(test), peer.transform(test), atol=1e-6)
