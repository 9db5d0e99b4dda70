"""What `alerts` returns."""

from clinaudit.results import Result
from clinaudit.results.alerts import AlertsData


class AlertsResult(Result[AlertsData]):
    """The figures of `alerts`."""

    KIND = "alerts"
