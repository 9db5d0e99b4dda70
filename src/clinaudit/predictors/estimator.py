"""A fitted scikit-learn classifier or pipeline, or anything that behaves like one."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import check_is_fitted

from clinaudit._typing import Array
from clinaudit.errors import InputError, quoted
from clinaudit.predictors.base import Predictor, as_input_error
from clinaudit.predictors.boosters import as_category, lightgbm_categories, xgboost_categories
from clinaudit.predictors.categories import Categories, Input
from clinaudit.predictors.pipelines import PipelineInputs
from clinaudit.predictors.saved import StudyModel
from clinaudit.tables import to_numbers


class EstimatorPredictor(Predictor):
    """Runs any object with `predict`, and with `classes_` and `predict_proba` for risks."""

    def __init__(self, model: Any, name: str, horizon: float | None = None) -> None:
        if not hasattr(model, "predict"):
            raise InputError(
                f"Model {quoted(name)} is a {type(model).__name__}, which has no predict method. "
                "Give a fitted classifier or pipeline."
            )
        with as_input_error(f"Model {quoted(name)} cannot be used"):
            if isinstance(model, BaseEstimator):
                if is_regressor(model):
                    raise ValueError("it is a regressor, and only classifiers can be audited")
                check_is_fitted(model)
            self.name, self.classes = name, np.asarray(getattr(model, "classes_", [])).tolist()
            self._trace_inputs(model)
        if isinstance(model, StudyModel) and model.horizon_ not in (None, horizon):
            asked = "an outcome without one" if horizon is None else f"a horizon of {horizon:g}"
            self.cautions += (
                f"Model {quoted(name)} was trained for the event by a horizon of "
                f"{model.horizon_:g}, and is judged here on {asked}. Unless that is the same "
                "period, its risks will look too high or too low.",
            )

    def _trace_inputs(self, model: Any) -> None:
        """Learn the model's columns, and which of them are numbers and which categories."""
        names = getattr(model, "feature_names_in_", None)
        self.columns = None if names is None else [str(column) for column in names]
        traced = PipelineInputs(
            model, self.columns or range(getattr(model, "n_features_in_", 0)) or None
        )
        self.categories = _booster_categories(model, self.columns or [])
        self._model, self._numeric = model, traced.numeric
        self._takes_category_type = bool(self.categories)
        self.categories = self.categories or traced.categories
        if traced.untraced:
            self.cautions = (
                f"Model {quoted(self.name)} changes its inputs before it encodes them, so their "
                "categories could not be matched to the table's. Check some of its predictions.",
            )

    def _answer(self, frame: pd.DataFrame) -> tuple[ArrayLike, ArrayLike | None]:
        model, rows = self._model, self._rows(frame)
        with_risks = self.classes and hasattr(model, "predict_proba") and not _counts_votes(model)
        return model.predict(rows), model.predict_proba(rows) if with_risks else None

    def _rows(self, frame: pd.DataFrame) -> pd.DataFrame | Array:
        """The rows in the form that the model was trained on."""
        frame = self._typed(frame)
        if self.columns is not None:
            return frame[self.columns]
        if not hasattr(self._model, "n_features_in_"):
            return frame
        self._check_width(frame, self._model.n_features_in_)
        return frame.to_numpy() if self.categories else frame.to_numpy(na_value=np.nan)

    def _typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Numbers that were read as text, such as `TRUE` or `007`, become numbers again."""
        typed = frame.copy(deep=False)
        for position, (name, column) in enumerate(frame.items()):
            key = str(name) if self.columns else position
            if key in self._numeric and column.dtype.kind == "O":
                typed[name] = to_numbers(column, f"Input of model {quoted(self.name)}")
            elif self._takes_category_type and key in self.categories:
                typed[name] = as_category(column, self.categories[key])
        return typed

    def seen(self, frame: pd.DataFrame) -> int:
        """Only a study's model knows its training rows."""
        return self._model.seen(frame) if isinstance(self._model, StudyModel) else 0


def _booster_categories(model: Any, names: list[str]) -> dict[Input, Categories]:
    library = type(model).__module__.partition(".")[0]
    if library == "xgboost":
        return xgboost_categories(model.get_booster())
    return lightgbm_categories(model.booster_, names) if library == "lightgbm" else {}


def _counts_votes(model: Any) -> bool:
    """Bagging gives shares of hard votes as probabilities when its members have none."""
    final = model.steps[-1][1] if hasattr(model, "steps") else model
    is_bagging = hasattr(final, "estimators_features_")
    return is_bagging and not hasattr(final.estimators_[0], "predict_proba")
