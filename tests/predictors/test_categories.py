"""A model gets what it was trained on, however its author and clinaudit read the same file."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from clinaudit import InputError, audit
from clinaudit.predictors import load_predictor
from clinaudit.tables import read_table

CELLS = [
    ["TRUE", "FALSE"],
    ["TRUE", "FALSE", ""],
    ["None", "Mask", "Nasal"],
    ["None", "Mask", ""],
    ["007", "010", "120"],
    ["007", "010", ""],
    ["1", "2", ""],
    ["1", "2", "?"],
    ["NA", "EU", "AS"],
    ["NA", "EU", ""],
    ["yes", "Yes", "no"],
    [" yes", "no ", "maybe"],
    ["yes ", "yes", "no"],
    ["1.1", "1.10", "2"],
    ["1.50", "2.0", "3"],
]
READINGS = [{}, {"dtype": {"kind": str}}, {"keep_default_na": False, "dtype": {"kind": str}}]
ENCODINGS = {
    "one-hot": lambda: OneHotEncoder(handle_unknown="ignore"),
    "strict": OneHotEncoder,
    "ordinal": lambda: OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    ),
    "imputed": lambda: make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    ),
}
WRAPPERS = {
    "plain": lambda model: model,
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "searched": lambda model: GridSearchCV(model, {"logisticregression__C": [1]}, cv=2),
    "voted": lambda model: VotingClassifier([("only", model)], voting="soft"),
}


def csv_of(cells, n=90):
    """The outcome follows the category, so a category that is lost changes the risks."""
    rng, rows = np.random.default_rng(0), ["dose,kind,y,rule"]
    for i in range(n):
        position = i % len(cells)
        y = int(rng.random() < (0.15, 0.85, 0.5)[position])
        rows.append(f"{rng.integers(50)},{cells[position]},{y},{y}")
    return "\n".join(rows) + "\n"


def fitted(text, reading=None, encoding="one-hot", wrapper="plain", selector=("kind",)):
    frame = pd.read_csv(io.StringIO(text), **(reading or {}))
    inputs = frame[["dose", "kind"]]
    if encoding == "imputed" and inputs["kind"].dtype == bool:
        inputs = inputs.astype({"kind": object})
    steps = make_column_transformer(
        (ENCODINGS[encoding](), list(selector)), remainder="passthrough"
    )
    model = WRAPPERS[wrapper](make_pipeline(steps, LogisticRegression(max_iter=500)))
    return model.fit(inputs, frame["y"]), inputs


def risks_from_file(model, text, folder):
    (folder / "rows.csv").write_text(text)
    predictor = load_predictor(model)
    predictor.cleaned = True
    return predictor.predict(read_table(folder / "rows.csv")[["dose", "kind"]]).probabilities


def is_ambiguous(cells, reading):
    """The model tells apart two cells that the table's reader does not."""
    return (
        cells == ["yes ", "yes", "no"]
        or (cells == ["1.1", "1.10", "2"] and bool(reading))
        or (cells == ["NA", "EU", ""] and "keep_default_na" in reading)
    )


@settings(max_examples=80)
@given(
    st.sampled_from(CELLS),
    st.sampled_from(READINGS),
    st.sampled_from(list(ENCODINGS)),
    st.sampled_from(list(WRAPPERS)),
    st.sampled_from([("kind",), (1,), (False, True)]),
)
def test_risks_are_the_models_own_or_the_run_is_refused(
    tmp_path_factory, cells, reading, encoding, wrapper, selector
):
    text, folder = csv_of(cells), tmp_path_factory.getbasetemp()
    model, inputs = fitted(text, reading, encoding, wrapper, selector)
    if is_ambiguous(cells, reading):
        with pytest.raises(InputError, match=r"column 'kind': .* could be any of"):
            risks_from_file(model, text, folder)
    else:
        assert risks_from_file(model, text, folder) == pytest.approx(model.predict_proba(inputs))


@pytest.mark.parametrize("cells", [["TRUE", "FALSE"], ["007", "010", "120"]])
def test_numbers_that_are_read_as_text_reach_a_model_as_numbers(tmp_path, cells):
    frame = pd.read_csv(io.StringIO(text := csv_of(cells)))
    model = DecisionTreeClassifier(max_depth=2).fit(frame[["dose", "kind"]], frame["y"])
    expected = model.predict_proba(frame[["dose", "kind"]])
    assert risks_from_file(model, text, tmp_path) == pytest.approx(expected)


def test_a_new_category_is_a_finding_and_stops_only_a_strict_model(tmp_path):
    trained_on, path = csv_of(["ward", "clinic"]), tmp_path / "rows.csv"
    path.write_text(csv_of(["ward", "clinic", "home"]))

    def run(encoding, file=path):
        models = {"m": fitted(trained_on, encoding=encoding)[0]}
        result = audit(file, protocol_column="rule", truth="y", models=models)
        return [x for x in result["findings"] if x["code"] == "unseen_category"]

    (finding,) = run("one-hot")
    assert (finding["severity"], finding["subject"]) == ("high", {"model": "m", "column": "kind"})
    assert "30 of 90" in finding["text"] and "home" not in finding["text"]
    with pytest.raises(InputError, match="column 'kind': it was not trained on 'home'"):
        run("strict")
    (tmp_path / "same.csv").write_text(trained_on)
    assert run("one-hot", tmp_path / "same.csv") == []


def test_categories_behind_the_users_own_code_are_said_to_be_unchecked():
    frame = pd.read_csv(io.StringIO(csv_of(["a", "b"])))
    steps = FunctionTransformer(lambda x: x.map(str.upper)), OneHotEncoder(), LogisticRegression()
    model = make_pipeline(*steps).fit(frame[["kind"]], frame["y"])
    predictor = load_predictor(model)
    assert "could not be matched" in predictor.cautions[0]
    assert (predictor.predict(frame).labels == model.predict(frame[["kind"]])).all()


