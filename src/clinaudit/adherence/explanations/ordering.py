"""Orders a sample by its content, so that seeded draws pick the same patients from any file."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from clinaudit._typing import Array, Codes
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.extraction.trees import in_name_order


def in_canonical_order(
    columns: Columns, rows: Rows, features: Iterable[str]
) -> tuple[Columns, Rows]:
    """The same rows, sorted by their features in the order of their names.

    Predictions only break ties, so adding a model to an audit seldom moves another's figures.
    """

    def keys() -> Iterator[Array]:
        yield from map(columns.values, in_name_order(features))
        yield from (rows.truth, rows.rule)
        if rows.patients is not None:
            yield rows.patients
        yield from (rows.predictions[name] for name in sorted(rows.predictions))

    rank: Codes = np.zeros(columns.n, dtype=np.intp)
    for key in keys():
        rank = _dense_rank(rank * columns.n + _dense_rank(key))
        if rank.max() == columns.n - 1:
            break
    order = np.argsort(rank, kind="stable")
    return select_rows(columns, order), rows.take(order)


def select_rows(columns: Columns, positions: Codes) -> Columns:
    """The rows at these positions, read in the same way."""
    declared = columns.features.values(), columns.scores.values(), columns.categorical
    selected = Columns(columns.frame.iloc[positions], *declared, columns.source)
    selected.withheld = columns.withheld
    return selected


def _dense_rank(values: Array) -> Codes:
    return pd.factorize(values, sort=True, use_na_sentinel=False)[0]
