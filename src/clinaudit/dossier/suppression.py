"""Complementary suppression: hides figures until the others give no small count away.

For each small cell we find another cohort in which it is not small, and for each small count
in a figure one in which it is 0, changing as few shown figures as we can. Those that do change
are hidden. What is left is true of all these cohorts, so it cannot tell them apart. Any small
set of patients is made of small cells, so none can be shown to be small.

Any such cohort will do, so among many sites or groups it is first looked for in a few of them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.errors import InputError

# Of each partition, a first search may change the strata with most to spare: those that have
# the most hidden already, and the largest.
_MOST_HIDDEN, _LARGEST = 10, 2


@dataclass(frozen=True)
class Proportion:
    """The cells of a numerator and a denominator, and how much would be lost by hiding it."""

    numerator: Mask
    denominator: Mask
    cost: float


@dataclass(frozen=True)
class Strata:
    """Each cell's stratum, and each stratum's partition. The whole cohort is 0 in both."""

    of_cell: Codes
    partition: Codes

    def around(self, cells: Codes, counts: Codes, hidden: Floats) -> Mask:
        """The cells of these cells' strata, and of a few in each partition to trade patients with.

        ``hidden`` is the cost of what each stratum has lost so far.
        """
        sizes, chosen = np.bincount(self.of_cell, counts), np.zeros(len(self.partition), bool)
        chosen[self.of_cell[cells]] = True
        for partition in np.unique(self.partition):
            others = np.flatnonzero((self.partition == partition) & ~chosen)
            ranked = others[np.argsort(-hidden[others], kind="stable")]
            most, rest = np.split(ranked, [_MOST_HIDDEN])
            chosen[most] = chosen[rest[np.argsort(-sizes[rest], kind="stable")[:_LARGEST]]] = True
        return chosen[self.of_cell]


def suppress(
    figures: Sequence[Proportion], counts: Codes, margins: Codes, strata: Strata, below: int
) -> Mask:
    """Which figures to hide. ``margins @ counts`` is 0 for every possible cohort."""
    # Each figure gives three counts away: the hits, the misses and their sum.
    sums = np.vstack([(f.numerator, f.denominator & ~f.numerator, f.denominator) for f in figures])
    rows = sparse.csr_array(sums).astype(np.int64)
    totals = rows @ counts
    small = (totals > 0) & (totals < below)
    hidden = small.reshape(-1, 3).any(axis=1)
    costs = np.array([figure.cost for figure in figures])
    owner = strata.of_cell[sums[2::3].argmax(axis=1)]
    shifts = list(_required_shifts(sums[small], counts, below))
    changes, found = np.zeros((len(shifts) + 1, len(counts)), dtype=np.int32), 1

    def cheapest(free: Mask, cells: Mask, target: tuple[float, float]) -> Codes | None:
        """A change in the ``free`` cells alone."""
        near = ~hidden & np.isin(owner, strata.of_cell[free])
        shown = np.flatnonzero(np.outer(near, [True, True, False]))
        within = rows[shown][:, free], costs[shown // 3], margins[:, free]
        if (moved := _cheapest_change(*within, counts[free], cells[free], target)) is None:
            return None
        change = np.zeros_like(counts)
        change[free] = moved
        return change

    def lost(change: Codes) -> Mask:
        return np.asarray((rows @ change).reshape(-1, 3).any(axis=1) & ~hidden)

    for cells, least, most in shifts:
        reached = changes[:found, cells].sum(axis=1)
        if ((least <= reached) & (reached <= most)).any():
            continue
        spent = np.bincount(owner, costs * hidden, len(strata.partition)).astype(float)
        free = strata.around(np.flatnonzero(cells), counts, spent)
        change = cheapest(free, cells, (least, most))
        # A figure of the whole cohort is given up only if no site or group can spare it.
        if not free.all() and (change is None or lost(change)[owner == 0].any()):
            change = cheapest(np.ones_like(free), cells, (least, most))
        if change is None:
            raise InputError(
                "No way was found to hide the small counts. Use fewer groups or sites."
            )
        hidden |= lost(change)
        changes[found], found = change, found + 1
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
) -> Codes | None:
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
    return None
