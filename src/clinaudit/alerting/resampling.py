"""Estimates over stays, whose intervals come from one resampling of whole patients."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clinaudit._typing import Floats, Mask
from clinaudit.stats import (
    Estimate,
    from_replicates,
    make_estimate,
    paired_difference,
    proportion,
    resample,
    undefined,
)
from clinaudit.stats.intervals import Z
from clinaudit.stats.resampling import count_design_effect

# Beyond this many, patients are pooled at random into so many blocks, and those are resampled.
# A total varies just as much, and the cost no longer grows with the table.
MAX_BLOCKS = 2000
# The least number of values whose lowest and highest enclose the median 19 times in 20.
_FEWEST_FOR_MEDIAN = 6


class Resampling:
    """``patients`` holds the hash of each stay's patient."""

    def __init__(self, patients: ArrayLike, seed: int) -> None:
        self.patient, distinct = pd.factorize(np.asarray(patients), sort=True)
        self.patients = len(distinct)
        self._block = self.patient % MAX_BLOCKS
        self._draws = resample(min(self.patients, MAX_BLOCKS), seed)

    def share(self, hits: Mask, among: Mask, reason: str) -> Estimate:
        """The share of ``among`` that are ``hits``, with Wilson's interval."""
        effect = self._design_effect(hits, among)
        return proportion((hits & among).sum(), among.sum(), reason, design_effect=effect)

    def difference(
        self, first: Mask, second: Mask, among: Mask, reason: str, drift: Floats | None = None
    ) -> Estimate:
        """The first share minus the second, with Tango's interval.

        ``drift`` is what each stay adds to the difference through a threshold that it helped to
        choose. The interval widens by the variance that this brings.
        """
        change = first.astype(float) - second
        effect = self._design_effect(change, among)
        if drift is not None and among.any() and (fixed := change[among].var()):
            moving = self._ratios(change * among + drift, among)
            effect = max(effect, float(np.nanvar(moving) / (fixed / among.sum())))
        gained, lost = (change[among] > 0).sum(), (change[among] < 0).sum()
        return paired_difference(gained, lost, among.sum(), reason, design_effect=effect)

    def ratio(self, top: ArrayLike, bottom: ArrayLike, reason: str) -> Estimate:
        """One total over another, with a percentile interval."""
        above, below = np.asarray(top, float), np.asarray(bottom, float)
        if not below.sum() > 0:
            return undefined(reason)
        units = self._count(below > 0)
        replicates = self._ratios(above, below)
        return from_replicates(above.sum() / below.sum(), replicates, reason, n=units, expand=True)

    def share_of_rows(self, hits: ArrayLike, rows: ArrayLike) -> Estimate:
        """The share of all rows that are hits, from each stay's count of both."""
        above, below = np.asarray(hits, float), np.asarray(rows, float)
        k, n = int(above.sum()), int(below.sum())
        variance, units = k * (n - k) / n**3, self._count(below > 0)
        effect = count_design_effect(self._ratios(above, below), variance, n, units)
        return proportion(k, n, design_effect=effect)

    def median(self, values: Floats, among: Mask, reason: str) -> Estimate:
        """The median, with the interval that follows from the share below it (Woodruff 1952)."""
        if not (n := int(among.sum())):
            return undefined(reason, n=0)
        median = float(np.median(values[among]))
        if self._count(among) < _FEWEST_FOR_MEDIAN:
            return make_estimate(median, n=n, reason="too few events for an interval")
        half = min(Z / 2 * np.sqrt(self._design_effect(values <= median, among) / n), 0.5)
        low = np.quantile(values[among], 0.5 - half, method="lower")
        high = np.quantile(values[among], 0.5 + half, method="higher")
        return make_estimate(median, float(low), float(high), n=n)

    def _count(self, among: Mask) -> int:
        return int(np.count_nonzero(np.bincount(self.patient[among])))

    def _ratios(self, top: Floats, bottom: Floats | Mask) -> Floats:
        above, below = (self._draws @ np.bincount(self._block, x) for x in (top, bottom))
        return above / np.where(below > 0, below, np.nan)

    def _design_effect(self, values: Floats | Mask, among: Mask) -> float:
        n = int(among.sum())
        if self.patients == len(among) or (patients := self._count(among)) == n:
            return 1.0
        means = self._ratios(np.where(among, values, 0.0), among)
        return count_design_effect(means, float(values[among].var()) / n, n, patients)
