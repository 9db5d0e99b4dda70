"""Writes tables that are safe to open in a spreadsheet, and reads them back."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from clinaudit.errors import InputError
from clinaudit.files import StrPath, write_files
from clinaudit.tables import limits
from clinaudit.tables.reading import read_table

# Apostrophes before a formula get one more, so that escaping can always be undone.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_HARMLESS = re.compile(r"\s*[+-](?:\d*(?:[.,]\d*)?(?:[eE][+-]?\d+)?)\s*")

_SHEET_ROWS = 1_048_575
_SHEET_CELL = 32_767


def _needs_escape(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _HARMLESS.fullmatch(text)


def _inert(value: object) -> object:
    return "'" + value if isinstance(value, str) and _needs_escape(value) else value


def _restored(value: object) -> object:
    escaped = isinstance(value, str) and value.startswith("'") and _needs_escape(value[1:])
    return str(value)[1:] if escaped else value


def to_csv_text(frame: pd.DataFrame, *, header: bool = True) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    safe = frame.set_axis(range(frame.shape[1]), axis=1)
    for position in safe:
        column = safe[position]
        if isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype):
            codes, values = pd.factorize(column)
            distinct = np.array([*map(_inert, values.to_numpy(object)), None], dtype=object)
            safe[position] = pd.Series(distinct[codes], index=safe.index, dtype=object)
        elif column.dtype.kind not in "biufmM":
            cells = [_inert(value) for value in column.to_numpy(object)]
            safe[position] = pd.Series(cells, index=safe.index, dtype=object)
    safe.columns = pd.Index([_inert(name) for name in frame.columns])
    write = partial(safe.to_csv, index=False, header=header, lineterminator="\n")
    text = write()
    # Python does not always quote a carriage return, which would then start a new row.
    return write(quoting=csv.QUOTE_NONNUMERIC) if "\r" in text else text


def check_destination(path: StrPath) -> None:
    """Refuse a name that :func:`write_table` would, before a long run."""
    if Path(path).suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"Cannot write {path}: end its name in .csv or .xlsx.")


def write_table(frame: pd.DataFrame, path: StrPath) -> None:
    """Write a .csv or .xlsx file, whole or not at all. Text is never a formula."""
    write_files({Path(path): table_content(frame, Path(path))})


def table_content(frame: pd.DataFrame, path: Path) -> str | bytes:
    """What `write_table` puts in a file of this name."""
    check_destination(path)
    if path.suffix.lower() == ".xlsx":
        return _to_workbook(frame, str(path))
    content = to_csv_text(frame)
    # Without the byte-order mark, Excel garbles accents.
    return content if content.isascii() else "\ufeff" + content


def _to_workbook(frame: pd.DataFrame, name: str) -> bytes:
    from xlsxwriter import Workbook

    remedy = "Write a .csv file instead."
    limits.check(name, len(frame), _SHEET_ROWS, "rows in a sheet", remedy)
    limits.check_columns(name, frame.shape[1])
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for position, (title, column) in enumerate(frame.items()):
            sheet.write_string(0, position, str(title), book.add_format({"bold": True}))
            for row, (value, missing) in enumerate(zip(column, column.isna(), strict=True), 1):
                if missing:
                    continue
                if pd.api.types.is_bool(value):
                    sheet.write_boolean(row, position, bool(value))
                elif pd.api.types.is_float(value) or (
                    pd.api.types.is_integer(value) and abs(value) < 10**15
                ):
                    sheet.write_number(row, position, value)
                else:
                    limits.check(name, len(str(value)), _SHEET_CELL, "characters in a cell", remedy)
                    sheet.write_string(row, position, str(value))
    return buffer.getvalue()


def read_exported(path: StrPath) -> pd.DataFrame:
    """A file from :func:`write_table` as text, without the apostrophes that it added."""
    frame = read_table(path, as_text=True)
    return frame if zipfile.is_zipfile(path) else frame.map(_restored).rename(columns=_restored)
