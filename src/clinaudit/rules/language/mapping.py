"""Restates a protocol's outcomes in the truth's labels, or as abstentions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from clinaudit.errors import InputError, option, quoted, suggestion
from clinaudit.rules.language.conditions import And, Condition, Not, join
from clinaudit.rules.language.rulebase import OTHERWISE, Rule, RuleBase
from clinaudit.tables import label_key, label_text

ABSTAIN = "abstain"

OutcomeMap = Mapping[str, object] | Mapping[float, object]
"""What a public function takes as `outcome_map`. A label of None or ``abstain`` abstains."""

Rules = TypeVar("Rules", bound=RuleBase)


def meanings(outcome_map: OutcomeMap | None) -> dict[str | None, str | None]:
    """Each mapped outcome's label, by the outcome's `label_key`; None where it abstains.

    >>> meanings({"Poor": 1, "moderate": "abstain"})
    {'poor': '1', 'moderate': None}
    """
    if not isinstance(outcome_map, Mapping | None):
        raise InputError(f"{option('outcome_map')} takes a dictionary, such as {{'poor': 1}}.")
    labels: dict[str | None, str | None] = {}
    for outcome, meaning in (outcome_map or {}).items():
        label = None if label_key(meaning) == ABSTAIN else label_text(meaning)
        if label_key(labels.setdefault(label_key(outcome), label)) != label_key(label):
            raise InputError(f"{_option()} gives {quoted(outcome)} two meanings. Give it one.")
    return labels


def check_outcomes(outcome_map: OutcomeMap | None, outcomes: list[str]) -> None:
    """Refuse a map that names something other than these outcomes."""
    for outcome in outcome_map or ():
        if label_key(outcome) not in map(label_key, outcomes):
            raise InputError(
                f"{_option()} names {quoted(outcome)}, which the protocol never gives. "
                + suggestion(outcome, outcomes)
            )


def mapped(rules: Rules, outcome_map: OutcomeMap | None) -> Rules:
    """Rules that give the mapped labels, and no outcome where the map says to abstain.

    A rule that abstains is left out. Rules that it came before, and ``otherwise``, then require
    it to be false, so that they do not take over its patients.
    """
    labels = meanings(outcome_map)
    if not labels:
        return rules
    kept: list[Rule] = []
    not_abstaining: list[Condition] = []
    for rule in rules.rules:
        label = labels.get(label_key(rule.outcome), rule.outcome)
        if label is None:
            not_abstaining.append(Not(rule.condition))
        else:
            parts = [rule.condition, *(not_abstaining if rules.ordered else ())]
            kept.append(Rule(rule.name, join(And, parts), label))
    otherwise = rules.otherwise and labels.get(label_key(rules.otherwise), rules.otherwise)
    if otherwise is not None and not_abstaining:
        rivals = [
            x for x in kept if not rules.ordered and label_key(x.outcome) != label_key(otherwise)
        ]
        parts = [*not_abstaining, *(Not(rule.condition) for rule in rivals)]
        kept.append(Rule(OTHERWISE, join(And, parts), otherwise))
        otherwise = None
    if not kept and otherwise is None:
        raise InputError(f"With {_option()}, {quoted(rules.name)} abstains for everyone.")
    return replace(rules, rules=tuple(kept), otherwise=otherwise)


def _option() -> str:
    return option("outcome_map", flag="--map")
