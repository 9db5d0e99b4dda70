"""Finds the rule that decides each patient, or why none does."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.errors import InputError, listing, quoted
from clinaudit.rules.evaluation.columns import Columns, Floats
from clinaudit.rules.language.conditions import TRUE, UNKNOWN, by_feature
from clinaudit.rules.language.scores import (
    MAX_STATES,
    Categories,
    TooManyStatesError,
    band_of,
    possible_totals,
)
from clinaudit.stats.grouping import distinct_rows

if TYPE_CHECKING:
    from clinaudit.rules.ruleset import RuleSet

Codes = NDArray[np.intp]

NO_RULE, MISSING_VALUES, NOT_ELIGIBLE, CONFLICT = -1, -2, -3, -4
ABSTENTIONS = {
    NO_RULE: "no rule applies",
    MISSING_VALUES: "a value is missing",
    NOT_ELIGIBLE: "not eligible",
}

_NO_DOUBT, _SEVERAL = -2, -3


@dataclass(frozen=True)
class Decisions:
    """For each row, positions in ``RuleSet.rule_names`` and ``RuleSet.outcomes``.

    Where the rule set abstains, ``outcome`` is -1 and ``rule`` is a key of ``ABSTENTIONS``.
    ``totals`` holds for each score the least and the greatest total that a row can have, and
    one total under which the row's rule fires.
    """

    rule: Codes
    outcome: Codes
    totals: dict[str, tuple[Floats, Floats, Floats]] = field(default_factory=dict)


def decide(rules: RuleSet, columns: Columns, *, mark_conflicts: bool = False) -> Decisions:
    """Apply a bound rule set.

    Unordered rules that disagree on a row are an error, or give it the rule ``CONFLICT``.
    """
    eligible = np.full(columns.n, TRUE)
    if rules.eligible is not None:
        eligible = rules.eligible.evaluate(columns)
    included = eligible == TRUE
    _check_categories(rules, columns, included)
    rule, clash = _first_match(rules, columns)
    clash[~included] = -1
    if not mark_conflicts:
        _refuse_clashes(rules, columns, rule, clash)
    totals = {}
    if rules.scores:
        totals = _settle_scores(rules, columns, rule, included)
    rule[~included] = np.where(eligible[~included] == UNKNOWN, MISSING_VALUES, NOT_ELIGIBLE)
    rule[clash >= 0] = CONFLICT
    return Decisions(rule, _outcome(rules, rule), totals)


def _outcome(rules: RuleSet, rule: Codes) -> Codes:
    return np.array([*rules.outcome_codes, -1])[rule.clip(-1)]


def _first_match(rules: RuleSet, columns: Columns) -> tuple[Codes, Codes]:
    """Each row's deciding rule, and a later unordered rule that contradicts it (or -1)."""
    rule = np.full(columns.n, NO_RULE, dtype=np.intp)
    clash = np.full(columns.n, -1, dtype=np.intp)
    outcome = np.full(columns.n, -1, dtype=np.int16)
    doubt = np.full(columns.n, _NO_DOUBT, dtype=np.int16)  # the outcome of earlier unknown rules
    for index, (entry, code) in enumerate(zip(rules.rules, rules.outcome_codes, strict=False)):
        truth = entry.condition.evaluate(columns)
        fires, undecided = truth == TRUE, outcome < 0
        if not rules.ordered:
            np.putmask(clash, fires & ~undecided & (outcome != code), index)
        unknown = undecided & (truth == UNKNOWN)
        if unknown.any():
            alone = np.isin(doubt[unknown], (_NO_DOUBT, code))
            doubt[unknown] = np.where(alone, code, _SEVERAL)
        np.putmask(rule, fires & undecided, index)
        np.putmask(outcome, fires & undecided, code)
    unmatched = outcome < 0
    if rules.otherwise is not None:
        rule[unmatched], outcome[unmatched] = len(rules.rules), rules.outcome_codes[-1]
    rule[(doubt != _NO_DOUBT) & (doubt != outcome) & (unmatched | rules.ordered)] = MISSING_VALUES
    return rule, clash


