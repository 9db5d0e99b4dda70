"""Notices a protocol that does not fit its data: other units, other category names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from clinaudit.errors import listing, nearest, quoted
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.disclosure import MIN_PATIENTS, is_short_code
from clinaudit.rules.evaluation.laboratory_limits import count_limits, limit_cautions
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.conditions import (
    And,
    Atom,
    Condition,
    Member,
    Missing,
    Not,
    Or,
    by_feature,
    constants,
)
from clinaudit.rules.language.rulebase import RuleBase
from clinaudit.rules.language.scores import Cuts
from clinaudit.tables import label_key, match_column, name_key

# In a handful of patients, a rule that never fires says nothing about units.
MIN_ROWS = 10
_MAX_CATEGORIES = 1000
_MAX_CODES_BETWEEN = 10
# Patients are not known here, so a value counts as common only if it fills much of its column.
_COMMON_SHARE = 0.2
_ENOUGH_FOR_MEDIAN = 5000
_LIKE_MISSING = frozenset(
    {"-", ".", "?", "missing", "unknown", "unk", "not known", "not recorded", "not done", "nd"}
)


@dataclass(frozen=True)
class Ranges:
    """What some rows showed of a rule set's features. Those of partitions add up.

    The ends of ``spans`` are single patients' values, and are never printed. ``typical`` holds a
    feature's number of values, and their median in the partition that has most.
    """

    n: int
    spans: dict[str, tuple[float, float]]
    typical: dict[str, tuple[int, float]]
    categories: dict[str, Counter[str]]
    answers: set[tuple[Atom, bool]]
    undefined: Counter[str]
    like_intervals: set[Member]
    limits: Counter[str]

    @classmethod
    def of(cls, rules: RuleBase, columns: Columns) -> Ranges:
        """Survey the rows of one table or partition."""
        spans, typical, categories, answers = {}, {}, {}, set[tuple[Atom, bool]]()
        for name, tests in by_feature(rules.atoms()).items():
            values = columns.values(name)
            # A total with gaps can still decide a patient, so nothing is ruled out.
            if columns.is_total(name) and np.isnan(values).any():
                answers |= set(product(tests, (True, False)))
                continue
            values = values[~np.isnan(values)]
            if columns.is_categorical(name):
                counts = np.bincount(values.astype(int))
                codes, values = np.flatnonzero(counts), np.flatnonzero(counts).astype(float)
                seen = {columns.spell(name, x): int(counts[x]) for x in codes[:_MAX_CATEGORIES]}
                categories[name] = Counter(seen)
            elif len(values):
                spans[name] = (float(values.min()), float(values.max()))
                some = values[:: len(values) // _ENOUGH_FOR_MEDIAN + 1]
                typical[name] = (len(values), float(np.median(some)))
            for atom in tests:
                held = columns.holds(atom, values)
                answers |= {(atom, answer) for answer in (True, False) if (held == answer).any()}
        undefined = Counter[str]()
        for name, read in rules.formulas.items():
            if not columns.features[name].missing:
                recorded = ~np.any([columns.missing(x) for x in read], axis=0)
                undefined[name] = int((columns.missing(name) & recorded).sum())
        pairs = {x for x in rules.atoms() if isinstance(x, Member) and _like_interval(x, columns)}
        limits = count_limits(columns, rules.columns)
        return cls(columns.n, spans, typical, categories, answers, undefined, pairs, limits)

    def __add__(self, other: Ranges) -> Ranges:
        spans = dict(self.spans)
        for name, (low, high) in other.spans.items():
            known = spans.get(name, (low, high))
            spans[name] = (min(low, known[0]), max(high, known[1]))
        typical = {
            name: max(x.typical[name] for x in (self, other) if name in x.typical) for name in spans
        }
        categories = {name: seen + other.categories[name] for name, seen in self.categories.items()}
        answers, undefined = self.answers | other.answers, self.undefined + other.undefined
        pairs = self.like_intervals | other.like_intervals
        n, limits = self.n + other.n, self.limits + other.limits
        return Ranges(n, spans, typical, categories, answers, undefined, pairs, limits)

    def cautions(self, rules: RuleBase, table_columns: list[str]) -> Iterator[str]:
        """A sentence for each sign that the rules do not fit these rows."""
        yield from _declarations(rules, table_columns)
        yield from limit_cautions(self.limits)
        for name, count in (+self.undefined).items():
            yield (
                f"{quoted(name)} is undefined for {count:,} of {self.n:,} rows (a division by "
                "zero, or a logarithm or root out of range), and counts as missing there."
            )
        for text in sorted(map(str, self.like_intervals)):
            yield f"{quoted(text)} matches those two values only. Write a range as 1 <= x <= 3."
        yield from self._unseen_categories(rules)
        if self.n >= MIN_ROWS:
            yield from self._idle_rules(rules)
            yield from self._idle_bands(rules)

    def _unseen_categories(self, rules: RuleBase) -> Iterator[str]:
        for name, tests in by_feature(rules.atoms()).items():
            seen = sorted(self.categories.get(name, ()))
            named = constants(tests)
            named_keys, seen_keys = set(map(label_key, named)), set(map(label_key, seen))
            unnamed = [x for x in seen if label_key(x) not in named_keys]
            unseen = [x for x in named if label_key(x) not in seen_keys]
            if blanks := [x for x in unnamed if label_key(x) in _LIKE_MISSING]:
                yield (
                    f"{listing(blanks)} in {quoted(name)} is read as a category. If it means "
                    "'not recorded', declare it under the feature's 'missing'."
                )
            if unnamed and unseen:
                yield (
                    f"{quoted(rules.name)} names {listing(unseen)} in {quoted(name)}, which the "
                    f"data never holds; it does hold {self._listed(name, unnamed, unseen)}. "
                    "Check the spelling."
                )
            elif alike := [(x, y) for x in unnamed for y in named if _alike(x, str(y))]:
                yield (
                    f"{quoted(rules.name)} names {quoted(alike[0][1])} in {quoted(name)} but not "
                    f"{quoted(alike[0][0])}, which the data also holds. List both if they mean "
                    "the same."
                )

    def _listed(self, name: str, values: list[str], meant: list[float | str]) -> str:
        """Those of a feature's values that are common, or near what was ``meant``."""
        counts = self.categories[name]
        shown = [
            x
            for x in values
            if counts[x] >= max(MIN_PATIENTS, _COMMON_SHARE * counts.total())
            or is_short_code(x, len(counts))
            or any(_alike(x, str(y)) or nearest(x, [y], cutoff=0.75) for y in meant)
        ]
        others = len(values) - len(shown)
        rest = f"{others:,} other value{'s' * (others > 1)}"
        return rest if not shown else f"{listing(shown)} and {rest}" if others else listing(shown)

    def _idle_rules(self, rules: RuleBase) -> Iterator[str]:
        words = Wording(rules)
        subjects = {f"The rule {quoted(x.name)} can never fire": x.condition for x in rules.rules}
        if rules.eligible is not None:
            subjects["Nobody can be eligible"] = rules.eligible
        for subject, condition in subjects.items():
            if blocker := self._blocker(condition, holds=True):
                atom, holds = blocker
                yield (
                    f"{subject} on this data's range: it needs {words.condition(atom, holds)}, "
                    f"but {self._extent(atom.feature)}. Check the units and the coding."
                )

    def _blocker(self, condition: Condition, *, holds: bool) -> tuple[Atom, bool] | None:
        """A comparison that no row satisfies and that the condition cannot do without."""
        if isinstance(condition, Not):
            return self._blocker(condition.part, holds=not holds)
        if isinstance(condition, And | Or):
            blockers = [self._blocker(part, holds=holds) for part in condition.parts]
            needs_all = isinstance(condition, And) == holds
            return next(filter(None, blockers), None) if needs_all or all(blockers) else None
        # Unseen categories have a caution of their own.
        named = isinstance(condition, Member) and self.categories.get(condition.feature)
        fine = isinstance(condition, Missing) or named or (condition, holds) in self.answers
        return None if fine else (condition, holds)

    def _idle_bands(self, rules: RuleBase) -> Iterator[str]:
        for item in (item for score in rules.scores for item in score.items):
            for axis in item.axes:
                if isinstance(axis, Cuts) and axis.feature in self.spans.keys() - rules.total_names:
                    low, high = self.spans[axis.feature]
                    if high < axis.cuts[0] or low > axis.cuts[-1]:
                        yield (
                            f"Every patient falls in one end band of the item {quoted(item.name)}: "
                            f"{self._extent(axis.feature)}. Check the units."
                        )

    def _extent(self, name: str) -> str:
        if name not in self.spans:
            return f"{name} is always missing"
        count, median = self.typical[name]
        if count < 2 * MIN_PATIENTS - 1:
            return f"{name} is seldom recorded"
        return f"{name} is typically about {float(f'{median:.2g}'):,.10g}"


