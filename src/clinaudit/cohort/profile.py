"""Summarises columns so that two periods can be compared, without exposing a patient."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.results.audit_inputs import ColumnProfile
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.disclosure import common_values, inner_range, rounded

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_MAX_CODES = 10  # numbers with no more values than this are also counted as categories
_MAX_CATEGORIES = 50


def profile_columns(
    columns: Columns, names: Iterable[str], patients: Codes | None = None
) -> dict[str, ColumnProfile]:
    """The profile of each named column or formula. The order of the rows does not matter.

    ``columns`` is ``Columns(frame)``, or a protocol's view of the frame, in which its missing
    codes apply. ``patients`` tells which rows are one patient's, if some have several.

    >>> import pandas as pd
    >>> frame = pd.DataFrame({"ward": ["A"] * 6 + ["B", None]})
    >>> profile_columns(Columns(frame), ["ward"])["ward"]
    {'kind': 'category', 'n': 8, 'missing': 1, 'categories': {'A': 6}, 'other': 1}
    """
    return {name: _profile(columns, name, patients) for name in sorted(set(names))}


def _profile(columns: Columns, name: str, patients: Codes | None) -> ColumnProfile:
    values = columns.values(name)
    recorded = values[~np.isnan(values)]
    profile = ColumnProfile(kind="blank", n=columns.n, missing=columns.n - len(recorded))
    if len(recorded) == 0:
        return profile
    categorical = columns.is_categorical(name)
    profile["kind"] = "category" if categorical else "number"
    if not categorical:
        profile["quantiles"] = inner_quantiles(recorded, inner_range(values, patients))
    distinct, counts = np.unique(recorded, return_counts=True)
    if categorical or len(distinct) <= _MAX_CODES:
        common = np.flatnonzero(np.isin(distinct, common_values(values, patients)))
        shown = np.sort(common[np.argsort(-counts[common], kind="stable")[:_MAX_CATEGORIES]])
        profile["categories"] = {columns.spell(name, distinct[i]): int(counts[i]) for i in shown}
        profile["other"] = len(recorded) - int(counts[shown].sum())
    return profile


def inner_quantiles(recorded: Floats, inner: tuple[float, float] | None) -> dict[str, float]:
    """The rounded quantiles that lie within the values' `inner_range`."""
    if inner is None:
        return {}
    low, high = inner
    quantiles = np.quantile(recorded, LEVELS)
    spread = quantiles[3] - quantiles[1] or high - low
    return {
        str(level): rounded(value, spread)
        for level, value in zip(LEVELS, quantiles, strict=True)
        if low <= value <= high
    }
