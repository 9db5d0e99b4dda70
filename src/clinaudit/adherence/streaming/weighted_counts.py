"""The audit's table of counts under censoring, with each entry's sum of weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.adherence.streaming.counts import Counts, row_keys
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.errors import InputError, option
from clinaudit.stats.censoring import Censoring
from clinaudit.stats.grouping import distinct_rows
from clinaudit.tables import label_key


def weighted_counts(rows: Rows, membership: pd.DataFrame | None, seen: Counts) -> Counts:
    """From all rows. A group's weights come from its own censoring.

    ``membership`` names each row's group by grouping, and ``seen`` has the groups' spellings.
    """
    assert rows.time is not None
    assert rows.censoring is not None
    if not rows.censoring.reaches_horizon:
        raise InputError(
            "None of the rows that have every prediction was followed to the horizon. "
            f"Choose an earlier {option('horizon')}, with risks for it."
        )
    keys, patients = row_keys(rows, len(rows.truth))

    def table(weights: Floats, **extra: Codes) -> pd.DataFrame:
        columns = keys | extra
        examples, entry = distinct_rows((x - x.min() for x in columns.values()), len(weights))
        counts = pd.DataFrame({name: x[examples].astype(np.int64) for name, x in columns.items()})
        if patients is not None:
            counts["patient"] = patients[counts["patient"]]
        sums = {"n": None, "weight": weights, "squared_weight": weights**2}
        return counts.assign(**{name: np.bincount(entry, x) for name, x in sums.items()})

    groups = {}
    for name, counts in seen.groups.items():
        assert membership is not None
        values = counts["group"].unique()
        group, weights = np.zeros(len(rows.truth), np.intp), np.zeros(len(rows.truth))
        step = np.zeros(len(rows.truth), np.int8)
        for position, inside in enumerate(members(membership[name], values)):
            censoring = Censoring.fit(rows.time[inside], rows.censoring.censored[inside])
            group[inside], step[inside] = position, censoring.steps
            # Where nobody can stand in for the last to be censored, the cases would seem to be all.
            weights[inside] = censoring.weights * censoring.reaches_horizon
        counts = table(weights, step=step, group=group)
        groups[name] = counts.assign(group=np.array(values, object)[counts["group"]])
    return Counts(table(rows.censoring.weights, step=rows.censoring.steps), groups)


def members(membership: pd.Series, values: Sequence[str]) -> Iterator[Codes]:
    """The positions of each value's rows, however their partitions spelt it."""
    codes, spellings = pd.factorize(membership)
    for value in values:
        yield np.flatnonzero(np.array([label_key(x) == label_key(value) for x in spellings])[codes])
