"""The models under audit: recorded predictions, recorded risks, or a fitted classifier."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.adherence.inputs.arguments import ColumnRoles, added_name
from clinaudit.cohort.follow_up import FollowUp
from clinaudit.cohort.labels import Classes
from clinaudit.errors import InputError, listing, option, quoted, suggestion
from clinaudit.predictors import Predictor, load_predictor
from clinaudit.tables import Table, label_key, to_labels, to_numbers
from clinaudit.tables.columns import find_column, match_column, name_key

DEFAULT_THRESHOLD = 0.5
MAX_MODELS = 20


class ModelOutput(NamedTuple):
    """Class codes (-1 for none), and where known the positive risk or every class's probability."""

    codes: Codes
    risk: Floats | None = None
    probabilities: Floats | None = None


@dataclass(frozen=True)
class Model:
    """``prediction`` and ``risk`` name columns. A ``predictor`` runs on the columns ``inputs``.

    ``threshold`` is None unless the user gave it one.
    """

    name: str
    prediction: str | None = None
    risk: str | None = None
    predictor: Predictor | None = None
    inputs: tuple[str, ...] = ()
    threshold: float | None = None

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads."""
        return [*filter(None, (self.prediction, self.risk)), *self.inputs]

    @property
    def decided_by(self) -> str:
        """Where its decisions come from: ``prediction``, ``threshold`` or ``model``."""
        if self.prediction is not None:
            return "prediction"
        decides = self.predictor and self.predictor.decides
        return "model" if decides and self.threshold is None else "threshold"

    @property
    def cut(self) -> float:
        """The risk from which a patient is positive, if it is decided by a threshold."""
        return DEFAULT_THRESHOLD if self.threshold is None else self.threshold

    def feed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The predictor's inputs, spelt as it knows them."""
        inputs = frame[list(self.inputs)]
        known = self.predictor and self.predictor.columns
        return inputs.set_axis(known, axis=1) if known else inputs

    def predict(self, frame: pd.DataFrame, classes: Classes, source: str) -> ModelOutput:
        """A fitted model decides for itself, unless it has a ``threshold``."""
        if self.predictor is not None:
            return self._run(self.predictor, frame, classes)
        risk = None if self.risk is None else _risks(frame[self.risk], source)
        if self.prediction is not None:
            return ModelOutput(classes.encode(to_labels(frame[self.prediction])), risk)
        assert risk is not None
        return ModelOutput(_cut(risk, self.cut), risk)

    def _run(self, predictor: Predictor, frame: pd.DataFrame, classes: Classes) -> ModelOutput:
        labels, probabilities = predictor.predict(self.feed(frame))
        predicted = to_labels(pd.Series(labels))
        if strange := [x for x in predicted.categories if label_key(x) not in classes.codes]:
            raise InputError(
                f"Model {quoted(self.name)} gives {listing(strange)}, which the truth never uses. "
                f"The truth's labels: {listing(classes.names)}."
            )
        if probabilities is None:
            if self.threshold is not None:
                lack = f"gives no probabilities to apply {option('threshold')} to"
                raise InputError(f"Model {quoted(self.name)} {lack}.")
            return ModelOutput(classes.encode(predicted))
        # Labels that are merged into one class add up their probabilities.
        by_class = (
            probabilities @ np.eye(len(classes.names))[classes.lookup(predictor.classes)[:-1]]
        )
        if classes.positive is None:
            return ModelOutput(classes.encode(predicted), None, by_class)
        risk = by_class[:, classes.positive].clip(0, 1)
        own = self.decided_by == "model"
        return ModelOutput(classes.encode(predicted) if own else _cut(risk, self.cut), risk)


def _cut(risk: Floats, threshold: float) -> Codes:
    return np.where(np.isnan(risk), -1, risk >= threshold).astype(np.int8)


