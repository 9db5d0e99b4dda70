"""Finds the rule that decides each patient, or why none does."""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.errors import InputError, listing, quoted
from clinaudit.rules.evaluation.columns import TRUE, UNKNOWN, Columns
from clinaudit.rules.evaluation.totals import MAX_STATES, TooManyStatesError, possible_totals
from clinaudit.rules.language.conditions import by_feature
from clinaudit.rules.language.rulebase import RuleBase
from clinaudit.rules.language.scores import Categories
from clinaudit.stats.grouping import distinct_rows

NO_RULE, MISSING_VALUES, NOT_ELIGIBLE, CONFLICT = -1, -2, -3, -4
ABSTENTIONS = {
    NO_RULE: "no rule applies",
    MISSING_VALUES: "a value is missing",
    NOT_ELIGIBLE: "not eligible",
}

_NONE, _SEVERAL = -2, -3


@dataclass(frozen=True)
class Decisions:
    """For each row, positions in ``RuleBase.rule_names`` and ``RuleBase.outcomes``.

    Where the rule set abstains, ``outcome`` is -1 and ``rule`` is a key of ``ABSTENTIONS``.
    ``totals`` holds for each score, and each formula of scores, the least and the greatest
    total that a row can have, and one total under which the row's rule fires.
    """

    rule: Codes
    outcome: Codes
    totals: dict[str, tuple[Floats, Floats, Floats]] = field(default_factory=dict)


def decide(rules: RuleBase, columns: Columns, *, mark_conflicts: bool = False) -> Decisions:
    """Apply a bound rule set.

    Unordered rules that disagree on a row are an error, or give it the rule ``CONFLICT``.
    """
    eligible = np.full(columns.n, TRUE)
    if rules.eligible is not None:
        eligible = columns.evaluate(rules.eligible)
    included = eligible == TRUE
    _check_categories(rules, columns, included)
    rule, conflict = _first_match(rules, columns)
    conflict[~included] = -1
    if not mark_conflicts:
        _refuse_conflicts(rules, columns, rule, conflict)
    totals = _settle_scores(rules, columns, rule, included) if rules.scores else {}
    rule[~included] = np.where(eligible[~included] == UNKNOWN, MISSING_VALUES, NOT_ELIGIBLE)
    rule[conflict >= 0] = CONFLICT
    return Decisions(rule, _outcome(rules, rule), totals)


def _outcome(rules: RuleBase, rule: Codes) -> Codes:
    return np.array([*rules.outcome_codes, -1])[rule.clip(-1)]


def _first_match(rules: RuleBase, columns: Columns) -> tuple[Codes, Codes]:
    """Each row's deciding rule, and a later unordered rule that contradicts it (or -1)."""
    rule = np.full(columns.n, NO_RULE, dtype=np.intp)
    conflict = np.full(columns.n, -1, dtype=np.intp)
    outcome = np.full(columns.n, -1, dtype=np.int16)
    possible = np.full(columns.n, _NONE, dtype=np.int16)  # what earlier unknown rules would give
    for index, (entry, code) in enumerate(zip(rules.rules, rules.outcome_codes, strict=False)):
        truth = columns.evaluate(entry.condition)
        fires, undecided = truth == TRUE, outcome < 0
        if not rules.ordered:
            np.putmask(conflict, fires & ~undecided & (outcome != code), index)
        unknown = undecided & (truth == UNKNOWN)
        if unknown.any():
            alone = np.isin(possible[unknown], (_NONE, code))
            possible[unknown] = np.where(alone, code, _SEVERAL)
        np.putmask(rule, fires & undecided, index)
        np.putmask(outcome, fires & undecided, code)
    unmatched = outcome < 0
    if rules.otherwise is not None:
        rule[unmatched], outcome[unmatched] = len(rules.rules), rules.outcome_codes[-1]
    # A rule that a missing value leaves unknown matters only if it could change the outcome.
    rule[(possible != _NONE) & (possible != outcome) & (unmatched | rules.ordered)] = MISSING_VALUES
    return rule, conflict


