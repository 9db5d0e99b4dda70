"""The user's own ways of writing "not recorded", such as ``UNK`` or ``-99``."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clinaudit._typing import Mask
from clinaudit.tables.table import Partition, Table
from clinaudit.tables.values import label_key, label_text

MissingValues = str | float | Iterable[str | float] | None
"""What a public function takes as `missing`: one marker, or several."""

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


@dataclass(frozen=True)
class Markers:
    """Cells that count as blank, whatever their letter case, outer spaces and trailing zeros."""

    texts: tuple[str, ...] = ()

    @classmethod
    def of(cls, missing: MissingValues) -> Markers:
        """The markers that a caller gave."""
        listed = (
            missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
        )
        return cls(tuple(filter(None, map(label_text, listed))))

    def blanked(self, cells: pa.Array) -> pa.Array:
        """Text cells, with the markers made empty."""
        return pc.if_else(self._among(cells), "", cells) if self.texts else cells

    def codes(self, value_labels: Mapping[str, str]) -> Markers:
        """The codes whose labels are among these markers."""
        keys = set(map(label_key, self.texts))
        return Markers(tuple(code for code, x in value_labels.items() if label_key(x) in keys))

    def found(self, column: pd.Series) -> Mask:
        """Which cells of a typed column hold a marker."""
        if column.dtype.kind in "iuf":
            numbers = [float(text) for text in self.texts if _NUMBER.fullmatch(text)]
            single = column.dtype.kind == "f" and column.dtype.itemsize == 4
            return column.isin(np.array(numbers, np.float32 if single else float)).to_numpy(bool)
        codes, values = pd.factorize(column)
        among = self._among(pa.array(map(str, values), pa.string()))
        return np.append(among.to_numpy(zero_copy_only=False), False)[codes]

    def _among(self, cells: pa.Array) -> pa.Array:
        pattern = f"^(?:{'|'.join(map(_spellings, self.texts))})$"
        return pc.match_substring_regex(pc.utf8_trim_whitespace(cells), pattern, ignore_case=True)


def _spellings(marker: str) -> str:
    if not _NUMBER.fullmatch(marker):
        return re.escape(marker)
    # 999.000 could be 999,000, so three zeros are not taken for decimals after a comma.
    return marker.replace(".", "[.,]") + ("0*" if "." in marker else r"(?:\.0*|,0{1,2})?")


def without_markers(table: Table, markers: Markers) -> Table:
    """A table whose columns already have types, with the markers blank."""
    if not markers.texts:
        return table
    # Whole numbers with a gap become floats, and must do so in every partition alike.
    marked: set[str] = set()
    for partition in table.partitions(table.readable):
        rows = partition.read()
        marked.update(name for name in table.readable if markers.found(rows[name]).any())

    def split(columns: list[str]) -> Iterator[Partition]:
        for part in table.partitions(columns):
            load = partial(_blank, part, markers, marked.intersection(columns))
            yield Partition(part.start, part.n_rows, load)

    def reread(column: str) -> Table:
        return without_markers(table.with_identifiers(column), markers)

    return replace(table, _split=split, _reread_as_text=reread) if marked else table


def _blank(part: Partition, markers: Markers, marked: set[str]) -> pd.DataFrame:
    rows = part.read().copy(deep=False)
    for name in marked:
        column = rows[name].astype(float) if rows[name].dtype.kind in "iu" else rows[name]
        rows[name] = column.mask(markers.found(column))
    return rows
