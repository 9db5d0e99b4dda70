"""What becomes of the events, and what the alerts cost, when a model replaces a protocol."""

from collections.abc import Iterator

from clinaudit.findings.alerts import burden, coverage, events
from clinaudit.results import Finding
from clinaudit.results.alerts import AlertsData


def findings(data: AlertsData) -> Iterator[Finding]:
    """Lost events come first within each severity."""
    yield from events.faults(data)
    yield from burden.faults(data)
    yield from coverage.faults(data)
    yield from events.context(data)
    yield from burden.context(data)
