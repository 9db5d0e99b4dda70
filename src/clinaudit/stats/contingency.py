"""Counts of rows over combinations of keys, with their bootstrap.

Nearly every tabular figure is a function of such counts. Resampling rows is a multinomial draw
on them; resampling patients needs each patient's counts.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.stats import Estimate, paired_difference, proportion
from clinaudit.stats.grouping import distinct_rows
from clinaudit.stats.resampling import RESAMPLES, count_design_effect, resample


@dataclass(frozen=True)
class Cells:
    """A contingency table: `keys[name][i]` is a key of cell `i`, which holds `counts[i]` rows.

    Estimates rest on the sums of the rows' `weights`, which equal the counts unless rows are
    weighted, and their precision on the sums of the `squared_weights`. `draws` holds the sums of
    weights as resamples × cells, and `by_patient` as patients × cells, if patients can repeat.
    """

    keys: dict[str, Codes]
    counts: NDArray[np.int64]
    weights: Floats
    squared_weights: Floats
    draws: Floats
    by_patient: sparse.csc_array | None

    @classmethod
    def count(
        cls,
        keys: Mapping[str, Codes],
        *,
        counts: Codes | Floats | None = None,
        weights: Floats | None = None,
        patients: ArrayLike | None = None,
        seed: int = 0,
        resamples: int = RESAMPLES,
    ) -> Cells:
        """From entries with integer keys, each standing for `counts` rows of weight `weights`.

        Both are 1 by default. The draws do not depend on the order of the entries.
        """
        n = len(next(iter(keys.values())))
        rows, weight = (np.ones(n) if x is None else x.astype(float) for x in (counts, weights))
        if not ((rows % 1 == 0) & (weight >= 0) & np.isfinite(weight)).all():
            raise ValueError("counts must be whole numbers, and weights finite and not negative.")
        examples, cell = distinct_rows((key - key.min() for key in keys.values()), n)
        order = np.lexsort([key[examples] for key in keys.values()])
        examples, cell = examples[order], np.argsort(order)[cell]
        totals, sums, squares = (
            np.bincount(cell, rows * x).astype(float) for x in (1, weight, weight**2)
        )
        by_patient = None
        if patients is not None:
            patient = pd.factorize(np.asarray(patients), sort=True)[0]
            by_patient = sparse.csc_array((rows * weight, (patient, cell)))
            draws = resample(by_patient.shape[0], seed, totals_of=by_patient, resamples=resamples)
        elif weights is None:
            draws = resample(totals, seed, resamples=resamples)
        else:
            # Rows are resampled, and carry their weights with them.
            kinds, kind = np.unique(np.column_stack([cell, weight]), axis=0, return_inverse=True)
            table = sparse.csc_array((kinds[:, 1], (range(len(kinds)), kinds[:, 0].astype(int))))
            draws = resample(np.bincount(kind, rows), seed, totals_of=table, resamples=resamples)
        distinct = {name: key[examples] for name, key in keys.items()}
        return cls(distinct, totals.astype(np.int64), sums, squares, draws, by_patient)

    def __getitem__(self, name: str) -> Codes:
        return self.keys[name]

    @cached_property
    def weights_and_draws(self) -> Floats:
        """The sums of weights themselves, followed by each resample of them."""
        return np.vstack([self.weights, self.draws])

    def where(self, mask: Mask) -> Cells:
        """Some of the cells, with their part of the same resamples."""
        keys = {name: key[mask] for name, key in self.keys.items()}
        sums = self.counts[mask], self.weights[mask], self.squared_weights[mask]
        by_patient = None if self.by_patient is None else self.by_patient[:, mask]
        return type(self)(keys, *sums, self.draws[:, mask], by_patient)

    def total(self, mask: Mask | bool = True) -> int:
        """How many rows these cells hold, whatever their weights."""
        return int(self.counts.sum(where=mask))

    def weight(self, mask: Mask | bool = True) -> float:
        """The sum of the weights of these cells' rows."""
        return float(self.weights.sum(where=mask))

    def units(self, mask: Mask | bool = True) -> int:
        """How many independent patients of equal weight these cells are worth, at most."""
        # Kish's (1965) effective sample size, which without weights is the number of rows.
        rows = round(self.weight(mask) ** 2 / (self.squared_weights.sum(where=mask) or 1))
        if self.by_patient is None:
            return rows
        return min(rows, int(np.count_nonzero(self.by_patient @ (self.weights * mask))))

    def proportion(self, hits: Mask, among: Mask | bool = True, reason: str = "") -> Estimate:
        """The share of `hits` in `among`; undefined, for `reason`, if that is empty."""
        k, n = self.weight(hits & among), self.weight(among)
        return proportion(
            k, n, reason, design_effect=self._design_effect(hits.astype(float), among)
        )

    def difference(
        self, first: Mask, second: Mask, among: Mask | bool = True, reason: str = ""
    ) -> Estimate:
        """The share of `first` minus that of `second`, paired on the rows in `among`."""
        gained, lost = self.weight(first & ~second & among), self.weight(second & ~first & among)
        effect = self._design_effect(first.astype(float) - second, among)
        return paired_difference(gained, lost, self.weight(among), reason, design_effect=effect)

    def marked(self, estimate: Estimate, among: Mask | bool = True) -> Estimate:
        """An estimate that was derived from the cells `among`, marked as their own would be."""
        return estimate

    def _design_effect(self, values: Floats, among: Mask | bool) -> float:
        """The weight that counts as one row in the mean of a value, 0, 1 or -1, of each cell."""
        n = self.weight(among)
        if n == 0:
            return 1.0
        weights, squares = self.weights * among, self.squared_weights * among
        deviations = (values - (weights * values).sum() / n) ** 2
        deviations[deviations < 1e-24] = 0
        # The variance of a weighted mean of independent rows, times n². Kish's factor understates
        # it when the rarer value has the heavier weights, so the larger of the two is taken.
        variance = float(squares @ deviations)
        effect = float(max(squares.sum() / n, variance / (weights @ deviations or 1)))
        if self.by_patient is None:
            return effect
        with np.errstate(invalid="ignore"):
            means = self.draws @ (values * among) / (self.draws * among).sum(axis=1)
        rows, patients = (
            self.total(among & (weights > 0)),
            int(np.count_nonzero(self.by_patient @ weights)),
        )
        return effect * count_design_effect(means, variance / n**2, rows, patients)
