"""A patient's explanation: the comparisons that settle their outcome."""

from dataclasses import dataclass, replace
from typing import Generic, Self

import numpy as np
from typing_extensions import TypeVar

from clinaudit._typing import Codes, Mask
from clinaudit.rules.evaluation.columns import FALSE, TRUE, Columns
from clinaudit.rules.evaluation.decisions import Decisions, decide
from clinaudit.rules.language.conditions import And, Atom, Condition, Not, Or, by_feature
from clinaudit.rules.language.rulebase import RuleBase
from clinaudit.stats.grouping import distinct_rows

Literal = tuple[Atom, bool]  # a comparison, and whether it holds
Rules_co = TypeVar("Rules_co", bound=RuleBase, default=RuleBase, covariant=True)
Rules = TypeVar("Rules", bound=RuleBase)


@dataclass(frozen=True)
class Explanations(Generic[Rules_co]):
    """Each row's region, as a row of ``regions`` (regions × literals) marking what bounds it."""

    rules: Rules_co
    decisions: Decisions
    literals: list[Literal]
    regions: Mask
    region: Codes

    @property
    def covered(self) -> Mask:
        """The rows that the rules decide."""
        return self.decisions.outcome >= 0

    def take(self, rows: Codes) -> Self:
        """The regions, rules and outcomes of these rows."""
        decisions = Decisions(self.decisions.rule[rows], self.decisions.outcome[rows])
        return replace(self, decisions=decisions, region=self.region[rows])

    def literals_of(self, region: int) -> list[Literal]:
        """The comparisons that bound one region."""
        return [self.literals[i] for i in np.flatnonzero(self.regions[region])]


def explain(rules: Rules, columns: Columns) -> Explanations[Rules]:
    """Decide and explain every row. An abstention's region is bounded by nothing."""
    decisions = decide(rules, columns)
    literals = _LiteralRows(columns, rules, decisions)
    last = len(rules.rules)
    for index, rule in enumerate(rules.rules):
        literals.mark(rule.condition, decisions.rule == index, holds=True)
        passed = decisions.rule > index if rules.ordered else decisions.rule == last
        if passed.any():
            false = literals.columns.evaluate(rule.condition) == FALSE
            literals.mark(rule.condition, passed & false, holds=False)
    literals.replace_totals_by_bands()
    examples, region = distinct_rows(literals.rows.values(), columns.n)
    regions = np.zeros((len(examples), len(literals.rows)), dtype=bool)
    for position, rows in enumerate(literals.rows.values()):
        regions[:, position] = rows[examples]
    return Explanations(rules, decisions, list(literals.rows), regions, region)


class _LiteralRows:
    """Collects, for each literal, the rows whose explanation needs it."""

    def __init__(self, columns: Columns, rules: RuleBase, decisions: Decisions) -> None:
        self.rows: dict[Literal, Mask] = {}
        self.columns, self.rules = columns, rules
        if rules.scores:
            totals = {name: decisions.totals[name][-1] for name in rules.score_names}
            self.columns = columns.with_totals(
                totals, np.arange(columns.n), by_feature(rules.atoms())
            )

    def mark(self, condition: Condition, rows: Mask, *, holds: bool) -> None:
        """Note what makes ``condition`` come out as ``holds`` on ``rows``, where it does."""
        if isinstance(condition, Not):
            self.mark(condition.part, rows, holds=not holds)
        elif not isinstance(condition, And | Or):
            self.rows[condition, holds] = self.rows.get((condition, holds), False) | rows
        elif isinstance(condition, And) == holds:
            for part in condition.parts:
                self.mark(part, rows, holds=holds)
        else:
            for part in condition.parts:
                settles = self.columns.evaluate(part) == (TRUE if holds else FALSE)
                self.mark(part, rows & settles, holds=holds)
                rows = rows & ~settles

    def replace_totals_by_bands(self) -> None:
        # Later scores first, since an item may look up an earlier score's total.
        for score in reversed(self.rules.scores):
            tests = [x for x in self.rows if score.name in self.rules.behind([x[0].feature])]
            if tests:
                rows = np.any([self.rows[literal] for literal in tests], axis=0)
                for axis in dict.fromkeys(axis for item in score.items for axis in item.axes):
                    for band in axis.bands():
                        self.mark(band, rows & (self.columns.evaluate(band) == TRUE), holds=True)
        totals = self.rules.total_names
        self.rows = {x: rows for x, rows in self.rows.items() if x[0].feature not in totals}
