"""The table of events, of which each encounter's first counts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit.alerting.placing import Placing, hash_keys
from clinaudit.errors import InputError, quoted
from clinaudit.tables import Table, identifier_keys

_MOST_EXAMINED = 2000
_WIDEST_IDENTIFIER = 20


@dataclass(frozen=True)
class Events:
    """``first`` has each event's ``stay`` and ``time``, indexed by its row.

    ``written`` holds the same rows' two cells. ``unplaced`` counts the rows that lack one of them.
    """

    source: str
    placing: Placing
    first: pd.DataFrame
    written: pd.DataFrame
    later: int
    unplaced: int

    @classmethod
    def read(cls, table: Table, placing: Placing) -> Events:
        """Events are few beside scores, so they are read whole."""
        rows, places = placing.read(table.read(placing.columns))
        if places.empty:
            raise InputError(f"{table.name} has no row with both an encounter and a time.")
        first = places.sort_values("time", kind="stable").drop_duplicates("stay").sort_index()
        later = len(places.drop_duplicates()) - len(first)
        unplaced = table.n_rows - len(places)
        return cls(table.name, placing, first, rows.loc[first.index], later, unplaced)

    def check_matched(self, stays: pd.Index, scores: str) -> None:
        """Refuse events whose encounters are written otherwise than those of the scores."""
        unmatched = self.written[self.placing.encounter][~self.first["stay"].isin(stays)]
        place = f"{self.source}, column {quoted(self.placing.encounter)}"
        examined = unmatched.iloc[:_MOST_EXAMINED]
        # A spreadsheet drops leading zeros, and then only the longest identifiers still match.
        bare = [key.lstrip("0") for key in identifier_keys(examined)]
        padded = [key.zfill(width) for key in bare for width in range(_WIDEST_IDENTIFIER)]
        matches = pd.Index(hash_keys(padded)).isin(stays)
        if matches.any():
            row = examined.index[np.argmax(matches) // _WIDEST_IDENTIFIER]
            raise InputError(
                f"{place}, row {row}: the encounter differs from one in {scores} only by leading "
                "zeros. Export both tables with that column as text."
            )
        if len(unmatched) == len(self.first):
            raise InputError(
                f"{place}: none of its {len(unmatched):,} encounters is in {scores}. Check that "
                "both tables hold the same kind of identifier, and cover the same period."
            )
