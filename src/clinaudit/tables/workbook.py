"""Reads one sheet of an Excel workbook."""

from __future__ import annotations

import datetime
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from clinaudit.errors import ClinauditWarning, InputError, listing, option, quoted, suggestion
from clinaudit.tables.archive import check_archive, check_cells
from clinaudit.tables.cell_formats import CellFormats, cell_formats
from clinaudit.tables.cells import Block, TypeInference
from clinaudit.tables.codebook import Codebook
from clinaudit.tables.columns import match_column
from clinaudit.tables.header import SAMPLE_ROWS, find_header
from clinaudit.tables.markers import Markers
from clinaudit.tables.table import Table


def open_workbook(
    path: Path, name: str, *, zipped: bool, sheet: str | None, as_text: bool, markers: Markers
) -> Table:
    """The named sheet, or the only one with anything in it."""
    with _readable(name):
        if zipped:
            check_archive(path, name)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            chosen = _choose(book, name, sheet)
            name = f"{name}, sheet {quoted(chosen.name)}" if sheet else name
            rows = _rows(chosen, name)
        formats = cell_formats(path, chosen.name) if zipped else CellFormats()
    position = find_header(rows[:SAMPLE_ROWS], name)
    header, body = rows[position], rows[position + 1 :]
    cells = [pa.array([row[at] for row in body], pa.string()) for at in range(len(header))]
    encoded = [column.dictionary_encode() for column in cells]
    block = Block(np.arange(len(body)) + position + 2, encoded).without_empty_rows()
    inference = TypeInference(name, header, separator=None, as_text=as_text, markers=markers)
    inference.see(block)
    percentages = set()
    for at, column in enumerate(inference.names):
        place = f"{name}, column {quoted(column)}"
        if blank := [row for row in formats.uncalculated.get(at, ()) if row > position + 1]:
            inference.faults[column] = _uncalculated(place, at, blank)
        elif shown := [row for row in formats.percentages.get(at, ()) if row > position + 1]:
            percentages.add(column)
            warnings.warn(_percent_format(place, len(shown)), ClinauditWarning, stacklevel=2)
    # Text is read whole, used or not, so a column with a fault must not stop it.
    while as_text and inference.faults:
        warnings.warn(inference.faults.popitem()[1], ClinauditWarning, stacklevel=2)
    return inference.in_memory(block, (path,), Codebook(percentages=frozenset(percentages)))


def _uncalculated(place: str, position: int, rows: list[int]) -> str:
    from xlsxwriter.utility import xl_col_to_name

    cells = listing((f"{xl_col_to_name(position)}{row}" for row in rows), 5)
    return (
        f"{place}: no result is stored for the formulas in {cells}. Open the workbook in Excel or "
        "LibreOffice, let it calculate, and save it."
    )


def _percent_format(place: str, n_cells: int) -> str:
    counted = "1 cell has" if n_cells == 1 else f"{n_cells:,} cells have"
    return (
        f"{place}: {counted} Excel's percent format, in which 7.1% is stored, and read, as 0.071. "
        "That suits a risk. For a measurement in per cent, multiply the column by 100 and format "
        "it as a number."
    )


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except BaseException as error:
        # A panic in the reader's Rust code arrives as an exception that cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{name} cannot be read as a workbook ({error}). Save it as .xlsx with no password."
        ) from error


def _choose(book: CalamineWorkbook, name: str, sheet: str | None) -> CalamineSheet:
    titles = [entry.name for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    if sheet is not None:
        match = match_column(titles, str(sheet))
        if match is None:
            raise InputError(f"{name} has no sheet {quoted(sheet)}. {suggestion(sheet, titles)}")
        return book.get_sheet_by_name(match)
    if len(titles) > 1:
        titles = [title for title in titles if book.get_sheet_by_name(title).end is not None]
    if not titles:
        raise InputError(f"{name} is empty.")
    if len(titles) > 1:
        remedy = f"Choose one with {option('sheet')}."
        raise InputError(f"{name} has several sheets: {listing(titles)}. {remedy}")
    return book.get_sheet_by_name(titles[0])


def _rows(sheet: CalamineSheet, name: str) -> list[list[str]]:
    if sheet.end is not None:
        height, width = sheet.end[0] + 1, sheet.end[1] + 1
        check_cells(name, height * width)
    rows: list[list] = sheet.to_python(skip_empty_area=False)
    for row in rows:  # In place, so that a large sheet is not held twice.
        row[:] = map(_text, row)
    # A cell merged down a column shows its value on every row, but stores it only on the first.
    merged = 0
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        merged += bottom - top
        check_cells(name, merged)
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _text(value: object) -> str:
    if isinstance(value, float):
        # Excel shows and compares 15 digits: a formula's 0.1 + 0.2 is 0.3 to its user.
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ")
    return str(value)
