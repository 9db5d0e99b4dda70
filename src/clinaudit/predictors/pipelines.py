"""Follows each input through a fitted scikit-learn pipeline, to learn what it must hold."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from clinaudit.predictors.categories import Categories, Input

# The input that each of a step's columns still is; None for a computed column. The whole is None
# after a step whose output cannot be followed.
Flow = Sequence[Input | None] | None

_ENCODERS = (OneHotEncoder, OrdinalEncoder, TargetEncoder)
# Where searches, calibrators, thresholds and ensembles keep the models that get their input.
_INNER = ("best_estimator_", "calibrated_classifiers_", "estimator_", "estimator")


class PipelineInputs:
    """`categories` of the inputs that reach an encoder, and the inputs that must be `numeric`.

    `untraced` is true if an encoder follows the user's own code, so that its input is unknown.
    """

    def __init__(self, model: object, inputs: Flow) -> None:
        self.categories: dict[Input, Categories] = {}
        self.numeric: set[Input] = set()
        self.untraced = False
        self._imputed: dict[Input, list[object]] = defaultdict(list)
        self._follow(model, inputs)
        self.numeric -= self.categories.keys()

    def _follow(self, step: Any, flow: Flow) -> Flow:
        """Note what a step asks of its columns, and return what it hands on."""
        if step is None or isinstance(step, str):
            return [] if step == "drop" else flow
        if isinstance(step, Pipeline):
            for _, part in step.steps:
                flow = self._follow(part, flow)
            return flow
        if isinstance(step, ColumnTransformer):
            return self._columns(step, flow)
        if isinstance(step, FeatureUnion):
            return _abreast([self._follow(part, flow) for _, part in step.transformer_list])
        if isinstance(step, FunctionTransformer):
            return flow if step.func is None else None
        if isinstance(step, SimpleImputer):
            return self._imputer(step, flow)
        if isinstance(step, _ENCODERS):
            self._encoder(step, flow)
        else:
            self._other(step, flow)
        return None

    def _columns(self, step: Any, flow: Flow) -> Flow:
        names = pd.Series(range(step.n_features_in_), getattr(step, "feature_names_in_", None))
        parts = []
        for name, part, columns in step.transformers_:
            produced = step.output_indices_[name]
            if width := produced.stop - produced.start:
                chosen = flow and [flow[i] for i in _positions(names, columns)]
                handed_on = self._follow(part, chosen)
                parts.append(handed_on if len(handed_on or ()) == width else [None] * width)
        return _abreast(parts)

    def _imputer(self, step: Any, flow: Flow) -> Flow:
        for name in filter(_is_input, flow or ()):
            self._imputed[name].append(step.missing_values)
            if step.statistics_.dtype.kind != "O":
                self.numeric.add(name)
        if flow is None:
            return None
        # A column that was empty in training is dropped, and indicators of blanks are appended.
        kept = ~pd.isna(step.statistics_) | step.keep_empty_features
        added = len(step.indicator_.features_) if step.add_indicator else 0
        return [*(x for x, keep in zip(flow, kept, strict=True) if keep), *[None] * added]

    def _encoder(self, step: Any, flow: Flow) -> None:
        for position, values in enumerate(step.categories_):
            if flow is None or (name := flow[position]) is None:
                self.untraced |= values.dtype.kind in "OU"
                continue
            known = self.categories.setdefault(name, Categories())
            known.add([*self._imputed[name], *values.tolist()])
            known.strict |= getattr(step, "handle_unknown", None) == "error"

    def _other(self, step: Any, flow: Flow) -> None:
        if getattr(step, "_preprocessor", None) is not None:  # Boosting encodes for itself.
            self._follow(step._preprocessor, flow)
        elif type(step).__module__ == "sksurv.preprocessing":  # Its encoder finds columns by name.
            for name in step.categories_.keys() & set(flow or ()):
                self.categories[name] = Categories(list(step.categories_[name]), strict=True)
        elif hasattr(step, "named_estimators_"):
            for member in step.estimators_:
                self._follow(member, flow)
        elif inner := _inner_models(step):
            for member in inner:
                self._follow(member, flow)
        elif (module := type(step).__module__).startswith("sklearn.") and "text" not in module:
            self.numeric.update(filter(_is_input, flow or ()))


def _inner_models(step: Any) -> list[object]:
    """The fitted models that get this one's input whole. Bagging gives each only some columns."""
    if hasattr(step, "estimators_features_"):
        return []
    for attribute in _INNER:
        inner = getattr(step, attribute, None)
        if isinstance(inner, list):
            return [member.estimator for member in inner]
        if hasattr(inner, "n_features_in_"):
            return [inner]
    return []


def _positions(names: "pd.Series[int]", columns: Any) -> list[int]:
    """The positions that a ColumnTransformer's names, numbers, mask or slice select."""
    keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
    by_name = any(isinstance(key, str) for key in keys)
    selector = columns if isinstance(columns, slice) else keys
    return (names.loc[selector] if by_name else names.iloc[selector]).tolist()


def _abreast(flows: list[Flow]) -> Flow:
    return None if any(flow is None for flow in flows) else [x for f in flows for x in f or ()]


def _is_input(name: Input | None) -> TypeGuard[Input]:
    return name is not None
