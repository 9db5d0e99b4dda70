"""Every figure that needs a model's risks, and not only its decisions."""

from __future__ import annotations

from typing import Any

from clinaudit.adherence.decisions.deployment import THRESHOLDS, net_benefits
from clinaudit.adherence.risks.calibration import calibration
from clinaudit.adherence.risks.discrimination import auc_difference, class_aucs, roc_auc
from clinaudit.adherence.risks.distribution import Risks, RiskTally
from clinaudit.stats.contingency import Cells

__all__ = ["RiskTally", "auc_difference", "class_aucs", "risk_figures"]


def risk_figures(tally: RiskTally, *, seed: int) -> dict[str, Any]:
    """The ROC area, calibration and a row for each threshold, on the rows that have a risk."""
    risks = tally.risks(seed)
    return {
        "roc_auc": roc_auc(risks),
        "calibration": calibration(risks) | {"missing": tally.missing, "binned": not tally.columns},
        "thresholds": _thresholds(risks),
    }


def _thresholds(risks: Risks) -> list[dict[str, Any]]:
    """What the model would do if it called every risk at or above each threshold positive."""
    points = risks.by_patient or risks.points
    if len(points.count) == 0:
        return []
    cells = Cells.count(
        {"step": points.step, "truth": points.truth, "protocol": points.protocol},
        counts=points.count,
        patients=None if risks.by_patient is None else points.lot,
        seed=risks.seed,
    )
    case, right = cells["truth"] == 1, cells["protocol"] == cells["truth"]
    wrong = (cells["protocol"] >= 0) & ~right
    rows = []
    for step, threshold in enumerate(THRESHOLDS):
        called = cells["step"] > step
        hit = called == case
        rows.append(
            {
                "threshold": threshold,
                "relative_accuracy": cells.proportion(hit, right, "the protocol gets nobody right"),
                "fixed": cells.proportion(hit, wrong, "the protocol gets nobody wrong"),
                "sensitivity": cells.proportion(hit, case, "nobody has the outcome"),
                "specificity": cells.proportion(hit, ~case, "everybody has the outcome"),
                "net_benefit": net_benefits(cells, called, (threshold,))[0],
            }
        )
    return rows
