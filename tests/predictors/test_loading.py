import pickle
import zipfile
from contextvars import copy_context

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from clinaudit.errors import ON_COMMAND_LINE, InputError
from clinaudit.predictors import load_predictor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(3, random_state=0),
        GradientBoostingClassifier(n_estimators=3),
        HistGradientBoostingClassifier(max_iter=3),
        MLPClassifier((3,), max_iter=3),
        KNeighborsClassifier(),
        CalibratedClassifierCV(LinearSVC(), cv=2),
        make_pipeline(SimpleImputer(), SelectKBest(k=1), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2, scoring="roc_auc"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_usual_classifiers_open_from_skops_without_the_flag(model, numbers, truth, tmp_path):
    skops.io.dump(model.fit(numbers, truth), tmp_path / "triage.skops")
    predictor = pickle.loads(pickle.dumps(load_predictor(tmp_path / "triage.skops")))
    assert (predictor.name, predictor.columns) == ("triage", ["Glucose", "BMI"])
    assert predictor.classes == ["diabetes", "healthy"]
    labels, probabilities = predictor.predict(numbers[["BMI", "Glucose"]])
    np.testing.assert_array_equal(labels, model.predict(numbers))
    np.testing.assert_allclose(probabilities, model.predict_proba(numbers))
    assert predictor.seen(numbers) == 0


def test_a_pipeline_gets_its_categories_raw(cohort, truth, tmp_path):
    prepare = make_column_transformer((OneHotEncoder(), ["Smoking"]), remainder=StandardScaler())
    model = make_pipeline(prepare, LogisticRegression()).fit(cohort, truth)
    skops.io.dump(model, tmp_path / "model.skops")
    for source in (model, tmp_path / "model.skops"):
        labels, _ = load_predictor(source).predict(cohort)
        np.testing.assert_array_equal(labels, model.predict(cohort))


@pytest.mark.filterwarnings("error")
def test_a_model_fitted_on_an_array_takes_columns_in_order(numbers, truth):
    model = LinearSVC().fit(numbers.to_numpy(), truth)
    predictor = load_predictor(model)
    assert (predictor.name, predictor.columns) == ("LinearSVC", None)
    labels, probabilities = predictor.predict(numbers)
    np.testing.assert_array_equal(labels, model.predict(numbers.to_numpy()))
    assert probabilities is None
    with pytest.raises(InputError, match=r"takes 2 unnamed inputs.*`features`"):
        predictor.predict(numbers.assign(Age=1))


@pytest.mark.parametrize("name", ["m.pkl", "m.joblib", "m.joblib.gz", "m.skops", "m.bin"])
def test_pickles_need_the_flag_whatever_their_name(name, numbers, truth, tmp_path):
    model = LogisticRegression().fit(numbers, truth)
    joblib.dump(model, tmp_path / name)
    with pytest.raises(InputError, match=r"pickle or joblib.*allow_pickle=True"):
        load_predictor(tmp_path / name)
    labels, _ = load_predictor(tmp_path / name, allow_pickle=True).predict(numbers)
    np.testing.assert_array_equal(labels, model.predict(numbers))


@pytest.mark.parametrize("function", [np.nan_to_num, pd.isna])
def test_other_functions_in_a_skops_file_need_the_flag(function, numbers, truth, tmp_path):
    model = make_pipeline(FunctionTransformer(function), LogisticRegression()).fit(numbers, truth)
    skops.io.dump(model, tmp_path / "model.skops")
    with pytest.raises(InputError, match=rf"{function.__name__}.*allow_pickle=True"):
        load_predictor(tmp_path / "model.skops")
    assert load_predictor(tmp_path / "model.skops", allow_pickle=True).columns == list(numbers)


@pytest.mark.parametrize("name", ["m.skops", "m.onnx", "m.pkl", "m.csv"])
@pytest.mark.parametrize("content", [None, b"", b"a,b\n1,2\n", b"PK\x03\x04cut", b"\x80\x04cut"])
def test_a_missing_or_damaged_file_is_named(name, content, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        load_predictor(tmp_path / name, allow_pickle=True)


def test_another_kind_of_archive_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "weights.pt", "w") as archive:
        archive.writestr("data", "")
    with pytest.raises(InputError, match=r"weights\.pt as a skops file"):
        load_predictor(tmp_path / "weights.pt")


def test_things_that_are_not_fitted_classifiers_are_refused(numbers):
    with pytest.raises(InputError, match="not fitted"):
        load_predictor(LogisticRegression())
    with pytest.raises(InputError, match="regressor"):
        load_predictor(LinearRegression().fit(numbers, numbers["BMI"]))
    with pytest.raises(InputError, match="no predict method"):
        load_predictor({"model": None})


def test_a_failure_of_the_model_names_it(numbers, truth):
    predictor = load_predictor(LogisticRegression().fit(numbers, truth), name="triage")
    with pytest.raises(InputError, match=r"'triage' cannot predict these rows.*NaN"):
        predictor.predict(numbers.assign(BMI=np.nan))


class Fixed:
    classes_ = (0, 1)

    def __init__(self, labels, probabilities):
        self.predict, self.predict_proba = (lambda _: labels), (lambda _: probabilities)


@pytest.mark.parametrize(
    ("labels", "probabilities", "message"),
    [
        ([0], [[1, 0], [1, 0]], "labels of shape"),
        ([0, 0], [[1, 0, 0], [1, 0, 0]], "probabilities of shape"),
        ([0, 0], [[1, 0], [np.nan, np.nan]], "no probability for 1 of 2"),
        ([0, 0], [[1, 0], [3, -2]], "not probabilities"),
    ],
)
def test_malformed_answers_are_refused(labels, probabilities, message, numbers):
    with pytest.raises(InputError, match=message):
        load_predictor(Fixed(labels, probabilities)).predict(numbers[:2])


def test_a_command_names_the_flag_that_opens_a_pickle(tmp_path):
    (tmp_path / "model.pkl").write_bytes(b"\x80")
    context = copy_context()
    context.run(ON_COMMAND_LINE.set, True)
    with pytest.raises(InputError, match=r"add --allow-pickle\.$"):
        context.run(load_predictor, tmp_path / "model.pkl")
