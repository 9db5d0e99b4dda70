"""The case list: one row for each patient and model, for chart review."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from clinaudit.adherence.explanations.figures import Reasoning
from clinaudit.adherence.explanations.surrogates import class_codes
from clinaudit.adherence.inputs.specification import Plan
from clinaudit.adherence.streaming.scan import Audited, audited_rows
from clinaudit.errors import InputError
from clinaudit.metrics.estimates import change_masks
from clinaudit.rules.evaluation.explanations import explain
from clinaudit.rules.evaluation.reasons import reasons
from clinaudit.tables import Table

MAX_CASES = 2_000_000


def check_size(plan: Plan) -> None:
    if plan.n_rows * len(plan.models) > MAX_CASES:
        raise InputError(
            f"A case list is limited to {MAX_CASES:,} rows, one for each patient and model. "
            "Ask for it on part of the table."
        )


def case_list(plan: Plan, table: Table, reasoning: Reasoning) -> pd.DataFrame:
    readable = [name for name in table.columns if name not in table.faults]
    parts = (audited_rows(plan, partition) for partition in table.partitions(readable))
    cases = [x for part in parts if part.columns.n for x in _cases(plan, part, reasoning)]
    return pd.concat(cases).sort_index(kind="stable").reset_index(drop=True)


def _cases(plan: Plan, part: Audited, reasoning: Reasoning) -> Iterator[pd.DataFrame]:
    columns, rows, frame = part.columns, part.rows, part.columns.frame
    labels = np.array([*plan.classes.names, None], dtype=object)
    protocol = None if plan.protocol_column else explain(plan.protocol, columns)
    given: dict[str, Any] = {"protocol_rule": None, "protocol_reason": None}
    if protocol is not None:
        given["protocol_rule"] = plan.protocol.verdicts(protocol.decisions, columns)["rule"]
        given["protocol_reason"] = reasons(protocol, columns)["reason"]
    for name, said in rows.predictions.items():
        masks = change_masks(rows.protocol, rows.truth, said)
        own: dict[str, Any] = {"model_rule": None, "model_rule_outcome": None, "similarity": np.nan}
        if (rules := reasoning.rules(name)) is not None:
            view = rules.view(frame, plan.source) if name in plan.supplied else columns
            found = explain(rules, view)
            own["model_rule"] = reasons(found, view)["reason"]
            own["model_rule_outcome"] = labels[class_codes(found, plan.classes)]
            if protocol is not None:
                own["similarity"] = reasoning.likeness.compare(protocol, found).by_row()[:, 0]
        cases = {
            "row": frame.index,
            "model": name,
            "truth": labels[rows.truth],
            "protocol": labels[rows.protocol],
            **given,
            "prediction": labels[said],
            "risk": rows.risks.get(name, np.nan),
            "change": np.select(list(masks.values()), list(masks), ""),
            **own,
        }
        data = frame.rename(columns={x: f"{x} (data)" for x in frame if str(x).lower() in cases})
        yield pd.concat([pd.DataFrame(cases, index=frame.index), data], axis=1)
