"""The conclusions of an audit. Within a severity, they come in the order of the calls below."""

from clinaudit.findings.audit import (
    cases,
    deployment,
    failures,
    groups,
    inputs,
    ranking,
    reasons,
    remedies,
    risks,
    scores,
)
from clinaudit.findings.audit.wording import Counted, unit
from clinaudit.findings.remedy import applied_findings
from clinaudit.results import Finding
from clinaudit.results.audit import AuditData


def findings(data: AuditData) -> list[Finding]:
    """Doubts about the input come before any figure, and the cases before the other figures."""
    found = [
        *inputs.findings(data),
        *applied_findings(data.get("remedy"), unit(data["cohort"])),
        *cases.findings(data),
        *groups.findings(data),
        *reasons.findings(data),
        *risks.findings(data),
        *scores.findings(data),
        *ranking.findings(data),
        *failures.findings(data),
        *deployment.findings(data),
    ]
    return [*found, *remedies.pointers(data, found)]


def count_findings(data: Counted) -> list[Finding]:
    """The findings that follow from counts alone, which a pool of audits has too."""
    return [x for topic in (cases, groups, ranking, deployment) for x in topic.findings(data)]
