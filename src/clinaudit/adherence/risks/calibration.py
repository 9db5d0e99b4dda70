"""Whether risks mean what they say: the curve, intercept, slope and Brier score."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
from scipy.special import expit

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.risks.discrimination import ONE_CLASS
from clinaudit.adherence.risks.distribution import Risks
from clinaudit.adherence.streaming.risk_counts import RiskTable
from clinaudit.results.audit_risks import Calibration, CalibrationPoint, GroupCalibration
from clinaudit.stats import Estimate, make_estimate, proportion, undefined
from clinaudit.stats.intervals import Z, wilson

GROUPS = 10
ROWS_A_GROUP = 20


def calibration(risks: Risks, *, missing: int = 0, binned: bool = False) -> Calibration:
    """The calibration of the rows that are not `missing` a risk.

    Risks of exactly 0 or 1 have no log odds, so the intercept and slope leave them out.

    `certain` counts them, and `certain_wrong` those that the outcome contradicts.
    `brier_baseline` is the score of giving everyone the cohort's share of cases.
    """
    table = risks.table
    certain = ~_has_log_odds(table)
    n, cases = int(table.count.sum()), float(table.count @ table.truth)
    return {
        "n": n,
        "certain": int(table.count[certain].sum()),
        "certain_wrong": int(table.count[certain & (table.risk != table.truth)].sum()),
        "curve": _curve(risks),
        "intercept": _coefficient(risks, slope=False),
        "slope": _coefficient(risks, slope=True),
        "brier": _brier(risks),
        "brier_baseline": cases / n * (1 - cases / n) if n else None,
        "missing": missing,
        "binned": binned,
    }


def group_calibration(risks: Risks) -> GroupCalibration:
    """The mean risk beside the share of cases, with the intercept and slope."""
    n = int(risks.table.count.sum())
    whole = _band(risks, 0, np.inf) if n else None
    return {
        "n": n,
        "risk": whole["risk"] if whole else None,
        "observed": whole["observed"] if whole else undefined("every risk is missing", k=0, n=0),
        "intercept": _coefficient(risks, slope=False),
        "slope": _coefficient(risks, slope=True),
    }


def _curve(risks: Risks) -> list[CalibrationPoint]:
    """Mean risk and observed share in groups of about equal size; equal risks stay together."""
    table = risks.table
    distinct, rank = np.unique(table.risk, return_inverse=True)
    edges = band_edges(distinct, np.bincount(rank, table.count), table.count.sum())
    return [_band(risks, low, high) for low, high in pairwise(edges)]


def band_edges(distinct: Floats, sizes: Floats | Codes, known: float) -> list[float]:
    """Where the curve's groups start, from the rows at each risk and those of `known` outcome."""
    groups = int(np.clip(known // ROWS_A_GROUP, 2, GROUPS))
    group = ((sizes.cumsum() - sizes / 2) * groups / (sizes.sum() or 1)).astype(int)
    return [*distinct[np.flatnonzero(np.diff(group, prepend=-1))], np.inf]


def _band(risks: Risks, low: float, high: float) -> CalibrationPoint:
    def inside(table: RiskTable) -> Mask:
        return (low <= table.risk) & (table.risk < high)

    count = risks.table.count * inside(risks.table)
    effect = risks.design_effect(lambda table: table.truth, inside)
    return {
        "risk": float(count @ risks.table.risk / count.sum()),
        "observed": proportion(float(count @ risks.table.truth), count.sum(), design_effect=effect),
    }


def _brier(risks: Risks) -> Estimate:
    """Wilson's interval at the number of trials that has the mean's variance."""

    def errors(table: RiskTable) -> Floats:
        return (table.risk - table.truth) ** 2

    count, error = risks.table.count, errors(risks.table)
    n = int(count.sum())
    if n == 0:
        return undefined("every risk is missing", n=0)
    score = float(count @ error) / n
    spread = float(count @ (error - score) ** 2) / n
    varies = spread > 1e-24 and risks.patients(0) and risks.patients(1)
    trials = (n - 1) * score * (1 - score) / spread if varies else n
    return make_estimate(score, *wilson(score, trials / risks.design_effect(errors)), n=n)


def _has_log_odds(table: RiskTable) -> Mask:
    return np.isfinite(table.log_odds)


def _coefficient(risks: Risks, *, slope: bool) -> Estimate:
    """From a logistic regression on the log odds; for the intercept, their slope is held at 1."""
    table = risks.table
    count = table.count * _has_log_odds(table)
    n = int(count.sum())
    if reason := why_no_fit(table, slope):
        return undefined(reason, n=n)

    def regressors(table: RiskTable) -> tuple[Floats, Floats]:
        x = np.where(_has_log_odds(table), table.log_odds, 0.0)
        ones = np.ones_like(x)
        return (np.column_stack([ones, x]), 0 * x) if slope else (ones[:, None], x)

    fit = fit_logistic(*regressors(table), table.truth, count)
    if fit is None:
        return undefined("the regression does not converge", n=n)
    coefficients, covariance = fit

    def influence(table: RiskTable) -> Floats:
        design, offset = regressors(table)
        residuals = table.truth - expit(design @ coefficients + offset)
        return n * residuals * (design @ covariance[-1])

    # Wald's interval, widened by the clustering of the rows' influence on the coefficient.
    value = float(coefficients[-1])
    half = Z * math.sqrt(covariance[-1, -1] * risks.design_effect(influence, _has_log_odds))
    return make_estimate(value, value - half, value + half, n=n)


def why_no_fit(table: RiskTable, slope: bool) -> str | None:
    """Why the intercept, or the `slope`, cannot be estimated; None if it can."""
    usable = _has_log_odds(table)
    if not usable.any():
        return "no risk lies between 0 and 1"
    cases, others = (table.log_odds[usable & (table.truth == code)] for code in (1, 0))
    if len(cases) == 0 or len(others) == 0:
        return ONE_CLASS + ("" if usable.all() else " among risks between 0 and 1")
    if slope and np.ptp(table.log_odds[usable]) == 0:
        return "every risk is the same"
    if slope and (cases.min() >= others.max() or others.min() >= cases.max()):
        return "the risks separate the outcomes completely"
    return None


def fit_logistic(
    design: Floats, offset: Floats, truth: Codes, count: Floats, start: Floats | None = None
) -> tuple[Floats, Floats] | None:
    """Coefficients and their covariance by Newton's method, halving any step that overshoots."""

    def loss(coefficients: Floats) -> float:
        linear = design @ coefficients + offset
        return float(count @ (np.logaddexp(0, linear) - truth * linear))

    coefficients = np.zeros(design.shape[1]) if start is None else start
    for _ in range(100):
        fitted = expit(design @ coefficients + offset)
        information = design.T @ (design * (count * fitted * (1 - fitted))[:, None])
        if np.linalg.matrix_rank(information) < len(coefficients):
            return None
        covariance = np.linalg.inv(information)
        step = covariance @ (design.T @ (count * (truth - fitted)))
        if np.abs(step).max() < 1e-8 * (1 + np.abs(coefficients).max()):
            return coefficients + step, covariance
        # A step that moves no log odds by as much as a half cannot overshoot.
        if np.abs(design @ step).max() > 0.5:
            limit = loss(coefficients) * (1 + 1e-12)
            while loss(coefficients + step) > limit:
                step /= 2
        coefficients = coefficients + step
    return None
