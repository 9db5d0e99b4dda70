"""Joins predictions in a second file to the patient table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.tables.columns import find_column, match_column
from clinaudit.tables.table import Partition, Table
from clinaudit.tables.values import label_key, label_text

_EXAMPLES = 5
# Excel writes a long number as 1.23456E+11, which is read as 123456000000.
_ROUNDED = re.compile(r"\d[eE]\+\d|\d{6}0{6}")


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


def join_tables(table: Table, other: Table, on: str | Sequence[str]) -> tuple[Table, JoinReport]:
    """``table`` with the columns of ``other`` added, matching rows on all the identifiers ``on``.

    The rows and their order stay those of ``table``; a row with no partner gets missing values.
    ``other`` and the identifiers are held in memory, while the rest of ``table`` still streams.
    """
    keys = [on] if isinstance(on, str) else list(on)
    if not keys:
        raise InputError(f"Name the columns to join on with {option('on')}.")
    table, other = table.with_identifiers(*keys), other.with_identifiers(*keys)
    ours, theirs = (
        side.read([find_column(side.columns, x, role="identifier", source=side.name) for x in keys])
        for side in (table, other)
    )
    partners = _partners(ours, theirs, table.name, other.name)
    report = _report(ours, theirs, partners, table.name, other.name)
    added = []
    for column in other.columns:
        twin = match_column(table.columns, column)
        if twin is None:
            added.append(column)
        elif column not in theirs:
            _check_same(table, twin, other, column, partners, ours)
    faults = {**table.faults, **{c: other.faults[c] for c in added if c in other.faults}}
    extra = other.read([column for column in added if column not in faults])
    extra = _aligned(extra, partners)
    split = partial(_split, table, extra)
    name = f"{table.name} (joined with {other.name})"
    paths = table.paths + other.paths
    joined = Table(name, table.columns + added, table.n_rows, split, paths, faults, added)
    return replace(joined, codebook=table.codebook), report


def _spelling(identifier: object) -> str | None:
    """As a label is shown, but ``1.10`` stays apart from ``1.1``, and a date has no midnight."""
    text = label_text(identifier)
    return (
        str(identifier).strip() if text and "." in text else text and text.removesuffix(" 00:00:00")
    )


def _examples(ids: pd.DataFrame) -> list[str]:
    rows = ids.iloc[:1000].itertuples(index=False)
    return [" / ".join(_spelling(value) or "" for value in row) for row in rows]


def _keys(ids: pd.DataFrame, name: str, text: list[int]) -> pd.DataFrame:
    """The rows with every identifier, by position. The columns ``text`` are compared as text."""
    keys = ids.reset_index(drop=True).set_axis(range(ids.shape[1]), axis=1).dropna()
    for position in text:
        keys[position] = keys[position].astype(object).map(_spelling).astype(object)
    keys = keys.dropna()
    repeated = keys[keys.duplicated()]
    if len(repeated):
        first, second = ids.index[keys.index[(keys == repeated.iloc[0]).all(axis=1)][:2]]
        examples = listing(_examples(repeated.drop_duplicates()), _EXAMPLES)
        remedy = (
            f"Give {option('on')} columns that together tell every row apart, such as the patient "
            "and the day."
        )
        if any(map(_ROUNDED.search, _examples(repeated))):
            remedy = "A spreadsheet may have rounded them. Export them again, as text."
        raise InputError(
            f"{name}, column{'s' * (ids.shape[1] > 1)} {listing(ids)}: identifiers are repeated "
            f"({examples}; the first in rows {first} and {second}). {remedy}"
        )
    return keys


def _loosened(keys: pd.DataFrame, position: int) -> pd.DataFrame:
    loose = keys.copy()
    loose[position] = keys[position].map(lambda x: (label_text(x) or "").casefold().lstrip("0"))
    return loose


def _partners(ours: pd.DataFrame, theirs: pd.DataFrame, name: str, other: str) -> NDArray[np.intp]:
    """For each of our rows, the position of its partner, or -1."""
    kinds = enumerate(zip(ours.dtypes, theirs.dtypes, strict=True))
    text = [position for position, pair in kinds if any(x.kind not in "iuf" for x in pair)]
    left, right = _keys(ours, name, text), _keys(theirs, other, text)
    for position in text:
        # Spreadsheets drop zeros and people change case; forgive it where nothing collides.
        loose = [_loosened(keys, position) for keys in (left, right)]
        pairs = zip(loose, (left, right), strict=True)
        if all(new[position].nunique() == old[position].nunique() for new, old in pairs):
            left, right = loose
    wanted, known = (keys.set_index(list(keys.columns)).index for keys in (left, right))
    partners = np.full(len(ours), -1)
    partners[left.index] = np.append(right.index, -1)[known.get_indexer(wanted)]
    return partners


def _report(
    ours: pd.DataFrame, theirs: pd.DataFrame, partners: NDArray[np.intp], name: str, other: str
) -> JoinReport:
    used = np.zeros(len(theirs), dtype=bool)
    used[partners[partners >= 0]] = True
    unmatched = {name: ours[partners < 0], f"{other} ": theirs[~used]}
    parts = [
        f"{len(ids):,} only in {source.strip()} (such as "
        f"{listing(_examples(ids.iloc[:_EXAMPLES]))})"
        for source, ids in unmatched.items()
        if len(ids)
    ]
    matched, sides = int(used.sum()), "; ".join(parts)
    if not matched:
        raise InputError(
            f"No value of {listing(ours)} is in both tables: {sides}. "
            "Write the identifiers the same way in both."
        )
    warning = f"Rows without a partner on {listing(ours)}: {sides}." if parts else None
    return JoinReport(matched, len(ours) - matched, len(theirs) - matched, warning)


def _check_same(
    table: Table,
    twin: str,
    other: Table,
    column: str,
    partners: NDArray[np.intp],
    ids: pd.DataFrame,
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
            f"in {differs.sum():,} rows: {quoted(_examples(ids.iloc[[matched[at]]])[0])} has "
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
