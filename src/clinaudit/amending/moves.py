"""Finds the cuts of a protocol that are worth moving."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from clinaudit._typing import Floats, Mask
from clinaudit.amending.draft import Draft
from clinaudit.amending.edits import AxisPlace, Cut, Move
from clinaudit.amending.merit import Nominee, Scales, by_bin
from clinaudit.amending.round_cuts import round_cuts
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.language.conditions import Atom, Compare, atoms, by_feature
from clinaudit.rules.language.scores import Cuts, Whether

# The best place may fail `check`, as when it lands on another rule's cut, so it has seconds.
_PLACES_NOMINATED = 3


def nominate_moves(draft: Draft, scales: Scales, barred: Collection[str]) -> Iterator[Nominee]:
    """The best places for each cut, above and below where it is."""
    cohort, rules = scales.cohort, draft.rules
    columns = cohort.view(rules, cohort.finding)
    patients = cohort.patients[cohort.finding] if cohort.patient else None
    places = cache(lambda name: round_cuts(columns.values(name), patients))
    # A total with a missing item is slow to settle, and only the exact merit needs those.
    complete = ~np.any([np.zeros(columns.n), *map(columns.missing, rules.score_names)], axis=0)
    usable = complete if complete.mean() >= 0.5 else np.ones(columns.n, dtype=bool)
    for cut, low, high in _cuts(draft, columns):
        is_settled = {(cut.feature, cut.value), (cut.feature, cut.twin)} & draft.settled
        if is_settled or set(rules.behind([cut.feature])).intersection(barred):
            continue
        values, own = columns.values(cut.feature), places(cut.feature)
        # A cut with everybody on one side would strike out the comparison, and not move it.
        if len(own):
            own = own[own != (np.nanmin(values) if cut.goes_up else np.nanmax(values))]
        for targets in (
            own[(own > low) & (own < cut.value)][::-1],
            own[(own > cut.value) & (own < high)],
        ):
            if len(targets):
                yield from _along(draft, scales, cut, targets, values, usable)


def _along(
    draft: Draft, scales: Scales, cut: Cut, targets: Floats, values: Floats, usable: Mask
) -> Iterator[Nominee]:
    """Weigh a cut at each of the ``targets``, which lead away from it.

    A row's new decision is the same however far past it the cut goes, so the protocol is applied
    once, with the cut at the farthest.
    """
    edges = np.sort([cut.value, *targets])
    band = np.searchsorted(edges, values, "right" if cut.goes_up else "left")
    passed = np.flatnonzero(usable & (band > 0) & (band < len(edges)))
    if len(passed) == 0:
        return
    steps = band[passed] - 1 if targets[0] > cut.value else len(targets) - band[passed]
    rows = scales.cohort.finding[passed]
    after = scales.cohort.decide(Move(cut, float(targets[-1])).supposed(draft.rules), rows)
    sums = by_bin(scales.terms(rows, after), steps, len(targets)).cumsum(axis=1)
    yield from scales.nominate(sums, lambda i: Move(cut, float(targets[i])), _PLACES_NOMINATED)


def _cuts(draft: Draft, columns: Columns) -> Iterator[tuple[Cut, float, float]]:
    """Each cut of the rules and of the scores' items, with the limits that it cannot reach."""
    tests = (atom for rule in draft.rules.rules for atom in atoms(rule.condition))
    yield from ((cut, -np.inf, np.inf) for cut in _thresholds(tests, columns, None))
    for s, score in enumerate(draft.rules.scores):
        for i, item in enumerate(() if score.name in draft.locked_scores else score.items):
            for a, axis in enumerate(item.axes):
                if isinstance(axis, Whether):
                    for cut in _thresholds(atoms(axis.condition), columns, (s, i, a)):
                        yield cut, -np.inf, np.inf
                elif isinstance(axis, Cuts):
                    edges = [-np.inf, *axis.cuts, np.inf]
                    for low, value, high in zip(edges, axis.cuts, edges[2:], strict=False):
                        cut = Cut(axis.feature, value, axis.closed == "left", axis=(s, i, a))
                        yield cut, low, high


def _thresholds(tests: Iterable[Atom], columns: Columns, axis: AxisPlace | None) -> Iterator[Cut]:
    for name, own in by_feature(x for x in tests if isinstance(x, Compare)).items():
        goes_up = {x.threshold: x.operator in (">=", "<") for x in own if isinstance(x, Compare)}
        values, ordered = columns.values(name), sorted(goes_up)
        grain = np.diff(np.unique(values[np.isfinite(values)])).min(initial=np.inf)
        twins = {
            upper: lower
            for lower, upper in pairwise(ordered)
            if goes_up[upper] and not goes_up[lower] and upper - lower <= grain * (1 + 1e-6)
        }
        for value in (x for x in ordered if x not in twins.values()):
            yield Cut(name, value, goes_up[value], twins.get(value), axis)
