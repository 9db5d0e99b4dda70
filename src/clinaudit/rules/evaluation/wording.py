"""Conditions and rule sets in plain language."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from clinaudit.results.check import PointsRow
from clinaudit.results.rules import RuleRow
from clinaudit.rules.evaluation.explanations import Literal
from clinaudit.rules.language.conditions import (
    And,
    Compare,
    Condition,
    Member,
    Missing,
    Not,
    Or,
    by_feature,
    constants,
    value_source,
)
from clinaudit.rules.language.rulebase import RuleBase
from clinaudit.rules.language.scores import Axis, Categories, Cuts, Item, Score, Whether

_SIGNS = {"<": "<", "<=": "≤", ">": ">", ">=": "≥"}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def distinct_roundings(numbers: Iterable[float]) -> dict[float, str]:
    """Numbers as text. Long ones are rounded, but never so that two look equal."""
    exact = {number: value_source(number) for number in numbers}
    for digits in range(5, 17):
        shown = {
            number: text if len(text) <= 11 else value_source(float(f"{number:.{digits}g}"))
            for number, text in exact.items()
        }
        if len(set(shown.values())) == len(shown):
            return shown
    return exact


class Wording:
    """Words one rule set's conditions, with its units."""

    def __init__(self, rules: RuleBase) -> None:
        self.rules = rules
        self.units = {feature.feature: feature.unit for feature in rules.declared}
        self.units |= {score.name: score.unit for score in rules.scores}
        self.numbers = {
            name: distinct_roundings(x for x in constants(tests) if not isinstance(x, str))
            for name, tests in by_feature(rules.atoms()).items()
        }

    def quantity(self, feature: str, value: float | str) -> str:
        """A number with its unit, or a category as it is."""
        if isinstance(value, str):
            return value
        return self._number(feature, value) + self.unit(feature)

    def unit(self, feature: str) -> str:
        """What follows a feature's number."""
        unit = self.units.get(feature) or ""
        return unit if unit in ("", "%") else f" {unit}"

    def _number(self, feature: str, value: float) -> str:
        return self.numbers.get(feature, {}).get(value) or value_source(value)

    def condition(self, condition: Condition, holds: bool = True) -> str:
        """A condition in words or, unless `holds`, its negation."""
        if isinstance(condition, Not):
            return self.condition(condition.part, not holds)
        if isinstance(condition, And) and holds:
            return " and ".join(self._conjuncts(condition.parts))
        if isinstance(condition, And | Or):
            word = " and " if isinstance(condition, And) == holds else " or "
            return word.join(self._part(part, holds) for part in condition.parts)
        name, verb = condition.feature, "is" if holds else "is not"
        if isinstance(condition, Missing):
            return f"{name} {verb} missing"
        if isinstance(condition, Member):
            listed = " or ".join(self.quantity(name, option) for option in condition.options)
            return f"{name} {verb} {listed if len(condition.options) == 1 else f'({listed})'}"
        symbol = condition.operator if holds else _OPPOSITES[condition.operator]
        return f"{name} {_SIGNS[symbol]} {self.quantity(name, condition.threshold)}"

    def _conjuncts(self, parts: Sequence[Condition]) -> list[str]:
        """Parts that all hold. A feature's two bounds become one range: ``10 ≤ risk < 20``."""
        texts = {part: self._part(part, True) for part in parts}
        bounds = {(x.feature, x.operator[0]): x for x in texts if isinstance(x, Compare)}
        for (name, side), lower in bounds.items():
            upper = bounds.get((name, "<"))
            if side == ">" and upper and lower.threshold < upper.threshold:
                sign = _SIGNS[lower.operator.replace(">", "<")]
                texts[lower] = f"{self._number(name, lower.threshold)} {sign} {texts.pop(upper)}"
        return list(texts.values())

    def _part(self, part: Condition, holds: bool) -> str:
        if isinstance(part, Not):
            return self._part(part.part, not holds)
        if isinstance(part, And) and holds:
            texts = self._conjuncts(part.parts)
            return texts[0] if len(texts) == 1 else f"({' and '.join(texts)})"
        text = self.condition(part, holds)
        return f"({text})" if isinstance(part, And | Or) else text

    def region(self, literals: Iterable[Literal]) -> str:
        """Literals as one conjunction, keeping only the tightest bound on each side."""
        kept: dict[object, tuple[tuple[float, bool], Condition]] = {}
        for atom, holds in literals:
            part: Condition = atom if holds else Not(atom)
            side: object = part
            tightness = (0.0, False)
            if isinstance(atom, Compare):
                symbol = atom.operator if holds else _OPPOSITES[atom.operator]
                part, side = replace(atom, operator=symbol), (atom.feature, symbol[0])
                tightness = (atom.threshold * (1 if symbol[0] == ">" else -1), len(symbol) == 1)
            if side not in kept or tightness > kept[side][0]:
                kept[side] = (tightness, part)
        return " and ".join(self._conjuncts([part for _, part in kept.values()]))

    def rule_rows(self) -> list[RuleRow]:
        """The name, condition and outcome of each rule, ``otherwise`` last."""
        rules = self.rules
        texts = [self.condition(rule.condition) for rule in rules.rules]
        texts.append("no rule above applies" if rules.rules else "always")
        return [
            {"name": name, "if": text, "then": rules.outcomes[code]}
            for name, text, code in zip(rules.rule_names, texts, rules.outcome_codes, strict=False)
        ]

    def preamble(self) -> Iterator[str]:
        """What must be known before the rules can be read, a sentence each."""
        rules = self.rules
        if rules.eligible is not None:
            yield f"It is for patients where {self.condition(rules.eligible)}."
        for feature in rules.declared:
            if feature.formula is not None and feature.feature != str(feature.formula):
                yield f"{feature.feature} is {feature.formula}."
        by_code: dict[str, list[str]] = {}
        for feature in rules.features:
            if feature.missing:
                codes = " or ".join(map(value_source, feature.missing))
                by_code.setdefault(codes, []).append(feature.feature)
        for codes, names in by_code.items():
            yield f"A value of {codes} means not recorded in {', '.join(names)}."
        axes = dict.fromkeys(x for score in rules.scores for i in score.items for x in i.axes)
        for axis in (axis for axis in axes if isinstance(axis, Categories)):
            for first, *others in (map(str, group) for group in axis.groups if len(group) > 1):
                yield f"In {axis.feature}, {first} also stands for {', '.join(others)}."
        for score in rules.scores:
            verb = "adds up" if len(score.items) > 1 else "is looked up as"
            yield f"{score.name} {verb}: {', '.join(item.name for item in score.items)}."
        if rules.ordered:
            yield "The first rule that applies decides."

    def bands(self, axis: Axis, *, short: bool = False) -> list[str]:
        """An axis's bands. If ``short``, a category goes by its first spelling."""
        if isinstance(axis, Categories) and short:
            return [self.condition(Member(axis.feature, group[:1])) for group in axis.groups]
        if isinstance(axis, Whether):
            return [self._part(band, True) for band in axis.bands()]
        return [self.condition(band) for band in axis.bands()]

    def item_rows(self, score: Score, item: Item) -> Iterator[PointsRow]:
        """An item's table: the points along its last axis, for each band of the others."""
        outer = [self.bands(axis, short=True) for axis in item.axes[:-1]]
        spell = score.spell if len(score.items) == 1 else value_source
        rows = item.grid().reshape(math.prod(map(len, outer)), -1)
        for heading, points in zip(product(*outer), rows, strict=True):
            last = item.axes[-1]
            if isinstance(last, Cuts) and (steps := np.flatnonzero(np.diff(points))).size:
                last = replace(last, cuts=tuple(last.cuts[i] for i in steps))
                points = points[[0, *(steps + 1)]]
            cells = dict(zip(self.bands(last, short=True), map(spell, points), strict=True))
            yield {"where": " and ".join(heading), "points": cells}

    def document(self) -> str:
        """The whole rule set in plain language, a line a step."""
        rules = self.rules
        lines = [rules.name, *([f"Source: {rules.source}"] if rules.source else [])]
        lines += [rules.description.strip()] if rules.description else []
        lines += self.preamble()
        for score in rules.scores:
            for item in score.items:
                lines.append(f"{score.name}, {item.name}:")
                for row in self.item_rows(score, item):
                    cells = "; ".join(f"{x} if {band}" for band, x in row["points"].items())
                    lines.append(
                        f"  Where {row['where']}: {cells}." if row["where"] else f"  {cells}."
                    )
        lines += [f"{row['name']}: if {row['if']}, then {row['then']}." for row in self.rule_rows()]
        if rules.otherwise is None:
            lines.append("Where no rule applies, it abstains.")
        return "\n".join(lines)
