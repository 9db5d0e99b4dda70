"""Describes an audit's input columns, from its sample."""

from __future__ import annotations

from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.scan import TableSummary
from clinaudit.cohort.features import ALWAYS_MISSING, Features
from clinaudit.cohort.profile import profile_columns
from clinaudit.results.audit_inputs import AuditInputs
from clinaudit.rules.evaluation.columns import Columns


def describe_inputs(
    spec: AuditSpec, columns: Columns, summary: TableSummary, chosen: Features
) -> AuditInputs:
    """The profile of the features, and of the columns that the protocol or a model reads."""
    read = {*spec.protocol.columns, *(name for model in spec.models for name in model.inputs)}
    blank = [name for name, why in chosen.left_out.items() if why == ALWAYS_MISSING]
    names = {*chosen.used, *blank, *read} - set(chosen.identifiers)
    names -= {name for name in read if columns.frame[name].dtype.kind in "mM"}
    return {"profile": profile_columns(columns, names, summary.sample.rows.patients)}
