"""Which of a column's values may be printed: those that cannot single out a patient.

Values are as `Columns` holds them, with NaN for missing. ``patients`` tells which rows are one
patient's; without it, each row is a patient.
"""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.rules.evaluation.columns import Columns

MIN_PATIENTS = 5
RARE = "(rare values)"  # the one name of all values that fewer patients share


def common_values(values: Floats, patients: Codes | None = None) -> Floats:
    """The values that at least `MIN_PATIENTS` patients share, upwards."""
    if patients is not None:
        values = pd.DataFrame({"x": values, "of": patients}).drop_duplicates()["x"].to_numpy()
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return distinct[counts >= MIN_PATIENTS]


def without_rare_values(columns: Columns, name: str) -> pd.Series:
    """A feature as `Columns.series` gives it, with `RARE` for each withheld category."""
    series, withheld = columns.series(name), columns.withheld.get(name)
    if not withheld:
        return series
    return series.astype(object).mask(series.isin(withheld), RARE).astype("category")


def is_short_code(text: str, values: int) -> bool:
    """Whether a value, among so many, names nobody however rare it is: ``yes``, ``IV`` or ``4``."""
    return values <= 12 and (len(text) <= 3 or text.casefold() in ("true", "false"))


def inner_range(values: Floats, patients: Codes | None = None) -> tuple[float, float] | None:
    """The widest range that has `MIN_PATIENTS` patients at or beyond each end, if there is one.

    >>> inner_range(np.arange(1.0, 21))
    (5.0, 16.0)
    """
    recorded = ~np.isnan(values)
    lows = highs = values[recorded]
    if patients is not None:
        by_patient = pd.Series(lows).groupby(patients[recorded])
        lows, highs = by_patient.min().to_numpy(), by_patient.max().to_numpy()
    if len(lows) < MIN_PATIENTS:
        return None
    low = np.partition(lows, MIN_PATIENTS - 1)[MIN_PATIENTS - 1]
    high = np.partition(highs, -MIN_PATIENTS)[-MIN_PATIENTS]
    return (float(low), float(high)) if low <= high else None


def rounded(value: float, spread: float) -> float:
    """A value to the precision at which the column's ``spread`` has two digits.

    >>> rounded(117.38, 41.0), rounded(7.4162, 0.08), rounded(251_733, 90_000)
    (117.0, 7.416, 252000.0)
    """
    scale = spread or abs(value) / 10
    return round(float(value), 1 - math.floor(math.log10(scale))) + 0.0 if scale else 0.0
