"""Gives types to cells that were written as text, the same way in every part of a file."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clinaudit.errors import ClinauditWarning, quoted
from clinaudit.tables import limits, odd_rows
from clinaudit.tables.codebook import Codebook
from clinaudit.tables.header import name_columns, repeat_faults
from clinaudit.tables.markers import Markers
from clinaudit.tables.table import Table, in_memory
from clinaudit.tables.values import MISSING_LABELS, MISSING_NUMBERS

Kind = Literal["written", "text", "category", "whole", "whole or missing", "point", "comma"]

# Leading zeros and more digits than a float holds mark an identifier, which stays text.
_WHOLE = r"(?:0|[1-9]\d{0,14})"
_SPACERS = " \u00a0\u202f'’"


def _number_pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACERS}]\d{{3}}){{1,4}}(?:[{decimal}]\d+)?"
    plain = rf"(?:{_WHOLE}|(?:0|[1-9]\d*)[{decimal}]\d*|[{decimal}]\d+)(?:[eE][+-]?\d{{1,3}})?"
    return rf"^[+-]?(?:{plain}|{grouped})$"


_STYLES: dict[Kind, str] = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}


def _among(cells: pa.Array, markers: frozenset[str]) -> pa.Array:
    return pc.is_in(pc.ascii_lower(cells), pa.array(sorted(markers)))


def _blanked(cells: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, pa.scalar(None, cells.type), cells)


def _without(cells: pa.Array, where: pa.Array) -> pa.Array:
    return cells.filter(pc.invert(where))


def _is_blank(cells: pa.Array) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(cells), "")


def is_filled(cells: pa.DictionaryArray) -> NDArray[np.bool_]:
    """Which cells hold more than spaces."""
    return ~_is_blank(cells.dictionary).to_numpy(zero_copy_only=False)[cells.indices.to_numpy()]


@dataclass(frozen=True)
class Block:
    """Rows of text cells, column by column, with each row's number in the file.

    Columns are dictionary-encoded, so that each distinct text is checked and converted once.
    """

    rows: NDArray[np.int64]
    columns: list[pa.DictionaryArray]

    def without(self, markers: Markers) -> Block:
        """The same rows, with these markers made empty."""
        if not markers.texts:
            return self
        columns = [
            pa.DictionaryArray.from_arrays(cells.indices, markers.blanked(cells.dictionary))
            for cells in self.columns
        ]
        return Block(self.rows, columns)

    def without_empty_rows(self) -> Block:
        """The rows in which some cell is filled."""
        filled = np.zeros(len(self.rows), dtype=bool)
        for cells in self.columns:
            filled |= is_filled(cells)
            if filled.all():
                return self
        # Encoded afresh, or the blanks of the empty rows would count as missing values.
        kept = [cells.filter(filled).dictionary_decode() for cells in self.columns]
        return Block(self.rows[filled], [cells.dictionary_encode() for cells in kept])


@dataclass
class _Evidence:
    """What one column's cells have shown so far."""

    styles: list[Kind] = field(default_factory=lambda: list(_STYLES))
    filled: bool = False
    has_number: bool = False
    whole: bool = True
    repeats: bool | None = None
    markers: set[str] = field(default_factory=set)
    doubtful: tuple[int, str] | None = None

    def see(self, cells: pa.DictionaryArray, rows: NDArray[np.int64]) -> None:
        if not self.styles:
            return
        values = distinct = pc.utf8_trim_whitespace(cells.dictionary)
        if self.repeats is None:
            self.repeats = len(values) <= len(cells) / 2
        self.filled |= pc.any(pc.not_equal(values, "")).as_py()
        missing = _among(values, MISSING_NUMBERS)
        self.markers.update(pc.ascii_lower(values.filter(missing)).to_pylist())
        values = _without(values, missing)
        self.has_number |= len(values) > 0
        if self.whole or len(self.styles) > 1:
            values = _without(values, pc.match_substring_regex(values, rf"^[+-]?{_WHOLE}$"))
        if not len(values):
            return
        self.whole = False
        self.styles = [
            style
            for style in self.styles
            if pc.all(pc.match_substring_regex(values, _STYLES[style])).as_py()
        ]
        if len(self.styles) > 1 and self.doubtful is None:
            for value in values.filter(pc.match_substring_regex(values, "[.,]"))[:1]:
                at = pc.index(distinct.take(cells.indices), value).as_py()
                self.doubtful = (int(rows[at]), value.as_py())

    def kind(self, streamed: bool) -> Kind:
        if not self.styles or (not self.has_number and self.markers - MISSING_LABELS):
            return "category" if streamed and self.repeats else "text"
        if len(self.styles) == 1:
            return self.styles[0]
        if self.doubtful and "," in self.doubtful[1]:
            return "comma"
        if not self.whole:
            return "point"
        return "whole or missing" if self.markers else "whole"


