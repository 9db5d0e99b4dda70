"""A model's risks against the protocol's score, paired on the rows that have both."""

from dataclasses import replace

import numpy as np

from clinaudit._typing import Floats
from clinaudit.adherence.decisions.deployment import net_benefits
from clinaudit.adherence.risks.calibration import calibration
from clinaudit.adherence.risks.censored import CensoredRisks
from clinaudit.adherence.risks.discrimination import auc_difference, roc_auc
from clinaudit.adherence.risks.distribution import Risks
from clinaudit.adherence.streaming.risk_counts import THRESHOLDS
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.results.audit_risks import Calibration
from clinaudit.results.audit_scores import PairedBenefit, VersusScore
from clinaudit.stats import Estimate, mean_of

MODEL, PROTOCOL = "model", "protocol"


def score_auc(rows: Rows, values: Floats, seed: int) -> Estimate:
    """The ROC AUC of a score, on all the rows that have it."""
    rows = _having(rows, {PROTOCOL: _as_ranks(values)})
    if rows.time is not None:
        return CensoredRisks.of(rows, rows.risks[PROTOCOL]).roc_auc()
    return roc_auc(_risks(rows, PROTOCOL, seed))


def versus_score(rows: Rows, model: str, values: Floats, is_risk: bool, seed: int) -> VersusScore:
    """Ranking for any score; calibration and net benefit too for one that is a risk."""
    theirs = values if is_risk else _as_ranks(values)
    rows = _having(rows, {MODEL: rows.risks[model], PROTOCOL: theirs})
    is_risk = is_risk and len(rows.truth) > 0
    figures = _plain(rows, is_risk, seed) if rows.time is None else _censored(rows, is_risk)
    if is_risk and (rows.censoring is None or rows.censoring.reaches_horizon):
        figures["net_benefit"] = _net_benefits(rows, seed)
    return figures


def _plain(rows: Rows, is_risk: bool, seed: int) -> VersusScore:
    ours, protocols = (_risks(rows, name, seed) for name in (MODEL, PROTOCOL))
    figures: VersusScore = {
        "n": len(rows.truth),
        "roc_auc": {
            "model": roc_auc(ours),
            "protocol": roc_auc(protocols),
            "difference": auc_difference(rows, MODEL, PROTOCOL, seed=seed),
        },
    }
    if is_risk:
        gap = _brier_difference(rows, seed)
        _add_calibration(figures, calibration(ours), calibration(protocols), gap)
    return figures


def _censored(rows: Rows, is_risk: bool) -> VersusScore:
    ours, protocols = (CensoredRisks.of(rows, rows.risks[name]) for name in (MODEL, PROTOCOL))
    figures: VersusScore = {
        "n": len(rows.truth),
        "roc_auc": {
            "model": ours.roc_auc(),
            "protocol": protocols.roc_auc(),
            "difference": ours.auc_minus(protocols),
        },
    }
    if is_risk:
        gap = ours.brier_minus(protocols)
        _add_calibration(figures, ours.calibration(), protocols.calibration(), gap)
    return figures


def _add_calibration(
    figures: VersusScore, ours: Calibration, theirs: Calibration, brier_gap: Estimate
) -> None:
    figures["calibration"] = {"model": ours, "protocol": theirs}
    figures["brier"] = {
        "model": ours["brier"],
        "protocol": theirs["brier"],
        "difference": brier_gap,
    }


def _as_ranks(values: Floats) -> Floats:
    """The same order and ties between 0 and 1, where the figures of risks can take them."""
    known = ~np.isnan(values)
    ranks = np.full(len(values), np.nan)
    ranks[known] = (np.unique(values[known], return_inverse=True)[1] + 1) / (len(values) + 1)
    return ranks


def _having(rows: Rows, risks: dict[str, Floats]) -> Rows:
    """With only these risks, and only the rows that have them all."""
    known = ~np.isnan(np.sum(list(risks.values()), axis=0))
    return replace(rows, predictions={}, risks=risks).take(np.flatnonzero(known))


def _risks(rows: Rows, name: str, seed: int) -> Risks:
    return Risks.exact(rows.risks[name], rows.truth, rows.protocol, rows.patients, seed)


def _brier_difference(rows: Rows, seed: int) -> Estimate:
    ours, theirs = ((rows.risks[name] - rows.truth) ** 2 for name in (MODEL, PROTOCOL))
    return mean_of(ours - theirs, clusters=rows.patients, bounds=(-1, 1), seed=seed)


def _net_benefits(rows: Rows, seed: int) -> list[PairedBenefit]:
    steps = {k: np.searchsorted(THRESHOLDS, x, side="right") for k, x in rows.risks.items()}
    cells = rows.cells(steps | {"truth": rows.truth}, seed)
    benefits = []
    for step, t in enumerate(THRESHOLDS):
        ours, theirs = cells[MODEL] > step, cells[PROTOCOL] > step
        benefits.append(
            PairedBenefit(
                threshold=t,
                model=net_benefits(cells, ours, [t])[0],
                protocol=net_benefits(cells, theirs, [t])[0],
                difference=net_benefits(cells, ours, [t], theirs)[0],
            )
        )
    return benefits
