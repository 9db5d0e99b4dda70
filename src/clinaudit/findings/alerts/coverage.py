"""Gaps in the scores and the observations, which limit what the comparison can show."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.findings.alerts.wording import length
from clinaudit.findings.audit.cases import MATERIAL, Limit
from clinaudit.findings.finding import medium
from clinaudit.results import Finding
from clinaudit.results.alerts import AlertsData

# Some events always come too soon after admission, and some rows before the first observations.
WIDE_GAP = Limit(seen=0.2, ruled_out=0.1)


def faults(data: AlertsData) -> Iterator[Finding]:
    """Events without a score, rows without a risk, and rows that the protocol cannot decide."""
    events, undecided = data["events"], data["protocol"]["missing_values"]
    if not events["scored"] or WIDE_GAP.passed_by(events["unscored"]):
        why = events["why_unscored"]
        causes = {
            "came before the first score": why["before_first_score"],
            "came longer after the last one": why["after_gap"],
            "belong to encounters that were never scored": why["no_rows"],
        }
        yield medium(
            "unscored_events",
            f"{text.share(events['unscored'])} of the events had no score in the "
            f"{length(data, data['window'])} before, so no threshold could catch them: "
            f"{text.joined(f'{n:,} {cause}' for cause, n in causes.items() if n)}. "
            "The comparison leaves them out.",
        )
    if WIDE_GAP.passed_by(undecided):
        yield medium(
            "protocol_silent",
            f"The protocol lacks a value that it needs in {text.share(undecided)} of the rows, "
            "and raises no alert there. If the ward had those values, the comparison flatters "
            "the model.",
        )
    for name, model in data["models"].items():
        if MATERIAL.passed_by(model["missing_risk"]):
            yield medium(
                "missing_risks",
                f"{text.named(name)} has no risk in {text.share(model['missing_risk'])} of the "
                "rows, and raises no alert there.",
                model=name,
            )
