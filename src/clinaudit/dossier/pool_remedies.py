"""Which sites' audits are under the same remedy, and what it did at all of them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import cast

from clinaudit.errors import quoted
from clinaudit.findings.remedy import in_words
from clinaudit.results.audit import AuditData
from clinaudit.results.pool import ExactPool
from clinaudit.results.remedy import AppliedRemedy, AppliedSteps, RemedySteps


def steps_of(audit: AuditData | ExactPool) -> dict[str, RemedySteps]:
    """What each model's remedy does, without any count of patients."""
    applied = audit["remedy"]["models"] if "remedy" in audit else {}
    return {
        name: cast(RemedySteps, {k: x for k, x in own.items() if k in RemedySteps.__annotations__})
        for name, own in applied.items()
    }


def mismatch(first: AuditData, second: AuditData, models: Collection[str]) -> str:
    """How the remedies of these models differ, as the end of a sentence; "" if none does."""
    ours, theirs = steps_of(first), steps_of(second)
    for name in models:
        if (one := ours.get(name)) != (other := theirs.get(name)):
            a, b = (in_words(x) if x else "none" for x in (one, other))
            how = f"{a} against {b}" if a != b else f"{a}, but fitted differently,"
            return f"{how} for {quoted(name)}"
    return ""


def added(audits: Sequence[AuditData], models: Collection[str]) -> AppliedRemedy | None:
    """The sites' common remedy with its counts added up. A doubt at one site holds for all."""
    shared = {name: x for name, x in steps_of(audits[0]).items() if name in models}
    if not shared:
        return None
    applied = [audit["remedy"] for audit in audits]

    def total(name: str) -> AppliedSteps:
        at_sites = [x["models"][name] for x in applied]
        return {
            **shared[name],
            "same_data": any(x["same_data"] for x in at_sites),
            "overruled": sum(x["overruled"] for x in at_sites),
            "referred": sum(x["referred"] for x in at_sites),
            "referred_cases": sum(x["referred_cases"] for x in at_sites),
            "referred_non_cases": sum(x["referred_non_cases"] for x in at_sites),
        }

    return {
        **applied[0],
        "same_protocol": all(x["same_protocol"] for x in applied),
        "models": {name: total(name) for name in shared},
    }
