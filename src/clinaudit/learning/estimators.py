"""scikit-learn classifiers that give extra weight to the rows that a protocol gets right."""

import warnings
from collections.abc import Callable
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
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

from clinaudit._typing import Array, Floats, Mask
from clinaudit.cohort.features import choose_features
from clinaudit.errors import ClinauditWarning, InputError, quoted
from clinaudit.files import StrPath
from clinaudit.learning.alpha import PAPER_ALPHA, checked_alpha, sample_weights
from clinaudit.learning.cohort import apply_protocol
from clinaudit.learning.design import whole_number
from clinaudit.learning.learners import fit_weighted, train_model, weight_parameter
from clinaudit.learning.training import Hyperparameters
from clinaudit.predictors.dense import likeliest
from clinaudit.rules import RuleSet, load_protocol
from clinaudit.tables import label_key, read_table, to_labels


def protocol_right(
    X: object, y: ArrayLike, *, protocol: StrPath | RuleSet, positive: object = None
) -> Mask:
    """For each row of a table, whether the protocol gives its true label in ``y``.

    These are the rows that get extra weight in training. An abstention is not right.

    Parameters
    ----------
    X : table
        Raw values, under the column names that the protocol uses.
    y : array-like of shape (n,)
        The true labels; none may be missing.
    protocol : path or RuleSet
        The protocol.
    positive : label, optional
        Sets this label against all others, in `y` and in the protocol alike.

    Returns
    -------
    boolean array of shape (n,)
        True where the protocol's outcome is the true label.

    Raises
    ------
    InputError
        If the protocol is right for no row, which usually means wrong units or labels.

    Examples
    --------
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
    _, actual, decided, cautions = apply_protocol(rules, rules.view(frame), truth, positive, frame)
    for caution in cautions:
        warnings.warn(caution, ClinauditWarning, stacklevel=2)
    return decided == actual


def _rows_to_weight(
    protocol: StrPath | RuleSet | None, X: object, y: Array, marked: ArrayLike | None
) -> Mask:
    """The rows to weight: from the protocol, or as given to ``fit``."""
    if protocol is not None:
        if marked is not None:
            raise InputError("Give either protocol or protocol_right, not both.")
        return protocol_right(X, y, protocol=protocol)
    if marked is None:
        message = "Without protocol or protocol_right, no row gets extra weight."
        warnings.warn(message, ClinauditWarning, stacklevel=3)
        return np.zeros(len(y), dtype=bool)
    right = np.asarray(marked)
    if right.dtype != bool or right.shape != (len(y),):
        raise InputError(
            f"protocol_right must be {len(y):,} booleans that say whether the protocol gives the "
            f"true label; got {right.dtype} of shape {right.shape}."
        )
    return right


def _labels(y: ArrayLike) -> Array:
    labels = column_or_1d(y, warn=True)
    check_classification_targets(labels)
    return labels


def _own_weights(sample_weight: ArrayLike | None, y: Array) -> Floats | None:
    if sample_weight is None:
        return None
    weights = column_or_1d(sample_weight, dtype=float)
    check_consistent_length(y, weights)
    return weights


def _inner_has(method: str) -> Callable[[BaseEstimator], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class ProtocolWeightedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Trains any classifier with weight 1 + α on the rows that a protocol gets right.

    Parameters
    ----------
    estimator : classifier
        One whose `fit` takes `sample_weight`, or a pipeline that ends in one. Put preprocessing
        in that pipeline: the protocol must see raw values.
    protocol : path or RuleSet, optional
        Without one, pass `protocol_right` to `fit`.
    alpha : float, default 1.5
        The extra weight, 0 or more. At 0 this is the plain `estimator`.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of `estimator`. Predicting never consults the protocol.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LogisticRegression
    >>> from clinaudit.rules import parse_protocol
    >>> protocol = parse_protocol("format: 1\\nrules: [{if: BMI >= 30, then: 1}]")
    >>> X, y = pd.DataFrame({"BMI": [22, 24, 31, 35]}), [0, 0, 1, 1]
    >>> model = ProtocolWeightedClassifier(LogisticRegression(), protocol=protocol)
    >>> model.fit(X, y).predict(X).tolist()
    [0, 0, 1, 1]
    """

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        protocol: StrPath | RuleSet | None = None,
        alpha: float = PAPER_ALPHA,
    ) -> None:
        self.estimator, self.protocol, self.alpha = estimator, protocol, alpha

    def fit(
        self,
        X: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        protocol_right: ArrayLike | None = None,
    ) -> Self:
        """Fit a copy of the estimator.

        Parameters
        ----------
        X : table or array of shape (n, features)
            Raw values. With a `protocol`, it must be a table with the protocol's columns.
        y : array-like of shape (n,)
            The true labels.
        sample_weight : array-like of shape (n,), optional
            Multiplies the protocol's weights; for instance, from `censoring_weights`.
        protocol_right : boolean array of shape (n,), optional
            The rows that get extra weight, in place of a `protocol`.

        Returns
        -------
        self
            The fitted classifier.
        """
        alpha, y = checked_alpha(self.alpha), _labels(y)
        weight_parameter(self.estimator)
        right = _rows_to_weight(self.protocol, X, y, protocol_right)
        weights = sample_weights(alpha, right, _own_weights(sample_weight, y))
        self.estimator_ = fit_weighted(clone(self.estimator), X, y, weights)
        return self

    def predict(self, X: object) -> Array:
        """The predicted label for each row of `X`."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: object) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: object) -> Floats:
        """The fitted estimator's score for each row of `X`."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    @property
    def classes_(self) -> Array:
        """The labels seen in `fit`."""
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns seen in `fit`."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns seen in `fit`."""
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.classifier_tags.multi_class = getattr(inner.classifier_tags, "multi_class", True)
        return tags


