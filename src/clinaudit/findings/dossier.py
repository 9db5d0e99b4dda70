"""The findings of a dossier: those of all its evidence, in one ranked list."""

from collections import Counter
from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings import derive, withheld
from clinaudit.findings.finding import low
from clinaudit.results import Finding
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_decisions import PairedMetrics
from clinaudit.results.dossier import DossierData, Evidence, is_audit_or_pool, is_suppressed
from clinaudit.results.pool import ExactPool


def findings(data: DossierData) -> list[Finding]:
    """Each has its `evidence` in its subject.

    Every kind of fault is named once before any is named twice, so that many models with one
    fault cannot crowd another off the first page.
    """
    seen, turns = Counter[tuple[str, ...]](), []
    for name, part in data["evidence"].items():
        for position, finding in enumerate(_with_worse_model(part)):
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
        return [*withheld.findings(part.get("withheld_findings")), notice]
    return part["findings"] if "findings" in part else derive(part)


def _with_worse_model(part: Evidence) -> Iterator[Finding]:
    own = of_evidence(part)
    yield from own
    if "withheld" in part or not is_audit_or_pool(part) or is_suppressed(part):
        return
    if not any(finding["code"] == "worse_model" for finding in own):
        yield from _worse_model(part)


def _worse_model(data: AuditData | ExactPool) -> Iterator[Finding]:
    """The model that is most clearly beaten. It is low, since a worse model may still be sound."""
    beaten = [loss for pair in data["comparisons"] if (loss := _beaten(pair))]
    if not beaten:
        return
    _, worse, better = max(beaten)
    found, cleared = (
        [text.percent(data["models"][x]["performance"][key]["value"]) for x in (worse, better)]
        for key in ("sensitivity", "specificity")
    )
    others = list(dict.fromkeys(name for _, name, _ in beaten if name != worse))
    more = f" Another model clearly beats {len(others)} more of them." if others else ""
    yield low(
        "worse_model",
        f"{text.named(worse)} does clearly worse than {text.named(better)} on the same patients: "
        f"it finds {found[0]} of cases against {found[1]}, and clears {cleared[0]} of non-cases "
        f"against {cleared[1]}.{more}",
        model=worse,
    )


def _beaten(pair: PairedMetrics) -> tuple[float, str, str] | None:
    """By how much, which model and by which: worse for cases or non-cases, and better for neither."""
    gaps = [pair["performance"][key] for key in ("sensitivity", "specificity")]
    sides = {text.side(gap) for gap in gaps} - {0}
    total = sum(gap["value"] or 0.0 for gap in gaps)
    if len(sides) != 1 or total * min(sides) <= 0:
        return None
    names = pair["first"], pair["second"]
    return (-total, *names) if total < 0 else (total, names[1], names[0])
