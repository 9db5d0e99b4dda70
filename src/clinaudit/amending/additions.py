"""Finds the new rules and exceptions that are worth adding to a protocol."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.amending.cohort import AmendCohort, Decided
from clinaudit.amending.draft import Draft
from clinaudit.amending.edits import Addition, Criterion, Scope
from clinaudit.amending.merit import FEWEST_CHANGED, Nominee, Scales, by_bin, divides
from clinaudit.amending.round_cuts import round_cuts
from clinaudit.cohort.identifiers import named_as_identifier
from clinaudit.cohort.labels import restated
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import MISSING_VALUES, NO_RULE
from clinaudit.rules.evaluation.disclosure import common_values
from clinaudit.rules.language.conditions import And, Not, constants
from clinaudit.rules.ruleset import RuleSet


@dataclass(frozen=True)
class Divider:
    """A feature's comparisons. ``bins`` sorts the finding rows, and ``members`` says which bins
    meet each of the ``criteria``. A missing value lies beyond the last bin."""

    criteria: list[Criterion]
    bins: Codes
    members: Floats

    def meeting(self, rows: Codes) -> Floats:
        """How many of these finding rows meet each of the criteria."""
        count = len(self.members)
        return np.bincount(self.bins[rows], minlength=count)[:count] @ self.members


def dividers(cohort: AmendCohort, rules: RuleSet, barred: Collection[str]) -> dict[str, Divider]:
    """By feature, the comparisons that a new rule or an exception may make."""
    columns, found = cohort.view(rules, cohort.finding), {}
    everybody = cohort.view(rules, np.arange(len(cohort.frame)))
    patients = cohort.patients[cohort.finding] if cohort.patient else None
    for name in sorted(cohort.features.used):
        # Arithmetic inside a condition has no name by which another rule could use it.
        unnamed = name == str(columns.formula(name))
        behind = rules.behind([name])
        if not (unnamed or any(x in barred or named_as_identifier(x) for x in behind)):
            withheld = cohort.screened.withheld.get(name, frozenset())
            has_gaps = bool(everybody.missing(name).any())
            found[name] = _divider(columns, name, patients, withheld, has_gaps)
    return {name: x for name, x in found.items() if x.criteria}


def _divider(
    columns: Columns, name: str, patients: Codes | None, withheld: frozenset[str], has_gaps: bool
) -> Divider:
    values, is_text = columns.values(name), columns.is_categorical(name)
    distinct = np.unique(values[~np.isnan(values)])
    options: list[tuple[str, float | str, Mask]] = []
    if is_text or len(distinct) <= 2:
        bins, count = np.searchsorted(distinct, values), len(distinct)
        for code in common_values(values, patients) if count > 1 else ():
            value = columns.spell(name, code) if is_text else float(code)
            if value not in withheld:
                options.append(("==", value, distinct == code))
                options += [("!=", value, distinct != code)] * (count > 2)
    else:
        cuts = round_cuts(values, patients)
        bins, count = np.searchsorted(cuts, values, "right"), len(cuts) + 1
        # The narrowest come first, so that a tie reaches no further than the data do.
        options += [("<", float(x), np.arange(count) <= i) for i, x in enumerate(cuts)]
        options += [(">=", x, ~below) for _, x, below in reversed(options)]
    return Divider(
        [Criterion(name, operator, value, has_gaps) for operator, value, _ in options],
        np.where(np.isnan(values), count, bins),
        np.array([members for _, _, members in options], dtype=float).T,
    )


def nominate_additions(
    draft: Draft, scales: Scales, features: dict[str, Divider], barred: Collection[str]
) -> Iterator[Nominee]:
    """For each scope and feature, the best comparison."""
    settled = {feature for feature, _ in draft.settled}
    known = {(x.feature, value) for x in draft.rules.atoms() for value in constants([x])}
    for scope, inside, after in _scopes(draft, scales, barred):
        terms = scales.terms(scales.cohort.finding[inside], after)
        # The other side of an earlier edit's cut wins a tie.
        for name in sorted(features, key=lambda name: name not in settled):
            # An exception on a feature whose cut is settled would move that cut in disguise.
            if scope.rule is None or name not in settled:
                yield from _best(scales, scope, features[name], terms, inside, known)


def _best(
    scales: Scales,
    scope: Scope,
    divider: Divider,
    terms: Floats,
    inside: Codes,
    known: Collection[tuple[str, float | str]],
) -> Iterator[Nominee]:
    """A comparison that the protocol makes already may also stand for "all the others"."""
    binned = by_bin(terms, divider.bins[inside], len(divider.members))
    sums = binned @ divider.members
    familiar = np.array([(x.feature, x.value) in known for x in divider.criteria])
    if scope.rule is not None:
        # An exception for all of a rule's patients would reverse the rule.
        familiar &= divider.meeting(inside) < len(inside)
    chosen = np.flatnonzero(familiar | divides(sums, binned.sum(axis=1)))
    chosen = chosen[np.argsort(~familiar[chosen], kind="stable")]
    criteria = [divider.criteria[i] for i in chosen]
    return scales.nominate(sums[:, chosen], lambda i: Addition(scope, criteria[i]), 1)


def _scopes(
    draft: Draft, scales: Scales, barred: Collection[str]
) -> Iterator[tuple[Scope, Codes, Decided]]:
    """Each scope, with its finding rows and how they are decided if they meet the comparison."""
    cohort, rules = scales.cohort, draft.rules
    before = scales.before.take(cohort.finding)
    masks = {Scope(None, i): before.rule == i for i in draft.open_rules}
    masks[Scope(None)] = before.rule == NO_RULE
    if (lacking := before.rule == MISSING_VALUES).sum() >= FEWEST_CHANGED:
        columns = cohort.view(rules, cohort.finding)
        usable = (x for x in rules.columns if x not in barred)
        masks |= {Scope(None, lacking=x): lacking & columns.missing(x) for x in usable}
    outcomes = _outcomes(cohort, rules, before.rule)
    for scope, mask in masks.items():
        if len(inside := np.flatnonzero(mask)) < FEWEST_CHANGED:
            continue
        if scope.rule is not None and scope.rule < len(rules.rules):
            yield scope, inside, cohort.decide(_without(rules, scope.rule), cohort.finding[inside])
        for code, outcome in outcomes.items():
            if (before.decision[inside] != code).any():
                after = Decided(np.zeros_like(inside), np.full(len(inside), code))
                yield replace(scope, outcome=outcome), inside, after


def _outcomes(cohort: AmendCohort, rules: RuleSet, deciding: Codes) -> dict[int, str]:
    """For each class, the outcome that a new rule gives: the protocol's commonest, if any."""
    classes, outcome_map = cohort.spec.classes, cohort.spec.options.outcome_map
    codes = np.array(rules.outcome_codes)[deciding[deciding >= 0]]
    order = np.argsort(np.bincount(codes, minlength=len(rules.outcomes)), kind="stable")
    # The name of several labels that were merged is no label itself.
    labels = [*classes.names[bool(classes.merged) :], *(rules.outcomes[i] for i in order)]
    meant = classes.lookup(restated(labels, outcome_map))
    return {int(code): label for code, label in zip(meant, labels, strict=False) if code >= 0}


def _without(rules: RuleSet, position: int) -> RuleSet:
    """The rules with one made false, which keeps the others' positions."""
    listed = list(rules.rules)
    condition = listed[position].condition
    listed[position] = replace(listed[position], condition=And((condition, Not(condition))))
    return replace(rules, rules=tuple(listed))
