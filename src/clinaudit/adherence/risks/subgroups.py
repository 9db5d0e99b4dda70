"""The ROC area and calibration of a model's risks within each subgroup."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from clinaudit.adherence.risks.calibration import group_calibration
from clinaudit.adherence.risks.discrimination import roc_auc
from clinaudit.adherence.risks.distribution import Risks
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.results.audit_decisions import GroupFigures
from clinaudit.tables import label_key


def add_group_risks(
    groups: Mapping[str, GroupFigures], membership: pd.Series, rows: Rows, model: str, *, seed: int
) -> None:
    """Complete the figures of one grouping, given the name of each row's group."""
    codes, spellings = pd.factorize(membership)
    keys, risk = [label_key(x) for x in spellings], rows.risks[model]
    known = ~np.isnan(risk)
    for value, figures in groups.items():
        inside = known & np.array([key == label_key(value) for key in keys])[codes]
        patients = None if rows.patients is None else rows.patients[inside]
        risks = Risks.exact(risk[inside], rows.truth[inside], rows.protocol[inside], patients, seed)
        figures["performance"]["roc_auc"] = roc_auc(risks)
        figures["calibration"] = group_calibration(risks)
