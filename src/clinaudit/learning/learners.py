"""The kinds of model that a study can train, and how each is fitted with sample weights."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from clinaudit._typing import Array, Codes, Floats, Mask
from clinaudit.errors import InputError, quoted, suggestion
from clinaudit.learning.alpha import checked_alpha, sample_weights
from clinaudit.learning.training import Hyperparameters, Layers, TrainingSet, train_networks
from clinaudit.predictors.base import as_input_error
from clinaudit.predictors.encoding import Encoding, fingerprints
from clinaudit.predictors.saved import State, StudyModel
from clinaudit.rules.ruleset import RuleSet

Learner: TypeAlias = BaseEstimator | Hyperparameters

NETWORK = "network"
_NAMED: dict[str, Callable[[], BaseEstimator]] = {
    "logistic": partial(LogisticRegression, max_iter=1000),
    # In a fully grown tree each leaf holds one class, and the weights would barely matter.
    "forest": partial(RandomForestClassifier, min_samples_leaf=5),
    "boosting": partial(HistGradientBoostingClassifier, max_depth=3, early_stopping=False),
}


def choose_learner(estimator: str | BaseEstimator) -> tuple[str, Learner]:
    """A name for the estimator, and the estimator or, for the paper's network, its settings."""
    if not isinstance(estimator, str):
        weight_parameter(estimator)
        if not hasattr(estimator, "predict_proba"):
            raise InputError(
                f"{type(estimator).__name__} gives no probabilities, which a study needs. "
                "Wrap it in CalibratedClassifierCV."
            )
        return type(estimator).__name__, estimator
    name = estimator.strip().casefold()
    if name != NETWORK and name not in _NAMED:
        hint = suggestion(name, [NETWORK, *_NAMED])
        raise InputError(f"There is no estimator {quoted(estimator)}. {hint}")
    return name, Hyperparameters() if name == NETWORK else _NAMED[name]()


def weight_parameter(estimator: BaseEstimator) -> str:
    """The argument of ``fit`` that carries sample weights; in a pipeline, to its last step."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{weight_parameter(last)}"
    name = type(estimator).__name__
    if isinstance(estimator, type) or not (
        hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
    ):
        raise InputError(f"The estimator must be a scikit-learn classifier; got a {name}.")
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{name} takes no sample weights, so the protocol cannot weight its training. "
            "Use one whose fit has sample_weight, such as LogisticRegression, "
            "HistGradientBoostingClassifier or RandomForestClassifier."
        )
    return "sample_weight"


def fit_weighted(estimator: BaseEstimator, X: object, y: Array, weights: Floats) -> BaseEstimator:
    """Fit an estimator, or a pipeline, with these sample weights."""
    # With metadata routing on, a pipeline would refuse its steps' prefixed arguments.
    with config_context(enable_metadata_routing=False):
        return estimator.fit(X, y, **{weight_parameter(estimator): weights})


def fit_models(
    learner: Learner, sets: Sequence[TrainingSet], n_classes: int, device: str
) -> Iterator[list[Layers | BaseEstimator]]:
    """For each set, a model for each weighting: a network's layers, or a fitted estimator."""
    if isinstance(learner, Hyperparameters):
        yield from train_networks(sets, n_classes, learner, device)
        return
    unseeded = [
        key
        for key, value in learner.get_params().items()
        if key.rpartition("__")[2] == "random_state" and value is None
    ]
    for inputs, targets, weightings, seed in sets:
        seeded = clone(learner).set_params(**dict.fromkeys(unseeded, seed))
        with as_input_error(f"{type(learner).__name__} cannot be trained on this table"):
            models = [fit_weighted(clone(seeded), inputs, targets, w) for w in weightings]
        yield models


def train_model(
    alpha: float,
    *,
    clean: pd.DataFrame,
    rules: RuleSet,
    targets: Codes,
    labels: Sequence[object],
    right: Mask,
    learner: Learner,
    device: str,
    seed: int,
    threshold: float | None = None,
    missing: Sequence[str] = (),
    weights: Floats | None = None,
    horizon: float | None = None,
) -> StudyModel:
    """Train at one α, and keep all that predicting from raw values needs.

    ``clean`` is the table as ``rules`` read it, and ``targets`` are positions in ``labels``.
    ``missing`` are the cells that count as blank in every column. The rows' own ``weights``, such
    as those for censoring at a ``horizon``, multiply the protocol's.
    """
    alpha, encoding = checked_alpha(alpha), Encoding.learn(clean)
    weighting = sample_weights([alpha], right, weights)
    rows = TrainingSet(encoding.inputs(clean), targets, weighting, seed)
    [[model]] = fit_models(learner, [rows], len(labels), device)
    declared = {x.feature: x.missing for x in rules.features}
    state: State = {
        "alpha": alpha,
        "classes": list(labels),
        "missing": {name: [*declared.get(name, ()), *missing] for name in clean},
        "encoding": encoding.columns,
        "model": model,
        "fingerprints": np.unique(fingerprints(clean, encoding.columns)),
    }
    if threshold is not None:
        state["threshold"] = threshold
    if horizon is not None:
        state["horizon"] = horizon
    return StudyModel(state)
