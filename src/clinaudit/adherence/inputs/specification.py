"""What an audit reads from each row, settled before the table is streamed."""

from __future__ import annotations

from dataclasses import dataclass

from clinaudit.adherence.inputs.models import Model
from clinaudit.cohort.groups import Grouping
from clinaudit.cohort.labels import Classes
from clinaudit.rules.ruleset import RuleSet

RECORDED = RuleSet("Recorded decisions", ())


@dataclass(frozen=True)
class Plan:
    """Everything that a worker needs besides its rows.

    With a ``protocol_column``, ``protocol`` is ``RECORDED``, which has no rules. ``supplied``
    holds, by model, the rules that stand in for extracted ones.
    """

    source: str
    n_rows: int
    truth: str
    protocol: RuleSet
    protocol_column: str | None
    models: list[Model]
    classes: Classes
    groupings: list[Grouping]
    patient: str | None
    supplied: dict[str, RuleSet]
    threshold: float | None = None
    seed: int = 0

    @property
    def columns(self) -> list[str]:
        """The columns that it names."""
        grouped = [part.feature for grouping in self.groupings for part in grouping.parts]
        named = [self.truth, self.protocol_column, self.patient, *self.protocol.columns]
        named += self.protocol.columns_behind(grouped)
        named += [column for model in self.models for column in model.columns]
        named += [column for rules in self.supplied.values() for column in rules.columns]
        return list(dict.fromkeys(filter(None, named)))
