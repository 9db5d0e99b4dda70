"""Every figure that needs a model's risks, and not only its decisions."""

from __future__ import annotations

import numpy as np
from typing_extensions import TypedDict

from clinaudit.adherence.decisions.deployment import net_benefits
from clinaudit.adherence.risks.calibration import calibration
from clinaudit.adherence.risks.censored import CensoredRisks
from clinaudit.adherence.risks.discrimination import roc_auc
from clinaudit.adherence.risks.distribution import Risks
from clinaudit.adherence.streaming.risk_counts import THRESHOLDS, RiskCounts, threshold_steps
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.metrics import Decisions, get_metric
from clinaudit.metrics.estimates import estimate
from clinaudit.results.audit_risks import Calibration, ThresholdFigures
from clinaudit.stats import Estimate
from clinaudit.stats.contingency import Cells


class RiskEstimates(TypedDict):
    """The figures of one model's risks."""

    roc_auc: Estimate
    calibration: Calibration
    thresholds: list[ThresholdFigures]


def risk_figures(counts: RiskCounts, *, seed: int) -> RiskEstimates:
    """The ROC area, calibration and a row for each threshold, on the rows that have a risk."""
    risks, binned = Risks.of(counts, seed), not counts.columns
    return {
        "roc_auc": roc_auc(risks),
        "calibration": calibration(risks, missing=counts.missing, binned=binned),
        "thresholds": _thresholds(risks),
    }


def censored_risk_figures(rows: Rows, model: str, *, seed: int) -> RiskEstimates:
    """The same for a time to an event, from every row."""
    missing = np.isnan(rows.risks[model])
    rows = rows.take(np.flatnonzero(~missing)) if missing.any() else rows
    risks = CensoredRisks.of(rows, rows.risks[model])
    thresholds = []
    if risks.censoring.reaches_horizon:
        keys = {"step": threshold_steps(risks.risk), "truth": rows.truth, "protocol": rows.protocol}
        cells = rows.cells(keys, seed)
        thresholds = [_at_threshold(cells, step) for step in range(len(THRESHOLDS))]
    return {
        "roc_auc": risks.roc_auc(),
        "calibration": risks.calibration(missing=int(missing.sum())),
        "thresholds": thresholds,
    }


def _thresholds(risks: Risks) -> list[ThresholdFigures]:
    """What the model would do if it called every risk at or above each threshold positive."""
    table = risks.by_patient or risks.table
    if len(table.count) == 0:
        return []
    cells = Cells.count(
        {"step": table.step, "truth": table.truth, "protocol": table.protocol},
        counts=table.count,
        patients=None if risks.by_patient is None else table.cluster,
        seed=risks.seed,
    )
    return [_at_threshold(cells, step) for step in range(len(THRESHOLDS))]


def _at_threshold(cells: Cells, step: int) -> ThresholdFigures:
    d = Decisions(cells["truth"], cells["protocol"], 1 * (cells["step"] > step), 2, 1)
    protocol_wrong = (d.protocol >= 0) & ~d.protocol_correct
    return {
        "threshold": THRESHOLDS[step],
        "relative_accuracy": estimate(get_metric("relative", "accuracy"), d, cells),
        "fixed": cells.proportion(d.correct, protocol_wrong, "the protocol gets nobody wrong"),
        "sensitivity": estimate(get_metric("performance", "sensitivity"), d, cells),
        "specificity": estimate(get_metric("performance", "specificity"), d, cells),
        "net_benefit": net_benefits(cells, d.flagged, [THRESHOLDS[step]])[0],
    }
