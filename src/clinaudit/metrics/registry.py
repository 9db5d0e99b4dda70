"""Every metric, each defined once. To add one, add an entry to `METRICS`.

Audits, their groups, studies, comparisons, pooled results and all reports read this list.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from clinaudit._typing import Floats
from clinaudit.metrics.metric import Decisions, Family, Metric, ratio


def _f1(d: Decisions, counts: Floats) -> Floats:
    return ratio(2 * (counts @ (d.case & d.flagged)), counts @ d.case + counts @ d.flagged)


def _balanced_accuracy(d: Decisions, counts: Floats) -> Floats:
    return get_metric("performance", "sensitivity").value(replace(d, positive=None), counts)


def _mcc(d: Decisions, counts: Floats) -> Floats:
    """Gorodkin's (2004) form, which holds for any number of classes."""
    actual, predicted = (counts @ np.eye(d.classes)[codes] for codes in (d.truth, d.prediction))
    # The pairs of patients in different classes. Summed so, it is exactly 0 for a single class.
    spread = [(x * (x.sum(axis=-1, keepdims=True) - x)).sum(axis=-1) for x in (actual, predicted)]
    covariance = (counts @ d.correct) * actual.sum(axis=-1) - (actual * predicted).sum(axis=-1)
    scale = np.sqrt(spread[0] * spread[1])
    return np.clip(ratio(covariance, np.where(scale > 0, scale, np.nan)), -1, 1)


METRICS = [
    Metric(
        key="accuracy",
        family="relative",
        title="Relative accuracy",
        definition="of those whom the protocol gets right, the share that the model gets right too",
        reason="the protocol gets nobody right",
        proportion=lambda d: (d.correct, d.protocol_correct),
        by_class=False,
    ),
    Metric(
        key="sensitivity",
        family="relative",
        title="Relative sensitivity",
        definition="of the cases that the protocol finds, the share that the model finds too",
        reason="the protocol finds nobody who has the outcome",
        proportion=lambda d: (d.flagged, d.case & d.protocol_correct),
    ),
    Metric(
        key="specificity",
        family="relative",
        title="Relative specificity",
        definition="of those whom the protocol rightly clears, the share that the model clears too",
        reason="the protocol clears nobody who is without the outcome",
        proportion=lambda d: (~d.flagged, ~d.case & d.protocol_cleared),
    ),
    Metric(
        key="accuracy",
        title="Accuracy",
        definition="the share of all decisions that match the true outcome",
        reason="there are no patients",
        proportion=lambda d: (d.correct, d.everyone),
        by_class=False,
    ),
    Metric(
        key="sensitivity",
        title="Sensitivity",
        definition="of those with the condition, the share found",
        reason="nobody has the outcome",
        proportion=lambda d: (d.flagged, d.case),
    ),
    Metric(
        key="specificity",
        title="Specificity",
        definition="of those without the condition, the share cleared",
        reason="everybody has the outcome",
        proportion=lambda d: (~d.flagged, ~d.case),
    ),
    Metric(
        key="precision",
        title="Precision",
        definition="of those flagged, the share with the condition",
        reason="the model never gives the outcome",
        proportion=lambda d: (d.case, d.flagged),
    ),
    Metric(
        key="f1",
        title="F1",
        definition="precision and sensitivity in one figure, from 0 to 1",
        reason="the outcome never occurs and is never given",
        formula=_f1,
        headline=False,
        style="fine",
    ),
    Metric(
        key="balanced_accuracy",
        title="Balanced accuracy",
        definition="the share found of each outcome, averaged over the outcomes",
        reason="a class never occurs",
        formula=_balanced_accuracy,
        headline=False,
        by_class=False,
    ),
    Metric(
        key="mcc",
        title="MCC",
        definition="Matthews' correlation of decisions with the truth; 0 is chance",
        reason="the truth or the predictions have only one class",
        formula=_mcc,
        headline=False,
        by_class=False,
        bounds=(-1, 1),
        style="fine",
    ),
    Metric(
        key="roc_auc",
        title="ROC AUC",
        definition="how often a case gets a higher risk than a non-case; 0.5 is chance",
        reason="it needs patients with and without the outcome",
        style="fine",
    ),
]


def all_metrics(family: Family | None = None) -> list[Metric]:
    """The metrics of one family or of both, in the order in which reports show them."""
    return [metric for metric in METRICS if family in (None, metric.family)]


def count_metrics(family: Family | None = None) -> list[Metric]:
    """Those of `all_metrics` that follow from counts of decisions, without risks."""
    return [metric for metric in all_metrics(family) if metric.proportion or metric.formula]


def get_metric(family: str, key: str) -> Metric:
    """The metric that results store under these keys; KeyError if there is none."""
    return {metric.key: metric for metric in METRICS if metric.family == family}[key]
