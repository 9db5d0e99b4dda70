"""Reads CSV and TSV files, plain or gzipped, a block of whole rows at a time."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from clinaudit.errors import InputError
from clinaudit.files import naming
from clinaudit.tables import limits
from clinaudit.tables.cells import Schema, TypeInference
from clinaudit.tables.dialect import Dialect, check_cells, layout, unfinished
from clinaudit.tables.spool import Spool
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
    """Parse and check every row, and settle the column types, holding one block at a time."""
    with _reading(path, name, zipped) as read:
        head = read(BLOCK_BYTES)
    dialect, header, header_row, offset = layout(head, name, cut=len(head) == BLOCK_BYTES)
    del head
    padded = (header + [""] * dialect.width)[: dialect.width]
    inference = TypeInference(name, padded, separator=dialect.separator, as_text=as_text)
    spans: list[_Span] = []
    spool = Spool()
    with _reading(path, name, zipped) as read:
        read(offset)
        row, pending = header_row + 1, b""
        while pending := pending + (more := read(BLOCK_BYTES - len(pending))):
            at_end = len(pending) < BLOCK_BYTES or not more
            size = dialect.whole_rows(pending + b"\n" if at_end else pending)
            if not size:
                raise unfinished(name, row, pending)
            raw, pending = pending[:size], pending[size:]
            block, count = dialect.parse(raw, row)
            check_cells(block, dialect, len(header), quotes=b'"' in raw)
            inference.see(block)
            if spans or pending or not at_end:
                spool.put(offset, block)
            spans.append(_Span(offset, len(raw), zlib.crc32(raw), row, len(block.rows)))
            offset, row = offset + len(raw), row + count
    if len(spans) == 1:
        return inference.in_memory(block, path)
    n_rows = sum(span.n_rows for span in spans)
    file = partial(_File, path.resolve(), zipped, dialect, spool)

    def streamed(schema: Schema) -> Table:
        split = partial(file(schema).split, spans)
        return Table(name, list(schema.columns), n_rows, split, (path,), schema.faults)

    return inference.schema(streamed=True).table(streamed)


@contextmanager
def _reading(path: Path, name: str, zipped: bool) -> Iterator[Callable[[int], bytes]]:
    """A function that reads a file's next bytes, unpacked if it is gzipped."""

    def read(size: int) -> bytes:
        try:
            raw = unpacked.read(size)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name} is damaged or cut short ({error}).") from error
        if unpacked.tell() > 30_000_000:
            ratio, what = unpacked.tell() // file.tell(), "unpacked bytes for each packed byte"
            limits.check(name, ratio, limits.MAX_GZIP_RATIO, what, "Unpack it first.")
        return raw

    with naming(name), path.open("rb") as file:
        unpacked = gzip.GzipFile(fileobj=file) if zipped else file
        yield read


@dataclass(frozen=True)
class _File:
    """What a worker needs to read any block of a file with the same types."""

    path: Path
    zipped: bool
    dialect: Dialect
    spool: Spool
    schema: Schema

    def split(self, spans: list[_Span], columns: list[str]) -> Iterator[Partition]:
        start = 0
        with _reading(self.path, self.dialect.name, self.zipped) as read:
            read(spans[0].offset)
            for span in spans:
                # A gzip file is read from its start, so its partitions carry their bytes.
                raw = read(span.size) if self.zipped else None
                if span.n_rows:
                    yield Partition(start, span.n_rows, partial(self.load, raw, span, columns))
                start += span.n_rows

    def load(self, raw: bytes | None, span: _Span, columns: list[str]) -> pd.DataFrame:
        if raw is None:
            with naming(self.path), self.path.open("rb") as file:
                file.seek(span.offset)
                raw = file.read(span.size)
        if zlib.crc32(raw) != span.checksum:
            raise changed(self.path)
        # A worker has no spool, and parses its own block.
        block = self.spool.get(span.offset) or self.dialect.parse(raw, span.first_row)[0]
        return self.schema.frame(block, columns)
