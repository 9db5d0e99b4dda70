"""From a result's figures to ranked statements. It is the only place that judges. Internal.

Each kind of result has a module here of the same name, whose `findings(data)` gives the most
telling first. They read only the JSON, so results that were stored without findings get them too.
"""

from collections.abc import Iterable
from importlib import import_module

from clinaudit.results import SEVERITIES, Finding, Stamp


def derive(data: Stamp) -> list[Finding]:
    """A result's findings, most serious first."""
    return ranked(import_module(f"{__name__}.{data['kind']}").findings(data))


def ranked(findings: Iterable[Finding]) -> list[Finding]:
    """Sorted by severity; within one, the order stays."""
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding["severity"]))
