"""scikit-learn classifiers that give extra weight to the rows that a protocol gets right."""

from __future__ import annotations

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from clinaudit.cohort.features import choose_features
from clinaudit.errors import ClinauditWarning, InputError, quoted
from clinaudit.files import StrPath
from clinaudit.learning.alpha import PAPER_ALPHA, checked_alpha, sample_weights
from clinaudit.learning.design import whole
from clinaudit.learning.final import train_model
from clinaudit.learning.learners import fit_weighted, weight_parameter
from clinaudit.learning.training import Recipe
from clinaudit.learning.verdicts import judge_protocol
from clinaudit.predictors.dense import likeliest
from clinaudit.rules import RuleSet, load_protocol
from clinaudit.tables import label_key, read_table, to_labels


def protocol_right(
    X: Any, y: ArrayLike, *, protocol: StrPath | RuleSet, positive: Any = None
) -> NDArray[np.bool_]:
    """For each row of a table, whether the protocol gives its true label in ``y``.

    ``X`` holds raw values under the protocol's column names. An abstention is not right. Give
    ``positive`` to set one label against all others, in ``y`` and the protocol alike.

    >>> from clinaudit.rules import parse_protocol
    >>> protocol = parse_protocol("format: 1\\nrules: [{if: BMI >= 30, then: 1}]")
    >>> protocol_right({"BMI": [22, 31, 35]}, [0, 0, 1], protocol=protocol).tolist()
    [False, False, True]
    """
    rules = load_protocol(protocol)
    if isinstance(X, np.ndarray | list):
        raise InputError(
            "The protocol reads raw columns by name, so X must be a table, not an array. "
            "Put any preprocessing inside the classifier, not before it."
        )
    frame, truth = read_table(X), to_labels(pd.Series(column_or_1d(y)))
    if len(truth) != len(frame) or (truth.codes < 0).any():
        raise InputError(
            f"y must hold a label for each of the {len(frame):,} rows; "
            f"it has {truth.notna().sum():,}."
        )
    if positive is None and len({*map(label_key, (*truth.categories, *rules.outcomes))}) <= 2:
        positive = truth.categories[0]  # Of two labels, either will do.
    rules = rules.bind(frame.columns)
    verdicts = judge_protocol(rules, rules.view(frame), truth, positive, frame.columns)
    for caution in verdicts.cautions:
        warnings.warn(caution, ClinauditWarning, stacklevel=2)
    return verdicts.right


def _right(protocol: Any, X: Any, y: Any, given: ArrayLike | None) -> NDArray[np.bool_]:
    """The rows to weight: from the protocol, or as given to ``fit``."""
    if protocol is not None:
        if given is not None:
            raise InputError("Give either protocol or protocol_right, not both.")
        return protocol_right(X, y, protocol=protocol)
    if given is None:
        message = "Without protocol or protocol_right, no row gets extra weight."
        warnings.warn(message, ClinauditWarning, stacklevel=3)
        return np.zeros(len(y), dtype=bool)
    right = np.asarray(given)
    if right.dtype != bool or right.shape != (len(y),):
        raise InputError(
            f"protocol_right must be {len(y):,} booleans that say whether the protocol gives the "
            f"true label; got {right.dtype} of shape {right.shape}."
        )
    return right


def _labels(y: Any) -> NDArray[Any]:
    y = column_or_1d(y, warn=True)
    check_classification_targets(y)
    return y


def _inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class ProtocolWeightedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Trains any classifier with weight 1 + α on the rows that a protocol gets right.

    Parameters
    ----------
    estimator : a classifier whose ``fit`` takes ``sample_weight``, or a pipeline that ends in one.
        Put preprocessing in that pipeline: the protocol must see raw values.
    protocol : a protocol file or a :class:`RuleSet`. Without one, pass ``protocol_right`` to
        ``fit``: a boolean a row, as :func:`protocol_right` gives them.
    alpha : the extra weight, 0 or more. At 0 this is the plain ``estimator``.

    Attributes
    ----------
    estimator_ : the fitted copy of ``estimator``. Predicting never consults the protocol.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        protocol: StrPath | RuleSet | None = None,
        alpha: float = PAPER_ALPHA,
    ) -> None:
        self.estimator, self.protocol, self.alpha = estimator, protocol, alpha

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        protocol_right: ArrayLike | None = None,
    ) -> Self:
        """Fit a copy of the estimator. ``sample_weight`` multiplies the protocol's weights."""
        alpha, y = checked_alpha(self.alpha), _labels(y)
        weight_parameter(self.estimator)
        weights = sample_weights(alpha, _right(self.protocol, X, y, protocol_right))
        if sample_weight is not None:
            check_consistent_length(y, sample_weight)
            weights = weights * column_or_1d(sample_weight, dtype=float)
        self.estimator_ = fit_weighted(clone(self.estimator), X, y, weights)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @_inner_has("predict_proba")
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @_inner_has("decision_function")
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    @property
    def classes_(self) -> NDArray[Any]:
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.classifier_tags.multi_class = getattr(inner.classifier_tags, "multi_class", True)
        return tags