def test_an_ordinary_pipeline_opens_without_allow_pickle(tmp_path):
    frame = pd.read_csv(io.StringIO(csv_of(["a", "b"])))
    steps = make_column_transformer(
        (FunctionTransformer(np.log1p), make_column_selector(dtype_include=np.number)),
        (OneHotEncoder(dtype=np.float32), make_column_selector(dtype_exclude=[int, float])),
    )
    model = make_pipeline(steps, LogisticRegression()).fit(frame[["dose", "kind"]], frame["y"])
    skops.io.dump(model, tmp_path / "m.skops")
    risks = load_predictor(tmp_path / "m.skops").predict(frame).probabilities
    assert risks == pytest.approx(model.predict_proba(frame))


def exported(model, example, path):
    with warnings.catch_warnings(action="ignore"):
        path.write_bytes(to_onnx(model, example).SerializeToString())
    return path


@pytest.mark.parametrize("cells", [["yes", "no", ""], ["1", "2", ""], ["007", "010", "TRUE"]])
def test_onnx_gets_its_own_missing_marker_and_codes(tmp_path, cells):
    model, inputs = fitted(text := csv_of(cells), {"dtype": {"kind": object, "dose": np.float32}})
    path = exported(model, inputs[:1], tmp_path / "m.onnx")
    expected = model.predict_proba(inputs)
    assert risks_from_file(path, text, tmp_path) == pytest.approx(expected, abs=1e-5)


def test_onnx_inputs_that_the_exporter_renamed_are_matched(tmp_path, numbers, truth):
    frame = numbers.set_axis(["2h glucose (mg/dL)", "BMI, kg/m2"], axis=1).astype(np.float32)
    steps = make_column_transformer(("passthrough", [0, 1]))
    model = make_pipeline(steps, LogisticRegression()).fit(frame, truth)
    path = exported(model, frame[:1], tmp_path / "m.onnx")
    options = {"truth": truth, "protocol_column": truth, "positive": "diabetes"}
    accuracy = audit(frame, models=path, **options)["models"]["m"]["performance"]["accuracy"]
    assert accuracy["k"] == (model.predict(frame) == truth).sum()


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(LinearSVC(), cv=2),
        CalibratedClassifierCV(SVC(), cv=2, method="isotonic"),
        QuadraticDiscriminantAnalysis(),
        SGDClassifier(random_state=0),
        RidgeClassifier(),
        VotingClassifier(
            [("a", LogisticRegression()), ("b", DecisionTreeClassifier())],
            flatten_transform=False,
        ),
    ],
    ids=["platt", "isotonic", "qda", "sgd", "ridge", "hard votes"],
)
def test_onnx_has_risks_exactly_where_scikit_learn_has(tmp_path, numbers, truth, model):
    inputs = ((numbers - numbers.mean()) / numbers.std()).to_numpy(np.float32)
    model.fit(inputs, truth)
    predictor = load_predictor(exported(model, inputs[:1], tmp_path / "m.onnx"))
    labels, risks = predictor.predict(pd.DataFrame(inputs))
    assert (labels == model.predict(inputs)).mean() > 0.97
    if hasattr(model, "predict_proba"):
        # The exporter looks an isotonic calibration up by the nearest step, without interpolating.
        assert np.median(abs(risks - model.predict_proba(inputs))) < 1e-4
    else:
        assert risks is None


def test_the_vote_shares_of_bagging_are_not_risks(numbers, truth):
    model = BaggingClassifier(RidgeClassifier(), 3, random_state=0).fit(numbers, truth)
    assert load_predictor(model).predict(numbers).probabilities is None


@pytest.mark.parametrize("cells", [["007", "010", ""], ["b", "None", "a"], ["3", "1", ""]])
@pytest.mark.parametrize("library", ["sklearn", "xgboost", "lightgbm"])
def test_boosters_get_their_categories_from_memory_and_from_their_files(tmp_path, library, cells):
    frame = pd.read_csv(io.StringIO(text := csv_of(cells)), dtype={"kind": "category"})
    inputs, sources = frame[["dose", "kind"]], []
    if library == "sklearn":
        model = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5).fit(inputs, frame.y)
    elif library == "xgboost":
        from xgboost import XGBClassifier

        model = XGBClassifier(enable_categorical=True, early_stopping_rounds=2, n_jobs=1)
        model.fit(inputs[:60], frame.y[:60], eval_set=[(inputs[60:], frame.y[60:])], verbose=False)
        model.save_model(path := tmp_path / "m.json")
        sources.append(path)
    else:
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(n_estimators=3, min_child_samples=5, verbose=-1, n_jobs=1)
        model.fit(inputs, frame.y).booster_.save_model(path := tmp_path / "m.txt")
        sources.append(path)
    expected = model.predict_proba(inputs)
    for source in (model, *sources):
        assert risks_from_file(source, text, tmp_path) == pytest.approx(expected, abs=1e-6)


def test_a_boosters_regression_is_refused(tmp_path, numbers):
    from lightgbm import LGBMRegressor
    from xgboost import XGBRegressor

    XGBRegressor(n_estimators=1, n_jobs=1).fit(numbers, numbers.BMI).save_model(tmp_path / "m.json")
    model = LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1).fit(numbers, numbers.BMI)
    model.booster_.save_model(tmp_path / "m.txt")
    for name in ("m.json", "m.txt"):
        with pytest.raises(InputError, match="gives no class probabilities"):
            load_predictor(tmp_path / name)
