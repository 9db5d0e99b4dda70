"""Works out how a CSV file is written, and parses its rows strictly."""

from __future__ import annotations

import csv
import io
import re
import warnings
from codecs import BOM_UTF8
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clinaudit.errors import ClinauditWarning, InputError, option, quoted
from clinaudit.tables import limits
from clinaudit.tables.cells import Block, is_filled
from clinaudit.tables.header import SAMPLE_ROWS, find_header

# When two fit equally well, the commas are more likely to be decimal marks or prose.
_SEPARATORS = "\t;,|"
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_TEXT = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Dialect:
    """How the rows of one file are written. ``width`` is the number of cells in each."""

    name: str
    separator: str
    width: int

    @cached_property
    def row(self) -> bytes:
        """A pattern for one row, with any line breaks inside quotation marks."""
        mark = re.escape(self.separator).encode()
        cell = rb'(?> *+%b *+|(?! *")[^%b\r\n]*+)' % (_QUOTED, mark)
        return rb"%b(?:%b%b)*+(?:\r\n?|\n)" % (cell, mark, cell)

    def whole_rows(self, raw: bytes) -> int:
        """The length of the complete, well-quoted rows that ``raw`` starts with."""
        end = len(raw) - raw.endswith(b"\r")  # Its line feed may be in the next block.
        end = max(raw.rfind(b"\n", 0, end), raw.rfind(b"\r", 0, end)) + 1
        # Usually every quotation mark is at a cell's edge, which is much quicker to check.
        edge = re.escape(self.separator).encode() + rb"\r\n"
        tidy = rb'(?:[^"]*+(?<![^%b])%b(?=[%b]))*+[^"]*+' % (edge, _QUOTED, edge)
        if b'"' not in raw or re.compile(tidy).fullmatch(raw, 0, end):
            return end
        rows = re.compile(rb"(?:%b)*+" % self.row).match(raw, 0, end)
        return rows.end() if rows else 0

    def parse(self, raw: bytes, first_row: int) -> tuple[Block, int]:
        """The rows that are not empty, and the count of all rows."""
        if not raw.isascii():
            _decode(raw, self.name, first_row)
        mark = self.separator.encode()
        if b'"' in raw and b' "' in raw:
            raw = re.sub(rb"(?<![^%b\r\n]) *+(%b) *" % (re.escape(mark), _QUOTED), rb"\1", raw)
        if raw.startswith(BOM_UTF8):
            raw = BOM_UTF8 + raw  # Arrow drops one, which here belongs to a cell.
        octets = np.frombuffer(raw, np.uint8)
        lines = max((np.count_nonzero(octets == end) for end in b"\r\n" if end in raw), default=0)
        remedy = "Delete the empty rows."
        limits.check(self.name, int(lines) * self.width, 64_000_000, "empty cells in a run", remedy)
        blank: list[int] = []
        ragged: list[pyarrow.csv.InvalidRow] = []

        def on_odd_row(row: pyarrow.csv.InvalidRow) -> str:
            if row.text.replace(self.separator, "").replace('""', "").strip():
                ragged.append(row)
                return "error"
            blank.append(row.number - 1)
            return "skip"

        names = [str(position) for position in range(self.width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(raw),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(raw) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=b'"' in raw,
                    ignore_empty_lines=False,
                    invalid_row_handler=on_odd_row,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, _TEXT), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            if not ragged:
                raise
            odd = ragged[0]
            raise self.ragged(first_row + odd.number - 1, odd.actual_columns, self.width) from None
        count = table.num_rows + len(blank)
        rows = np.delete(np.arange(first_row, first_row + count), blank)
        block = Block(rows, [column.combine_chunks() for column in table.columns])
        return block.without_empty_rows(), count

    def ragged(self, row: int, cells: int, expected: int) -> InputError:
        """The error for a row with the wrong number of cells."""
        counted = "1 cell" if cells == 1 else f"{cells:,} cells"
        return InputError(
            f"{self.name}, row {row}: {counted} where the table has {expected:,} columns. "
            f"Put quotation marks around any value that contains {quoted(self.separator)}, give "
            "every row a cell for each column, and delete notes below the table."
        )


def _decode(raw: bytes, name: str, first_row: int) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        row = first_row + len((raw[: error.start] + b".").splitlines()) - 1
        raise InputError(f"{name}, line {row}: {_not_utf8()}") from error


def _not_utf8() -> str:
    return (
        f"not UTF-8 text. Give its encoding: {option('encoding', 'cp1252')} for a file from "
        f"Windows in Western Europe or the Americas, or {option('encoding', 'utf-16')} for Excel's "
        "'Unicode Text'. Or save it as UTF-8 (in Excel, 'CSV UTF-8')."
    )


def layout(head: bytes, name: str, *, cut: bool) -> tuple[Dialect, list[str], int, int]:
    """The dialect, the header's cells and row number, and the offset of the data below it."""
    offset = len(BOM_UTF8) * head.startswith(BOM_UTF8)
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1 if cut else None
    if end == 0:
        raise unfinished(name, 1, head)
    text = _decode(head[offset:end], name, 1)
    if text.count("\0") > len(text) / 4:
        raise InputError(f"{name} is {_not_utf8()}")
    samples = {separator: _sample(text, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda mark: _fit(samples[mark], mark))
    rows = samples[separator]
    if not rows and text.strip():
        raise unfinished(name, 1, head)
    width = _usual_width(rows)
    limits.check_columns(name, width)
    position = find_header([row[:width] for row in rows], name)
    header = rows[position]
    named = max(at for at, cell in enumerate(header, 1) if cell.strip())
    dialect = Dialect(name, separator, max(named, _usual_width(rows[position + 1 :])))
    pattern, lines = re.compile(dialect.row), head + b"\n"
    for row in range(1, position + 2):
        match = pattern.match(lines, offset)
        if match is None:
            raise unfinished(name, row, head[offset:])
        offset = match.end()
    return dialect, header, position + 1, offset


def _sample(text: str, separator: str) -> list[list[str]]:
    lines = io.StringIO(text[:2_000_000], newline="")
    rows: list[list[str]] = []
    with suppress(csv.Error):  # An overlong cell gets its own message when its row is reached.
        rows += islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), SAMPLE_ROWS)
    return rows