class ProtocolNetClassifier(ClassifierMixin, BaseEstimator):
    """The network of Sirocchi et al. (2024), trained on the loss of :class:`ProtocolLoss`.

    It takes raw values: it blanks the protocol's missing codes, imputes medians, standardises
    numbers and encodes categories by itself. Only a GPU needs PyTorch.

    Parameters
    ----------
    protocol, alpha : as for :class:`ProtocolWeightedClassifier`.
    hidden_layer_sizes : the units of each ReLU layer.
    epochs, batch_size, learning_rate : of Adam. It always runs all epochs.
    device : ``"cpu"``, ``"cuda"`` or ``"cuda:N"``, for training.
    random_state : seeds the first weights and the order of batches.
    """

    def __init__(
        self,
        *,
        protocol: StrPath | RuleSet | None = None,
        alpha: float = PAPER_ALPHA,
        hidden_layer_sizes: tuple[int, ...] = Recipe.hidden,
        epochs: int = Recipe.epochs,
        batch_size: int = Recipe.batch_size,
        learning_rate: float = Recipe.learning_rate,
        device: str = "cpu",
        random_state: Any = None,
    ) -> None:
        self.protocol, self.alpha = protocol, alpha
        self.hidden_layer_sizes, self.epochs = hidden_layer_sizes, epochs
        self.batch_size, self.learning_rate = batch_size, learning_rate
        self.device, self.random_state = device, random_state

    def fit(self, X: Any, y: ArrayLike, protocol_right: ArrayLike | None = None) -> Self:
        frame, y = self._table(X, reset=True), _labels(y)
        check_consistent_length(frame, y)
        alpha, recipe = checked_alpha(self.alpha), self._recipe(len(y))
        classes, targets = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"y holds one class, {quoted(classes[0])}; training needs two.")
        right = _right(self.protocol, X, y, protocol_right)
        rules = RuleSet("", ()) if self.protocol is None else load_protocol(self.protocol)
        rules = rules.bind(frame.columns)
        columns = rules.view(frame)
        left_out = choose_features(columns, None, {}, features=list(frame.columns)).left_out
        for name, why in left_out.items():
            warnings.warn(f"{quoted(name)} is not used: it {why}.", ClinauditWarning, stacklevel=2)
        if len(left_out) == frame.shape[1]:
            raise InputError("X has no column to train on.")
        self.classes_, self.model_ = (
            classes,
            train_model(
                alpha,
                clean=pd.DataFrame({x: columns.series(x) for x in frame if x not in left_out}),
                rules=rules,
                targets=targets,
                labels=classes.tolist(),
                right=right,
                learner=recipe,
                device=self.device,
                seed=check_random_state(self.random_state).randint(2**31),
            ),
        )
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "model_")
        return self.model_.predict_proba(self._table(X, reset=False))

    def predict(self, X: Any) -> NDArray[Any]:
        codes = likeliest(self.predict_proba(X))
        return self.classes_[codes]

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """``X`` under the column names of ``fit``; an array's are x0, x1 and so on."""
        if hasattr(X, "columns"):
            frame = read_table(validate_data(self, X, reset=reset, skip_check_array=True))
            frame = frame.iloc[:, -self.n_features_in_ :]  # A named index is no feature.
        else:
            frame = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan"))
        unnamed = [f"x{index}" for index in range(self.n_features_in_)]
        return read_table(frame.set_axis(getattr(self, "feature_names_in_", unnamed), axis=1))

    def _recipe(self, rows: int) -> Recipe:
        sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        if not (isinstance(self.learning_rate, Real) and 0 < self.learning_rate <= 1):
            raise InputError(
                f"learning_rate must be above 0 and at most 1; got {quoted(self.learning_rate)}."
            )
        return Recipe(
            tuple(whole(size, "hidden_layer_sizes", 1, 10_000) for size in sizes),
            whole(self.epochs, "epochs", 1, 10**6),
            min(whole(self.batch_size, "batch_size", 1, 10**9), rows),
            float(self.learning_rate),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
