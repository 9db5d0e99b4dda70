"""Which rows the protocol flags, by its rules or by its recorded decisions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Mask
from clinaudit.cohort.labels import MAX_CLASSES, restated
from clinaudit.errors import InputError, listing, option, quoted, suggestion
from clinaudit.rules.evaluation.decisions import MISSING_VALUES, NO_RULE, decide
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.language.mapping import OutcomeMap, check_outcomes
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import Table, find_column, label_key, to_labels


@dataclass(frozen=True)
class Protocol:
    """``rules``, or else the ``column`` that records the decisions.

    A row's decision is a position in ``names``, which are the rules' or the recorded labels, or a
    negative key of ``ABSTENTIONS``. ``outcomes`` goes with ``names``.
    """

    rules: RuleSet | None
    column: str | None
    names: list[str]
    outcomes: list[str | None]
    positive: list[str]

    @classmethod
    def from_rules(cls, rules: RuleSet, positive: object) -> Protocol:
        """Of a rule set that is bound to its columns."""
        outcomes: list[str | None] = [rules.outcomes[code] for code in rules.outcome_codes]
        alerting = _alerting(rules.outcomes, positive, f"The protocol {quoted(rules.name)}")
        return cls(rules, None, rules.rule_names, outcomes, alerting)

    @classmethod
    def from_column(
        cls, table: Table, name: str, positive: object, outcome_map: OutcomeMap | None
    ) -> Protocol:
        """Of the decisions that the table of scores records."""
        role = option("protocol_column")
        column = find_column(table.columns, name, role=role, source=table.name)
        place, labels = f"{table.name}, column {quoted(column)},", dict[str | None, str]()
        for partition in table.partitions([column]):
            cells = partition.read()[column].drop_duplicates()[: 10 * MAX_CLASSES]
            labels = {label_key(x): x for x in to_labels(cells).categories} | labels
            if len(labels) > MAX_CLASSES + 1:
                raise InputError(f"{place} has too many values to be the protocol's decisions.")
        names = list(labels.values())
        outcomes = restated(names, outcome_map)
        if outcomes == names:
            check_outcomes(outcome_map, names)
        alerting = _alerting(list(dict.fromkeys(filter(None, outcomes))), positive, place)
        return cls(None, column, names, outcomes, alerting)

    def decide(self, rows: pd.DataFrame, source: str) -> tuple[Codes, Ranges | None]:
        """Each row's decision, and what the rows show of the rules' features."""
        if self.rules is not None:
            columns = self.rules.view(rows, source)
            return decide(self.rules, columns).rule.astype(np.int32), Ranges.of(self.rules, columns)
        decisions = {
            label_key(name): NO_RULE if outcome is None else position
            for position, (name, outcome) in enumerate(zip(self.names, self.outcomes, strict=True))
        }
        # A column that records only its alerts is blank wherever all is well.
        blank = NO_RULE if self.flags(np.arange(len(self.names))).all() else MISSING_VALUES
        labels = to_labels(rows[self.column])
        lookup = [*(decisions[label_key(x)] for x in labels.categories), blank]
        return np.array(lookup, np.int32)[labels.codes], None

    def flags(self, decisions: Codes) -> Mask:
        """Where a decision is to alert. An abstention is not."""
        keys = set(map(label_key, self.positive))
        return np.array([*(label_key(x) in keys for x in self.outcomes), False])[decisions.clip(-1)]


def _alerting(outcomes: list[str], positive: object, subject: str) -> list[str]:
    """The outcomes that raise an alert: those that were named, or else 1 or true."""
    spellings = {label_key(outcome): outcome for outcome in outcomes}
    several = isinstance(positive, Iterable) and not isinstance(positive, str)
    named = [x for x in (positive if several else [positive]) if x is not None]  # type: ignore[attr-defined]
    if not outcomes:
        raise InputError(f"{subject} holds no decision.")
    if not named:
        if spellings.keys() <= {"0", "1"}:
            return [spellings.get("1", "1")]
        raise InputError(
            f"{subject} gives {listing(outcomes)}. Say with {option('positive')} which of them "
            "raise an alert; it takes more than one."
        )
    for name in named:
        if label_key(name) not in spellings:
            raise InputError(
                f"{subject} never gives {quoted(name)}, which {option('positive')} names. "
                + suggestion(name, outcomes)
            )
    return list(dict.fromkeys(spellings[label_key(name)] for name in named))
