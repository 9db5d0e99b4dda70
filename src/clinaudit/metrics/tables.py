"""Metrics from dense tables of counts, for any number of tables at once."""

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.metrics.metric import Decisions, Metric
from clinaudit.metrics.registry import count_metrics


def count_table(*codes: Codes, classes: int, weights: Floats | None = None) -> Floats:
    """Counts, or sums of weights, with an axis for each array of codes. A -1 leaves its row out."""
    known = np.min(codes, axis=0) >= 0
    shape = (classes,) * len(codes)
    cell = np.ravel_multi_index([code[known] for code in codes], shape)
    totals = np.bincount(cell, None if weights is None else weights[known], classes ** len(codes))
    return totals.reshape(shape).astype(float)


def table_value(metric: Metric, table: Floats, positive: int | None) -> Floats:
    """A metric from counts shaped (..., truth, protocol, prediction); NaN where undefined.

    The protocol's axis may have one more place, the last, for its abstentions.
    """
    classes = table.shape[-1]
    truth, protocol, prediction = np.indices(table.shape[-3:]).reshape(3, -1)
    protocol[protocol == classes] = -1
    decisions = Decisions(truth, protocol, prediction, classes, positive)
    return metric.value(decisions, table.reshape(*table.shape[:-3], -1))


def performance(confusion: Floats, positive: int | None) -> dict[str, Floats]:
    """Every performance metric, by key, from counts shaped (..., truth, prediction)."""
    table = confusion[..., None, :]
    return {x.key: table_value(x, table, positive) for x in count_metrics("performance")}
