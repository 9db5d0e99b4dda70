"""Describes an audit's input columns, from its sample."""

from __future__ import annotations

import numpy as np

from clinaudit._typing import Floats
from clinaudit.adherence.censoring_signs import censoring_signs
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.scan import TableSummary
from clinaudit.cohort.features import ALWAYS_MISSING, Features
from clinaudit.cohort.profile import profile_columns
from clinaudit.cohort.repeats import Repeats
from clinaudit.results.audit_inputs import AuditInputs, ProtocolInput, RepeatedPatients
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.language.conditions import Compare, by_feature
from clinaudit.rules.ruleset import RuleSet

_GAP = 2.5  # the ratio between neighbouring values that parts two scales


def describe_inputs(
    spec: AuditSpec, columns: Columns, summary: TableSummary, chosen: Features
) -> AuditInputs:
    """The columns' profiles, how the protocol's cuts lie among them, and any repeated patients."""
    assert summary.sample.frame is not None
    # The patients are in the sample's order, which ``columns`` may have left.
    kinds, columns = columns.categorical, spec.protocol.view(summary.sample.frame, spec.source)
    columns.categorical |= kinds
    numbers = protocol_inputs(spec.protocol, columns)
    unseen: dict[str, dict[str, int]] = {}
    for (model, column), rows in sorted(summary.unseen.items()):
        unseen.setdefault(model, {})[column] = rows
    read = {name for model in spec.models for name in model.inputs} - set(chosen.identifiers)
    read = {x for x in (*read, *spec.protocol.columns) if columns.frame[x].dtype.kind not in "mM"}
    blank = [name for name, why in chosen.left_out.items() if why == ALWAYS_MISSING]
    return {
        "profile": profile_columns(
            columns, [*chosen.used, *blank, *read, *numbers], chosen.patients
        ),
        "protocol_inputs": numbers,
        "repeats": _repeats(chosen.repeats, summary) if chosen.repeats else None,
        "unseen_categories": unseen,
        **censoring_signs(spec, summary.sample),
    }


def protocol_inputs(protocol: RuleSet, columns: Columns) -> dict[str, ProtocolInput]:
    """How the protocol's cuts lie among the values of each number that it tests."""
    compared = by_feature(x for x in protocol.atoms() if isinstance(x, Compare))
    banded = {atom for x in protocol.scores for item in x.items for atom in item.atoms()}
    inputs: dict[str, ProtocolInput] = {}
    for name in sorted(compared.keys() - protocol.total_names):
        tests = [x for x in compared[name] if isinstance(x, Compare)]
        cuts, values = sorted({x.threshold for x in tests}), columns.values(name)
        inputs[name] = {
            "columns": protocol.columns_behind([name]),
            "unit": columns.features[name].unit if name in columns.features else None,
            "cuts": cuts,
            "near": int(((values >= cuts[0] / 2) & (values <= cuts[-1] * 2)).sum()),
            "low_values": any(x.operator in ("<", "<=") or x in banded for x in tests),
            "two_scales": _two_scales(values),
        }
    return inputs


def _two_scales(values: Floats) -> list[int] | None:
    """The rows on either side of a wide gap, if both sides vary as a measurement does."""
    distinct, counts = np.unique(values[values > 0], return_counts=True)
    for end in np.flatnonzero(distinct[1:] >= _GAP * distinct[:-1]) + 1:
        sides = [int(counts[:end].sum()), int(counts[end:].sum())]
        if min(end, len(distinct) - end) >= 10 and min(sides) >= 0.02 * sum(sides):
            return sides
    return None


def _repeats(repeats: Repeats, summary: TableSummary) -> RepeatedPatients:
    rows = summary.sample.rows
    effect = max(repeats.design_effect(1.0 * (x == rows.truth)) for x in rows.predictions.values())
    # A sample holds only its share of each patient's other rows.
    effect = 1 + max(effect - 1, 0) * summary.ranges.n / len(rows.truth)
    return {
        "column": repeats.column,
        "rows": len(rows.truth),
        "patients": repeats.count,
        "constant": repeats.constant,
        "design_effect": round(effect, 3),
    }
