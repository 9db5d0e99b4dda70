"""Finds a protocol's conflicts, unreachable rules and gaps, from its rules alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from clinaudit.rules.checking.input_space import Space
from clinaudit.rules.checking.search import Box, Goal
from clinaudit.rules.language.conditions import Condition, Missing
from clinaudit.rules.ruleset import RuleSet


@dataclass(frozen=True)
class Region:
    """Some patients; all of them if there is no condition. See :meth:`Space.certain`."""

    condition: Condition | None
    certain: bool


class Flaws:
    """Each search may end in ``OutOfStepsError``. Rules are given by position."""

    def __init__(self, rules: RuleSet) -> None:
        self.rules, self.space = rules, Space(rules)
        goal, conditions = self.space.goal, [rule.condition for rule in rules.rules]
        self.eligible = [] if rules.eligible is None else [goal(rules.eligible)]
        self.true = [goal(x) for x in conditions]
        self.false = [goal(x, holds=False) for x in conditions]
        self.not_true = [goal(x, holds=False, or_unknown=True) for x in conditions]
        # Regions are described for complete records, but for features tested with 'is missing'.
        asked = {atom.feature for atom in rules.atoms() if isinstance(atom, Missing)}
        self.complete = self.space.recorded | {name: self.space.everyone[name] for name in asked}

    def conflicts(self) -> Iterator[tuple[int, int, Region]]:
        """Pairs of unordered rules that can give one patient different outcomes."""
        codes = self.rules.outcome_codes
        for first, goal in enumerate([] if self.rules.ordered else self.true):
            for second in range(first + 1, len(self.true)):
                if codes[first] != codes[second]:
                    both = [goal, self.true[second], *self.eligible]
                    if (box := next(self.space.regions(both, self.complete), None)) is not None:
                        yield first, second, self._region(box)

    def unreachable(self) -> Iterator[tuple[int, str]]:
        """Rules that can decide nobody, each with the reason."""
        for index, goal in enumerate(self.true):
            demands: list[Goal] = []
            for reason, more in chain([("no patient can meet it", [goal])], self._hurdles(index)):
                demands += more
                if more and not self.space.meets(demands):
                    yield index, reason
                    break

    def _hurdles(self, index: int) -> Iterator[tuple[str, list[Goal]]]:
        codes, ordered = self.rules.outcome_codes, self.rules.ordered
        alike = [self.not_true[i] for i in range(index) if ordered or codes[i] == codes[index]]
        yield "no eligible patient can meet it", self.eligible
        yield "earlier rules decide everyone who meets it", alike
        yield (
            "whoever gets this far lacks a value that an earlier rule with another outcome needs, "
            "so the protocol abstains; move this rule up",
            [self.false[i] for i in range(index) if ordered and codes[i] != codes[index]],
        )

    def gaps(self) -> Iterator[Region]:
        """Eligible patients for whom every rule is false, where there is no ``otherwise``."""
        if self.rules.otherwise is None:
            yield from map(
                self._region, self.space.regions([*self.eligible, *self.false], self.complete)
            )

    def _region(self, box: Box) -> Region:
        return Region(self.space.condition(box, self.complete), self.space.certain(box))
