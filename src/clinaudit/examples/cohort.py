"""The Pima diabetes cohort, with two models' predictions. Its credit is in NOTICE."""

from __future__ import annotations

from importlib.resources import files
from io import StringIO

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

_UNMEASURED_AS_ZERO = ["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]


def packaged(name: str) -> str:
    """The text of an example file."""
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def predicted_cohort(seed: int = 0) -> pd.DataFrame:
    """The Pima cohort, with each patient predicted by models fitted to the other folds."""
    cohort = pd.read_csv(StringIO(packaged("pima.csv")))
    inputs = cohort.drop(columns="Outcome").replace(dict.fromkeys(_UNMEASURED_AS_ZERO, 0), np.nan)
    models = {
        "logistic": LogisticRegression(),
        "forest": RandomForestClassifier(50, min_samples_leaf=3, random_state=seed),
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    for name, model in models.items():
        steps = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), model)
        risks = cross_val_predict(
            steps, inputs, cohort["Outcome"], cv=folds, method="predict_proba"
        )
        risk = risks[:, 1].round(4)
        cohort[name], cohort[f"{name}_risk"] = (risk >= 0.5).astype(int), risk
    return cohort
