"""A fitted scikit-learn classifier or pipeline, or anything that behaves like one."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils.validation import check_is_fitted

from clinaudit.errors import InputError, quoted
from clinaudit.predictors.base import Predictor, as_input_error
from clinaudit.predictors.saved import StudyModel


class EstimatorPredictor(Predictor):
    """Runs any object with `predict`, and with `classes_` and `predict_proba` for risks."""

    def __init__(self, model: Any, name: str) -> None:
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
            names = getattr(model, "feature_names_in_", None)
            self.columns = None if names is None else [str(column) for column in names]
            self.classes = np.asarray(getattr(model, "classes_", [])).tolist()
        self.name, self._model = name, model

    def _answer(self, frame: pd.DataFrame) -> tuple[ArrayLike, ArrayLike | None]:
        model = self._model
        if self.columns is not None:
            rows = frame[self.columns]
        elif hasattr(model, "n_features_in_"):
            self._check_width(frame, model.n_features_in_)
            rows = frame.to_numpy(na_value=np.nan)
        else:
            rows = frame
        with_risks = self.classes and hasattr(model, "predict_proba")
        return model.predict(rows), model.predict_proba(rows) if with_risks else None

    def seen(self, frame: pd.DataFrame) -> int:
        """Only a study's model knows its training rows."""
        return self._model.seen(frame) if isinstance(self._model, StudyModel) else 0
