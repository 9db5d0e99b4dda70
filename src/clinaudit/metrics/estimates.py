"""A model's metrics with their intervals, and the paired differences of two models."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.metrics.metric import Decisions, Metric, MetricEstimates
from clinaudit.metrics.registry import count_metrics
from clinaudit.stats import Estimate, from_replicates, undefined
from clinaudit.stats.contingency import Cells


def model_estimates(
    cells: Cells, model: str, classes: int, positive: int | None, *, by_class: bool = False
) -> MetricEstimates:
    """Every metric for a `positive` class, or else averaged over the classes.

    `cells` has the keys `truth`, `protocol` and `model`. With `by_class`, only the metrics that
    take one class against the rest are given.
    """
    decisions = Decisions(cells["truth"], cells["protocol"], cells[model], classes, positive)
    estimates = MetricEstimates(performance={}, relative={})
    for metric in count_metrics():
        if metric.by_class or not by_class:
            estimates[metric.family][metric.key] = estimate(metric, decisions, cells)
    return estimates


def performance_estimates(
    truth: ArrayLike, prediction: ArrayLike, *, patients: ArrayLike | None = None, seed: int = 0
) -> dict[str, Estimate]:
    """Every performance metric of true-or-false decisions, resampling whole `patients`."""
    keys = {"truth": np.asarray(truth, dtype=int), "model": np.asarray(prediction, dtype=int)}
    metrics = count_metrics("performance")
    if len(keys["truth"]) == 0:
        return {x.key: undefined(x.reason, k=0 if x.proportion else None, n=0) for x in metrics}
    cells = Cells.count(keys, patients=patients, seed=seed)
    decisions = Decisions(cells["truth"], np.full_like(cells["truth"], -1), cells["model"], 2, 1)
    return {metric.key: estimate(metric, decisions, cells) for metric in metrics}


def estimate(metric: Metric, decisions: Decisions, cells: Cells) -> Estimate:
    """A metric of the decisions in these cells: a score interval for a proportion, and a
    bootstrap interval for any other."""
    if masks := metric.masks(decisions):
        return cells.proportion(*masks, metric.reason)
    values = metric.value(decisions, cells.weights_and_draws)
    return _resampled(values, cells, metric.why_undefined(decisions.positive), metric.bounds)


def paired_estimates(
    cells: Cells, first: str, second: str, classes: int, positive: int | None
) -> MetricEstimates:
    """The first model's metrics minus the second's, on the same patients."""
    a, b = (
        Decisions(cells["truth"], cells["protocol"], cells[model], classes, positive)
        for model in (first, second)
    )
    estimates = MetricEstimates(performance={}, relative={})
    for metric in count_metrics():
        ours, theirs = metric.masks(a), metric.masks(b)
        if ours and theirs and metric.paired:
            difference = cells.difference(ours[0], theirs[0], ours[1], metric.reason)
        else:
            values = [metric.value(x, cells.weights_and_draws) for x in (a, b)]
            span = metric.bounds[1] - metric.bounds[0]
            reason = metric.why_undefined(positive)
            difference = _resampled(values[0] - values[1], cells, reason, (-span, span))
        estimates[metric.family][metric.key] = difference
    return estimates


def change_masks(protocol: Codes, truth: Codes, prediction: Codes) -> dict[str, Mask]:
    """What becomes of each patient when the model decides in place of the protocol."""
    right, silent, hit = protocol == truth, protocol < 0, prediction == truth
    wrong = ~right & ~silent
    return {
        "kept": right & hit,
        "newly_wrong": right & ~hit,
        "fixed": wrong & hit,
        "still_wrong": wrong & ~hit,
        "uncovered_right": silent & hit,
        "uncovered_wrong": silent & ~hit,
    }


def changes(cells: Cells, model: str, among: Mask | bool = True) -> dict[str, int]:
    """How many patients each of `change_masks` holds."""
    masks = change_masks(cells["protocol"], cells["truth"], cells[model])
    return {name: cells.total(mask & among) for name, mask in masks.items()}


def _resampled(values: Floats, cells: Cells, reason: str, bounds: tuple[float, float]) -> Estimate:
    estimate = from_replicates(values[0], values[1:], reason, n=cells.units(), bounds=bounds)
    return cells.marked(estimate)
