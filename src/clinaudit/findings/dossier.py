"""The findings of a dossier: those of all its evidence, in one ranked list."""

from collections import Counter
from typing import cast

from clinaudit.findings import derive, withheld
from clinaudit.findings.finding import low
from clinaudit.results import Finding
from clinaudit.results.dossier import (
    DossierData,
    Evidence,
    Withheld,
)


def findings(data: DossierData) -> list[Finding]:
    """Each has its `evidence` in its subject.

    Every kind of fault is named once before any is named twice, so that many models with one
    fault cannot crowd another off the first page.
    """
    seen, turns = Counter[tuple[str, ...]](), []
    for name, part in data["evidence"].items():
        for position, finding in enumerate(of_evidence(part)):
            kind = name, finding["code"], finding["severity"]
            seen[kind] += 1
            lead = f"{name}: " if len(data["evidence"]) > 1 else ""
            subject = finding["subject"] | {"evidence": name}
            placed: Finding = {**finding, "subject": subject, "text": lead + finding["text"]}
            turns.append(((seen[kind], position), placed))
    return [finding for _, finding in sorted(turns, key=lambda turn: turn[0])]


def of_evidence(part: Evidence) -> list[Finding]:
    """The findings of one piece of evidence, even if it was stored without them."""
    if "withheld" in part:
        notice = low("evidence_withheld", "Withheld, as its small counts cannot be hidden.")
        return [*withheld.findings(cast(Withheld, part).get("withheld_findings")), notice]
    return part["findings"] if "findings" in part else derive(part)
