"""The rows at risk of some stays, in order of stay and time, and the alerts that they raise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import breadth_first_order

from clinaudit._typing import Codes, Floats, Mask


@dataclass(frozen=True)
class Scores:
    """One model's ``risk`` in each row; NaN flags nothing.

    An alert in a row silences the rows before its ``wake``, which is at most the next stay's
    first row. Without a snooze, ``wake`` is None.
    """

    risk: Floats
    wake: Codes | None

    def above(self, threshold: float) -> Scores:
        """Only the rows that are flagged, which are all that matter to a higher threshold."""
        flagged = self.risk >= threshold
        return Scores(self.risk[flagged], None if self.wake is None else _among(flagged, self.wake))

    def alerts(self) -> int:
        """How many alerts sound if every row is flagged."""
        return len(self.risk if self.wake is None else _sounding(self.wake))


@dataclass(frozen=True)
class Timeline:
    """``stay`` numbers each row's stay among ``stays``, and ``wake`` is as in `Scores`.

    The rows ``in_window`` lie ``lead`` before their stay's event.
    """

    stays: int
    stay: Codes
    wake: Codes | None
    in_window: Codes
    lead: Floats

    def tally(self, flagged: Mask) -> pd.DataFrame:
        """For each stay: its ``flags`` and ``alerts``, the ``lead`` of its first flag in the window
        (NaN if it has none), and whether an alert ``sounded`` there."""
        sounding = flagged
        if self.wake is not None:
            sounding = np.zeros_like(flagged)
            sounding[np.flatnonzero(flagged)[_sounding(_among(flagged, self.wake))]] = True
        warning = flagged[self.in_window]
        sounded = self.in_window[sounding[self.in_window]]
        return pd.DataFrame(
            {
                "flags": np.bincount(self.stay[flagged], minlength=self.stays),
                "alerts": np.bincount(self.stay[sounding], minlength=self.stays),
                "lead": self.highest(self.lead[warning], self.in_window[warning]),
                "sounded": np.bincount(self.stay[sounded], minlength=self.stays) > 0,
            }
        )

    def highest(self, values: Floats, rows: Codes | slice) -> Floats:
        """Each stay's highest of the values that these rows have; NaN if it has none."""
        highest = np.full(self.stays, np.nan)
        np.fmax.at(highest, self.stay[rows], values)
        return highest


def _among(flagged: Mask, wake: Codes) -> Codes:
    """For each flagged row, the first flagged row from its wake on, counted among those rows."""
    before = np.zeros(len(flagged) + 1, np.int32)
    np.cumsum(flagged, out=before[1:])
    return before[wake[flagged]]


def _sounding(wake: Codes) -> Codes:
    """The first row, its wake, that row's wake and so on: the alerts, if every row is flagged.

    No array operation follows such a chain, but a search of it as a graph does, in linear time.

    >>> _sounding(np.array([2, 3, 3, 5, 5])).tolist()
    [0, 2, 3]
    """
    n = len(wake)
    starts = np.arange(n + 2, dtype=np.int32).clip(max=n)
    chain = csr_matrix((np.ones(n), wake, starts), shape=(n + 1, n + 1))
    return breadth_first_order(chain, 0, return_predecessors=False)[:-1]
