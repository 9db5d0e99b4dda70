import math
import pickle
from importlib.resources import files

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer, recall_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clinaudit.adherence.scorers import (
    relative_accuracy,
    relative_scorer,
    relative_sensitivity,
    relative_specificity,
)
from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.rules import parse_protocol

METRICS = (relative_accuracy, relative_sensitivity, relative_specificity)
every_metric = pytest.mark.parametrize("metric", METRICS)
PROTOCOL = parse_protocol("""
format: 1
name: Glucose and BMI
features: {Glucose: {missing: [0]}, BMI: {missing: [0]}}
rules:
  - {if: BMI >= 30 and Glucose >= 126, then: 1}
  - {if: BMI <= 25 and Glucose <= 100, then: 0}
""")


def synthetic(seed=0, classes=2, n=300):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=n)
    model, protocol = (np.where(rng.random(n) < 0.7, truth, rng.permutation(truth)) for _ in "ab")
    return truth, model, np.where(rng.random(n) < 0.3, np.nan, protocol)


@pytest.mark.parametrize(
    ("found", "fixed", "uncovered_right", "kept"), [(134, 22, 385, 182), (144, 13, 387, 192)]
)
def test_the_counts_of_sirocchi_et_al(found, fixed, uncovered_right, kept):
    rows = [(1, 1, 1)] * found + [(1, 0, 1)] * (152 - found) + [(0, 0, 0)] * 48
    rows += [(0, 0, 1)] * fixed + [(0, 1, 1)] * (65 - fixed)
    rows += [(0, 0, None)] * uncovered_right + [(0, 1, None)] * (503 - uncovered_right)
    columns = list(zip(*rows, strict=True))
    assert relative_accuracy(*columns) == kept / 200
    assert relative_sensitivity(*columns) == found / 152
    assert relative_specificity(*columns) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@given(st.lists(st.tuples(*[st.integers(0, 2)] * 2, st.sampled_from([0, 1, 2, None]))))
def test_they_follow_their_definitions(rows):
    rows = [*rows, (0, 0, None), (1, 1, None), (2, 2, None)]

    def share(hits):
        return sum(hits) / len(hits) if hits else math.nan

    sensitivity = [share([p == c for y, p, r in rows if r == y == c]) for c in range(3)]
    specificity = [
        share([p != c for y, p, r in rows if y != c and r not in (c, None)]) for c in range(3)
    ]
    columns = list(zip(*rows, strict=True))
    accuracy = share([p == y for y, p, r in rows if r == y])
    expected = [accuracy, np.mean(sensitivity), np.mean(specificity)]
    np.testing.assert_allclose([metric(*columns) for metric in METRICS], expected)
    against_rest = share(
        [(p == 2) == (y == 2) for y, p, r in rows if r is not None and (r == 2) == (y == 2)]
    )
    expected = [against_rest, sensitivity[2], specificity[2]]
    np.testing.assert_allclose([metric(*columns, pos_label=2) for metric in METRICS], expected)


def test_under_a_perfect_protocol_they_are_the_standard_metrics():
    truth, model, _ = synthetic()
    expected = [accuracy_score(truth, model), *recall_score(truth, model, average=None)[::-1]]
    assert [metric(truth, model, truth) for metric in METRICS] == pytest.approx(expected)


@every_metric
@pytest.mark.parametrize("classes", [2, 4])
def test_row_order_and_uncovered_rows_do_not_matter(metric, classes):
    columns = synthetic(classes=classes)
    order, covered = np.random.default_rng(1).permutation(300), ~np.isnan(columns[2])
    for rows in (order, covered):
        assert metric(*(column[rows] for column in columns)) == metric(*columns)


@every_metric
@pytest.mark.parametrize(
    ("spellings", "blank", "positive"),
    [
        ([(False, True), (0.0, 1.0), ("0", "1")], "", None),
        ([("no", "yes"), ("No ", "YES"), ("NO", " Yes")], "n/a", "yes"),
        ([("healthy", "diabetes")] * 3, pd.NA, "Diabetes"),
        ([(-1, 1)] * 3, math.nan, 1),
        ([(1, 0)] * 3, None, 0),
    ],
)
def test_label_type_does_not_matter(metric, spellings, blank, positive):
    columns = synthetic()
    spelt = [
        [blank if np.isnan(x) else names[int(x)] for x in column]
        for column, names in zip(columns, spellings, strict=True)
    ]
    assert metric(*spelt, pos_label=positive) == metric(*columns)


@every_metric
@pytest.mark.parametrize(
    "container",
    [
        tuple,
        np.array,
        lambda x: np.array(x)[:, None],
        lambda x: pd.Series(x, index=np.random.default_rng(x.count(1)).permutation(len(x))),
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pd.Series(x, dtype="category"),
        lambda x: pd.DataFrame({"y": x}),
        pl.Series,
        lambda x: pa.chunked_array([x]),
    ],
)
def test_container_does_not_matter(metric, container):
    columns = synthetic()
    lists = [[None if np.isnan(x) else int(x) for x in column] for column in columns]
    assert metric(*map(container, lists)) == metric(*columns)


