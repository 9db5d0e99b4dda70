"""A fitted survival model, with the methods of a classifier of the event by a remedy's horizon."""

import warnings

import numpy as np
import pandas as pd

from clinaudit._typing import Array, Floats
from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.files import StrPath
from clinaudit.predictors import Predicted
from clinaudit.predictors.survival import SurvivalPredictor


class AtHorizon:
    """It runs the model as an audit does, so that the risks are those that chose the remedy."""

    classes_ = np.array([0, 1])

    def __init__(self, model: object, horizon: float | None, source: StrPath) -> None:
        if horizon is None:
            raise InputError(
                f"The estimator predicts the time to an event, but {source} was chosen for an "
                "outcome without a horizon. Run mend with time, event and horizon."
            )
        self._predictor = SurvivalPredictor(model, type(model).__name__, horizon, competing=False)
        for caution in self._predictor.cautions:
            warnings.warn(caution, ClinauditWarning, stacklevel=5)
        if self._predictor.columns is not None:
            self.feature_names_in_ = self._predictor.columns

    def predict(self, X: object) -> Array:
        """1 from a risk of a half."""
        return self._run(X).labels

    def predict_proba(self, X: object) -> Floats:
        """Survival to the horizon, and the risk by then."""
        probabilities = self._run(X).probabilities
        assert probabilities is not None
        return probabilities

    def _run(self, X: object) -> Predicted:
        if isinstance(X, pd.DataFrame):
            return self._predictor.predict(X)
        return self._predictor.predict(pd.DataFrame(np.asarray(X), columns=self._predictor.columns))
