"""The JSON of a survey. A review's results share ``ScaleFigures`` and ``GroupComparison``."""

from typing_extensions import TypedDict

from clinaudit.results.criteria import Judged
from clinaudit.stats import Estimate


class ItemAnswers(TypedDict):
    """How many people gave each rating, from 1 to 5, to one statement."""

    counts: list[int]
    median: float | None


class SusFigures(TypedDict, total=False):
    """What only the SUS has: two subscales and, if anyone answered, published norms."""

    usable: Estimate
    learnable: Estimate
    grade: str
    grade_range: list[str]
    percentile: Estimate
    adjective: str


class ScaleFigures(SusFigures):
    """The scores of ``n`` complete responses. ``score`` is their mean, ``alpha`` Cronbach's."""

    n: int
    score: Estimate
    median: Estimate
    quartiles: list[float] | None
    sd: float | None
    alpha: Estimate
    items: list[ItemAnswers]


class SurveyGroup(ScaleFigures):
    """A group's scores, and how many of its responses were left out for each reason."""

    left_out: dict[str, int]


class GroupComparison(TypedDict):
    """The first group minus the second: in means, and as a rank-biserial ``effect``.

    ``p`` is Wilcoxon's if ``paired``, else Mann and Whitney's; ``p_adjusted`` is Holm's.
    """

    first: str
    second: str
    paired: bool
    n: list[int]
    left_out: int
    difference: Estimate
    effect: Estimate
    p: float
    p_adjusted: float


class ItemMapping(TypedDict):
    """The columns read as the ten items, for one file and system, and how they were found."""

    file: str
    system: str | None
    tool: str | None
    found_by: str
    columns: list[str]
    assumed_coding: str | None


class SurveyData(Judged):
    """SCS or SUS scores by group. ``inputs`` holds each file's SHA-256."""

    scale: str
    seed: int
    inputs: dict[str, str]
    mapping: list[ItemMapping]
    respondent: str | None
    groups: dict[str, SurveyGroup]
    comparisons: list[GroupComparison]
