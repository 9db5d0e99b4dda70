"""Classifiers in XGBoost's and LightGBM's own files, which hold numbers and cannot run code."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clinaudit._typing import Array
from clinaudit.errors import quoted, require_extra
from clinaudit.predictors.base import Predictor
from clinaudit.predictors.categories import Categories, Input
from clinaudit.predictors.dense import likeliest
from clinaudit.tables import to_numbers


class _Booster(Predictor):
    """Neither file keeps the labels, so the classes are 0, 1 and so on."""

    def __init__(self, name: str, names: list[str] | None, width: int, classes: int) -> None:
        self.name, self.columns, self._width = name, names, width
        self.classes = list(range(max(classes, 2)))

    def _scores(self, rows: pd.DataFrame) -> Array:
        raise NotImplementedError

    def _answer(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        self._check_width(frame, self._width)
        source = f"Input of model {quoted(self.name)}"
        keys: Sequence[Input] = self.columns or range(self._width)
        rows = {
            name: as_category(frame[name], self.categories[key])
            if key in self.categories
            else to_numbers(frame[name], source)
            for key, name in zip(keys, frame, strict=True)
        }
        scores = self._scores(pd.DataFrame(rows)).astype(float)
        risks = np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores
        return likeliest(risks), risks


class XGBoostPredictor(_Booster):
    """A model from `save_model`, as JSON or UBJSON."""

    def __init__(self, path: Path, name: str) -> None:
        require_extra("xgboost", "Opening an XGBoost model")
        import xgboost

        self._booster = xgboost.Booster(model_file=bytearray(path.read_bytes()))
        learner = json.loads(self._booster.save_config())["learner"]
        if (objective := learner["objective"]["name"]) not in ("binary:logistic", "multi:softprob"):
            raise ValueError(f"its objective is {objective}, which gives no class probabilities")
        classes = int(learner["learner_model_param"]["num_class"])
        names = self._booster.feature_names
        super().__init__(
            name, list(names) if names else None, self._booster.num_features(), classes
        )
        self.categories = xgboost_categories(self._booster)

    def _scores(self, rows: pd.DataFrame) -> Array:
        # After early stopping the file keeps the later trees too, which the classifier ignores.
        best = int(self._booster.attr("best_iteration") or -1)
        return self._booster.inplace_predict(
            rows, iteration_range=(0, best + 1), validate_features=False
        )


class LightGBMPredictor(_Booster):
    """A model from `save_model`, as text."""

    def __init__(self, path: Path, name: str) -> None:
        require_extra("lightgbm", "Opening a LightGBM model")
        import lightgbm

        self._booster = booster = lightgbm.Booster(model_str=path.read_text("utf-8"))
        objective = booster.dump_model(1).get("objective", "its author's own").split()[0]
        if objective not in ("binary", "cross_entropy", "multiclass"):
            raise ValueError(f"its objective is {objective}, which gives no class probabilities")
        names = booster.feature_name()
        is_named = names != [f"Column_{i}" for i in range(len(names))]
        classes = booster.num_model_per_iteration()
        super().__init__(name, names if is_named else None, len(names), classes)
        self.categories = lightgbm_categories(booster, names)

    def _scores(self, rows: pd.DataFrame) -> Array:
        return np.asarray(self._booster.predict(rows))


def as_category(column: pd.Series, known: Categories) -> pd.Series:
    """Boosters take pandas' category type. A value that they never saw becomes missing."""
    return column.where(column.isin(known.values)).astype(pd.CategoricalDtype(known.values))


def xgboost_categories(booster: Any) -> dict[Input, Categories]:
    """The categories by input. Files have held them since XGBoost 3.1."""
    if "c" not in (booster.feature_types or ()):
        return {}
    stored = booster.get_categories(export_to_arrow=True)
    if stored.empty():
        raise ValueError("it has categorical inputs, but not their categories. Train it again")
    return {k: _with_blank(x.to_pylist()) for k, x in stored.to_arrow() if x is not None}


def lightgbm_categories(booster: Any, names: list[str]) -> dict[Input, Categories]:
    """The categories by input. The file lists them in order, without their columns' names."""
    if not (stored := booster.pandas_categorical):
        return {}
    positions = booster.params.get("categorical_column") or booster.params["categorical_feature"]
    if len(positions) != len(stored):
        raise ValueError("it does not record which of its inputs are ordered categories")
    return {names[i]: _with_blank(x) for i, x in zip(sorted(positions), stored, strict=True)}


def _with_blank(values: list[object]) -> Categories:
    return Categories(list(values), [np.nan])