def _risks(column: pd.Series, source: str) -> Floats:
    risk = to_numbers(column, source)
    outside = (risk < 0) | (risk > 1)
    if outside.any():
        row = int(outside.argmax())
        raise InputError(
            f"{source}, column {quoted(column.name)}, row {column.index[row]}: a risk of "
            f"{risk[row]:g} is outside 0 to 1. Give probabilities, not percentages or log odds, "
            "and leave a missing one blank."
        )
    return risk


def collect_models(
    table: Table,
    roles: ColumnRoles,
    fitted: object,
    allow_pickle: bool,
    follow_up: FollowUp | None = None,
) -> list[Model]:
    """Models from columns keyed by model, then from fitted classifiers or their files."""
    predictions = roles.predictions
    models = {name: Model(name, prediction=column) for name, column in predictions.items()}
    for name, column in roles.risks.items():
        owner = match_column(predictions, name)
        stands_alone = name_key(name) == name_key(column) or column == added_name(name, "risks")
        if owner is None and predictions and not stands_alone:
            raise InputError(
                f"The risk {quoted(column)} is attached to {quoted(name)}, which is not a "
                f"prediction. {suggestion(name, predictions)}"
            )
        models[owner or name] = replace(models.get(owner or name, Model(name)), risk=column)
    for given_name, model in _named(fitted):
        predictor = load_predictor(
            model,
            name=given_name or None,
            allow_pickle=allow_pickle,
            horizon=follow_up.horizon if follow_up else None,
            competing=bool(follow_up and follow_up.competing),
        )
        if predictor.name in models:
            raise InputError(f"Two models are called {quoted(predictor.name)}. Rename one.")
        predictor.cleaned = bool(table.paths)
        inputs = tuple(_input_column(table, x, predictor.name) for x in predictor.columns or ())
        models[predictor.name] = Model(predictor.name, predictor=predictor, inputs=inputs)
    if len(models) > MAX_MODELS:
        raise InputError(f"An audit takes up to {MAX_MODELS} models; got {len(models)}.")
    return list(models.values())


def _input_column(table: Table, name: str, model: str) -> str:
    """ONNX's and LightGBM's exporters put `_` for the spaces and signs in a column's name."""
    if match_column(table.columns, name) is None:
        alike = [x for x in table.columns if _letters(x) == _letters(name)]
        name = alike[0] if len(alike) == 1 else name
    role = f"an input of model {quoted(model)}"
    return find_column(table.columns, name, role=role, source=table.name)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name_key(name)))


def with_thresholds(
    models: list[Model], threshold: float | Mapping[str, float] | None
) -> list[Model]:
    """Give every model the one threshold, or each that a mapping names its own."""
    if threshold is None:
        return models
    role, by_name = option("threshold"), {model.name: model for model in models}
    given = threshold if isinstance(threshold, Mapping) else dict.fromkeys(by_name, threshold)
    chosen: dict[str, float] = {}
    for name, value in given.items():
        if not (isinstance(value, Real) and 0 <= float(value) <= 1):
            raise InputError(f"{role} must be from 0 to 1; got {quoted(value)}.")
        if (owner := match_column(by_name, str(name))) is None:
            raise InputError(
                f"{role} names {quoted(name)}, which is not a model. {suggestion(name, by_name)}"
            )
        if owner in chosen:
            raise InputError(f"{role} names {quoted(owner)} twice.")
        if given is threshold and not (by_name[owner].risk or by_name[owner].predictor):
            raise InputError(f"Model {quoted(owner)} gives no risks to apply {role} to.")
        chosen[owner] = float(value)
    return [replace(model, threshold=chosen.get(model.name)) for model in models]


def model_files(fitted: object) -> list[str | os.PathLike[str]]:
    """Those of the given models that are files."""
    return [model for _, model in _named(fitted) if isinstance(model, str | os.PathLike)]


def _named(fitted: object) -> list[tuple[str, object]]:
    """Each model of one, a list or a mapping, after the name that it was given, if any."""
    if isinstance(fitted, Mapping):
        return [(str(name), model) for name, model in fitted.items()]
    models = fitted if isinstance(fitted, list | tuple) else [fitted]
    return [("", model) for model in models if model is not None]
