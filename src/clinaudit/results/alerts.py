"""The JSON of `alerts`."""

from clinaudit.results.criteria import Judged


class AlertsData(Judged):
    """The figures of `alerts`."""
