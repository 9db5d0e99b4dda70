"""The area under the ROC curve, with DeLong's variance, widened where patients repeat."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from clinaudit.adherence.risks.distribution import Points, Risks
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.stats import Estimate, from_replicates, make_estimate, undefined
from clinaudit.stats.contingency import Floats
from clinaudit.stats.intervals import Z, wilson

ONE_CLASS = "it needs patients with and without the outcome"


def roc_auc(risks: Risks) -> Estimate:
    """The chance that a case has a higher risk than a non-case; a tie counts half."""
    fewest = min(risks.patients(0), risks.patients(1))
    if fewest == 0:
        return undefined(ONE_CLASS, n=int(risks.points.count.sum()))
    area, _ = _area(risks.points)
    return _bounded(area, risks, lambda points: _area(points)[1], fewest)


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
    (area, influence), (other, other_influence) = _area(a.points), _area(b.points)
    value = area - other
    half = Z * math.sqrt(_variance(a, lambda _: influence - other_influence, fewest))
    if half == 0:
        return from_replicates(value, [], "", n=fewest, bounds=(-1, 1)) | {"n": n}
    return make_estimate(value, max(value - half, -1.0), min(value + half, 1.0), n=n)


def class_aucs(
    truth: NDArray[Any], probabilities: Floats, patients: NDArray[Any] | None, *, seed: int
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
    areas, influences = zip(*(_area(risks.points) for risks in classes), strict=True)
    influence = np.mean(influences, axis=0)
    fewest = min(risks.patients(1) for risks in classes)
    return _bounded(float(np.mean(areas)), classes[0], lambda _: influence, fewest), by_class


def _area(points: Points) -> tuple[float, Floats]:
    """The area, and how far one row of each entry moves it."""
    case = points.truth == 1
    rank = np.unique(points.risk, return_inverse=True)[1]
    cases, others = (np.bincount(rank, points.count * side) for side in (case, ~case))
    n_cases, n_others = cases.sum(), others.sum()
    below = (others.cumsum() - others / 2) / n_others
    above = 1 - (cases.cumsum() - cases / 2) / n_cases
    area = float(cases @ below / n_cases)
    return area, np.where(case, (below[rank] - area) / n_cases, (above[rank] - area) / n_others)


def _variance(risks: Risks, influence: Callable[[Points], Floats], fewest: int) -> float:
    """With a t factor for the ``fewest`` patients of any class; 0 if there is none to be had."""
    variance = float(risks.points.count @ influence(risks.points) ** 2)
    if fewest < 2 or variance < 1e-24:
        return 0.0
    few = fewest / (fewest - 1) * float(stdtrit(fewest - 1, 0.975) / Z) ** 2
    n = risks.points.count.sum()
    return variance * few * risks.design_effect(lambda points: n * influence(points))


def _bounded(
    area: float, risks: Risks, influence: Callable[[Points], Floats], fewest: int
) -> Estimate:
    """Wilson's interval at the number of trials that has the area's variance."""
    variance = _variance(risks, influence, fewest)
    trials = area * (1 - area) / variance if variance else fewest
    return make_estimate(area, *wilson(area, trials), n=int(risks.points.count.sum()))
