"""Two synthetic years of a screening model in use, with faults planted for `monitor` to find."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import expit


def two_years(rows_a_month: int = 600, seed: int = 0, *, faults: bool = True) -> pd.DataFrame:
    """Patients of 2024 and 2025 for the example protocol `diabetes`, with a model's risks.

    With ``faults``, the feed of HbA1c goes blank in March 2025, and the model reads a blank as a
    normal value. In the last month, the cases' outcomes have arrived, and few of the others'.
    """
    rng, n = np.random.default_rng(seed), 24 * rows_a_month
    month = np.datetime64("2024-01") + np.repeat(np.arange(24), rows_a_month)
    first, following = (x.astype("datetime64[D]") for x in (month, month + 1))
    day = np.sort(first + rng.integers(0, (following - first).astype(int)))
    shared = rng.normal(size=n)
    glucose, bmi, hba1c = (r * shared + (1 - r * r) ** 0.5 * rng.normal(size=n) for r in _LOADINGS)
    age = rng.normal(size=n)

    def risk(hba1c: np.ndarray) -> np.ndarray:
        return expit(-1.9 + 1.2 * glucose + 0.7 * bmi + 1.5 * hba1c + 0.3 * age)

    outcome = (rng.random(n) < risk(hba1c)).astype(float)
    blank = (rng.random(n) < 0.02) | (faults & (month >= np.datetime64("2025-03")))
    outcome[(month == month[-1]) & (outcome == 0) & (rng.random(n) < 0.7)] = np.nan
    return pd.DataFrame(
        {
            "Visit": day.astype(str),
            "Clinic": rng.choice(["North", "South", "East"], n, p=[0.45, 0.35, 0.2]),
            "Sex": rng.choice(["female", "male"], n),
            "Age": (55 + 13 * age).clip(18, 95).round().astype(int),
            "Glucose": np.exp(4.75 + 0.22 * glucose).round().astype(int),
            "BMI": np.exp(3.38 + 0.18 * bmi).round(1),
            "HbA1c": np.where(blank, np.nan, (5.9 + 0.7 * hba1c).round(1)),
            "risk": risk(np.where(blank, -0.7, hba1c)).round(4),
            "Outcome": pd.array(outcome, "Int64"),
        }
    )


# How far glucose, BMI and HbA1c follow the factor that they share.
_LOADINGS = (0.7, 0.5, 0.7)
