"""Streams Parquet files, and converts Arrow tables."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from clinaudit.errors import ClinauditWarning, InputError, listing, quoted
from clinaudit.files import naming
from clinaudit.tables import limits
from clinaudit.tables.header import name_columns, repeat_faults
from clinaudit.tables.table import PARTITION_ROWS, Partition, Table, changed, in_memory

# A row group of the usual size, 2**20 rows of up to 32 numbers, is read in one piece.
PARTITION_BYTES = 2**28

_TEXT = (pa.string(), pa.large_string())
_BYTES = (pa.binary(), pa.large_binary())
_LONGEST_WHOLE = 10**15


def from_arrow(table: pa.Table, name: str, *, as_text: bool) -> pd.DataFrame:
    """An Arrow table in memory as a frame, with the types that a Parquet file would get."""
    table = table.rename_columns(name_columns(table.column_names, name))
    table = table.select(_flat_columns(table.schema, name))
    gaps = {}
    for column, cells in zip(table.column_names, table.columns, strict=True):
        if cells.null_count and pa.types.is_integer(cells.type):
            gaps[column] = max(abs(end or 0) for end in pc.min_max(cells).as_py().values())
    return _frame(table, gaps, as_text)


def _flat_columns(schema: pa.Schema, name: str) -> list[str]:
    nested = [field.name for field in schema if pa.types.is_nested(field.type)]
    if nested:
        message = f"{name}: columns of lists or records are left out ({listing(nested)})."
        warnings.warn(message, ClinauditWarning, stacklevel=2)
    return [c for c in schema.names if c not in nested and not c.startswith("__index_level_")]


def _frame(table: pa.Table, gaps: dict[str, int], as_text: bool) -> pd.DataFrame:
    """``gaps`` gives the largest magnitude of each whole-number column that lacks some values."""
    columns = {}
    for column, cells in zip(table.column_names, table.columns, strict=True):
        if cells.type in _BYTES or pa.types.is_fixed_size_binary(cells.type):
            values = cells.to_pylist()
            text = [None if v is None else v.decode(errors="backslashreplace") for v in values]
            cells = pa.array(text, pa.string())
        elif as_text or cells.type == pa.string_view() or gaps.get(column, 0) >= _LONGEST_WHOLE:
            cells = cells.cast(pa.string())
        elif pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.string()).cast(pa.float64())  # Rounds as float() does.
        elif pa.types.is_null(cells.type) or (column in gaps and pa.types.is_integer(cells.type)):
            cells = cells.cast(pa.float64())
        columns[column] = cells
    booleans = {pa.bool_(): pd.BooleanDtype()}
    return pa.table(columns).to_pandas(
        split_blocks=len(columns) < 64, date_as_object=False, types_mapper=booleans.get
    )


@dataclass(frozen=True)
class _File:
    """What a worker needs to read any row groups of a file with the same types."""

    path: Path
    name: str
    size: int
    categories: list[str]
    gaps: dict[str, int]
    as_text: bool

    def load(self, groups: list[int], columns: list[str], start: int, n_rows: int) -> pd.DataFrame:
        with _opened(self.path, self.name, self.categories) as file:
            if self.path.stat().st_size != self.size:
                raise changed(self.path)
            table = file.read_row_groups(groups, columns)
        if table.num_rows != n_rows:
            raise changed(self.path)
        return self.frame(table, start)

    def frame(self, table: pa.Table, start: int) -> pd.DataFrame:
        index = pd.RangeIndex(start + 1, start + 1 + table.num_rows)
        if not table.num_columns:
            return pd.DataFrame(index=index)
        _check_text(table, self.name)
        with _readable(self.name):
            frame = _frame(table, self.gaps, self.as_text)
        frame.index = index
        return frame

    def split(self, columns: list[str]) -> Iterator[Partition]:
        start = 0
        with _opened(self.path, self.name, self.categories) as file:
            for groups, n_rows, step in _runs(file.metadata):
                if step >= n_rows:
                    load = partial(self.load, groups, columns, start, n_rows)
                    yield Partition(start, n_rows, load)
                    start += n_rows
                    continue
                # A row group is read from its start, so the pieces of a huge one carry their rows.
                for batch in file.iter_batches(step, groups, columns):
                    load = partial(self.frame, pa.Table.from_batches([batch]), start)
                    yield Partition(start, batch.num_rows, load)
                    start += batch.num_rows


def open_parquet(path: Path, name: str, *, as_text: bool) -> Table:
    """Read the footer and a sample; only a file of one small partition is loaded."""
    with _opened(path, name) as file:
        schema, metadata = file.schema_arrow, file.metadata
    # Parquet's columns are read by name, so not even unused ones may share one.
    for fault in repeat_faults(schema.names, name_columns(schema.names, name), name).values():
        raise InputError(fault)
    columns = _flat_columns(schema, name)
    n_rows = sum(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
    text = [column for column in columns if schema.field(column).type in _TEXT]
    repeating = _repeating(path, name, text)
    streamed = n_rows > PARTITION_ROWS or sum(rows > step for _, rows, step in _runs(metadata)) > 0
    categories = repeating if streamed and not as_text else []
    gaps = _gaps(metadata, [c for c in columns if pa.types.is_integer(schema.field(c).type)])
    source = _File(path.resolve(), name, path.stat().st_size, categories, gaps, as_text)
    table = Table(name, columns, n_rows, source.split, (path,))
    small = not streamed and n_rows * len(columns) * 8 <= PARTITION_BYTES / 8
    return in_memory(name, table.read(), (path,)) if small else table


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{name} cannot be read as Parquet ({error}). Export it again.") from error


@contextmanager
def _opened(path: Path, name: str, categories: list[str] | None = None) -> Iterator[pq.ParquetFile]:
    # An open file, because Arrow would take some paths for addresses.
    with naming(name), path.open("rb") as raw, _readable(name):
        # In nanoseconds, Spark's and Hive's dates after 2262 would wrap round to other years.
        yield pq.ParquetFile(
            raw,
            read_dictionary=categories,
            buffer_size=2**20,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
        )


def _check_text(table: pa.Table, name: str) -> None:
    for column, cells in zip(table.column_names, table.columns, strict=True):
        for chunk in cells.chunks:
            text = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
            if text.type in _TEXT and len(text):
                longest = pc.max(pc.binary_length(text)).as_py() or 0
                if longest > limits.MAX_CELL_CHARACTERS:
                    place = f"{name}, column {quoted(column)},"
                    limits.check_cell(place, pc.max(pc.utf8_length(text)).as_py())


def _repeating(path: Path, name: str, text: list[str]) -> list[str]:
    """The text columns whose first rows repeat their values, and so suit a categorical."""
    with _opened(path, name, text) as file:
        batch = next(file.iter_batches(10_000, columns=text), None) if text else None
    if batch is None:
        return []
    _check_text(pa.Table.from_batches([batch]), name)
    return [c for c in text if len(pc.unique(batch[c].indices)) <= batch.num_rows / 2]


def _gaps(metadata: pq.FileMetaData, whole: list[str]) -> dict[str, int]:
    """From the footer, the largest magnitude of each whole-number column that may lack values."""
    gaps = {}
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    for position in range(metadata.num_columns):
        column = metadata.schema.column(position)
        if column.path not in whole or not column.max_definition_level:
            continue
        statistics = [group.column(position).statistics for group in groups if group.num_rows]
        if any(x is None or not x.has_null_count or x.null_count for x in statistics):
            ends = [end for x in statistics if x and x.has_min_max for end in (x.min, x.max)]
            gaps[column.path] = max(map(abs, ends), default=0)
    return gaps


def _runs(metadata: pq.FileMetaData) -> Iterator[tuple[list[int], int, int]]:
    """Runs of row groups, each with its rows and the number of rows to read at a time."""
    groups: list[int] = []
    n_rows = size = 0
    for position in range(metadata.num_row_groups):
        group = metadata.row_group(position)
        rows = group.num_rows
        weight = max(group.total_byte_size, 8 * rows * metadata.num_columns)
        if n_rows and (n_rows + rows > PARTITION_ROWS or size + weight > PARTITION_BYTES):
            yield groups, n_rows, _step(n_rows, size)
            groups, n_rows, size = [], 0, 0
        groups.append(position)
        n_rows, size = n_rows + rows, size + weight
    if n_rows:
        yield groups, n_rows, _step(n_rows, size)


def _step(n_rows: int, size: int) -> int:
    if size <= PARTITION_BYTES and n_rows <= 5 * PARTITION_ROWS:
        return n_rows
    return max(1, min(PARTITION_ROWS, n_rows * (PARTITION_BYTES // 4) // size))
