"""Synthetic tables for `bench_speed.py`: Pima's rows, drawn with replacement and jittered."""

from functools import cache

import numpy as np
import pandas as pd

from clinaudit.examples.cohort import predicted_cohort

pima = cache(predicted_cohort)


def rows(n, seed=0):
    """Pima's columns, with one model's decision and risk."""
    rng = np.random.default_rng(seed)
    table = pima().drop(columns=["forest", "forest_risk"]).sample(n, replace=True, random_state=rng)
    for name, digits in (
        ("Glucose", 0),
        ("Insulin", 0),
        ("BMI", 1),
        ("DiabetesPedigreeFunction", 3),
    ):
        jittered = (table[name] * rng.normal(1, 0.03, n)).round(digits)
        table[name] = jittered.astype(table[name].dtype)
    table["logistic_risk"] = (table["logistic_risk"] ** rng.lognormal(0, 0.1, n)).round(4)
    table["logistic"] = (table["logistic_risk"] >= 0.5).astype(int)
    return table.reset_index(drop=True)


def with_models(table, count):
    """With the risks of this many models, each a noisy copy of the first."""
    rng, risk = np.random.default_rng(1), table["logistic_risk"]
    risks = {f"risk{i}": (risk ** rng.lognormal(0, 0.3, len(risk))).round(4) for i in range(count)}
    return table.drop(columns=["logistic", "logistic_risk"]).assign(**risks)


def with_columns(table, count):
    """Widened to this many columns with laboratory values and flags that mean nothing."""
    rng, n = np.random.default_rng(2), len(table)
    added = {
        f"lab{i}": rng.normal(100, 15, n).round(1) if i % 2 else rng.integers(0, 2, n)
        for i in range(count - table.shape[1])
    }
    return pd.concat([table, pd.DataFrame(added)], axis=1)


def with_wards(table, count):
    """With each row in one of this many wards."""
    wards = np.random.default_rng(3).integers(0, count, len(table))
    return table.assign(Ward=[f"ward {x}" for x in wards])
