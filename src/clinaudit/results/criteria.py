"""The verdicts that ``judge`` adds to any kind of result."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from clinaudit.results.base import Severity, Stamp
from clinaudit.stats import Estimate

Verdict = Literal["met", "not_met", "inconclusive", "hidden"]


class JudgedEstimate(Estimate):
    """The figure that was judged. ``exact`` marks a plain number, which is its own interval."""

    exact: NotRequired[bool]


# "for" is a keyword, so a class statement cannot declare it.
_Wildcards = TypedDict("_Wildcards", {"for": list[str]})


class CriterionVerdict(_Wildcards):
    """One figure against its limits. ``for`` holds the names that each ``*`` stood for.

    ``needed`` is the denominator that would settle an inconclusive proportion. With
    ``no_finding``, the figure is the number of findings of that severity or worse.
    """

    name: str | None
    figure: str
    path: list[str]
    at_least: float | None
    at_most: float | None
    estimate: JudgedEstimate
    verdict: Verdict
    needed: int | None
    no_finding: NotRequired[Severity]


class CriteriaFile(TypedDict):
    """A file that set criteria."""

    name: str
    sha256: str


class Verdicts(TypedDict):
    """The verdict on each criterion. ``met`` is true only if every one is met."""

    met: bool
    name: str | None
    files: list[CriteriaFile]
    items: list[CriterionVerdict]


class Judged(Stamp):
    """The keys that every result has, and ``criteria`` once it has been judged."""

    criteria: NotRequired[Verdicts]
