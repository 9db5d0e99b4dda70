"""Watches a model's inputs and figures, period by period."""

from clinaudit.monitoring.result import MonitorResult


def monitor(data: object) -> MonitorResult:
    """Watches a model's inputs and figures, period by period."""
    raise NotImplementedError
