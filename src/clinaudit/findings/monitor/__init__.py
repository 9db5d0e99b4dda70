"""What a monitor found: each change in the order in which it came, then how far it could see."""

from collections.abc import Iterator

from clinaudit.findings.monitor import changes, coverage
from clinaudit.findings.monitor.wording import unit
from clinaudit.findings.remedy import applied_findings
from clinaudit.results import Finding
from clinaudit.results.monitor import MonitorData


def findings(data: MonitorData) -> Iterator[Finding]:
    """The changes come first, so that the earliest leads those of its severity."""
    yield from changes.findings(data)
    yield from coverage.findings(data)
    yield from applied_findings(data.get("remedy"), unit(data))
