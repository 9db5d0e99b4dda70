"""The rows that choose the remedies, with their patients and groups."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.adherence.follow_up import followed_rows
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.adherence.whole_table import WholeTable
from clinaudit.cohort.patients import identifier_hashes
from clinaudit.errors import InputError, listing, option
from clinaudit.mending.caught import Groups
from clinaudit.results.audit_decisions import CohortFlow


@dataclass(frozen=True)
class MendCohort:
    """``patients`` numbers each row's patient from 0, going by the column ``patient``.

    ``rows.patients`` are the units that are resampled, which in a large table hold several.
    """

    rows: Rows
    patient: str | None
    patients: Codes
    groups: Groups
    flow: CohortFlow
    cautions: list[str]

    @classmethod
    def of(cls, whole: WholeTable) -> MendCohort:
        """The rows that have every risk, so that all remedies are measured on the same ones."""
        spec, rows, column = whole.spec, whole.rows, whole.spec.roles.patient
        # Repeats that passed for new patients would void the guarantee in silence.
        if column is None and (repeats := whole.features.repeats):
            column = repeats.column
            hashes = identifier_hashes(whole.columns.frame[column], whole.positions)[0]
            rows = replace(rows, patients=hashes)
        lacking = {name: np.isnan(x) for name, x in rows.risks.items() if np.isnan(x).any()}
        used = np.flatnonzero(~np.any([np.zeros(len(rows.truth), bool), *lacking.values()], axis=0))
        left_out, cautions = len(rows.truth) - len(used), []
        if left_out:
            words = f"{left_out:,} of {spec.n_rows:,} rows have no risk from {listing(lacking)}"
            if len(used) == 0:
                raise InputError(f"{words}, which leaves none. Give the predictions alone.")
            cautions.append(f"{words}, and are left out. No guarantee covers such patients.")
        rows = rows.take(used)
        patients = np.arange(len(used))
        if rows.patients is not None:
            patients = np.unique(rows.patients, return_inverse=True)[1]
            rows = replace(rows, patients=rows.resampled_units(len(used)))
        if rows.censoring is not None and not rows.censoring.reaches_horizon:
            raise InputError(
                f"No row with a risk was followed to the horizon. Shorten {option('horizon')}."
            )
        groups = {}
        for grouping in spec.groupings:
            codes, names = whole.groups[grouping.name]
            members = {name: np.flatnonzero(codes[used] == i) for i, name in enumerate(names)}
            shown = sorted((x for x in names if len(members[x])), key=grouping.order)
            groups[grouping.name] = {name: members[name] for name in shown}
        flow: CohortFlow = {
            "rows": spec.n_rows,
            "missing_truth": whole.totals["missing_truth"],
            "missing_prediction": whole.totals["missing_prediction"] + left_out,
            "audited": len(used),
            "patients": int(patients.max()) + 1,
            "classes": {x: int((rows.truth == i).sum()) for i, x in enumerate(spec.classes.names)},
        }
        if rows.time is not None:
            flow = {**flow, **followed_rows(rows)}
        return cls(rows, column, patients, groups, flow, cautions)

    @property
    def weights(self) -> Floats:
        """Each row's weight, which is 1 unless follow-up is censored."""
        censoring = self.rows.censoring
        return np.ones(len(self.patients)) if censoring is None else censoring.weights