def _refuse_clashes(rules: RuleSet, columns: Columns, rule: Codes, clash: Codes) -> None:
    rows = np.flatnonzero(clash >= 0)
    if len(rows):
        first, second = rules.rules[rule[rows[0]]], rules.rules[clash[rows[0]]]
        raise InputError(
            f"{columns.source}, row {columns.frame.index[rows[0]]}: rules of {quoted(rules.name)} "
            f"conflict. {quoted(first.name)} says {quoted(first.outcome)} and "
            f"{quoted(second.name)} says {quoted(second.outcome)}. Make them exclude each other, "
            "or add 'ordered: true' so that the first match wins."
        )


def _check_categories(rules: RuleSet, columns: Columns, included: NDArray[np.bool_]) -> None:
    axes = {axis: item for score in rules.scores for item in score.items for axis in item.axes}
    for axis, item in axes.items():
        if isinstance(axis, Categories):
            stray = included & (band_of(axis, columns) < 0) & ~columns.missing(axis.feature)
            if stray.any():
                row = int(stray.argmax())
                value = columns.spell(axis.feature, columns.values(axis.feature)[row])
                known = listing(option for group in axis.groups for option in group)
                raise InputError(
                    f"{columns.source}, column {quoted(axis.feature)}, row "
                    f"{columns.frame.index[row]}: the item {quoted(item.name)} gives no points "
                    f"for {quoted(value)}; it knows {known}. Add the value to its categories, "
                    "or declare it missing."
                )


def _settle_scores(
    rules: RuleSet, columns: Columns, rule: Codes, included: NDArray[np.bool_]
) -> dict[str, tuple[Floats, Floats, Floats]]:
    """Decide, in ``rule``, the rows whose totals have gaps, and return every row's totals."""
    names = [score.name for score in rules.scores]
    known = np.column_stack([columns.values(name) for name in names])
    low, high, example = known.copy(), known.copy(), known.copy()
    rows = np.flatnonzero(included & np.isnan(known).any(axis=1))
    if len(rows):
        # Patients who give every comparison the same answer have the same possibilities.
        answers = (atom.evaluate(columns)[rows] for atom in dict.fromkeys(rules.atoms()))
        alike, pattern = distinct_rows(answers, len(rows))
        settled = _settle_rows(rules, columns, rows[alike])
        for target, found in zip((rule, low, high, example), settled, strict=True):
            target[rows] = found.loc[rows[alike]].to_numpy()[pattern]
    return {name: (low[:, i], high[:, i], example[:, i]) for i, name in enumerate(names)}


def _settle_rows(rules: RuleSet, columns: Columns, rows: Codes) -> list[pd.DataFrame]:
    """By row: the rule, then the least, greatest and example totals."""
    try:
        states = possible_totals(rules.scores, columns, rows)
    except TooManyStatesError:
        if len(rows) == 1:
            raise InputError(
                f"{columns.source}, row {columns.frame.index[rows[0]]}: its missing values leave "
                f"more than the limit of {MAX_STATES:,} possibilities. Round the points, put "
                "items that read the same feature next to each other, or require the values "
                "under 'eligible'."
            ) from None
        halves = [_settle_rows(rules, columns, half) for half in np.array_split(rows, 2)]
        return [pd.concat(parts) for parts in zip(*halves, strict=True)]
    origin = states.index.to_numpy()
    values = {name: columns.values(name)[origin] for name in by_feature(rules.atoms())}
    values |= {name: states[name].to_numpy() for name in states}
    rule, clash = _first_match(rules, columns.supposing(values, origin))
    outcomes = pd.Series(np.where(clash < 0, _outcome(rules, rule), -1), origin).groupby(level=0)
    agreed = (outcomes.min() == outcomes.max()) & (outcomes.min() >= 0)
    first = pd.Series(rule, origin).groupby(level=0).first()
    totals = states.groupby(level=0)
    return [first.where(agreed, MISSING_VALUES), totals.min(), totals.max(), totals.first()]
