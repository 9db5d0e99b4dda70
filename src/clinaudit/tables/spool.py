"""Keeps the parsed blocks of a large file out of memory, so that it is parsed only once."""

from __future__ import annotations

import pickle
import tempfile
import threading
import weakref

import numpy as np
import pyarrow as pa

from clinaudit.errors import InputError
from clinaudit.tables.cells import Block

MEMORY_BYTES = 32_000_000


class Spool:
    """Blocks in a temporary file that has no name, and so ends with the process.

    It is empty when it reaches another process, which may be on another machine.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self._places: dict[int, int] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[type[Spool], tuple[()]]:
        return Spool, ()

    def put(self, key: int, block: Block) -> None:
        """Keep a block, with each column's codes in as few bytes as they need."""
        columns = []
        for cells in block.columns:
            codes = pa.from_numpy_dtype(np.min_scalar_type(-1 - len(cells.dictionary)))
            columns.append(cells.cast(pa.dictionary(codes, pa.string())))
        try:
            self._places[key] = self._file.seek(0, 2)
            pickle.dump(Block(block.rows, columns), self._file, protocol=5)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep a large table's rows in the temporary folder ({error.strerror}). "
                "Make room there, or set TMPDIR to another folder."
            ) from error

    def get(self, key: int) -> Block | None:
        """The block that this process kept under ``key``, if it did."""
        if key not in self._places:
            return None
        with self._lock:
            self._file.seek(self._places[key])
            return pickle.load(self._file)
