"""What `monitor` returns."""

from clinaudit.results import Result
from clinaudit.results.monitor import MonitorData


class MonitorResult(Result[MonitorData]):
    """The figures of `monitor`."""

    KIND = "monitor"
