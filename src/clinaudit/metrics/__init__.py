"""Each metric defined once, from counts. Internal."""

from clinaudit.metrics.metric import Decisions, Family, Metric, MetricEstimates, ratio
from clinaudit.metrics.registry import all_metrics, count_metrics, get_metric
from clinaudit.metrics.tables import count_table, performance, table_value

__all__ = [
    "Decisions",
    "Family",
    "Metric",
    "MetricEstimates",
    "all_metrics",
    "count_metrics",
    "count_table",
    "get_metric",
    "performance",
    "ratio",
    "table_value",
]