@every_metric
def test_undefined_is_nan_with_the_reason(metric):
    with pytest.warns(UndefinedMetricWarning, match="undefined: the protocol .* nobody"):
        assert math.isnan(metric([0, 1, 1], [0, 1, 1], [1, 0, None]))


def test_rows_without_truth_or_prediction_are_left_out_and_counted():
    with pytest.warns(ClinauditWarning, match="2 of 4"):
        assert relative_accuracy([1, 1, None, 1], [1, 0, 1, None], [1, 1, 1, 1]) == 0.5


def test_accuracy_needs_no_positive_label():
    assert relative_accuracy(["ill", "well"], ["ill", "ill"], ["ill", "well"]) == 0.5


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([["ill", "well"]] * 3, "`pos_label`: 'ill', 'well'"),
        ([[0, 1], [0, 1], [0]], "2 in y_true, 1 in y_protocol"),
        ([[], [], []], "0 in y_true"),
        ([[None], [1], [1]], "only missing"),
        ([[0, 1], [0.2, 0.9], [0, 1]], "y_pred gives .* not probabilities"),
        ([[0, 1], [[0.8, 0.2], [0.1, 0.9]], [0, 1]], r"y_pred must be one column .* \(2, 2\)"),
        ([[0, 1], [0, 1], "protocol.yaml"], "y_protocol must be one column"),
        ([[0, 1], [0, 1], ["no", "yes"]], "y_protocol gives 'no', 'yes', which the truth never"),
    ],
)
def test_bad_input_names_the_parameter(columns, message):
    with pytest.raises(InputError, match=message):
        relative_sensitivity(*columns)


@pytest.fixture(scope="module")
def pima():
    X = pd.read_csv(files("clinaudit.examples") / "pima.csv").sample(frac=1, random_state=0)
    y = X.pop("Outcome")
    high = (X.BMI >= 30) & (X.Glucose >= 126)
    low = X.BMI.between(1, 25) & X.Glucose.between(1, 100)
    return X, y, np.select([high, low], [1, 0], np.nan)


def pipeline():
    return make_pipeline(StandardScaler(), LogisticRegression())


@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas])
def test_cross_validate_applies_the_protocol_to_raw_values(pima, table):
    X, y, decisions = pima
    scoring = {x: relative_scorer(PROTOCOL, x) for x in ("accuracy", "sensitivity", "specificity")}
    scores = cross_validate(pipeline(), table(X), y, cv=KFold(3), scoring=scoring)
    for fold, (train, test) in enumerate(KFold(3).split(X)):
        truth = y.to_numpy()[test]
        hit = pipeline().fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test]) == truth
        right = decisions[test] == truth
        expected = [hit[right & among].mean() for among in (True, truth == 1, truth == 0)]
        assert [scores[f"test_{name}"][fold] for name in scoring] == pytest.approx(expected)


def test_a_search_can_choose_by_it_and_be_saved(pima, tmp_path):
    X, y, _ = pima
    PROTOCOL.save(tmp_path / "protocol.yaml")
    grid = {"logisticregression__class_weight": [{0: 5, 1: 1}, "balanced"]}
    scorer = relative_scorer(tmp_path / "protocol.yaml", "sensitivity")
    search = GridSearchCV(pipeline(), grid, scoring=scorer, cv=3, error_score="raise").fit(X, y)
    assert search.best_index_ == 1
    assert pickle.loads(pickle.dumps(search)).score(X, y) == search.score(X, y)


def test_recorded_decisions_reach_the_functions_by_metadata_routing(pima):
    X, y, decisions = pima
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(relative_accuracy).set_score_request(y_protocol=True)
        routed = cross_val_score(pipeline(), X, y, scoring=scorer, params={"y_protocol": decisions})
        applied = cross_val_score(pipeline(), X, y, scoring=relative_scorer(PROTOCOL))
    assert routed.tolist() == applied.tolist()


def test_a_fold_may_lack_a_class():
    rules = parse_protocol("{format: 1, name: A, rules: [{if: x > 5, then: ill}], otherwise: well}")
    X = pd.DataFrame({"x": [0, 1, 2, 3]})
    model = LogisticRegression().fit(X, ["well", "well", "ill", "ill"])
    scorer = relative_scorer(rules, "specificity", pos_label="ill")
    assert scorer(model, X.tail(1), ["well"]) == 0


def test_the_scorer_refuses_an_array_and_an_unknown_metric(pima):
    X, y, _ = pima
    with pytest.raises(InputError, match=r"X must be a DataFrame .*'BMI', 'Glucose'.* ndarray"):
        relative_scorer(PROTOCOL)(pipeline().fit(X, y), X.to_numpy(), y)
    with pytest.raises(InputError, match=r"metric must be one of .* got 'recall'"):
        relative_scorer(PROTOCOL, "recall")
