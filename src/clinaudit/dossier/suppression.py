"""Complementary suppression: hides figures until the others give no small count away.

For each small cell we find another cohort in which it is not small, and for each small count
in a figure one in which it is 0, changing as few shown figures as we can. Those that do change
are hidden. What is left is true of all these cohorts, so it cannot tell them apart. Any small
set of patients is made of small cells, so none can be shown to be small.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.errors import InputError


@dataclass(frozen=True)
class Proportion:
    """The cells of a numerator and a denominator, and how much would be lost by hiding it."""

    numerator: Mask
    denominator: Mask
    cost: float


def suppress(figures: Sequence[Proportion], counts: Codes, margins: Codes, below: int) -> Mask:
    """Which figures to hide. ``margins @ counts`` is 0 for every possible cohort."""
    # Each figure gives three counts away: the hits, the misses and their sum.
    sums = np.vstack([(f.numerator, f.denominator & ~f.numerator, f.denominator) for f in figures])
    totals = sums @ counts
    small = (totals > 0) & (totals < below)
    hidden = small.reshape(-1, 3).any(axis=1)
    rows = sparse.csr_array(sums.astype(np.int64))
    costs = np.repeat([figure.cost for figure in figures], 3)
    changes = [np.zeros_like(counts)]
    for cells, least, most in _required_shifts(sums[small], counts, below):
        if any(least <= cells @ change <= most for change in changes):
            continue
        shown = np.flatnonzero(~np.repeat(hidden, 3) & (np.arange(len(sums)) % 3 < 2))
        change = _cheapest_change(rows[shown], costs[shown], margins, counts, cells, (least, most))
        hidden |= (rows @ change).reshape(-1, 3).any(axis=1)
        changes.append(change)
    return np.asarray(hidden)


def _required_shifts(small: Mask, counts: Codes, below: int) -> Iterator[tuple[Mask, float, float]]:
    """Sums of cells, each with the least and the most by which some cohort must differ in it."""
    for cell in np.flatnonzero(counts < below):
        yield np.arange(len(counts)) == cell, below - counts[cell], np.inf
    for cells in np.unique(small, axis=0):
        yield cells, -(cells @ counts), -(cells @ counts)


def _cheapest_change(
    shown: sparse.csr_array,
    costs: Floats,
    margins: Codes,
    counts: Codes,
    cells: Mask,
    target: tuple[float, float],
) -> Codes:
    """The whole-number change in ``counts`` that moves the sum of ``cells`` by ``target`` at
    the least cost in ``shown`` sums. Each sum has one variable for a rise and one for a fall."""
    n, m = len(counts), shown.shape[0]
    fixed = sparse.csr_array(np.vstack([margins, cells]))
    slack = sparse.hstack([-sparse.identity(m), sparse.identity(m)])
    matrix = sparse.bmat([[shown, slack], [fixed, None]], format="csr")
    least, most = (np.append(np.zeros(m + len(margins)), end) for end in target)
    problem = {
        "c": np.concatenate([np.zeros(n), costs, costs]),
        "constraints": LinearConstraint(matrix, least, most),
        "bounds": Bounds(np.append(-counts, np.zeros(2 * m)), np.inf),
    }
    # The much quicker relaxed problem nearly always has a whole-number answer.
    for whole_numbers in (0, 1):
        solution = milp(**problem, integrality=np.repeat([whole_numbers, 0], [n, 2 * m]))
        if solution.success and np.allclose(solution.x[:n], solution.x[:n].round(), 0, 1e-5):
            return np.asarray(solution.x[:n].round(), dtype=np.int64)
    raise InputError("No way was found to hide the small counts. Use fewer groups or sites.")
