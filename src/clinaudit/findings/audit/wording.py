"""The words in which an audit's findings and report speak of patients, outcomes and groups."""

from collections.abc import Hashable, Mapping
from typing import TypeAlias, TypeVar, cast

from clinaudit import text
from clinaudit.cohort.groups import CROSS, MISSING
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_decisions import CohortFlow
from clinaudit.results.audit_follow_up import TimeToEvent, horizon_words
from clinaudit.results.pool import ExactPool

# A result that holds every figure that follows from counts.
Counted: TypeAlias = AuditData | ExactPool

Verdict = TypeVar("Verdict", bound=Hashable)


def unit(cohort: CohortFlow) -> str:
    """What the counts count: patients, or rows if a patient can have several."""
    return "patient" if cohort["patients"] == cohort["audited"] else "row"


def horizon(data: Mapping[str, object]) -> str:
    """The horizon of a result whose outcome is a time to an event."""
    return horizon_words(cast(TimeToEvent, data["time_to_event"]))


def event(data: Mapping[str, object]) -> str:
    """The event of a time to an event, by the user's words for it if there are any."""
    return cast(dict[str, str], data.get("labels", {})).get(str(data["positive"]), "the event")


def everyone(cohort: CohortFlow) -> str:
    """Those whom the counts of cases and non-cases cover."""
    censored = cohort.get("censored", 0)
    return text.count(cohort["audited"] - censored, unit(cohort)) + " of known outcome" * (
        censored > 0
    )


def outcome(data: Mapping[str, object], name: str) -> str:
    """A class in words that stand alone, for any result with `classes` and `positive`.

    >>> data = {"classes": ["0", "1"], "positive": "1"}
    >>> outcome(data, "0"), outcome(data | {"labels": {"1": "sepsis"}}, "0")
    ('negative', 'no sepsis')
    >>> outcome({"classes": ["1", "2", "3"], "positive": None, "truth": "grade"}, "2")
    'grade 2'
    """
    labels, positive = cast(dict[str, str], data.get("labels", {})), data["positive"]
    if name in labels:
        return labels[name]
    if not _is_bare(name):
        return name
    if positive is None:
        return f"{data.get('truth', 'outcome')} {name}"
    if name == positive:
        return "positive"
    return f"no {labels[positive]}" if positive in labels else "negative"


def cases(data: Mapping[str, object], n: float | None = None, name: str | None = None) -> str:
    """So many patients of a class, by default the positive one.

    >>> cases({"positive": "1", "labels": {"1": "sepsis"}}, 12), cases({"positive": "1"})
    ('12 cases of sepsis', 'cases')
    """
    words = outcome(data, name or str(data["positive"]))
    counted = "cases" if n is None else text.count(n, "case")
    return counted if words == "positive" else f"{counted} of {words}"


def group_name(column: str, value: str, link: str = ": ", between: str = ", ") -> str:
    """An intersection's values, each beside its own column.

    >>> group_name("Sex × Age", "f × under 50")
    'Sex: f, Age: under 50'
    """
    columns, values = column.split(CROSS), value.split(CROSS)
    pairs = zip(columns, values, strict=True) if len(columns) == len(values) else [(column, value)]
    return between.join(map(link.join, pairs))


def group_condition(column: str, value: str) -> str:
    """A group as the words after "where"."""
    return group_name(column, value, " is ", " and ").replace(MISSING, "missing")


def alike(verdicts: Mapping[str, Verdict]) -> dict[Verdict, list[str]]:
    """The models under each verdict, so that those with the same one can share a sentence."""
    return {x: [name for name in verdicts if verdicts[name] == x] for x in verdicts.values()}


def _is_bare(name: str) -> bool:
    return name.lstrip("-").isdigit() or name.casefold() in ("true", "false", "yes", "no", "y", "n")
