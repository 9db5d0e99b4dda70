"""What a review adds when its audit's outcome is an event by a horizon."""

from collections.abc import Iterator

from clinaudit import text
from clinaudit.errors import option
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_follow_up import TimeToEvent, horizon_words
from clinaudit.review.case_pool import Section
from clinaudit.review.outcome_words import OutcomeWords

_EVENT = "an event"


def event_words(results: AuditData) -> dict[str, str]:
    """The event column's own codes will not do: a later event has a 1 there, and is no case."""
    if "time_to_event" not in results:
        return {}
    return dict(zip(results["classes"], ("no event", _EVENT), strict=True))


def horizon_sections(results: AuditData) -> Iterator[Section]:
    """The period that every answer and risk is for. It is the same for all patients."""
    if outcome := results.get("time_to_event"):
        note = "A patient who first has a competing event does not count as a case."
        yield Section(
            "The period",
            f"Every answer and risk is for the period up to {_horizon(outcome)}.",
            note=note if outcome["competing"] else "",
        )


def horizon_advice(results: AuditData, labels: OutcomeWords) -> Iterator[str]:
    """For the organiser, who alone knows what the event is and how time was counted."""
    if (outcome := results.get("time_to_event")) and labels(results["classes"][1]) == _EVENT:
        yield (
            f"Raters read only of '{_EVENT} by {_horizon(outcome)}'. Name the event and its period "
            f"with {option('labels', flag='--label VALUE=WORDS')}, as in '1=relapse in 5 years'."
        )


def censoring_cautions(results: AuditData) -> Iterator[str]:
    """For the report: nobody knows whether a prediction for a censored patient was right."""
    cohort, outcome = results["cohort"], results.get("time_to_event")
    if outcome and (censored := cohort.get("censored")):
        yield (
            f"The outcome is the event by {horizon_words(outcome)}. It is unknown for {censored:,} "
            f"of {text.count(cohort['audited'], 'row')}, whose follow-up ended earlier. They can "
            "be drawn, and count as neither right nor wrong. Reliance on right and on wrong "
            "predictions describes the others, with no weights for censoring."
        )


def _horizon(outcome: TimeToEvent) -> str:
    if outcome["unit"]:
        return f"{horizon_words(outcome)} of follow-up"
    return f"a follow-up time of {outcome['horizon']:,.10g} ({' to '.join(outcome['time'])})"
