"""The one number that a protocol's rules divide into tiers, if there is one, and its direction.

All of this is read from the protocol alone. A direction taken from the outcomes would flatter a
score that ranks patients backwards.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Floats, Mask
from clinaudit.rules.evaluation.columns import FALSE, TRUE, UNKNOWN, Columns
from clinaudit.rules.language.conditions import (
    Atom,
    Compare,
    Condition,
    atoms,
    by_feature,
    constants,
)
from clinaudit.rules.language.rulebase import RuleBase

_RISK = re.compile(r"risk|probab", re.IGNORECASE)
_PERCENT = re.compile(r"%|per ?cent", re.IGNORECASE)


def tested(rules: RuleBase) -> dict[str, list[Atom]]:
    """The comparisons in the rules themselves, by feature."""
    return by_feature(atom for rule in rules.rules for atom in atoms(rule.condition))


def main_score(rules: RuleBase) -> str | None:
    """The only points total that the rules test, or else the only number that they test.

    What is part of another tested feature does not count, as with NEWS2's single observations.
    """
    tests = tested(rules)
    parts = {part for name in tests for part in _parts(rules, name)}
    wholes = [name for name in tests if name not in parts]
    totals = [name for name in wholes if name in rules.total_names]
    if len(candidates := totals or wholes) != 1:
        return None
    return candidates[0] if totals or cuts(rules, candidates[0]) else None


def _parts(rules: RuleBase, name: str) -> Iterator[str]:
    """All that a formula or a points total is calculated from."""
    items = [item for score in rules.scores if score.name == name for item in score.items]
    read = by_feature(atom for item in items for atom in item.atoms())
    for part in {*read, *rules.formula_inputs.get(name, ())}:
        yield part
        yield from _parts(rules, part)


def cuts(rules: RuleBase, score: str) -> list[float]:
    """The values at which the rules divide a score, the lowest first."""
    tests = tested(rules).get(score, [])
    return sorted({atom.threshold for atom in tests if isinstance(atom, Compare)})


def certainty(rules: RuleBase, score: str) -> int | None:
    """The value that means a risk of 1, which is 100 or 1; None if the score is not a risk.

    A unit of % is not enough for a measurement, such as HbA1c: its name or unit must say "risk".
    """
    units = {x.feature: x.unit for x in rules.declared} | {x.name: x.unit for x in rules.scores}
    unit = units.get(score) or ""
    if _PERCENT.search(unit):
        return 100 if _RISK.search(score + unit) or score in rules.score_names else None
    shares = all(0 < cut < 1 for cut in cuts(rules, score))
    return 1 if _RISK.search(unit or score) and shares else None


class _ScoreAlone(Columns):
    """Patients of whom nothing is known but the score."""

    def evaluate(self, condition: Condition) -> NDArray[np.int8]:
        if isinstance(condition, Atom) and condition.feature not in self.frame:
            return np.full(self.n, UNKNOWN, dtype=np.int8)
        return super().evaluate(condition)


def possible_outcomes(rules: RuleBase, score: str) -> Mask:
    """Which outcomes a patient could get in each region of the score, from the lowest region up.

    It is regions × `rules.outcomes`, with a last column for no outcome.
    """
    named = np.sort(np.array(constants(tested(rules)[score]) or [0], dtype=float))
    values = np.sort([named[0] - 1, *named, *(named[:-1] + named[1:]) / 2, named[-1] + 1])
    columns = _ScoreAlone(pd.DataFrame({score: values}))
    possible = np.zeros((len(values), len(rules.outcomes) + 1), dtype=bool)
    settled = np.zeros(len(values), dtype=bool)
    for rule, outcome in zip(rules.rules, rules.outcome_codes, strict=False):
        truth = columns.evaluate(rule.condition)
        possible[:, outcome] |= (truth != FALSE) & ~(settled & rules.ordered)
        settled |= truth == TRUE
    possible[:, -1 if rules.otherwise is None else rules.outcome_codes[-1]] |= ~settled
    return possible


def direction(possible: Mask, decisions: Sequence[int]) -> int | None:
    """1 if decisions turn positive as the score rises, -1 if as it falls, and otherwise None.

    `decisions` has 1, 0 or -1 (none) for each of the outcomes. A lack of a decision counts as
    lying between the other two, but only where those alone show no change.
    """
    for undecided in (np.nan, 0.5):
        levels = np.array([undecided if x < 0 else x for x in (*decisions, -1)])
        ranges = [levels[row & ~np.isnan(levels)] for row in possible]
        signs = trends(np.array([(x.min(), x.max()) for x in ranges if len(x)]))
        if signs:
            return signs.pop() if len(signs) == 1 else None
    return None


def trends(levels: Iterable[float | Floats]) -> set[int]:
    """Whether a series ever rises (1), and whether it ever falls (-1)."""
    return {int(x) for a, b in pairwise(levels) for x in np.ravel(np.sign(b - a)) if x}
