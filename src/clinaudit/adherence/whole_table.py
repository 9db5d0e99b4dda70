"""An audit's rows all at once, for analyses that split, order or refit them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from clinaudit._typing import Codes
from clinaudit.adherence.cohort_flow import row_cautions
from clinaudit.adherence.feature_choice import audit_features
from clinaudit.adherence.inputs.preparation import PreparedAudit
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.coding import Totals, code_partition
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.adherence.streaming.scan import SAMPLE_ROWS, model_totals
from clinaudit.cohort.features import Features
from clinaudit.errors import InputError
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.tables import Partition


@dataclass(frozen=True)
class WholeTable:
    """The audited ``rows`` in the table's order, with their ``columns``.

    ``columns.frame`` is indexed by the row numbers that messages give, and ``positions`` counts
    from 0. ``groups`` holds, for each grouping, every row's position in a list of names.
    ``totals`` counts the rows that are left out. ``cautions`` include those of the preparation,
    but not those of `features`.
    """

    spec: AuditSpec
    columns: Columns
    rows: Rows
    positions: Codes
    groups: dict[str, tuple[Codes, list[str]]]
    totals: Totals
    cautions: list[str]

    @cached_property
    def features(self) -> Features:
        """The columns that may be features, judged on a sample of the rows with an outcome.

        Its ``patients`` are those of that sample.
        """
        chosen = np.flatnonzero(self.rows.known | (self.spec.follow_up is not None))
        if len(chosen) > SAMPLE_ROWS:
            rng = np.random.default_rng(self.spec.options.seed)
            chosen = np.sort(rng.choice(chosen, SAMPLE_ROWS, replace=False))
        columns = self.spec.protocol.view(self.columns.frame.iloc[chosen], self.spec.source)
        return audit_features(self.spec, columns, self.rows.take(chosen))


def read_whole(
    prepared: PreparedAudit, *, also: Sequence[str] = (), keep_incomplete: bool = False
) -> WholeTable:
    """Run the protocol and the models on every row. ``also`` names more columns to read.

    With ``keep_incomplete`` no row is left out: a missing truth is `UNKNOWN`, and a missing
    prediction is -1.
    """
    spec, table = prepared.spec, prepared.table
    read = partial(table.read, [*spec.columns_to_read(table), *also])
    coded = code_partition(spec, Partition(0, table.n_rows, read), keep_incomplete=keep_incomplete)
    columns = coded.columns
    if columns.n == 0:
        raise InputError(f"{table.name} has no row with both a true outcome and every prediction.")
    totals = coded.totals + model_totals(spec, coded)
    cautions = [
        *prepared.cautions,
        *Ranges.of(spec.protocol, columns).cautions(spec.protocol, table.columns),
        *row_cautions(spec, totals),
    ]
    groups = {grouping.name: grouping.split(columns) for grouping in spec.groupings}
    return WholeTable(spec, columns, coded.rows, coded.positions, groups, totals, cautions)