def _like_interval(atom: Member, columns: Columns) -> bool:
    """Whether ``Age in [40, 60]`` lists two values of a measurement, and not two codes."""
    if len(atom.options) != 2 or columns.is_categorical(atom.feature):
        return False
    values, (low, high) = columns.values(atom.feature), map(float, atom.options)
    return len(np.unique(values[(values > low) & (values < high)])) > _MAX_CODES_BETWEEN


def _alike(first: str, second: str) -> bool:
    """Whether two categories may be one: ``F`` and ``female``, ``ex-smoker`` and ``ex smoker``."""
    keys = (re.sub(r"[\s_-]", "", name_key(x)) for x in (first, second))
    short, long = sorted(keys, key=len)
    initial = len(short) == 1 and len(long) > 1 and long.isalpha() and len(set(long)) > 2
    return short.isalpha() and (short == long or (initial and long.startswith(short)))


def _declarations(rules: RuleBase, table_columns: list[str]) -> Iterator[str]:
    declared = {feature.feature for feature in rules.features}
    for feature in rules.features:
        name = feature.feature
        absent = feature.formula is None and feature.missing and name not in table_columns
        if absent and (meant := nearest(name, set(table_columns) - declared, cutoff=0.75)):
            yield (
                f"{quoted(rules.name)} declares missing values for {quoted(name)}, which is "
                f"not a column, so they do not apply. Did you mean {quoted(meant)}?"
            )
    in_table = set(map(name_key, table_columns))
    for name in rules.derived:
        if name_key(name) in in_table or match_column(rules.columns, name):
            yield f"{quoted(name)} is calculated, so the column of that name is not used."
