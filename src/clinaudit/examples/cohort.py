"""The Pima diabetes cohort, with models' predictions. Its credit is in NOTICE."""

from __future__ import annotations

from importlib.resources import files
from io import StringIO

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clinaudit._typing import Floats

_UNMEASURED_AS_ZERO = ["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]


def packaged(name: str) -> str:
    """The text of an example file."""
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def predicted_cohort(seed: int = 0) -> pd.DataFrame:
    """The Pima cohort, with each patient predicted by models fitted to the other folds."""
    cohort = pd.read_csv(StringIO(packaged("pima.csv")))
    inputs = _inputs(cohort)
    models = {
        "logistic": LogisticRegression(),
        "forest": RandomForestClassifier(50, min_samples_leaf=3, random_state=seed),
    }
    for name, model in models.items():
        risk = _out_of_fold(model, inputs, inputs, cohort["Outcome"], seed)
        cohort[name], cohort[f"{name}_risk"] = (risk >= 0.5).astype(int), risk
    return cohort


def planted_risk(seed: int = 0) -> Floats:
    """The logistic model's risks under a planted fault: each BMI is mirrored in the median."""
    cohort = pd.read_csv(StringIO(packaged("pima.csv")))
    inputs = _inputs(cohort)
    mirrored = inputs.assign(BMI=2 * inputs["BMI"].median() - inputs["BMI"])
    return _out_of_fold(LogisticRegression(), inputs, mirrored, cohort["Outcome"], seed)


def _inputs(cohort: pd.DataFrame) -> pd.DataFrame:
    return cohort.drop(columns="Outcome").replace(dict.fromkeys(_UNMEASURED_AS_ZERO, 0), np.nan)


def _out_of_fold(
    model: BaseEstimator, inputs: pd.DataFrame, fed: pd.DataFrame, truth: pd.Series, seed: int
) -> Floats:
    """The risks of the rows `fed`, each from a fit to the `inputs` of the other folds."""
    steps = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), model)
    risk = np.empty(len(truth))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(inputs, truth):
        steps.fit(inputs.iloc[train], truth.iloc[train])
        risk[test] = steps.predict_proba(fed.iloc[test])[:, 1]
    return risk.round(4)
