"""The conclusions of an audit. Within a severity, they come in the order of the calls below."""

from clinaudit.findings.audit import (
    cases,
    deployment,
    failures,
    follow_up,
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
        *follow_up.doubts(data),
        *applied_findings(data.get("remedy"), unit(data["cohort"])),
        *follow_up.followed(data),
        *cases.findings(data),
        *follow_up.observed_risk(data),
        *groups.findings(data),
        *reasons.findings(data),
        *risks.findings(data),
        *scores.findings(data),
        *ranking.findings(data),
        *failures.findings(data),
        *deployment.findings(data),
    ]
    # No remedy helps a model whose outcome or risks were misread.
    misread = any(x["code"] in follow_up.MISREAD for x in found)
    return found if misread else [*found, *remedies.pointers(data, found)]


def count_findings(data: Counted) -> list[Finding]:
    """The findings that follow from counts alone, which a pool of audits has too."""
    found = [x for topic in (cases, groups, ranking, deployment) for x in topic.findings(data)]
    return [*follow_up.few_followed(data), *follow_up.followed(data), *found]
