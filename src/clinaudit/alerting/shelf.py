"""Keeps what has been read out of memory until it is needed."""

from __future__ import annotations

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, TypeVar

from clinaudit.errors import DiskFullError

Item = TypeVar("Item")

MEMORY_BYTES = 64_000_000


class Shelf(Generic[Item]):
    """Items under numbers, in a temporary file that has no name and so ends with the process."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self._places: dict[int, list[int]] = defaultdict(list)

    def put(self, item: Item, number: int = 0) -> None:
        """Add an item to those under a number."""
        try:
            self._places[number].append(self._file.seek(0, 2))
            pickle.dump(item, self._file, protocol=5)
            self._file.flush()
        except OSError as error:
            raise DiskFullError(
                f"Cannot keep the scores in the temporary folder ({error.strerror}). "
                "Make room there, or set TMPDIR to another folder."
            ) from error

    def get(self, number: int = 0) -> Iterator[Item]:
        """The items under a number, in the order in which they came."""
        for place in self._places[number]:
            self._file.seek(place)
            yield pickle.load(self._file)

    def close(self) -> None:
        """Free the file."""
        self._file.close()