def _usual_width(rows: list[list[str]]) -> int:
    counts = Counter(len(row) for row in rows if "".join(row).strip())
    return max(counts, key=lambda width: width * counts[width], default=1)


def _fit(rows: list[list[str]], separator: str) -> float:
    """The share of rows that the separator cuts into the usual number of cells."""
    width = _usual_width(rows)
    widths = [len(row) for row in rows if "".join(row).strip()]
    return widths.count(width) / len(widths) if width > 1 else 1e-9 * (separator == ",")


def unfinished(name: str, row: int, raw: bytes) -> InputError:
    """The error for a row that never ends."""
    if b'"' in raw:
        return InputError(
            f"{name}, row {row}: a quotation mark opens a cell but does not close it. "
            'Close it, and write a quotation mark inside a quoted cell twice ("").'
        )
    return InputError(
        f"{name}, row {row} is over the limit of {limits.MAX_CELL_CHARACTERS:,} characters "
        f"in a cell or {limits.MAX_ROW_BYTES:,} bytes in a row. Is it a table?"
    )


def check_cells(block: Block, dialect: Dialect, n_names: int, *, quotes: bool) -> None:
    """Catch values beyond the header's last cell, and rows swallowed between two stray quotes."""
    for cells in block.columns[n_names:]:
        if (beyond := block.rows[is_filled(cells)]).size:
            raise dialect.ragged(beyond[0], dialect.width, n_names)
    for cells in block.columns if quotes and dialect.width > 2 else ():
        broken = pc.indices_nonzero(pc.match_substring(cells.dictionary, "\n").take(cells.indices))
        for at, cell in zip(broken.to_pylist(), cells.take(broken).to_pylist(), strict=True):
            if cell.count(dialect.separator) == cell.count("\n") * (dialect.width - 1):
                warnings.warn(
                    f"{dialect.name}, row {block.rows[at]}: one quoted cell holds what looks like "
                    "whole rows. If a stray quotation mark joined them, delete it.",
                    ClinauditWarning,
                    stacklevel=2,
                )
                return
