"""What an audit reads from each row, settled before the table is streamed."""

from __future__ import annotations

from dataclasses import dataclass

from clinaudit.adherence.inputs.arguments import AuditOptions, ColumnRoles
from clinaudit.adherence.inputs.models import Model
from clinaudit.adherence.inputs.protocol_tiers import ProtocolTiers
from clinaudit.cohort.follow_up import FollowUp
from clinaudit.cohort.groups import Grouping
from clinaudit.cohort.labels import Classes
from clinaudit.remedies.applying import BoundRemedies
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import Table

RECORDED = RuleSet("Recorded decisions", ())
# Up to this size, columns that are no features are read too, to look for repeated patients.
_READ_ALL_CELLS = 5_000_000


@dataclass(frozen=True)
class AuditSpec:
    """Everything that a worker needs besides its rows.

    Where a column holds the protocol's decisions, ``protocol`` is ``RECORDED``, which has no
    rules. ``supplied`` holds, by model, the rules that stand in for extracted ones. ``left_out``
    says of each column that cannot be a feature why not. A ``remedy`` changes the models' answers.
    With a ``follow_up``, the column of the truth is that of its event.
    """

    source: str
    n_rows: int
    options: AuditOptions
    roles: ColumnRoles
    protocol: RuleSet
    supplied: dict[str, RuleSet]
    models: list[Model]
    classes: Classes
    groupings: list[Grouping]
    left_out: dict[str, str]
    follow_up: FollowUp | None = None
    tiers: ProtocolTiers | None = None
    remedy: BoundRemedies | None = None

    def columns_to_read(self, table: Table) -> list[str]:
        """Those of the table's columns that the audit names, may use as features, or examines."""
        grouped = [part.feature for grouping in self.groupings for part in grouping.parts]
        named = {self.roles.truth, self.roles.protocol, self.roles.patient, *self.roles.time}
        named.update(self.protocol.columns_behind(grouped), *(x.columns for x in self.models))
        named.update(*(rules.columns for rules in (self.protocol, *self.supplied.values())))
        named.update(self.tiers.columns if self.tiers else ())
        if self.roles.patient is None and self.n_rows * len(table.columns) <= _READ_ALL_CELLS:
            named.update(table.readable)
        return [name for name in table.columns if name in named or name not in self.left_out]
