"""The relative metrics as plain functions, and as scorers for scikit-learn's searches."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import UndefinedMetricWarning

from clinaudit.cohort.labels import Classes, match_labels
from clinaudit.errors import ClinauditWarning, InputError, listing, quoted
from clinaudit.files import StrPath
from clinaudit.metrics import Metric, count_metrics, count_table, get_metric, table_value
from clinaudit.rules import RuleSet, load_protocol
from clinaudit.tables import label_key
from clinaudit.tables.values import to_labels


def relative_accuracy(
    y_true: ArrayLike, y_pred: ArrayLike, y_protocol: ArrayLike, *, pos_label: object = None
) -> float:
    """Of the patients whom the protocol gets right, the share that the model gets right too.

    `#(protocol = truth = prediction) / #(protocol = truth)`, from 0 to 1. At 1 the model
    undoes none of the protocol's right decisions. It says nothing of the other patients, so
    read it beside accuracy.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The outcomes. `1`, `1.0` and `True` are one label, as are `"Yes"` and `"yes "`.
    y_pred : array-like of shape (n_samples,)
        The predicted labels, paired with the outcomes by position. A row that lacks either is
        left out, with a warning.
    y_protocol : array-like of shape (n_samples,)
        The protocol's decisions; None, NaN or blank where it abstains.
    pos_label : label, optional
        With more than two classes, score this label against all others.

    Returns
    -------
    float
        NaN, with an `UndefinedMetricWarning`, if the protocol gets nobody right.

    Examples
    --------
    >>> y_true = [1, 1, 1, 0, 0, 0]
    >>> y_pred = [1, 0, 1, 0, 0, 1]
    >>> relative_accuracy(y_true, y_pred, y_protocol=[1, 1, None, 0, 0, 1])
    0.75
    """
    return _score("accuracy", y_true, y_pred, y_protocol, pos_label)


def relative_sensitivity(
    y_true: ArrayLike, y_pred: ArrayLike, y_protocol: ArrayLike, *, pos_label: object = None
) -> float:
    """Of the cases that the protocol finds, the share that the model finds too.

    `#(protocol = truth = prediction = c) / #(protocol = truth = c)` for the positive class
    `c`, from 0 to 1. Below 1, the model misses cases that the protocol would have caught.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The outcomes, read as by `relative_accuracy`.
    y_pred : array-like of shape (n_samples,)
        The predicted labels, paired with the outcomes by position.
    y_protocol : array-like of shape (n_samples,)
        The protocol's decisions; None, NaN or blank where it abstains.
    pos_label : label, optional
        The positive class. It may be left out for 0/1 and true/false, and for more than two
        classes, whose figures are then averaged with equal weight.

    Returns
    -------
    float
        NaN, with an `UndefinedMetricWarning`, if the protocol finds no case.

    Examples
    --------
    >>> y_true = ["ill", "ill", "ill", "well"]
    >>> y_pred = ["ill", "well", "ill", "well"]
    >>> relative_sensitivity(y_true, y_pred, ["ill", "ill", "", "well"], pos_label="ill")
    0.5
    """
    return _score("sensitivity", y_true, y_pred, y_protocol, pos_label)


def relative_specificity(
    y_true: ArrayLike, y_pred: ArrayLike, y_protocol: ArrayLike, *, pos_label: object = None
) -> float:
    """Of the patients whom the protocol rightly clears, the share that the model clears too.

    `#(protocol ≠ c, truth ≠ c, prediction ≠ c) / #(protocol ≠ c, truth ≠ c)` for the positive
    class `c`, from 0 to 1. An abstention clears nobody. Below 1, the model raises false alarms
    that the protocol would not.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The outcomes, read as by `relative_accuracy`.
    y_pred : array-like of shape (n_samples,)
        The predicted labels, paired with the outcomes by position.
    y_protocol : array-like of shape (n_samples,)
        The protocol's decisions; None, NaN or blank where it abstains.
    pos_label : label, optional
        The positive class, as for `relative_sensitivity`.

    Returns
    -------
    float
        NaN, with an `UndefinedMetricWarning`, if the protocol rightly clears nobody.

    Examples
    --------
    >>> relative_specificity([0, 0, 0, 1], [0, 1, 1, 1], y_protocol=[0, 0, None, 1])
    0.5
    """
    return _score("specificity", y_true, y_pred, y_protocol, pos_label)


def relative_scorer(
    protocol: StrPath | RuleSet, metric: str = "accuracy", *, pos_label: object = None
) -> _Scorer:
    """A `scoring` argument for `cross_validate`, `GridSearchCV` and the like.

    The protocol is applied to each test fold's `X` as it was given, so `X` must be a
    DataFrame in the protocol's units: put imputation and scaling inside the pipeline.

    Parameters
    ----------
    protocol : path or RuleSet
        The protocol file, or the rules that `load_protocol` read from it.
    metric : {"accuracy", "sensitivity", "specificity"}
        Which relative metric to score.
    pos_label : label, optional
        As for that metric's function.

    Returns
    -------
    callable
        `scorer(estimator, X, y_true)`, which gives the metric from 0 to 1. Higher is better.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from clinaudit.rules import parse_protocol
    >>> protocol = parse_protocol("{format: 1, name: A, rules: [{if: Glucose > 125, then: 1}]}")
    >>> X, y = pd.DataFrame({"Glucose": [90, 150, 95, 160]}), [0, 1, 0, 1]
    >>> cross_val_score(DecisionTreeClassifier(), X, y, cv=2, scoring=relative_scorer(protocol))
    array([1., 1.])
    """
    if metric not in (keys := [x.key for x in count_metrics("relative")]):
        raise InputError(f"metric must be one of {listing(keys)}; got {quoted(metric)}.")
    return _Scorer(load_protocol(protocol), metric, pos_label)


@dataclass(frozen=True)
class _Scorer:
    protocol: RuleSet
    metric: str
    pos_label: object

    def __call__(self, estimator: BaseEstimator, X: pd.DataFrame, y_true: ArrayLike) -> float:
        if not hasattr(X, "columns"):
            raise InputError(
                f"X must be a DataFrame with the protocol's columns "
                f"({listing(self.protocol.columns)}) in their own units; got {type(X).__name__}. "
                "Put imputation and scaling inside the pipeline."
            )
        decisions = self.protocol.apply(X)["outcome"]
        # A small fold can lack a class that the estimator was trained on.
        known = getattr(estimator, "classes_", ())
        return _score(self.metric, y_true, estimator.predict(X), decisions, self.pos_label, known)


def _score(
    key: str,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    y_protocol: ArrayLike,
    pos_label: object,
    known: Iterable[object] = (),
) -> float:
    metric = get_metric("relative", key)
    arguments = {"y_true": y_true, "y_protocol": y_protocol, "y_pred": y_pred}
    labels = {name: _labels(name, values) for name, values in arguments.items()}
    lengths = {name: len(column) for name, column in labels.items()}
    if len(set(lengths.values())) > 1 or not lengths["y_true"]:
        got = ", ".join(f"{n:,} in {name}" for name, n in lengths.items())
        raise InputError(f"Give one label a patient in each argument; got {got}.")
    classes = _classes(metric, labels, pos_label, known)
    truth, protocol, prediction = (classes.encode(column) for column in labels.values())
    if gaps := int(((truth < 0) | (prediction < 0)).sum()):
        caution = f"Rows that lack y_true or y_pred were left out: {gaps:,} of {len(truth):,}."
        warnings.warn(caution, ClinauditWarning, stacklevel=3)
    counts = count_table(truth, protocol, prediction, classes=len(classes.names))
    value = float(table_value(metric, counts, classes.positive))
    if math.isnan(value):
        caution = f"{metric.title} is undefined: {metric.why_undefined(classes.positive)}."
        warnings.warn(caution, UndefinedMetricWarning, stacklevel=3)
    return value


def _labels(name: str, values: ArrayLike) -> pd.Categorical:
    # As objects, or NumPy would turn a list that mixes labels and blanks into text.
    array = np.asarray(values) if hasattr(values, "__array__") else np.array(values, dtype=object)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must be one column of labels; got shape {array.shape}.")
    return to_labels(pd.Series(array.ravel()))


def _classes(
    metric: Metric, labels: dict[str, pd.Categorical], pos_label: object, known: Iterable[object]
) -> Classes:
    truth = [*labels["y_true"].categories, *known]
    if not truth:
        raise InputError("y_true must hold the outcomes; got only missing values.")
    others = {name: labels[name].categories for name in ("y_protocol", "y_pred")}
    keys = {label_key(label) for side in (truth, *others.values()) for label in side}
    if pos_label is None and len(keys) <= 2 and not metric.by_class:
        pos_label = truth[0]  # of two classes, either gives the same accuracy
    return match_labels(truth, others, pos_label, parameter="pos_label")
