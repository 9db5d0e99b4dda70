"""The ROC area and calibration of a model's risks within each subgroup."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from clinaudit.adherence.risks.calibration import group_calibration
from clinaudit.adherence.risks.censored import CensoredRisks
from clinaudit.adherence.risks.discrimination import roc_auc
from clinaudit.adherence.risks.distribution import Risks
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.adherence.streaming.weighted_counts import members
from clinaudit.results.audit_decisions import GroupFigures


def add_group_risks(
    groups: Mapping[str, GroupFigures], membership: pd.Series, rows: Rows, model: str, *, seed: int
) -> None:
    """Complete the figures of one grouping, given the name of each row's group."""
    risk = rows.risks[model]
    for figures, group in zip(groups.values(), members(membership, list(groups)), strict=True):
        inside = group[~np.isnan(risk[group])]
        if rows.time is not None:
            censored = CensoredRisks.at(rows, risk, inside)
            figures["performance"]["roc_auc"] = censored.roc_auc()
            figures["calibration"] = censored.in_the_large()
            continue
        patients = None if rows.patients is None else rows.patients[inside]
        risks = Risks.exact(risk[inside], rows.truth[inside], rows.protocol[inside], patients, seed)
        figures["performance"]["roc_auc"] = roc_auc(risks)
        figures["calibration"] = group_calibration(risks)
