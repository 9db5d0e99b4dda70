"""Reads CSV and TSV files, plain or gzipped, a block of whole rows at a time."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from clinaudit.errors import InputError
from clinaudit.files import naming
from clinaudit.tables import limits
from clinaudit.tables.cells import Schema, Survey
from clinaudit.tables.dialect import Dialect, check_cells, layout, unfinished
from clinaudit.tables.table import Partition, Table, changed

BLOCK_BYTES = limits.MAX_ROW_BYTES


@dataclass(frozen=True)
class _Span:
    """Where a block lies in the file, and what it held when the file was opened."""

    offset: int
    size: int
    checksum: int
    first_row: int
    n_rows: int


def open_delimited(path: Path, name: str, *, zipped: bool, as_text: bool) -> Table:
    """Check every row and settle the column types, holding one block at a time."""
    with _Stream(path, name, zipped) as stream:
        head = stream.read(BLOCK_BYTES)
    dialect, header, header_row, offset = layout(head, name, cut=len(head) == BLOCK_BYTES)
    del head
    padded = (header + [""] * dialect.width)[: dialect.width]
    survey = Survey(name, padded, separator=dialect.separator, as_text=as_text)
    spans = []
    with _Stream(path, name, zipped) as stream:
        stream.read(offset)
        row, pending = header_row + 1, b""
        while pending := pending + (more := stream.read(BLOCK_BYTES - len(pending))):
            at_end = len(pending) < BLOCK_BYTES or not more
            size = dialect.whole_rows(pending + b"\n" if at_end else pending)
            if not size:
                raise unfinished(name, row, pending)
            raw, pending = pending[:size], pending[size:]
            block, count = dialect.parse(raw, row)
            check_cells(block, dialect, len(header), quotes=b'"' in raw)
            survey.see(block)
            spans.append(_Span(offset, len(raw), zlib.crc32(raw), row, len(block.rows)))
            offset, row = offset + len(raw), row + count
    if len(spans) == 1:
        return survey.in_memory(block, path)
    n_rows, resolved = sum(span.n_rows for span in spans), path.resolve()

    def streamed(schema: Schema) -> Table:
        split = partial(_split, resolved, zipped, dialect, schema, spans)
        return Table(name, list(schema.columns), n_rows, split, (path,), schema.faults)

    return survey.schema(streamed=True).table(streamed)


class _Stream:
    """A file's bytes, unpacked if it is gzipped."""

    def __init__(self, path: Path, name: str, zipped: bool) -> None:
        self.name = name
        with naming(name):
            self.file = path.open("rb")
        self.unpacked = gzip.GzipFile(fileobj=self.file) if zipped else self.file

    def __enter__(self) -> _Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def read(self, size: int) -> bytes:
        try:
            raw = self.unpacked.read(size)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.name} is damaged or cut short ({error}).") from error
        if self.unpacked.tell() > 30_000_000:
            ratio = self.unpacked.tell() // self.file.tell()
            what = "unpacked bytes for each packed byte"
            limits.check(self.name, ratio, limits.MAX_GZIP_RATIO, what, "Unpack it first.")
        return raw


def _split(
    path: Path,
    zipped: bool,
    dialect: Dialect,
    schema: Schema,
    spans: list[_Span],
    columns: list[str],
) -> Iterator[Partition]:
    start = 0
    with _Stream(path, dialect.name, zipped) as stream:
        stream.read(spans[0].offset)
        for span in spans:
            # Nothing can jump into the middle of a gzip file, so its partitions carry their bytes.
            raw = stream.read(span.size) if zipped else None
            if span.n_rows:
                load = partial(_load, path, raw, span, dialect, schema, columns)
                yield Partition(start, span.n_rows, load)
            start += span.n_rows


def _load(
    path: Path,
    raw: bytes | None,
    span: _Span,
    dialect: Dialect,
    schema: Schema,
    columns: list[str],
) -> pd.DataFrame:
    if raw is None:
        with naming(path), path.open("rb") as file:
            file.seek(span.offset)
            raw = file.read(span.size)
    if zlib.crc32(raw) != span.checksum:
        raise changed(path)
    return schema.frame(dialect.parse(raw, span.first_row)[0], columns)
