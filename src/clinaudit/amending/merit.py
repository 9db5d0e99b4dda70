"""Weighs many edits at once, from sums over the rows that each would change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.amending.cohort import AmendCohort, Decided
from clinaudit.amending.edits import Edit
from clinaudit.rules.evaluation.decisions import CONFLICT

FEWEST_CHANGED = 10
# A model's answers steady the choice among edits that the outcomes can hardly tell apart. They
# count for little enough that clear outcomes outvote them.
MODEL_SHARE = 0.25
# Moving a cut leaves a protocol as long as it was, so a new comparison has to be clearly better.
_ADDITION_DISCOUNT = 0.9
_CLEAR = 3  # standard errors
_MOST = 0.8  # of the patients whom a comparison divides

# The rows of a table of sums. One for each class follows, with the protocol's cases lost.
_GAIN, _SQUARES, _GUIDED, _CHANGED, _FORBIDDEN, _LOST = range(6)


@dataclass(frozen=True)
class Nominee:
    """An edit with the merit that the sums promise. Only applying it gives the exact figure."""

    edit: Edit
    merit: float


@dataclass
class Scales:
    """Weighs changes to the decisions ``before``, on the patients who find the edits.

    No ``protected`` row may change. ``guide`` holds a model's chance of each class, by row.
    ``room`` is how many more of the protocol's cases may be lost, by class. ``tried`` counts the
    edits weighed, and ``held_back`` is the highest merit of those that clearly gain but lose more.
    """

    cohort: AmendCohort
    before: Decided
    protected: Mask
    guide: Floats | None
    room: Floats
    tried: int = 0
    held_back: float = 0.0
    _caught: Mask = field(init=False)

    def __post_init__(self) -> None:
        self._caught = self.cohort.caught

    def terms(self, rows: Codes, after: Decided) -> Floats:
        """What each of these rows adds to the sums if it is decided so."""
        cohort, old, new = self.cohort, self.before.decision[rows], after.decision
        truth = cohort.rows.truth[rows]
        guided = gains = cohort.gains(rows, old, new)
        if self.guide is not None:
            expected = (self.guide[rows] * cohort.worth.gains[:, old, new].T).sum(axis=1)
            guided = (1 - MODEL_SHARE) * gains + MODEL_SHARE * expected
        forbidden = (after.rule == CONFLICT) | (self.protected[rows] & (old != new))
        lost = self._caught[rows] * ((old == truth).astype(int) - (new == truth))
        by_class = [lost * (truth == i) for i in range(len(self.room))]
        return np.array([gains, gains**2, guided, old != new, forbidden, *by_class], dtype=float)

    def merit(self, edit: Edit, rows: Codes, after: Decided) -> float:
        """One edit's exact merit; zero or less if it is not to be proposed."""
        sums = self.terms(rows, after).sum(axis=1, keepdims=True)
        return float(self._merits(sums, edit)[0] * self._keeps(sums)[0])

    def nominate(self, sums: Floats, edit: Callable[[int], Edit], most: int) -> Iterator[Nominee]:
        """The best of the edits whose sums these are, a column each. The first wins a tie."""
        if sums.shape[1] == 0:
            return
        self.tried += int((sums[_CHANGED] >= FEWEST_CHANGED).sum())
        merits, keeps = self._merits(sums, edit(0)), self._keeps(sums)
        clear = sums[_GAIN] > _CLEAR * np.sqrt(sums[_SQUARES])
        self.held_back = merits.max(initial=self.held_back, where=clear & ~keeps)
        for i in np.argsort(-merits * keeps, kind="stable")[:most]:
            if merits[i] > 0 and keeps[i]:
                yield Nominee(edit(int(i)), float(merits[i]))

    def _merits(self, sums: Floats, like: Edit) -> Floats:
        """The gain less its standard error, which allows for one lost case that was not seen."""
        error = np.sqrt(sums[_SQUARES] + self.cohort.worth.lost.max() ** 2)
        allowed = (sums[_CHANGED] >= FEWEST_CHANGED) & (sums[_FORBIDDEN] == 0)
        merits = np.where(allowed & (sums[_GAIN] > error), sums[_GUIDED] - error, 0)
        return (merits * (1 if like.kind == "move_cut" else _ADDITION_DISCOUNT)).round(6)

    def _keeps(self, sums: Floats) -> Mask:
        return np.asarray((sums[_LOST:] <= self.room[:, None] + 1e-9).all(axis=0))


def divides(parts: Floats, whole: Floats) -> Mask:
    """Which comparisons matter, from the sums of those who meet each and of all whom it divides.

    Where the whole gains, almost any comparison does, and "age ≥ 32" would pass for a reason. So
    those who meet it must clearly gain more than the rest, and a small rest must clearly lose.
    """
    n, gain = whole[_CHANGED], whole[_GAIN]
    if gain <= 0:
        return np.ones(parts.shape[1], dtype=bool)
    share, rest = parts[_CHANGED] / n, whole[:, None] - parts
    variance = max(whole[_SQUARES] - gain**2 / n, 0) * share * (1 - share)
    gains_more = parts[_GAIN] - share * gain > _CLEAR * np.sqrt(variance) + 1e-9
    rest_loses = -rest[_GAIN] > _CLEAR * np.sqrt(rest[_SQUARES].clip(0)) + 1e-9
    return gains_more & ((share <= _MOST) | rest_loses)


def by_bin(terms: Floats, bins: Codes, count: int) -> Floats:
    """The sums of the rows in each of so many bins. Rows in a later bin are left out."""
    return np.array([np.bincount(bins, x, count)[:count] for x in terms], dtype=float)
