"""Checks a protocol, alone or against a table."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from clinaudit.files import StrPath, sha256
from clinaudit.results import Json, Result
from clinaudit.rules.checking.flaws import Flaws, Region
from clinaudit.rules.checking.search import OutOfStepsError
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import ABSTENTIONS, CONFLICT, NO_RULE, decide
from clinaudit.rules.evaluation.explanations import Mask
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.conditions import TRUE, Condition
from clinaudit.rules.loading import load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats import proportion
from clinaudit.tables import name_key, open_table

MAX_LISTED = 20

Found = TypeVar("Found")


class CheckResult(Result):
    """What :func:`check_protocol` found."""

    KIND = "check"

    @property
    def passed(self) -> bool:
        """Whether the search ended with no conflict and no unreachable rule. Gaps are allowed."""
        return bool(self["passed"])


def check_protocol(
    protocol: StrPath | RuleSet, data: Any = None, *, sheet: str | None = None
) -> CheckResult:
    """Find a protocol's conflicts, unreachable rules and gaps, and put it in plain language.

    The search covers every possible patient. With ``data`` (a path, or a pandas, Polars or Arrow
    table) it also counts the rows of each rule, conflict and gap, and warns of units and
    categories that do not fit.

    >>> from clinaudit.rules import parse_protocol
    >>> rules = parse_protocol("format: 1\\nrules: [{if: T < 37, then: 0}, {if: T > 37, then: 1}]")
    >>> [gap["where"] for gap in check_protocol(rules)["gaps"]]
    ['T is 37']
    """
    loaded = load_protocol(protocol)
    inputs = {} if isinstance(protocol, RuleSet) else {Path(protocol).name: sha256(protocol)}
    cohort = None
    cautions: list[str] = []
    if data is None:
        rules = loaded.bind({name_key(x): x for x in reversed(loaded.columns)}.values())
    else:
        table = open_table(data, sheet=sheet)
        rules, inputs = loaded.bind(table.columns, table.name), inputs | table.sha256
        columns = rules.view(table.read(rules.columns or table.columns[:1]), table.name)
        cautions += Ranges.of(rules, columns).cautions(rules, table.columns)
        cohort = _Cohort(rules, columns)
    search = _Findings(rules, cohort)
    words = search.words
    figures = {
        "inputs": inputs,
        "protocol": {
            "name": rules.name,
            "source": rules.source,
            "description": rules.description,
            "hash": loaded.hash,
            "columns": rules.columns,
            "notes": list(words.preamble()),
            "scores": {
                score.name: {item.name: list(words.item_rows(score, item)) for item in score.items}
                for score in rules.scores
            },
            "rules": [
                row | {"n": cohort and (cohort.rule == i).sum()}
                for i, row in enumerate(words.rule_rows())
            ],
            "text": words.document(),
        },
        "data": cohort and cohort.figures(),
        **search.figures(),
    }
    return CheckResult._build(figures, cautions=cautions)


class _Cohort:
    """A table's rows under the protocol."""

    def __init__(self, rules: RuleSet, columns: Columns) -> None:
        self.rules, self.columns = rules, columns
        self.rule = decide(rules, columns, mark_conflicts=True).rule

    def count(self, code: int, *conditions: Condition | None) -> int:
        """The rows with this code in place of a rule that meet all the conditions."""
        rows: Mask = self.rule == code
        for condition in filter(None, conditions):
            rows &= condition.evaluate(self.columns) == TRUE
        return int(rows.sum())

    def figures(self) -> Json:
        return {
            "coverage": proportion(int((self.rule >= 0).sum()), self.columns.n, "no rows"),
            "abstentions": {text: self.count(code) for code, text in ABSTENTIONS.items()},
            "conflicts": self.count(CONFLICT),
            "missing": {name: self.columns.missing(name).sum() for name in self.rules.columns},
        }


class _Findings:
    """The flaws in words, with the rows in each."""

    def __init__(self, rules: RuleSet, cohort: _Cohort | None) -> None:
        self.rules, self.cohort = rules, cohort
        self.flaws, self.words = Flaws(rules), Wording(rules)
        self.unfinished: list[str] = []
        self.more: list[str] = []

    def figures(self) -> Json:
        rules, cohort = self.rules.rules, self.cohort
        conflicts = [
            {
                "rules": [rules[i].name, rules[j].name],
                "outcomes": [rules[i].outcome, rules[j].outcome],
                **self._place(region, CONFLICT, rules[i].condition, rules[j].condition),
            }
            for i, j, region in self._listed("conflicts", self.flaws.conflicts())
        ]
        unreachable = [
            {"rule": rules[i].name, "reason": reason}
            for i, reason in self._listed("unreachable", self.flaws.unreachable())
        ]
        gaps = [
            self._place(region, NO_RULE, region.condition)
            for region in self._listed("gaps", self.flaws.gaps())
        ]
        faults = [
            unreachable,
            any(conflict["certain"] for conflict in conflicts),
            cohort and cohort.count(CONFLICT),
            {"conflicts", "unreachable"}.intersection(self.unfinished),
            "conflicts" in self.more,
        ]
        return {
            "passed": not any(faults),
            "conflicts": conflicts,
            "unreachable": unreachable,
            "gaps": gaps,
            "more": self.more,
            "unfinished": self.unfinished,
        }

    def _listed(self, kind: str, search: Iterator[Found]) -> list[Found]:
        """The first few findings. Each search has the whole allowance of steps."""
        found: list[Found] = []
        self.flaws.space.search.steps = 0
        try:
            for finding in islice(search, MAX_LISTED + 1):
                found.append(finding)
        except OutOfStepsError:
            self.unfinished.append(kind)
        if len(found) > MAX_LISTED:
            self.more.append(kind)
        return found[:MAX_LISTED]

    def _place(self, region: Region, code: int, *conditions: Condition | None) -> Json:
        n = self.cohort.count(code, *conditions) if self.cohort else None
        where = region.condition and self.words.condition(region.condition)
        return {"where": where, "certain": region.certain or bool(n), "n": n}
