"""Lets Python callers give a column by its name or as its values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from clinaudit.errors import InputError, quoted
from clinaudit.tables import Table, find_column, match_column
from clinaudit.tables.table import in_memory


def given_name(model: str, role: str) -> str:
    """The name of a column that was given as values."""
    return f"{model} ({role.strip('-')})" if model else f"({role.strip('-')})"


class Given:
    """Turns arguments into column names. Values become new columns of :meth:`completed`."""

    def __init__(self, table: Table, data: Any) -> None:
        self._table = table
        self._index = data.index if isinstance(data, pd.DataFrame) else None
        self._added: dict[str, pd.Series] = {}

    def column(self, value: Any, role: str, label: str = "") -> str:
        if isinstance(value, str):
            return find_column(self._table.columns, value, role=role, source=self._table.name)
        if np.shape(value) != (self._table.n_rows,):
            raise InputError(
                f"{role} takes a column's name, or one value for each of the "
                f"{self._table.n_rows:,} rows; got shape {np.shape(value)}."
            )
        self._refuse_reordered(value, role)
        name = given_name(label, role)
        self._added[name] = pd.Series(np.asarray(value, dtype=object)).infer_objects()
        return name

    def by_model(self, given: Any, role: str) -> dict[str, str]:
        """Columns keyed by model, from one column, a list of names or a mapping."""
        if given is None:
            return {}
        if isinstance(given, Mapping):
            return {str(k): self.column(value, role, str(k)) for k, value in given.items()}
        names = [given] if isinstance(given, str) else given
        if isinstance(names, list | tuple) and self._are_names(names):
            return {column: column for column in (self.column(name, role) for name in names)}
        return {"model": self.column(given, role, "model")}

    def completed(self) -> Table:
        if not self._added:
            return self._table
        table = self._table
        frame = table.read([name for name in table.columns if name not in table.faults])
        added = pd.DataFrame(self._added).set_axis(frame.index)
        return in_memory(table.name, pd.concat([frame, added], axis=1), table.paths)

    def _are_names(self, values: list[Any] | tuple[Any, ...]) -> bool:
        if not all(isinstance(value, str) for value in values):
            return False
        columns = self._table.columns
        return len(values) != self._table.n_rows or all(match_column(columns, x) for x in values)

    def _refuse_reordered(self, value: Any, role: str) -> None:
        ours = self._index
        if ours is None or not isinstance(value, pd.Series) or value.index.equals(ours):
            return
        if value.index.isin(ours).all():
            raise InputError(
                f"{role}: the Series {quoted(value.name)} has the table's index in another order. "
                "Pass series.loc[table.index] to match by index, or series.to_numpy() by position."
            )
