"""Gives each row of a table its stay and its time, alike in all the tables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.cohort.patients import Hashes, refuse_rounded
from clinaudit.errors import InputError, option
from clinaudit.tables import Table, find_column, identifier_keys
from clinaudit.tables.times import TimeColumn, time_column

Moments = NDArray[np.complex128]

# Lengths of time are compared with this much slack, since 0.8 - 0.1 is above 0.7 in binary.
SLACK = 1e-7


@dataclass(frozen=True)
class Placing:
    """A table's column of encounters, and its column of times."""

    encounter: str
    time: TimeColumn

    @classmethod
    def find(cls, table: Table, encounter: str, time: str, date_order: str | None) -> Placing:
        """Look the two columns up, and learn how the times are written."""
        encounter, time = (
            find_column(table.columns, name, role=option(role), source=table.name)
            for role, name in (("encounter", encounter), ("time", time))
        )
        if encounter == time:
            raise InputError(f"{option('encounter')} and {option('time')} name the same column.")
        return cls(encounter, time_column(table, time, date_order))

    @property
    def columns(self) -> list[str]:
        """The two columns' names."""
        return [self.encounter, self.time.name]

    def read(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows that have an encounter and a time, and the ``stay`` and ``time`` of each."""
        stay, named = hashed(rows[self.encounter])
        time = self.time.read(rows[self.time.name])
        places = pd.DataFrame({"stay": stay, "time": time}, rows.index)
        placed = named & ~np.isnan(time)
        return (rows, places) if placed.all() else (rows[placed], places[placed])


def hashed(identifiers: pd.Series) -> tuple[Hashes, Mask]:
    """Each identifier's hash, and where there is one.

    They are hashed as text, because one table may hold as numbers what another holds as text.
    """
    codes, distinct = pd.factorize(identifiers)
    refuse_rounded(pd.Series(distinct, name=identifiers.name))
    keys = identifier_keys(distinct)
    hashes = np.append(hash_keys(keys), np.uint64(0))
    return hashes[codes], np.append(pd.notna(keys), False)[codes]


def hash_keys(keys: Iterable[object]) -> Hashes:
    """The hashes of what `identifier_keys` gave."""
    return pd.util.hash_array(np.asarray(keys, object), categorize=False)


def moments(stay: Codes, time: Floats) -> Moments:
    """Stays and times as complex numbers, which NumPy sorts and searches by stay and then time."""
    return stay + 1j * time
