"""Finds a protocol's conflicts, unreachable rules and gaps, from its rules alone."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from clinaudit.results.check import UnreachableRule
from clinaudit.rules.checking.input_space import Space
from clinaudit.rules.checking.search import Box, Goal, OutOfStepsError
from clinaudit.rules.language.conditions import Condition, Missing
from clinaudit.rules.language.rulebase import Rule
from clinaudit.rules.ruleset import RuleSet

MAX_LISTED = 20

Flaw = TypeVar("Flaw")


class Patients(NamedTuple):
    """Some patients; all of them if there is no condition. See `Space.certain`."""

    condition: Condition | None
    certain: bool


class Flaws:
    """Each search may end in ``OutOfStepsError``. `first_few` runs one and notes that."""

    def __init__(self, rules: RuleSet) -> None:
        self.rules, self.space = rules, Space(rules)
        self.unfinished: list[str] = []
        self.more: list[str] = []
        goal, conditions = self.space.goal, [rule.condition for rule in rules.rules]
        self.eligible = [] if rules.eligible is None else [goal(rules.eligible)]
        self.true = [goal(x) for x in conditions]
        self.false = [goal(x, holds=False) for x in conditions]
        self.not_true = [goal(x, holds=False, or_unknown=True) for x in conditions]
        # Regions are described for complete records, but for features tested with 'is missing'.
        asked = {atom.feature for atom in rules.atoms() if isinstance(atom, Missing)}
        self.complete = self.space.recorded | {name: self.space.everyone[name] for name in asked}

    def first_few(self, kind: str, search: Iterator[Flaw]) -> list[Flaw]:
        """A search's first flaws. Its `kind` joins `unfinished` or `more` if others may follow."""
        flaws: list[Flaw] = []
        self.space.search.steps = 0  # each search has the whole allowance
        try:
            for flaw in islice(search, MAX_LISTED + 1):
                flaws.append(flaw)
        except OutOfStepsError:
            self.unfinished.append(kind)
        if len(flaws) > MAX_LISTED:
            self.more.append(kind)
        return flaws[:MAX_LISTED]

    def conflicts(self) -> Iterator[tuple[Rule, Rule, Patients]]:
        """Pairs of unordered rules that can give one patient different outcomes."""
        rules, codes = self.rules.rules, self.rules.outcome_codes
        for first, goal in enumerate([] if self.rules.ordered else self.true):
            for second in range(first + 1, len(self.true)):
                if codes[first] != codes[second]:
                    both = [goal, self.true[second], *self.eligible]
                    if (box := next(self.space.regions(both, self.complete), None)) is not None:
                        yield rules[first], rules[second], self._patients(box)

    def unreachable(self) -> Iterator[UnreachableRule]:
        """Rules that can decide nobody, each with the reason."""
        for index, goal in enumerate(self.true):
            demands: list[Goal] = []
            for reason, more in chain(
                [("no patient can meet it", [goal])], self._prerequisites(index)
            ):
                demands += more
                if more and not self.space.meets(demands):
                    yield {"rule": self.rules.rules[index].name, "reason": reason}
                    break

    def _prerequisites(self, index: int) -> Iterator[tuple[str, list[Goal]]]:
        codes, ordered = self.rules.outcome_codes, self.rules.ordered
        alike = [self.not_true[i] for i in range(index) if ordered or codes[i] == codes[index]]
        yield "no eligible patient can meet it", self.eligible
        yield "earlier rules decide everyone who meets it", alike
        yield (
            "whoever gets this far lacks a value that an earlier rule with another outcome needs, "
            "so the protocol abstains; move this rule up",
            [self.false[i] for i in range(index) if ordered and codes[i] != codes[index]],
        )

    def gaps(self) -> Iterator[Patients]:
        """Eligible patients for whom every rule is false, where there is no ``otherwise``."""
        if self.rules.otherwise is None:
            for box in self.space.regions([*self.eligible, *self.false], self.complete):
                yield self._patients(box)

    def _patients(self, box: Box) -> Patients:
        return Patients(self.space.condition(box, self.complete), self.space.certain(box))
