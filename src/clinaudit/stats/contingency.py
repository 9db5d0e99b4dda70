"""Counts of rows over combinations of keys, with their bootstrap.

Nearly every tabular figure is a function of such counts. Resampling rows is a multinomial draw
on them; resampling patients needs each patient's counts.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from clinaudit.stats import Estimate, paired_difference, proportion
from clinaudit.stats.grouping import distinct_rows
from clinaudit.stats.resampling import RESAMPLES, count_design_effect, resample

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Cells:
    """``keys[name][i]`` is a key of cell ``i``, which holds ``counts[i]`` rows.

    ``draws`` is resamples × cells. ``by_patient`` is patients × cells, or None when every row
    is a patient.
    """

    keys: dict[str, NDArray[Any]]
    counts: NDArray[np.int64]
    draws: Floats
    by_patient: sparse.csc_array | None = None

    @classmethod
    def count(
        cls,
        keys: Mapping[str, NDArray[Any]],
        *,
        counts: NDArray[Any] | None = None,
        patients: ArrayLike | None = None,
        seed: int = 0,
        resamples: int = RESAMPLES,
    ) -> Cells:
        """From entries with integer keys, each standing for ``counts`` rows (one by default).

        The draws do not depend on the order of the entries.
        """
        n = len(next(iter(keys.values())))
        weights = np.ones(n) if counts is None else counts
        examples, cell = distinct_rows((key - key.min() for key in keys.values()), n)
        order = np.lexsort([key[examples] for key in keys.values()])
        examples, cell = examples[order], np.argsort(order)[cell]
        totals = np.bincount(cell, weights).astype(np.int64)
        distinct = {name: key[examples] for name, key in keys.items()}
        if patients is None:
            return cls(distinct, totals, resample(totals, seed, resamples=resamples))
        table = sparse.csc_array(
            (weights, (pd.factorize(np.asarray(patients), sort=True)[0], cell)), dtype=float
        )
        return cls(
            distinct,
            totals,
            resample(table.shape[0], seed, totals_of=table, resamples=resamples),
            table,
        )

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.keys[name]

    @cached_property
    def counts_and_draws(self) -> Floats:
        """The counts themselves, followed by each resample of them."""
        return np.vstack([self.counts, self.draws])

    def where(self, mask: Mask) -> Cells:
        keys = {name: key[mask] for name, key in self.keys.items()}
        table = None if self.by_patient is None else self.by_patient[:, mask]
        return Cells(keys, self.counts[mask], self.draws[:, mask], table)

    def total(self, mask: Mask | None = None) -> int:
        return int(self.counts.sum() if mask is None else self.counts[mask].sum())

    def units(self, mask: Mask | None = None) -> int:
        """How many independent patients these cells hold."""
        if self.by_patient is None:
            return self.total(mask)
        table = self.by_patient if mask is None else self.by_patient[:, mask]
        return int(np.count_nonzero(table.sum(axis=1)))

    def proportion(self, hits: Mask, among: Mask | None = None, reason: str = "") -> Estimate:
        """The share of ``hits`` in ``among``; undefined, for ``reason``, if that is empty."""
        among = np.ones_like(hits) if among is None else among
        effect = self.design_effect(hits.astype(float), among)
        return proportion(self.total(hits & among), self.total(among), reason, design_effect=effect)

    def difference(
        self, first: Mask, second: Mask, among: Mask | None = None, reason: str = ""
    ) -> Estimate:
        """The share of ``first`` minus that of ``second``, paired on the rows in ``among``."""
        among = np.ones_like(first) if among is None else among
        gained, lost = self.total(first & ~second & among), self.total(second & ~first & among)
        effect = self.design_effect(first.astype(float) - second, among)
        return paired_difference(gained, lost, self.total(among), reason, design_effect=effect)

    def design_effect(self, values: Floats, among: Mask) -> float:
        """How many rows count as one in the mean of a value, 0, 1 or -1, that each cell has."""
        n = self.total(among)
        if self.by_patient is None or n == 0:
            return 1.0
        values, counts, draws = values[among], self.counts[among], self.draws[:, among]
        variance = np.average((values - np.average(values, weights=counts)) ** 2, weights=counts)
        with np.errstate(invalid="ignore"):
            means = draws @ values / draws.sum(axis=1)
        return count_design_effect(means, variance / n, n, self.units(among))
