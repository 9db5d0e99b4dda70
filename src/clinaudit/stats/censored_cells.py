"""A contingency table under censoring: estimates rest on weights, and counts on real patients."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.stats.censoring import STEPS, Censoring, effective_trials
from clinaudit.stats.contingency import Cells
from clinaudit.stats.effective_size import effective_size
from clinaudit.stats.estimate import Estimate
from clinaudit.stats.fisher import excess_p
from clinaudit.stats.grouping import distinct_rows
from clinaudit.stats.hypergeometric import upper_tail
from clinaudit.stats.resampling import RESAMPLES, resample


@dataclass(frozen=True)
class CensoredCells(Cells):
    """The cells of the rows whose outcome is known. An estimate's `k` and `n` count those rows."""

    @classmethod
    def of_rows(
        cls,
        keys: Mapping[str, Codes],
        censoring: Censoring,
        *,
        patients: Codes | None = None,
        seed: int = 0,
    ) -> Cells:
        """From every row, the censored too. Each resample estimates the weights again."""
        weights = censoring.weights
        return cls.of_entries(
            keys, np.ones(len(weights)), weights, weights**2, censoring.steps, patients, seed=seed
        )

    @classmethod
    def of_entries(
        cls,
        keys: Mapping[str, Codes],
        counts: Floats,
        weights: Floats,
        squared_weights: Floats,
        steps: Codes | None = None,
        patients: Codes | None = None,
        *,
        strata: Codes | None = None,
        seed: int = 0,
    ) -> Cells:
        """From entries of `counts` rows, with the sums of their weights, which are 0 if censored.

        With the rows' `Censoring.steps`, each resample estimates the weights again, within any
        `strata`. Without them it takes the weights as known, which errs on the wide side.
        """
        known = weights > 0
        if known.all() and np.array_equal(weights, counts):
            return Cells.count(keys, counts=counts, patients=patients, seed=seed)
        examples, cell = _in_order([key[known] for key in keys.values()])
        totals, sums, squares = (
            np.bincount(cell, x[known], len(examples)).astype(float)
            for x in (counts, weights, squared_weights)
        )
        patient = None if patients is None else pd.factorize(patients, sort=True)[0]
        by_patient = None
        if patient is not None:
            shape = patient.max() + 1, len(examples)
            by_patient = sparse.csc_array((weights[known], (patient[known], cell)), shape)
        if steps is None and by_patient is not None:
            draws = resample(by_patient.shape[0], seed, totals_of=by_patient)
        elif steps is None:
            # So many rows of equal weight have the same sum and variance as the cell's own.
            rng = np.random.default_rng(seed)
            draws = rng.poisson(sums**2 / squares, (RESAMPLES, len(sums))) * squares / sums
        else:
            cells = np.full(len(known), len(examples))
            cells[known] = cell
            times = steps + (STEPS + 1) * (0 if strata is None else strata.astype(np.intp))
            draws = _reweighted_draws(cells, times, counts, weights, patient, len(examples), seed)
        distinct = {name: key[known][examples] for name, key in keys.items()}
        return cls(distinct, totals.astype(np.int64), sums, squares, draws, by_patient)

    def proportion(self, hits: Mask, among: Mask | bool = True, reason: str = "") -> Estimate:
        """The weighted share of `hits` in `among`; undefined, for `reason`, if that is empty."""
        estimate = self.marked(super().proportion(hits, among, reason), among)
        return estimate | {"k": self.total(hits & among)}

    def difference(
        self, first: Mask, second: Mask, among: Mask | bool = True, reason: str = ""
    ) -> Estimate:
        """The weighted share of `first` minus that of `second`, paired on the rows in `among`."""
        return self.marked(super().difference(first, second, among, reason), among)

    def marked(self, estimate: Estimate, among: Mask | bool = True) -> Estimate:
        """As weighted, and as resting on so many real rows."""
        return estimate | {"n": self.total(among), "weighted": True}

    def _design_effect(self, values: Floats, among: Mask | bool) -> float:
        n = self.weight(among)
        if n == 0:
            return 1.0
        weights = self.weights * among
        spread = float(weights @ (values - weights @ values / n) ** 2) / n
        totals = self.draws @ np.column_stack([values * among, weights > 0])
        means = totals[totals[:, 1] > 0, 0] / totals[totals[:, 1] > 0, 1]
        commonest = max(self.total(among & (values == x)) for x in (-1, 0, 1))
        rarer = self.total(among) - commonest
        return max(n / effective_trials(spread, float(means.var()), self.units(among), rarer), 1.0)


def excess_errors_p(cells: Cells, wrong: Mask, inside: Mask, design_effect: float = 1) -> float:
    """As `excess_p`. Under censoring, each side is its weighted share of its effective size."""
    if not isinstance(cells, CensoredCells):
        return excess_p(cells, wrong, inside, design_effect)
    if not (cells.total(inside) and cells.total(~inside)):
        return 1.0
    sides = []
    for side in (inside, ~inside):
        share = cells.proportion(wrong, side)
        # Kish's size holds whatever the share, so it is also right under the null hypothesis.
        size = min(effective_size(share), cells.units(side)) / design_effect
        sides.append((round(size * (share["value"] or 0), 6), round(size)))
    (wrong_in, n_in), (wrong_out, n_out) = sides
    wrong_in, wrong_out = math.floor(wrong_in), min(math.ceil(wrong_out), n_out)
    return upper_tail(wrong_in, n_in + n_out, wrong_in + wrong_out, n_in) if wrong_in else 1.0


def _in_order(keys: list[Codes]) -> tuple[Codes, Codes]:
    """As `distinct_rows`, sorted by the keys, so that draws do not depend on the rows' order."""
    examples, pattern = distinct_rows((key - key.min(initial=0) for key in keys), len(keys[0]))
    order = np.lexsort([key[examples] for key in keys])
    return examples[order], np.argsort(order)[pattern]


def _reweighted_draws(
    cell: Codes,
    time: Codes,
    counts: Floats,
    weights: Floats,
    patient: Codes | None,
    cells: int,
    seed: int,
) -> Floats:
    """Each resample's sums of weights by cell. A `cell` beyond the `cells` holds the censored."""
    examples, kind = _in_order([cell, time])
    cell, time, sizes = cell[examples], time[examples], np.bincount(kind, counts).astype(float)
    if patient is None:
        drawn = resample(sizes, seed)
    else:
        by_patient = sparse.csc_array((counts, (patient, kind)))
        drawn = resample(by_patient.shape[0], seed, totals_of=by_patient)
    kinds, times = np.arange(len(sizes)), (int(time.max()) // (STEPS + 1) + 1) * (STEPS + 1)
    by_time, lost_by_time = (
        sparse.csc_array((x, (kinds, time)), (len(kinds), times))
        for x in (np.ones(len(kinds)), 1.0 * (cell == cells))
    )

    def step_weights(rows: Floats) -> Floats:
        ended, lost = (
            (rows @ x).reshape(len(rows), -1, STEPS + 1) for x in (by_time, lost_by_time)
        )
        left = ended.sum(axis=2, keepdims=True) - ended.cumsum(axis=2)
        growth = 1 + lost / left.clip(1)
        return (growth.cumprod(axis=2) / growth).reshape(len(rows), -1)

    drawn *= (step_weights(drawn) / step_weights(sizes[None]))[:, time]
    mean_weights = np.bincount(kind, weights) / sizes
    by_cell = sparse.csc_array((mean_weights, (kinds, cell)), (len(kinds), cells + 1))
    return np.asarray(drawn @ by_cell)[:, :cells]
