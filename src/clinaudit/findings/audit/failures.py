"""Where each model's new errors gather."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.audit.cases import blanket_faults
from clinaudit.findings.finding import low
from clinaudit.results import Finding
from clinaudit.results.audit import AuditData


def findings(data: AuditData) -> Iterator[Finding]:
    """Each model's clearest confirmed rule. It tells where to look, and is no fault of its own."""
    places: list[str] = []
    blanket = blanket_faults(data)
    for name, model in data["models"].items():
        confirmed = [rule for rule in model["failures"]["rules"] if rule["confirmed"]]
        if confirmed and name not in blanket:
            rule = min(confirmed, key=lambda rule: rule["p_adjusted"])
            places.append(
                f"{'those' if places else 'The new errors'} of {text.named(name)} "
                f"{'' if places else 'are commonest '}where {rule['if']} "
                f"({text.percent(rule['newly_wrong']['value'])} there, against "
                f"{text.percent(rule['rest']['value'])} elsewhere)"
            )
    if places:
        yield low("errors_gather", "; ".join(places) + ".")
