"""The three kinds of edit, and how each is written into a protocol."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count

from clinaudit.amending.document import Location, both
from clinaudit.amending.draft import Draft
from clinaudit.results.amend import EditKind
from clinaudit.rules.checking.input_space import Space
from clinaudit.rules.language.conditions import (
    And,
    Compare,
    Condition,
    Not,
    Or,
    atoms,
    name_source,
    value_source,
)
from clinaudit.rules.language.rulebase import Rule
from clinaudit.rules.language.scores import Axis, Cuts, Whether
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import label_key

_OPPOSITES = {">=": "<", "<": ">=", "==": "!=", "!=": "=="}

# The positions of a score, of one of its items, and of one of that item's axes.
AxisPlace = tuple[int, int, int]


@dataclass(frozen=True)
class Cut:
    """A cut that may move: in one ``axis`` of a score's item, or else in every rule that has it.

    A value on the cut ``goes_up``, or down. A ``twin`` is the other side of the same cut in whole
    numbers, as 5 is in ``total <= 5`` beside ``total >= 6``.
    """

    feature: str
    value: float
    goes_up: bool
    twin: float | None = None
    axis: AxisPlace | None = None


@dataclass(frozen=True)
class Move:
    """Moves a cut."""

    cut: Cut
    to: float

    @property
    def kind(self) -> EditKind:
        """Its kind in the results."""
        return "move_cut"

    @property
    def feature(self) -> str:
        """The feature that is cut."""
        return self.cut.feature

    def supposed(self, rules: RuleSet) -> RuleSet:
        """The rules with the cut moved, without the cost of writing and reading a file."""
        if self.cut.axis is None:
            moved = tuple(replace(x, condition=self._moved(x.condition)) for x in rules.rules)
            return replace(rules, rules=moved)
        s, i, a = self.cut.axis
        scores, items = list(rules.scores), list(rules.scores[s].items)
        axes = items[i].axes
        items[i] = replace(items[i], axes=(*axes[:a], self._moved_axis(axes[a]), *axes[a + 1 :]))
        scores[s] = replace(scores[s], items=tuple(items))
        return replace(rules, scores=tuple(scores))

    def apply(self, draft: Draft) -> Draft:
        """The draft with this edit."""
        file = draft.file
        for location, tested in self._places(draft):
            if isinstance(tested, Cuts):
                file = file.with_number((*location, tested.cuts.index(self.cut.value)), self.to)
                continue
            for position, atom in enumerate(atoms(tested)):
                if isinstance(moved := self._moved(atom), Compare) and moved != atom:
                    file = file.with_threshold(location, position, moved.threshold)
        return draft.rewritten(file, *((self.feature, x) for x in self._targets.values()))

    @property
    def _targets(self) -> Mapping[float, float]:
        cut = self.cut
        if cut.twin is None:
            return {cut.value: self.to}
        return {cut.value: self.to, cut.twin: float(f"{self.to + cut.twin - cut.value:.12g}")}

    def _places(self, draft: Draft) -> Iterator[tuple[Location, Condition | Cuts]]:
        if self.cut.axis is None:
            yield from ((("rules", i, "if"), x.condition) for i, x in enumerate(draft.rules.rules))
            return
        s, i, a = self.cut.axis
        score = draft.rules.scores[s]
        item: Location = ("scores", score.name, "items", i)
        entry, axis = (*item, "by", a), score.items[i].axes[a]
        entry = entry if draft.file.has(*entry) else item
        if isinstance(axis, Cuts):
            yield (*entry, "cuts"), axis
        elif isinstance(axis, Whether):
            yield (*entry, "if"), axis.condition

    def _moved(self, condition: Condition) -> Condition:
        if isinstance(condition, And | Or):
            return type(condition)(tuple(map(self._moved, condition.parts)))
        if isinstance(condition, Not):
            return Not(self._moved(condition.part))
        if isinstance(condition, Compare) and condition.feature == self.feature:
            threshold = self._targets.get(condition.threshold, condition.threshold)
            return replace(condition, threshold=threshold)
        return condition

    def _moved_axis(self, axis: Axis) -> Axis:
        if isinstance(axis, Cuts):
            return replace(axis, cuts=tuple(self._targets.get(x, x) for x in axis.cuts))
        return Whether(self._moved(axis.condition)) if isinstance(axis, Whether) else axis


@dataclass(frozen=True)
class Criterion:
    """One new comparison, on a feature that ``has_gaps`` in the table or not."""

    feature: str
    operator: str
    value: float | str
    has_gaps: bool

    def __str__(self) -> str:
        return f"{name_source(self.feature)} {self.operator} {value_source(self.value)}"

    @property
    def recorded(self) -> list[str]:
        """The comparison, made false and not unknown where the value is missing."""
        return [f"{name_source(self.feature)} is not missing"] * self.has_gaps + [str(self)]

    @property
    def opposite(self) -> str:
        """All other patients, with those who lack the value."""
        negated = replace(self, operator=_OPPOSITES[self.operator])
        return f"{negated}" + f" or {name_source(self.feature)} is missing" * self.has_gaps


@dataclass(frozen=True)
class Scope:
    """Whom a new comparison divides, and the ``outcome`` of those who meet it.

    They are the patients of the ``rule`` at a position, or else the undecided: those ``lacking``
    a value, or those to whom no rule applies. Without an outcome they only leave their rule.
    """

    outcome: str | None
    rule: int | None = None
    lacking: str | None = None


@dataclass(frozen=True)
class Addition:
    """Adds a rule for the undecided, or an exception to a rule."""

    scope: Scope
    criterion: Criterion

    @property
    def kind(self) -> EditKind:
        """Its kind in the results."""
        return "new_rule" if self.scope.rule is None else "exception"

    @property
    def feature(self) -> str:
        """The feature that is compared."""
        return self.criterion.feature

    def apply(self, draft: Draft) -> Draft:
        """The draft with this edit."""
        scope, criterion, rules = self.scope, self.criterion, draft.rules
        last, parent = len(rules.rules), scope.rule
        if not isinstance(criterion.value, str):
            draft = replace(draft, settled=draft.settled | {(self.feature, criterion.value)})
        # Where nothing else decides, a comparison that is unknown does no harm.
        parts = [str(criterion)] if parent is None and not scope.lacking else criterion.recorded
        if scope.lacking:
            parts = [f"{name_source(scope.lacking)} is missing", *parts]
            return self._added(draft, 0 if rules.ordered else last, parts)
        if parent is None or parent == last:
            return self._added(draft, last, parts)
        parts = [draft.file.condition(parent), *parts]
        if scope.outcome is not None and rules.ordered:
            return self._added(draft, parent, parts)
        draft = draft.rewritten(draft.file.narrowed(parent, criterion.opposite))
        return draft if scope.outcome is None else self._added(draft, parent + 1, parts)

    def _added(self, draft: Draft, position: int, parts: list[str]) -> Draft:
        stem = "Proposed rule" if self.scope.rule is None else "Proposed exception"
        names = (f"{stem} {n}" if n > 1 else stem for n in count(1))
        name = next(x for x in names if x not in draft.rules.rule_names)

        def written(parts: list[str]) -> Draft:
            entries = {"name": name, "if": both(*parts), "then": str(self.scope.outcome)}
            return draft.rewritten(draft.file.with_rule(position, entries))

        amended = written(parts)
        if rivals := _rivals(amended.rules, amended.rules.rules[position]):
            guards = [f"not ({draft.file.condition(i - (i > position))})" for i in rivals]
            amended = written([*parts, *guards])
        closed = {i + (i >= position) for i in draft.closed} | {position}
        return replace(amended, closed=frozenset(closed))


Edit = Move | Addition


def _rivals(rules: RuleSet, new: Rule) -> list[int]:
    """The positions of the unordered rules that could contradict a new one."""
    if rules.ordered:
        return []
    space = Space(rules)
    goals = [space.goal(x) for x in (new.condition, rules.eligible) if x is not None]
    return [
        i
        for i, rule in enumerate(rules.rules)
        if label_key(rule.outcome) != label_key(new.outcome)
        and space.meets([*goals, space.goal(rule.condition)])
    ]
