"""A table that can be read whole or in partitions, whatever it came from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from clinaudit import files
from clinaudit.errors import InputError, quoted, suggestion
from clinaudit.tables import limits
from clinaudit.tables.codebook import ATTRIBUTE, Codebook
from clinaudit.tables.columns import match_column

PARTITION_ROWS = 250_000


@dataclass(frozen=True)
class Partition:
    """Consecutive rows of a table. It can be pickled and read in another process.

    ``start`` is the position of its first row in the table, counted from 0.
    """

    start: int
    n_rows: int
    _load: Callable[[], pd.DataFrame] = field(repr=False)

    def read(self) -> pd.DataFrame:
        """The rows, indexed by the row numbers that messages give."""
        return self._load()


@dataclass(frozen=True)
class Table:
    """A table that can be read in partitions. ``name`` is what messages call it.

    ``faults`` holds, for each column that cannot be read, the message to give if it is asked for.
    ``joined`` names the columns that came from a second table. ``as_written`` gives a text file's
    table as `open_table` would with ``as_text``, without parsing it again.
    """

    name: str
    columns: list[str]
    n_rows: int
    _split: Callable[[list[str]], Iterator[Partition]] = field(repr=False)
    paths: tuple[Path, ...] = ()
    faults: Mapping[str, str] = field(default_factory=dict, repr=False)
    joined: Sequence[str] = ()
    _reread_as_text: Callable[[str], Table] | None = field(default=None, repr=False)
    codebook: Codebook = field(default_factory=Codebook, repr=False)
    as_written: Callable[[], Table] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.n_rows or not self.columns:
            raise InputError(f"{self.name} has no rows. It needs a header, then one row a case.")
        limits.check(self.name, self.n_rows, limits.MAX_ROWS, "rows", "Split it.")

    @property
    def readable(self) -> list[str]:
        """The columns that can be read."""
        return [name for name in self.columns if name not in self.faults]

    @cached_property
    def sha256(self) -> dict[str, str]:
        """Each file's base name and hash; empty for a table in memory."""
        hashes: dict[str, str] = {}
        for path in self.paths:
            hashes[f"{path.name} (2)" if path.name in hashes else path.name] = files.sha256(path)
        return hashes

    def with_identifiers(self, *names: object) -> Table:
        """The table with these columns read as identifiers, so that ``1.10`` is not 1.1.

        Anything but the name of one of its columns, such as None, is passed over.
        """
        table = self
        for column in (match_column(self.columns, x) for x in names if isinstance(x, str)):
            if column and table._reread_as_text:
                table = table._reread_as_text(column)
        return table

    def partitions(self, columns: Sequence[str] | None = None) -> Iterator[Partition]:
        """The table in order. The cuts depend on the file alone, and column types never vary.

        Use each partition and let it go: some carry their rows with them.
        """
        wanted = list(dict.fromkeys(self.columns if columns is None else columns))
        known = set(self.columns)
        for column in wanted:
            if column not in known:
                hint = suggestion(column, self.columns)
                raise InputError(f"{self.name} has no column {quoted(column)}. {hint}")
            if column in self.faults:
                raise InputError(self.faults[column])
        parts = self._split(wanted)
        if not self.codebook:
            return parts
        return (replace(x, _load=partial(_with_codebook, x, self.codebook)) for x in parts)

    def read(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """All rows at once, indexed by the row numbers that messages give."""
        cells = self.n_rows * len(self.columns if columns is None else columns)
        remedy = "Use fewer rows or columns."
        limits.check(self.name, cells, limits.MAX_CELLS_IN_MEMORY, "cells held in memory", remedy)
        return pd.concat([partition.read() for partition in self.partitions(columns)])


def _with_codebook(partition: Partition, codebook: Codebook) -> pd.DataFrame:
    rows = partition.read()
    rows.attrs[ATTRIBUTE] = codebook
    return rows


def in_memory(
    name: str,
    frame: pd.DataFrame,
    paths: tuple[Path, ...] = (),
    faults: Mapping[str, str] | None = None,
) -> Table:
    """A table over a frame whose column names and index are already in order."""
    split, codebook = partial(_slices, frame), Codebook.of(frame)
    return Table(
        name, list(frame.columns), len(frame), split, paths, faults or {}, codebook=codebook
    )


def _slices(frame: pd.DataFrame, columns: list[str]) -> Iterator[Partition]:
    for start in range(0, len(frame), PARTITION_ROWS):
        rows = frame.iloc[start : start + PARTITION_ROWS][columns]
        yield Partition(start, len(rows), partial(pd.DataFrame, rows))


def changed(path: Path) -> InputError:
    """The error for a file that is no longer the one that was opened."""
    return InputError(f"{path} changed while it was being read. Run the command again.")
