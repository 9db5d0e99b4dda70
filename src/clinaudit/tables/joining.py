"""Joins predictions in a second file to the patient table."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.errors import InputError, listing, quoted
from clinaudit.tables.columns import find_column, match_column
from clinaudit.tables.table import Partition, Table
from clinaudit.tables.values import label_key, label_text

_EXAMPLES = 5


@dataclass(frozen=True)
class JoinReport:
    """How many rows matched a partner.

    ``warning`` names a few identifiers that did not, so it belongs on standard error and never
    in a report. It is None when every row matched.
    """

    matched: int
    only_in_data: int
    only_in_predictions: int
    warning: str | None = field(default=None, repr=False, compare=False)

    def counts(self) -> dict[str, int]:
        """The three counts, without identifiers."""
        return {name: n for name, n in vars(self).items() if name != "warning"}


def join_tables(table: Table, other: Table, on: str) -> tuple[Table, JoinReport]:
    """``table`` with the columns of ``other`` added, matching rows on the identifier ``on``.

    The rows and their order stay those of ``table``; a row with no partner gets missing values.
    ``other`` and the identifiers are held in memory, while the rest of ``table`` still streams.
    """
    table, other = table.with_identifiers(on), other.with_identifiers(on)
    left = table.read([find_column(table.columns, on, role="identifier", source=table.name)])
    key = find_column(other.columns, on, role="identifier", source=other.name)
    ours, theirs = left.iloc[:, 0], other.read([key])[key]
    partners = _partners(ours, theirs, table.name, other.name)
    report = _report(ours, theirs, partners, table.name, other.name)
    added = []
    for column in other.columns:
        twin = match_column(table.columns, column)
        if twin is None:
            added.append(column)
        elif column != key:
            _check_same(table, twin, other, column, partners, ours)
    faults = {**table.faults, **{c: other.faults[c] for c in added if c in other.faults}}
    extra = other.read([column for column in added if column not in faults])
    extra = _aligned(extra, partners)
    split = partial(_split, table, extra)
    name = f"{table.name} (joined with {other.name})"
    paths = table.paths + other.paths
    return Table(name, table.columns + added, table.n_rows, split, paths, faults, added), report


def _spelling(identifier: object) -> str | None:
    """As a label is shown, but ``1.10`` stays apart from ``1.1``."""
    text = label_text(identifier)
    return str(identifier).strip() if text and "." in text else text


def _keys(ids: pd.Series, name: str, numeric: bool) -> pd.Series:
    """The identifiers that are present, by position, in a form that can be compared."""
    keys = ids.reset_index(drop=True).dropna()
    if not numeric:
        keys = keys.astype(object).map(_spelling).dropna().astype(object)
    repeated = keys[keys.duplicated()]
    if len(repeated):
        first, second = ids.index[keys.index[keys == repeated.iloc[0]][:2]]
        examples = listing(map(_spelling, repeated.unique()[:1000]), _EXAMPLES)
        raise InputError(
            f"{name}, column {quoted(ids.name)}: identifiers are repeated ({examples}; the first "
            f"in rows {first} and {second}). Join on a column that tells every row apart."
        )
    return keys


def _partners(ours: pd.Series, theirs: pd.Series, name: str, other: str) -> NDArray[np.intp]:
    """For each of our rows, the position of its partner, or -1."""
    numeric = ours.dtype.kind in "iuf" and theirs.dtype.kind in "iuf"
    left, right = _keys(ours, name, numeric), _keys(theirs, other, numeric)
    if not numeric:
        # Spreadsheets drop zeros and people change case; forgive it where nothing collides.
        loose = [keys.map(label_text).str.casefold().str.lstrip("0") for keys in (left, right)]
        if all(keys.is_unique for keys in loose):
            left, right = loose
    partners = np.full(len(ours), -1)
    partners[left.index] = np.append(right.index, -1)[pd.Index(right).get_indexer(left)]
    return partners


def _report(
    ours: pd.Series, theirs: pd.Series, partners: NDArray[np.intp], name: str, other: str
) -> JoinReport:
    used = np.zeros(len(theirs), dtype=bool)
    used[partners[partners >= 0]] = True
    unmatched = {name: ours[partners < 0], f"{other} ": theirs[~used]}
    parts = [
        f"{len(ids):,} only in {source.strip()} (such as "
        f"{listing(_spelling(value) or '' for value in ids.iloc[:_EXAMPLES])})"
        for source, ids in unmatched.items()
        if len(ids)
    ]
    matched, sides = int(used.sum()), "; ".join(parts)
    if not matched:
        raise InputError(
            f"No value of {quoted(ours.name)} is in both tables: {sides}. "
            "Write the identifiers the same way in both."
        )
    warning = f"Rows without a partner on {quoted(ours.name)}: {sides}." if parts else None
    return JoinReport(matched, len(ours) - matched, len(theirs) - matched, warning)


def _check_same(
    table: Table, twin: str, other: Table, column: str, partners: NDArray[np.intp], ids: pd.Series
) -> None:
    """A column that both tables have is kept once, provided that they agree."""
    matched = np.flatnonzero(partners >= 0)
    ours = table.read([twin])[twin].iloc[matched]
    theirs = other.read([column])[column].iloc[partners[matched]]
    if ours.dtype.kind in "iuf" and theirs.dtype.kind in "iuf":
        left, right = (side.to_numpy(float, na_value=np.nan) for side in (ours, theirs))
        differs = ~np.isclose(left, right, rtol=1e-12, atol=0, equal_nan=True)
    else:
        differs = _label_keys(ours) != _label_keys(theirs)
    if differs.any():
        at = int(differs.argmax())
        raise InputError(
            f"{table.name} and {other.name} both have a column {quoted(column)}, and they differ "
            f"in {differs.sum():,} rows: {quoted(_spelling(ids.iloc[matched[at]]))} has "
            f"{quoted(ours.iloc[at])} and {quoted(theirs.iloc[at])}. Rename or delete one of them."
        )


def _label_keys(column: pd.Series) -> NDArray[np.object_]:
    codes, values = pd.factorize(column)
    return np.array([*map(label_key, values), None], dtype=object)[codes]


def _aligned(extra: pd.DataFrame, partners: NDArray[np.intp]) -> pd.DataFrame:
    extra = extra.reset_index(drop=True)
    if (partners < 0).any():
        extra = extra.astype({c: "boolean" for c in extra if extra[c].dtype == bool})
    return extra.reindex(partners)


def _split(table: Table, extra: pd.DataFrame, columns: list[str]) -> Iterator[Partition]:
    added = extra[[column for column in columns if column in extra]]
    for part in table.partitions([column for column in columns if column not in extra]):
        rows = added.iloc[part.start : part.start + part.n_rows]
        yield Partition(part.start, part.n_rows, partial(_load, part, rows, columns))


def _load(part: Partition, rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    frame = part.read()
    return pd.concat([frame, rows.set_axis(frame.index)], axis=1)[columns]
