"""Reads CSV and TSV files, plain or gzipped, a block of whole rows at a time."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from clinaudit.errors import InputError, option, quoted
from clinaudit.files import naming
from clinaudit.parallel import map_threads
from clinaudit.tables import limits
from clinaudit.tables.cells import Block, Schema, TypeInference
from clinaudit.tables.codebook import Codebook
from clinaudit.tables.dialect import Dialect, check_cells, layout, unfinished
from clinaudit.tables.markers import Markers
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


@dataclass(frozen=True)
class TextFile:
    """A text file, perhaps gzipped, whose ``encoding`` is UTF-8 unless it is given."""

    path: Path
    name: str
    zipped: bool
    encoding: str | None

    def __post_init__(self) -> None:
        check_encoding(self.encoding)

    @property
    def seekable(self) -> bool:
        """Whether the bytes that are parsed lie at the same offsets in the file."""
        return not self.zipped and self.encoding is None

    @contextmanager
    def reading(self) -> Iterator[Callable[[int], bytes]]:
        """A function that reads the next bytes, unpacked and as UTF-8."""
        name = self.name

        def read(size: int) -> bytes:
            try:
                raw = text.read(size)
            except (OSError, EOFError, zlib.error) as error:
                raise InputError(f"{name} is damaged or cut short ({error}).") from error
            except UnicodeError as error:
                raise InputError(
                    f"{name} is not {self.encoding} text. Give its own encoding with "
                    f"{option('encoding')}, or save it as UTF-8 and leave that out."
                ) from error
            if unpacked.tell() > 30_000_000:
                ratio, what = unpacked.tell() // file.tell(), "unpacked bytes for each packed byte"
                limits.check(name, ratio, limits.MAX_GZIP_RATIO, what, "Unpack it first.")
            return raw

        with naming(name), self.path.open("rb") as file:
            text = unpacked = gzip.GzipFile(fileobj=file) if self.zipped else file
            if self.encoding is not None:
                stream = pa.PythonFile(unpacked, mode="r")
                text = pa.transcoding_input_stream(stream, self.encoding, "utf-8")
            yield read


def check_encoding(encoding: str | None) -> None:
    """Refuse a name that is not a text encoding's."""
    try:
        "a".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{option('encoding')} names {quoted(encoding)}, which is not an encoding. Common ones "
            "are cp1252 (Windows in Western Europe and the Americas), cp1250 and utf-16."
        ) from error


def open_delimited(source: TextFile, *, as_text: bool, markers: Markers) -> Table:
    """Parse and check every row, and settle the column types, holding a few blocks at a time."""
    path, name = source.path, source.name
    with source.reading() as read:
        stamp, head = _stamp(path), read(BLOCK_BYTES)
    dialect, header, header_row, offset = layout(head, name, cut=len(head) == BLOCK_BYTES)
    del head
    padded = (header + [""] * dialect.width)[: dialect.width]
    inference = TypeInference(
        name, padded, separator=dialect.separator, as_text=as_text, markers=markers
    )
    spans: list[_Span] = []
    spool = Spool()
    with source.reading() as read:
        read(offset)
        row = header_row + 1
        for piece in map_threads(partial(_parsed, dialect), _pieces(read, dialect)):
            if not piece.whole:
                raise unfinished(name, row, piece.raw)
            # Only now is the row known that a fault's message must name.
            block, count = piece.parsed or dialect.parse(piece.raw, row)
            block = Block(block.rows + row, block.columns)
            check_cells(block, dialect, len(header), quotes=b'"' in piece.raw)
            inference.see(block)
            if spans or not piece.last:
                spool.put(offset, block)
            spans.append(_Span(offset, len(piece.raw), piece.checksum, row, len(block.rows)))
            offset, row = offset + len(piece.raw), row + count
    if len(spans) == 1:
        written = partial(inference.written_in_memory, block, (path,))
        return replace(inference.in_memory(block, (path,), Codebook()), as_written=written)
    n_rows = sum(span.n_rows for span in spans)
    file = partial(_File, replace(source, path=path.resolve()), stamp, dialect, spool)

    def streamed(schema: Schema) -> Table:
        split = partial(file(schema).split, spans)
        return Table(name, list(schema.columns), n_rows, split, (path,), schema.faults)

    table = inference.schema(streamed=True).table(streamed)
    return replace(table, as_written=partial(streamed, inference.written()))


@dataclass(frozen=True)
class _Piece:
    """A block's bytes: ``whole`` rows, or else the start of one that never ends.

    ``parsed`` numbers its rows from 0, and is None if they hold a fault.
    """

    raw: bytes
    whole: bool
    last: bool
    checksum: int = 0
    parsed: tuple[Block, int] | None = None


def _pieces(read: Callable[[int], bytes], dialect: Dialect) -> Iterator[_Piece]:
    pending = b""
    while pending := pending + (more := read(BLOCK_BYTES - len(pending))):
        at_end = len(pending) < BLOCK_BYTES or not more
        size = dialect.whole_rows(pending + b"\n" if at_end else pending)
        raw, pending = (pending[:size], pending[size:]) if size else (pending, b"")
        yield _Piece(raw, whole=size > 0, last=at_end and not pending)
        if not size:
            return


def _parsed(dialect: Dialect, piece: _Piece) -> _Piece:
    if piece.whole:
        with suppress(InputError):
            piece = replace(piece, parsed=dialect.parse(piece.raw, 0))
    return replace(piece, checksum=zlib.crc32(piece.raw))


def _stamp(path: Path) -> tuple[int, int]:
    with naming(path):
        status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class _File:
    """What a worker needs to read any block of a file with the same types."""

    source: TextFile
    stamp: tuple[int, int]
    dialect: Dialect
    spool: Spool
    schema: Schema

    def split(self, spans: list[_Span], columns: list[str]) -> Iterator[Partition]:
        start = 0
        with self.source.reading() as read:
            read(spans[0].offset)
            for span in spans:
                # Any other file is read from its start, so its partitions carry their bytes.
                raw = None if self.source.seekable else read(span.size)
                if span.n_rows:
                    yield Partition(start, span.n_rows, partial(self.load, raw, span, columns))
                start += span.n_rows

    def load(self, raw: bytes | None, span: _Span, columns: list[str]) -> pd.DataFrame:
        # A worker has no spool, and parses its own block.
        path, block = self.source.path, self.spool.get(span.offset)
        if block is None or _stamp(path) != self.stamp:
            if raw is None:
                with naming(path), path.open("rb") as file:
                    file.seek(span.offset)
                    raw = file.read(span.size)
            if zlib.crc32(raw) != span.checksum:
                raise changed(path)
            block = block or self.dialect.parse(raw, span.first_row)[0]
        return self.schema.frame(block, columns)
