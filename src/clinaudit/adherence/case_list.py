"""The case list: one row for each patient and model, for chart review."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from clinaudit.adherence.explanations.similarity import ModelExplanations
from clinaudit.adherence.explanations.surrogates import class_codes
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.coding import CodedPartition, code_partition
from clinaudit.errors import InputError
from clinaudit.metrics.estimates import change_masks
from clinaudit.rules.evaluation.explanations import explain
from clinaudit.rules.evaluation.reasons import reasons
from clinaudit.tables import Table

MAX_CASES = 2_000_000


def check_case_count(spec: AuditSpec) -> None:
    """Refuse a case list that would not fit in memory, before the audit runs."""
    if spec.n_rows * len(spec.models) > MAX_CASES:
        raise InputError(
            f"A case list is limited to {MAX_CASES:,} rows, one for each patient and model. "
            "Ask for it on part of the table."
        )


def case_list(spec: AuditSpec, table: Table, surrogates: ModelExplanations) -> pd.DataFrame:
    """Read the table again, and describe each audited row under each model."""
    parts = (code_partition(spec, partition) for partition in table.partitions(table.readable))
    cases = [x for part in parts if part.columns.n for x in _cases(spec, part, surrogates)]
    return pd.concat(cases).sort_index(kind="stable").reset_index(drop=True)


def _cases(
    spec: AuditSpec, part: CodedPartition, surrogates: ModelExplanations
) -> Iterator[pd.DataFrame]:
    columns, rows, frame = part.columns, part.rows, part.columns.frame
    labels = np.array([*spec.classes.names, None], dtype=object)
    protocol = None if spec.roles.protocol else explain(spec.protocol, columns)
    by_protocol: dict[str, object] = {"protocol_rule": None, "protocol_reason": None}
    if protocol is not None:
        by_protocol["protocol_rule"] = spec.protocol.decision_table(protocol.decisions, columns)[
            "rule"
        ]
        by_protocol["protocol_reason"] = reasons(protocol, columns)["reason"]
    for name, predicted in rows.predictions.items():
        masks = change_masks(rows.protocol, rows.truth, predicted)
        by_model: dict[str, object] = {
            "model_rule": None,
            "model_rule_outcome": None,
            "similarity": np.nan,
        }
        if (rules := surrogates.rules(name)) is not None:
            view = rules.view(frame, spec.source) if name in spec.supplied else columns
            regions = explain(rules, view)
            by_model["model_rule"] = reasons(regions, view)["reason"]
            by_model["model_rule_outcome"] = labels[class_codes(regions, spec.classes)]
            if protocol is not None:
                by_model["similarity"] = surrogates.compare(protocol, regions).by_row()[:, 0]
        cases = {
            "row": frame.index,
            "model": name,
            "truth": labels[rows.truth.clip(-1)],
            "protocol": labels[rows.protocol],
            **by_protocol,
            "prediction": labels[predicted],
            "risk": rows.risks.get(name, np.nan),
            "change": np.select([~rows.known, *masks.values()], ["censored", *masks], ""),
            **by_model,
        }
        data = frame.rename(columns={x: f"{x} (data)" for x in frame if str(x).lower() in cases})
        yield pd.concat([pd.DataFrame(cases, index=frame.index), data], axis=1)
