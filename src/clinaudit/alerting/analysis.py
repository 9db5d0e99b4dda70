"""Audits early-warning models by event."""

from clinaudit.alerting.result import AlertsResult


def alerts(data: object) -> AlertsResult:
    """Audits early-warning models by event."""
    raise NotImplementedError