class ProtocolNetClassifier(ClassifierMixin, BaseEstimator):
    """The network of Sirocchi et al. (2024), trained on the loss of `ProtocolLoss`.

    It takes raw values: it blanks the protocol's missing codes, imputes medians, standardises
    numbers and encodes categories by itself. Only a GPU needs PyTorch.

    Parameters
    ----------
    protocol : path or RuleSet, optional
        Without one, pass `protocol_right` to `fit`.
    alpha : float, default 1.5
        The extra weight of the rows that the protocol gets right, 0 or more.
    hidden_layer_sizes : tuple of int, default (12, 8)
        The units of each ReLU layer.
    epochs : int, default 25
        Passes through the rows. Training never stops early.
    batch_size : int, default 20
        Rows in each step of Adam.
    learning_rate : float, default 0.001
        Adam's step size.
    device : str, default "cpu"
        Where to train: `"cpu"`, `"cuda"` or `"cuda:N"`.
    random_state : int or RandomState, optional
        Seeds the first weights and the order of batches.

    Attributes
    ----------
    classes_ : array
        The labels, in the order of the columns of `predict_proba`.
    model_ : StudyModel
        The trained network, with its imputing, scaling and encoding.

    Examples
    --------
    >>> import pandas as pd
    >>> from clinaudit.rules import parse_protocol
    >>> protocol = parse_protocol("format: 1\\nrules: [{if: BMI >= 30, then: 1}]")
    >>> X, y = pd.DataFrame({"BMI": [22, 24, 31, 35]}), [0, 0, 1, 1]
    >>> network = ProtocolNetClassifier(protocol=protocol, random_state=0).fit(X, y)
    >>> network.predict_proba(X).shape
    (4, 2)
    """

    def __init__(
        self,
        *,
        protocol: StrPath | RuleSet | None = None,
        alpha: float = PAPER_ALPHA,
        hidden_layer_sizes: tuple[int, ...] = Hyperparameters.hidden,
        epochs: int = Hyperparameters.epochs,
        batch_size: int = Hyperparameters.batch_size,
        learning_rate: float = Hyperparameters.learning_rate,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.protocol, self.alpha = protocol, alpha
        self.hidden_layer_sizes, self.epochs = hidden_layer_sizes, epochs
        self.batch_size, self.learning_rate = batch_size, learning_rate
        self.device, self.random_state = device, random_state

    def fit(
        self,
        X: object,
        y: ArrayLike,
        protocol_right: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train the network.

        Parameters
        ----------
        X : table or array of shape (n, features)
            Raw values. With a `protocol`, it must be a table with the protocol's columns.
        y : array-like of shape (n,)
            The true labels.
        protocol_right : boolean array of shape (n,), optional
            The rows that get extra weight, in place of a `protocol`.
        sample_weight : array-like of shape (n,), optional
            Multiplies the protocol's weights; for instance, from `censoring_weights`. Rows of
            weight 0 are left out.

        Returns
        -------
        self
            The fitted classifier.
        """
        frame, y = self._table(X, reset=True), _labels(y)
        check_consistent_length(frame, y)
        weights, kept = _own_weights(sample_weight, y), np.ones(len(y), dtype=bool)
        if weights is not None:
            if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
                raise InputError("sample_weight must be finite, never negative, and not all zero.")
            # They would thin out the batches, and set the medians and scales.
            kept = weights > 0
            frame, weights = frame[kept], weights[kept]
        alpha, settings = checked_alpha(self.alpha), self._hyperparameters(len(frame))
        classes, targets = np.unique(y[kept], return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"y holds one class, {quoted(classes[0])}; training needs two.")
        right = _rows_to_weight(self.protocol, X, y, protocol_right)[kept]
        rules = RuleSet("", ()) if self.protocol is None else load_protocol(self.protocol)
        rules = rules.bind(frame.columns)
        columns = rules.view(frame)
        left_out = choose_features(columns, None, {}, features=list(frame.columns)).left_out
        for name, why in left_out.items():
            warnings.warn(f"{quoted(name)} is not used: it {why}.", ClinauditWarning, stacklevel=2)
        if len(left_out) == frame.shape[1]:
            raise InputError("X has no column to train on.")
        self.model_ = train_model(
            alpha,
            clean=pd.DataFrame({x: columns.series(x) for x in frame if x not in left_out}),
            rules=rules,
            targets=targets,
            labels=classes.tolist(),
            right=right,
            learner=settings,
            device=self.device,
            seed=check_random_state(self.random_state).randint(2**31),
            weights=weights,
        )
        self.classes_ = classes
        return self

    def predict_proba(self, X: object) -> Floats:
        """Each row's probability of each class, in the order of `classes_`."""
        check_is_fitted(self, "model_")
        return self.model_.predict_proba(self._table(X, reset=False))

    def predict(self, X: object) -> Array:
        """The predicted label for each row of `X`."""
        codes = likeliest(self.predict_proba(X))
        return self.classes_[codes]

    def _table(self, X: object, *, reset: bool) -> pd.DataFrame:
        """``X`` under the column names of ``fit``; an array's are x0, x1 and so on."""
        if hasattr(X, "columns"):
            frame = read_table(validate_data(self, X, reset=reset, skip_check_array=True))
            frame = frame.iloc[:, -self.n_features_in_ :]  # A named index is no feature.
        else:
            frame = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan"))
        unnamed = [f"x{index}" for index in range(self.n_features_in_)]
        return read_table(frame.set_axis(getattr(self, "feature_names_in_", unnamed), axis=1))

    def _hyperparameters(self, rows: int) -> Hyperparameters:
        sizes = np.atleast_1d(self.hidden_layer_sizes).tolist()
        if not (isinstance(self.learning_rate, float | Real) and 0 < self.learning_rate <= 1):
            raise InputError(
                f"learning_rate must be above 0 and at most 1; got {quoted(self.learning_rate)}."
            )
        return Hyperparameters(
            tuple(whole_number(size, "hidden_layer_sizes", 1, 10_000) for size in sizes),
            whole_number(self.epochs, "epochs", 1, 10**6),
            min(whole_number(self.batch_size, "batch_size", 1, 10**9), rows),
            float(self.learning_rate),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
