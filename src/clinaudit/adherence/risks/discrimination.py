"""The area under the ROC curve, with DeLong's variance, widened where patients repeat."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from clinaudit._typing import Codes, Floats
from clinaudit.adherence.risks.distribution import Risks
from clinaudit.adherence.streaming.risk_counts import RiskTable
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.metrics import get_metric
from clinaudit.stats import Estimate, from_replicates, make_estimate, undefined
from clinaudit.stats.intervals import Z, wilson

ONE_CLASS = get_metric("performance", "roc_auc").reason


def roc_auc(risks: Risks) -> Estimate:
    """The chance that a case has a higher risk than a non-case; a tie counts half."""
    fewest = min(risks.patients(0), risks.patients(1))
    if fewest == 0:
        return undefined(ONE_CLASS, n=int(risks.table.count.sum()))
    area, _ = _delong(risks.table)
    return _with_interval(area, risks, lambda table: _delong(table)[1], fewest)


def auc_difference(rows: Rows, first: str, second: str, *, seed: int) -> Estimate:
    """The first model's area minus the second's, paired on the rows where both give a risk."""
    both = ~np.isnan(rows.risks[first] + rows.risks[second])
    patients = None if rows.patients is None else rows.patients[both]
    a, b = (
        Risks.exact(rows.risks[name][both], rows.truth[both], rows.protocol[both], patients, seed)
        for name in (first, second)
    )
    n, fewest = int(both.sum()), min(a.patients(0), a.patients(1))
    if fewest == 0:
        return undefined(ONE_CLASS, n=n)
    (area, influence), (other, other_influence) = _delong(a.table), _delong(b.table)
    value = area - other
    half = Z * math.sqrt(_delong_variance(a, lambda _: influence - other_influence, fewest))
    if half == 0:
        return from_replicates(value, [], "", n=fewest, bounds=(-1, 1)) | {"n": n}
    return make_estimate(value, max(value - half, -1.0), min(value + half, 1.0), n=n)


def class_aucs(
    truth: Codes, probabilities: Floats, patients: Codes | None, *, seed: int
) -> tuple[Estimate, list[Estimate]]:
    """The mean area, and each class's against all others, from rows × classes probabilities."""
    known = ~np.isnan(probabilities).any(axis=1)
    truth, patients = truth[known], None if patients is None else patients[known]
    classes = [
        Risks.exact(risk, (truth == code).astype(int), truth, patients, seed)
        for code, risk in enumerate(probabilities[known].T)
    ]
    by_class = [roc_auc(risks) for risks in classes]
    if any(area["value"] is None for area in by_class):
        return undefined("a class never occurs", n=len(truth)), by_class
    areas, influences = zip(*(_delong(risks.table) for risks in classes), strict=True)
    influence = np.mean(influences, axis=0)
    fewest = min(risks.patients(1) for risks in classes)
    return _with_interval(float(np.mean(areas)), classes[0], lambda _: influence, fewest), by_class


def _delong(table: RiskTable) -> tuple[float, Floats]:
    """The area, and each entry's influence on it (DeLong, DeLong and Clarke-Pearson 1988)."""
    case = table.truth == 1
    rank = np.unique(table.risk, return_inverse=True)[1]
    cases, others = (np.bincount(rank, table.count * side) for side in (case, ~case))
    n_cases, n_others = cases.sum(), others.sum()
    below = (others.cumsum() - others / 2) / n_others
    above = 1 - (cases.cumsum() - cases / 2) / n_cases
    area = float(cases @ below / n_cases)
    return area, np.where(case, (below[rank] - area) / n_cases, (above[rank] - area) / n_others)


def _delong_variance(risks: Risks, influence: Callable[[RiskTable], Floats], fewest: int) -> float:
    """With a t factor for the `fewest` patients of any class; 0 if there is none to be had."""
    variance = float(risks.table.count @ influence(risks.table) ** 2)
    if fewest < 2 or variance < 1e-24:
        return 0.0
    small_sample = fewest / (fewest - 1) * float(stdtrit(fewest - 1, 0.975) / Z) ** 2
    n = risks.table.count.sum()
    return variance * small_sample * risks.design_effect(lambda table: n * influence(table))


def _with_interval(
    area: float, risks: Risks, influence: Callable[[RiskTable], Floats], fewest: int
) -> Estimate:
    """Wilson's interval at the number of trials that has the area's variance."""
    variance = _delong_variance(risks, influence, fewest)
    trials = area * (1 - area) / variance if variance else fewest
    return make_estimate(area, *wilson(area, trials), n=int(risks.table.count.sum()))
