"""How many patients were followed to the horizon, and how to read weighted estimates."""

from markupsafe import Markup

from clinaudit.findings.audit.wording import Counted, event, horizon, unit
from clinaudit.report.html import render
from clinaudit.results.audit_follow_up import AuditedFollowUp


def section(data: Counted, outcome: AuditedFollowUp | None = None) -> Markup:
    """Nothing for a plain outcome. A pool has no ``outcome`` of its own."""
    if "censored" not in data["cohort"]:
        return Markup()
    return render(
        "audit_follow_up.html",
        cohort=data["cohort"],
        unit=unit(data["cohort"]),
        event=event(data),
        horizon=horizon(data),
        risk=outcome and outcome["risk"],
        worth=outcome and outcome["worth"],
    )
