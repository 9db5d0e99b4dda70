"""An audit's options, and the columns that it is given by name or as values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clinaudit.errors import InputError, option, quoted
from clinaudit.rules.extraction.trees import MAX_LEAVES
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.tables import Table, find_column, match_column
from clinaudit.tables.table import in_memory

Column: TypeAlias = str | ArrayLike | Sequence[object]
Groups: TypeAlias = Column | Mapping[str, Column]


@dataclass(frozen=True)
class AuditOptions:
    """The arguments of `audit` that say how to analyse the table."""

    positive: object
    features: Sequence[str] | None
    exclude: Sequence[str] | None
    groups: Sequence[str]
    leaves: int
    seed: int
    outcome_map: OutcomeMap | None = None
    needs_truth: bool = True

    def __post_init__(self) -> None:
        if self.leaves not in range(2, MAX_LEAVES + 1):
            got = quoted(self.leaves)
            raise InputError(f"{option('leaves')} must be from 2 to {MAX_LEAVES}; got {got}.")


@dataclass(frozen=True)
class ColumnRoles:
    """The column that plays each part in an audit. Predictions and risks are keyed by model.

    ``groups`` are the columns that hold groups which were given as values. With the ``time`` of
    follow-up, or its start and end, the ``truth`` is the event that ended it.
    """

    truth: str
    protocol: str | None
    patient: str | None
    join_keys: Sequence[str] | None
    predictions: dict[str, str]
    risks: dict[str, str]
    groups: Sequence[str] = ()
    time: Sequence[str] = ()


def added_name(model: str, parameter: str) -> str:
    """The name of a column that was given as values, such as ``forest (risk)``."""
    return f"{model} ({parameter.removesuffix('s').replace('_', '-')})".strip()


class ColumnResolver:
    """Turns arguments into column names. Values become new columns of `completed`."""

    def __init__(self, table: Table, data: object) -> None:
        self._table = table
        self._index = data.index if isinstance(data, pd.DataFrame) else None
        self._added: dict[str, pd.Series] = {}
        self.added_groups: list[str] = []

    def column(self, value: Column, parameter: str, model: str = "") -> str:
        """The name of the column that ``value`` names or holds."""
        table = self._table
        if isinstance(value, str):
            return find_column(table.columns, value, role=option(parameter), source=table.name)
        return self._add(added_name(model, parameter), value, parameter)

    def times(self, time: Column) -> list[str]:
        """The column of follow-up, or those of its start and end: a pair, or ``START,END``."""
        given: list[Column] = [time]
        if isinstance(time, list | tuple) and all(isinstance(x, str) or np.ndim(x) for x in time):
            given = list(time)
        if len(given) == 1 and isinstance(name := given[0], str):
            whole = match_column(self._table.columns, name)
            given = [name] if whole else [part.strip() for part in name.split(",")]
        if len(given) not in (1, 2):
            raise InputError(
                f"{option('time')} takes one column of follow-up times, or two: its start and end."
            )
        # As objects, NumPy's dates would turn into numbers.
        columns = [pd.Series(x) if isinstance(x, np.ndarray) and x.ndim == 1 else x for x in given]
        parts = ("start", "end") if len(given) == 2 else ("",)
        return [self.column(x, "time", part) for x, part in zip(columns, parts, strict=True)]

    def groups(self, groups: Groups) -> list[str]:
        """Groupings as `parse_groups` reads them. Values go by their key, or their Series' name."""
        entries: list[tuple[object, Column]]
        if isinstance(groups, Mapping):
            entries = list(groups.items())
        elif isinstance(groups, str) or self._are_values(groups):
            entries = [(None, groups)]
        else:
            entries = [(None, x) for x in cast(Sequence[Column], groups)]
        return [x if isinstance(x, str) else self._add_group(name, x) for name, x in entries]

    def _are_values(self, groups: Column) -> bool:
        """Whether there is a group for each row. Nobody asks twice for one grouping."""
        items = list(cast(Sequence[object], groups))
        if not items or not all(map(pd.api.types.is_scalar, items)):
            return False
        named = all(isinstance(x, str) for x in items)
        return not named or len(set(items)) < len(items) == self._table.n_rows

    def _add_group(self, key: object, values: Column) -> str:
        name = str(key or getattr(values, "name", None) or "group")
        while match_column([*self._table.columns, *self._added], name):
            name += " (given)"
        self.added_groups.append(name)
        return self._add(name, values, "groups")

    def _add(self, name: str, value: Column, parameter: str) -> str:
        table, role = self._table, option(parameter)
        values = np.asarray(value, dtype=object)
        if values.shape != (table.n_rows,):
            raise InputError(
                f"{role} takes a column's name, or one value for each of the "
                f"{table.n_rows:,} rows; got shape {values.shape}."
            )
        if isinstance(value, pd.Series) and self._is_reordered(value.index):
            raise InputError(
                f"{role}: the Series {quoted(value.name)} has the table's index in another order. "
                "Pass series.loc[table.index] to match by index, or series.to_numpy() by position."
            )
        self._added[name] = pd.Series(values).infer_objects()
        return name

    def by_model(
        self, value: Column | Mapping[str, Column] | None, parameter: str
    ) -> dict[str, str]:
        """Columns keyed by model, from one column, a list of names or a mapping."""
        if value is None:
            return {}
        if isinstance(value, Mapping):
            return {str(k): self.column(x, parameter, str(k)) for k, x in value.items()}
        names = [value] if isinstance(value, str) else value
        if isinstance(names, list | tuple) and self._are_names(names):
            return {column: column for column in (self.column(x, parameter) for x in names)}
        return {"model": self.column(value, parameter, "model")}

    def completed(self) -> Table:
        """The table with the columns that were given as values."""
        table = self._table
        if not self._added:
            return table
        frame = table.read(table.readable)
        added = pd.DataFrame(self._added).set_axis(frame.index)
        whole = in_memory(table.name, pd.concat([frame, added], axis=1), table.paths)
        return replace(whole, joined=table.joined, codebook=table.codebook)

    def _are_names(self, values: Sequence[object]) -> bool:
        """Whether a list names columns. One of text with a value for each row may hold labels."""
        columns, labels = self._table.columns, len(values) == self._table.n_rows
        return all(isinstance(x, str) and (not labels or match_column(columns, x)) for x in values)

    def _is_reordered(self, index: pd.Index) -> bool:
        ours = self._index
        return ours is not None and not index.equals(ours) and bool(index.isin(ours).all())