@dataclass(frozen=True)
class Schema:
    """Each column's position in the file and its type, and the columns that cannot be read.

    ``identifiers`` look like decimal numbers, but keep their digits as text. ``ambiguous`` and
    ``unreadable`` give a column's fault; one that is only ambiguous can still be an identifier.
    """

    columns: dict[str, tuple[int, Kind]]
    ambiguous: dict[str, str]
    unreadable: dict[str, str]
    markers: Markers
    identifiers: tuple[str, ...] = ()

    @property
    def faults(self) -> dict[str, str]:
        """The message for each column that cannot be read."""
        numbers = {name: x for name, x in self.ambiguous.items() if name not in self.identifiers}
        return numbers | {name: x for name, x in self.unreadable.items() if name in self.columns}

    def table(self, build: Callable[[Schema], Table]) -> Table:
        """The table that ``build`` makes with these types, able to reread a column as text."""

        def reread(name: str) -> Table:
            # Text and whole numbers lose nothing in being read.
            if self.columns[name][1] not in _STYLES or name in self.identifiers:
                return table
            return replace(self, identifiers=(*self.identifiers, name)).table(build)

        table = replace(build(self), _reread_as_text=reread)
        return table

    def frame(self, block: Block, names: Sequence[str]) -> pd.DataFrame:
        """These columns of a block, typed, and indexed by row number."""
        arrays = {}
        for name in names:
            position, kind = self.columns[name]
            cells, convert = (
                block.columns[position],
                _digits if name in self.identifiers else _convert,
            )
            arrays[name] = convert(self.markers.blanked(cells.dictionary), kind).take(cells.indices)
        index = pd.Index(block.rows)
        if not arrays:
            return pd.DataFrame(index=index)
        return pa.table(arrays).to_pandas(use_threads=False).set_axis(index)