def _refuse_conflicts(rules: RuleBase, columns: Columns, rule: Codes, conflict: Codes) -> None:
    rows = np.flatnonzero(conflict >= 0)
    if len(rows):
        first, second = rules.rules[rule[rows[0]]], rules.rules[conflict[rows[0]]]
        raise InputError(
            f"{columns.source}, row {columns.frame.index[rows[0]]}: rules of {quoted(rules.name)} "
            f"conflict. {quoted(first.name)} says {quoted(first.outcome)} and "
            f"{quoted(second.name)} says {quoted(second.outcome)}. Make them exclude each other, "
            "or add 'ordered: true' so that the first match wins."
        )


def _check_categories(rules: RuleBase, columns: Columns, included: Mask) -> None:
    axes = {axis: item for score in rules.scores for item in score.items for axis in item.axes}
    for axis, item in axes.items():
        if isinstance(axis, Categories):
            unlisted = included & (columns.band(axis) < 0) & ~columns.missing(axis.feature)
            if unlisted.any():
                row = int(unlisted.argmax())
                value = columns.spell(axis.feature, columns.values(axis.feature)[row])
                known = listing(option for group in axis.groups for option in group)
                raise InputError(
                    f"{columns.source}, column {quoted(axis.feature)}, row "
                    f"{columns.frame.index[row]}: the item {quoted(item.name)} gives no points "
                    f"for {quoted(value)}; it knows {known}. Add the value to its categories, "
                    "or declare it missing."
                )


def _settle_scores(
    rules: RuleBase, columns: Columns, rule: Codes, included: Mask
) -> dict[str, tuple[Floats, Floats, Floats]]:
    """Decide, in ``rule``, the rows whose totals have gaps, and return every row's totals."""
    names = rules.total_names
    known = np.column_stack([columns.values(name) for name in names])
    low, high, example = known.copy(), known.copy(), known.copy()
    rows = np.flatnonzero(included & np.isnan(known[:, : len(rules.scores)]).any(axis=1))
    if len(rows):
        # Patients who give every comparison the same answer have the same possibilities.
        answers = (columns.evaluate(atom)[rows] for atom in dict.fromkeys(rules.atoms()))
        # What a formula reads beside a score counts by its value, since no comparison tests it.
        beside = (columns.values(name)[rows] for name in columns.recorded_behind(names))
        values = (pd.factorize(x, use_na_sentinel=False)[0] for x in beside)
        examples, pattern = distinct_rows(chain(answers, values), len(rows))
        settled = _settle_rows(rules, columns, rows[examples])
        for target, by_row in zip((rule, low, high, example), settled, strict=True):
            target[rows] = by_row.loc[rows[examples]].to_numpy()[pattern]
    return {name: (low[:, i], high[:, i], example[:, i]) for i, name in enumerate(names)}


def _settle_rows(rules: RuleBase, columns: Columns, rows: Codes) -> list[pd.DataFrame]:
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
    scores = {name: states[name].to_numpy() for name in rules.score_names}
    supposed = columns.with_totals(scores, origin, [*by_feature(rules.atoms()), *rules.total_names])
    states = pd.DataFrame({name: supposed.values(name) for name in rules.total_names}, origin)
    rule, conflict = _first_match(rules, supposed)
    # A row is decided only if every possibility gives it the same outcome.
    outcomes = pd.Series(np.where(conflict < 0, _outcome(rules, rule), -1), origin).groupby(level=0)
    agreed = (outcomes.min() == outcomes.max()) & (outcomes.min() >= 0)
    first = pd.Series(rule, origin).groupby(level=0).first()
    totals = states.groupby(level=0)
    return [first.where(agreed, MISSING_VALUES), totals.min(), totals.max(), totals.first()]
