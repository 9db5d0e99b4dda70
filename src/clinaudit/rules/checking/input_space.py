"""Every patient that a protocol could meet, as far as its comparisons tell them apart."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import numpy as np
import pandas as pd

from clinaudit._typing import Floats, Mask
from clinaudit.rules.checking.search import Box, Cells, Goal, OutOfStepsError, Search, group
from clinaudit.rules.evaluation.columns import OTHER, Columns
from clinaudit.rules.evaluation.totals import TooManyStatesError, possible_totals
from clinaudit.rules.language.conditions import (
    And,
    Atom,
    Compare,
    Condition,
    Member,
    Missing,
    Not,
    Or,
    by_feature,
    join,
)
from clinaudit.rules.ruleset import RuleSet

_STEPS_AN_ITEM = 10_000  # adding an item to the possible totals takes as long as this many


class _UnknownPatient(Columns):
    """One patient of whom nothing is known, but that their values are among ``allowed``."""

    allowed: Mapping[str, Floats]

    def candidates(self, name: str, tests: Iterable[Atom]) -> Floats:
        return self.allowed[name] if name in self.allowed else super().candidates(name, tests)

    def missing(self, name: str) -> Mask:
        return np.isnan(self.values(name))


class Space:
    """The cells of a rule set's features: a value in each, and last a cell for "missing"."""

    def __init__(self, rules: RuleSet) -> None:
        self.rules, self.search = rules, Search()
        self.tests = by_feature(rules.atoms())
        blank = pd.DataFrame(np.nan, index=[0], columns=list(self.tests))
        # A formula of scores alone is a total. One that also reads a column is taken as free.
        sums = [x for x in rules.score_formulas if not rules.columns_behind([x.feature])]
        self.sums = [x.feature for x in sums]
        self.patient = _UnknownPatient(blank, sums, rules.scores, rules.categorical)
        self.values = {
            name: np.append(Columns.candidates(self.patient, name, tests), np.nan)
            for name, tests in self.tests.items()
        }
        self.recorded = {name: _mask(~np.isnan(x)) for name, x in self.values.items()}
        self.totals = rules.score_names + self.sums
        self.everyone = {k: x if k in self.totals else 2 * x + 1 for k, x in self.recorded.items()}
        items = [item for score in rules.scores for item in score.items]
        self._scored = by_feature(atom for item in items for atom in item.atoms())
        self._cost = _STEPS_AN_ITEM * len(items)
        self._possible: dict[tuple[int, ...], pd.DataFrame] = {}

    def goal(self, condition: Condition, *, holds: bool = True, or_unknown: bool = False) -> Goal:
        """Where a condition is true, or else false; with ``or_unknown``, also where unknown."""
        if isinstance(condition, Not):
            return self.goal(condition.part, holds=not holds, or_unknown=or_unknown)
        if isinstance(condition, And | Or):
            parts = (self.goal(x, holds=holds, or_unknown=or_unknown) for x in condition.parts)
            return group(parts, every=isinstance(condition, And) == holds)
        inside = self.patient.holds(condition, self.values[condition.feature]) == holds
        if not isinstance(condition, Missing):
            inside[-1] = or_unknown
        return Cells(condition.feature, _mask(inside))

    def regions(self, goals: list[Goal], within: Box | None = None) -> Iterator[Box]:
        """The boxes that meet the goals, and whose totals the scores' items can add up to."""
        boxes = self.search.regions(goals, self.everyone if within is None else within)
        return filter(None, map(self._attainable, boxes)) if self.totals else boxes

    def meets(self, goals: list[Goal]) -> bool:
        """Whether any patient can meet all the goals."""
        return next(self.regions(goals), None) is not None

    def _totals(self, box: Box) -> pd.DataFrame:
        """Each combination of totals that patients with the box's other values can have."""
        read = [name for name in self._scored if name not in self.totals]
        # Someone whose item is missing is judged by all the values that it could have.
        masks = tuple(box[k] if box[k] & self.recorded[k] else self.everyone[k] for k in read)
        if masks not in self._possible:
            self.search.spend(self._cost)
            self.patient.allowed = {
                name: self.values[name][self._inside(name, mask)]
                for name, mask in zip(read, masks, strict=True)
            }
            try:
                totals = possible_totals(self.rules.scores, self.patient, np.array([0]))
            except TooManyStatesError as error:
                raise OutOfStepsError from error
            self.search.spend(10 * len(totals))
            scores = {name: totals[name].to_numpy() for name in totals}
            summed = self.patient.with_totals(scores, totals.index.to_numpy(), self.sums)
            self._possible[masks] = totals.assign(**{x: summed.values(x) for x in self.sums})
        return self._possible[masks]

    def _attainable(self, box: Box) -> Box | None:
        """The box without the stretches of totals that nobody in it can have; None if empty."""
        totals = self._totals(box)
        self.search.spend(200 + len(totals) // 10)
        fits, cells = np.full(len(totals), True), {}
        for name in set(self.totals).intersection(box):
            cuts, values = self.values[name][1:-2:2], totals[name].to_numpy()
            cells[name] = np.searchsorted(cuts, values) + np.searchsorted(cuts, values, "right")
            fits &= self._inside(name, box[name])[cells[name]]
        for name, reached in cells.items():
            inside = self._inside(name, box[name])
            stretch = np.cumsum(~inside)
            box = box | {name: _mask(inside & np.isin(stretch, stretch[reached[fits]]))}
        return box if fits.any() else None

    def _inside(self, name: str, mask: int) -> Mask:
        size = len(self.values[name])
        packed = np.frombuffer(mask.to_bytes(size // 8 + 1, "little"), dtype=np.uint8)
        return np.unpackbits(packed, count=size, bitorder="little").astype(bool)

    def certain(self, box: Box) -> bool:
        """False if the box bounds features that formulas tie together: it may hold nobody."""
        bounded = {name for name in box if self.recorded[name] & ~box[name]}
        if len(bounded) > 1 and bounded.intersection(self.rules.total_names).difference(
            self.totals
        ):
            return False
        if bounded.intersection(self.totals):
            bounded |= set(self._scored)
        behind = Counter(x for name in bounded for x in self.rules.columns_behind([name]))
        return max(behind.values(), default=0) < 2

    def condition(self, box: Box, within: Box) -> Condition | None:
        """What sets a box apart from the one that it lies within."""
        parts = [self._bounds(name, box[name]) for name in box if box[name] != within[name]]
        return join(And, parts) if parts else None

    def _bounds(self, name: str, mask: int) -> Condition:
        values, (*inside, missing) = self.values[name][:-1], self._inside(name, mask)
        if all(inside) or not any(inside):
            return Missing(name) if missing else Not(Missing(name))
        if self.patient.is_categorical(name):
            listed = [x for x, k in zip(values, inside, strict=True) if k != inside[-1]]
            member = Member(name, tuple(self.patient.spell(name, x) for x in listed if x != OTHER))
            parts: list[Condition] = [Not(member) if inside[-1] else member]
        else:
            parts = _intervals(name, values.tolist(), inside)
        tested = any(isinstance(atom, Missing) for atom in self.tests[name])
        return join(Or, parts + [Missing(name)] * bool(missing and tested))


def _intervals(name: str, values: list[float], inside: list[bool]) -> list[Condition]:
    """Numeric cells as alternatives. Odd cells are thresholds, and even ones lie around them."""
    if all(inside[::2]):
        left_out = (x for x, k in zip(values, inside, strict=True) if not k)
        return [Not(Member(name, tuple(left_out)))]
    intervals: list[Condition] = []
    for run in (list(x) for k, x in groupby(range(len(inside)), inside.__getitem__) if k):
        first, last, bounds = run[0], run[-1], []
        if first > 0:
            bounds.append(Compare(name, ">=" if first % 2 else ">", values[first - 1 + first % 2]))
        if last < len(inside) - 1:
            bounds.append(Compare(name, "<=" if last % 2 else "<", values[last + 1 - last % 2]))
        point = first == last and first % 2
        intervals.append(Member(name, (values[first],)) if point else join(And, bounds))
    return intervals


def _mask(inside: Mask) -> int:
    return int.from_bytes(np.packbits(inside, bitorder="little").tobytes(), "little")
