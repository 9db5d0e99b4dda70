"""Opens a table from a file or from memory."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa

from clinaudit.errors import InputError, quoted
from clinaudit.files import naming
from clinaudit.tables.columnar import from_arrow, open_parquet
from clinaudit.tables.delimited import TextFile, open_delimited
from clinaudit.tables.header import name_columns, repeat_faults
from clinaudit.tables.markers import Markers, MissingValues, without_markers
from clinaudit.tables.statistical import open_statistical, statistical_format
from clinaudit.tables.table import Table, in_memory
from clinaudit.tables.workbook import open_workbook

_IN_MEMORY = "The table"
_XLSX, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def open_table(
    source: object,
    *,
    sheet: str | None = None,
    as_text: bool = False,
    encoding: str | None = None,
    missing: MissingValues = None,
) -> Table:
    """Open a path, or a pandas, Polars or Arrow table. A :class:`Table` passes through.

    A file's first bytes tell its format: CSV or TSV (also gzipped), Excel, Parquet, SPSS, Stata or
    SAS. A column is numeric when every cell is a number or a missing marker. With ``as_text``,
    cells come as they were written, only blank ones are missing, and columns that share a name can
    be read; the rows and their numbers are the same either way.

    ``encoding`` is that of a text file. Cells that equal one of ``missing`` are read as blank.
    """
    markers = Markers.of(missing)
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source), sheet, as_text, encoding, markers)
    if not isinstance(source, Table):
        source = _from_memory(source, as_text)
    return without_markers(source, markers)


def read_table(
    source: object,
    *,
    sheet: str | None = None,
    as_text: bool = False,
    encoding: str | None = None,
    missing: MissingValues = None,
) -> pd.DataFrame:
    """A whole table in memory, indexed by the row numbers that messages give."""
    return open_table(
        source, sheet=sheet, as_text=as_text, encoding=encoding, missing=missing
    ).read()


def _open_file(
    path: Path, sheet: str | None, as_text: bool, encoding: str | None, markers: Markers
) -> Table:
    name = str(path)
    with naming(name):
        if path.exists() and not path.is_file():
            raise InputError(f"{name} is a folder or a pipe. Give one CSV, Excel or Parquet file.")
        with path.open("rb") as file:
            head = file.read(32)
    magic = head[:4]
    if magic in (_XLSX, _XLS):
        return open_workbook(
            path, name, zipped=magic == _XLSX, sheet=sheet, as_text=as_text, markers=markers
        )
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheet {quoted(sheet)}.")
    if magic == b"PAR1" and path.suffix.lower() not in (".csv", ".tsv"):
        return without_markers(open_parquet(path, name, as_text=as_text), markers)
    if form := statistical_format(head):
        return open_statistical(
            path, name, form, as_text=as_text, encoding=encoding, markers=markers
        )
    text = TextFile(path, name, zipped=magic.startswith(b"\x1f\x8b"), encoding=encoding)
    return open_delimited(text, as_text=as_text, markers=markers)


def _from_memory(source: object, as_text: bool) -> Table:
    if isinstance(source, Mapping):
        try:
            source = pd.DataFrame(source)
        except ValueError as error:
            raise InputError(f"Cannot make a table of these columns: {error}.") from error
    if isinstance(source, pd.DataFrame):
        return _from_pandas(source, as_text)
    if hasattr(source, "to_arrow"):
        source = source.to_arrow()
    if hasattr(source, "__arrow_c_stream__") and not isinstance(
        source, pd.Series | pa.ChunkedArray
    ):
        arrow = pa.table(source)
        frame = from_arrow(arrow, _IN_MEMORY, as_text=as_text)
        return in_memory(
            _IN_MEMORY, frame, faults=None if as_text else _repeats(arrow.column_names)
        )
    raise InputError(
        f"A table is a path, or a pandas, Polars or Arrow table; got {type(source).__name__}."
    )


def _repeats(header: list[str]) -> dict[str, str]:
    return repeat_faults(header, name_columns(header, _IN_MEMORY), _IN_MEMORY)


def _from_pandas(frame: pd.DataFrame, as_text: bool) -> Table:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    names = [str(name) for name in frame.columns]
    frame.columns = pd.Index(name_columns(names, _IN_MEMORY))
    if as_text:
        text = frame.astype(object).map(str)
        return in_memory(_IN_MEMORY, text.where(frame.notna() & text.map(str.strip).ne("")))
    return in_memory(_IN_MEMORY, frame.infer_objects(), faults=_repeats(names))
