"""The JSON of `monitor`."""

from clinaudit.results.criteria import Judged


class MonitorData(Judged):
    """The figures of `monitor`."""