class TypeInference:
    """Looks at every block of a file, in bounded memory, and then settles the column types.

    ``separator`` is None for a workbook, whose numbers do not depend on how they are shown.
    A reader may add to ``faults`` the message for a column that it knows cannot be read.
    """

    def __init__(
        self,
        name: str,
        header: Sequence[str],
        *,
        separator: str | None,
        as_text: bool,
        markers: Markers,
    ) -> None:
        self.name, self.separator, self.as_text = name, separator, as_text
        self.markers = markers
        self.header = [" ".join(cell.split()) for cell in header]
        self.names = name_columns(self.header, name)
        self.faults = {} if as_text else repeat_faults(self.header, self.names, name)
        self.repeat_column, self.repeat_rows = odd_rows.repeat_column(self.header), 0
        self.evidence = [_Evidence() for _ in header]
        self.last: Block | None = None
        self.blank = {position for position, cell in enumerate(self.header) if not cell}

    def see(self, block: Block) -> None:
        """Check the next block, and note what its cells show."""
        if not len(block.rows):
            return
        written, block = block, block.without(self.markers)
        if self.last is None and not self.as_text:
            odd_rows.refuse_units_row(self.name, block.rows[0], block.columns)
        self.last = written
        self.blank = {at for at in self.blank if not is_filled(written.columns[at]).any()}
        if self.repeat_column is not None:
            self.repeat_rows += int(is_filled(block.columns[self.repeat_column]).sum())
        for name, evidence, cells in zip(self.names, self.evidence, block.columns, strict=True):
            if pc.max(pc.binary_length(cells.dictionary)).as_py() > limits.MAX_CELL_CHARACTERS:
                longest = pc.max(pc.utf8_length(cells.dictionary)).as_py()
                limits.check_cell(f"{self.name}, column {quoted(name)},", longest)
            evidence.see(cells, block.rows)

    def schema(self, *, streamed: bool) -> Schema:
        """The types, once every block has been seen."""
        if self.last is not None:
            odd_rows.refuse_summary_row(self.name, self.last.rows[-1], self.last.columns)
        if self.repeat_column is not None and self.repeat_rows and not self.as_text:
            caution = odd_rows.repeat_caution(
                self.name, self.names[self.repeat_column], self.repeat_rows
            )
            warnings.warn(caution, ClinauditWarning, stacklevel=2)
        schema = Schema({}, {}, self.faults, self.markers)
        shown = {seen.styles[0] for seen in self.evidence if len(seen.styles) == 1}
        for position, (name, seen) in enumerate(zip(self.names, self.evidence, strict=True)):
            if not self.header[position] and not seen.filled:
                continue
            kind = "written" if self.as_text else seen.kind(streamed)
            schema.columns[name] = (position, kind)
            if kind not in (*_STYLES, "whole or missing"):
                continue
            if len(seen.styles) > 1 and seen.doubtful and not self._is_decimal(kind, shown):
                schema.ambiguous[name] = self._ambiguity(name, *seen.doubtful)
            if "none" in seen.markers:
                message = f"{self.name}, column {quoted(name)}: 'none' is read as missing, not 0."
                warnings.warn(message, ClinauditWarning, stacklevel=2)
        return schema

    def in_memory(self, block: Block, paths: tuple[Path, ...], codebook: Codebook) -> Table:
        """The table of a file whose only block is this one."""

        def build(schema: Schema) -> Table:
            frame = schema.frame(block, list(schema.columns))
            return replace(in_memory(self.name, frame, paths, schema.faults), codebook=codebook)

        return self.schema(streamed=False).table(build)

    def written(self) -> Schema:
        """Every column that has a name or a filled cell, as it was written."""
        kept = (x for x in enumerate(self.names) if x[0] not in self.blank)
        return Schema({name: (position, "written") for position, name in kept}, {}, {}, Markers())

    def written_in_memory(self, block: Block, paths: tuple[Path, ...]) -> Table:
        """The same for a file whose only block is this one."""
        schema = self.written()
        return in_memory(self.name, schema.frame(block, list(schema.columns)), paths)

    def _is_decimal(self, mark: Kind, shown: set[Kind]) -> bool:
        """Whether the rest of the file shows that the mark in 1.234 or 1,234 is a decimal one."""
        if mark == "point" and self.separator is None:
            return True
        return shown == {mark} or (not shown and mark == "point" and self.separator != ";")

    def _ambiguity(self, column: str, row: int, cell: str) -> str:
        decimal, whole = cell.replace(",", "."), cell.replace(",", "").replace(".", "")
        return (
            f"{self.name}, column {quoted(column)}, row {row}: {quoted(cell)} could mean {decimal} "
            f"or {whole}. Save the file with commas between columns, decimal points and no "
            "thousands separators, or as a workbook."
        )


def _convert(cells: pa.Array, kind: Kind) -> pa.Array:
    if kind == "written":
        return _blanked(cells, _is_blank(cells))
    if kind in ("text", "category"):
        text = pc.utf8_trim_whitespace(cells)
        text = _blanked(text, _among(text, MISSING_LABELS))
        return text.dictionary_encode() if kind == "category" else text
    numbers = _numbers(cells, kind)
    return numbers.cast(pa.int64()) if kind == "whole" else numbers


def _numbers(cells: pa.Array, kind: Kind) -> pa.Array:
    if kind != "comma":
        with suppress(pa.ArrowInvalid):
            return _blanked(cells, pc.equal(cells, "")).cast(pa.float64())
    return _digits(cells, kind).cast(pa.float64())


def _digits(cells: pa.Array, kind: Kind) -> pa.Array:
    """Numbers as text, with a decimal point and no separators."""
    text = pc.utf8_trim_whitespace(cells)
    text = _blanked(text, _among(text, MISSING_NUMBERS))
    text = pc.replace_substring_regex(text, f"[{'.' if kind == 'comma' else ','}{_SPACERS}]", "")
    return pc.replace_substring(text, ",", ".")
