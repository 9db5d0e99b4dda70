"""A synthetic cohort of frail patients, who are followed for years until diabetes or death."""

from __future__ import annotations

import numpy as np
import pandas as pd

HORIZON = 10


def followed_cohort(n: int = 3000, seed: int = 0) -> pd.DataFrame:
    """`status` is 1 for the onset of diabetes, 2 for death without it, and 0 for censoring.

    `risk` is the true risk of diabetes in ten years. `risk_no_deaths` is what that would be if
    nobody died, as a model has it that takes deaths for censoring.
    """
    rng = np.random.default_rng(seed)
    bmi = rng.normal(29, 5, n).clip(17).round(1)
    glucose = (rng.normal(112, 20, n) + 0.8 * (bmi - 29)).round()
    onset = 0.03 * np.exp(0.035 * (glucose - 112) + 0.08 * (bmi - 29))
    death = np.full(n, 0.08)
    # Those who entered late are cut off by the end of the study, and some move away.
    last_seen = np.minimum(rng.uniform(6, 16, n), rng.exponential(50, n))
    ends = np.array([last_seen, rng.exponential(1 / onset), rng.exponential(1 / death)])
    either = onset + death
    return pd.DataFrame(
        {
            "Sex": rng.choice(["female", "male"], n),
            "BMI": bmi,
            "Glucose": glucose.astype(int),
            "years": ends.min(axis=0).round(2),
            "status": ends.argmin(axis=0),
            "risk": (onset / either * -np.expm1(-either * HORIZON)).round(4),
            "risk_no_deaths": (-np.expm1(-onset * HORIZON)).round(4),
        }
    )
