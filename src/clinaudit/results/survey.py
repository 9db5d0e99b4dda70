"""The JSON of a survey. A review's results share ``ScaleFigures`` and ``GroupComparison``."""

from typing import NotRequired

from typing_extensions import TypedDict

from clinaudit.results.criteria import Judged
from clinaudit.stats import Estimate

# Why a response may be left out, with the words that follow a count of such responses.
LEFT_OUT = {
    "incomplete": "with an item skipped",
    "unfinished": "not marked as finished",
    "blank": "with no item answered",
    "preview": "from a preview, a test or spam",
}


class ItemAnswers(TypedDict):
    """How many responses gave each rating, from 1 to 5, to one statement."""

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
    """The scores of ``n`` people, each the mean of that person's complete ``responses``.

    ``score`` is the mean over people, and ``alpha`` is Cronbach's.
    """

    n: int
    responses: NotRequired[int]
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

    ``p`` and the interval of ``difference`` come from one permutation test. ``p_adjusted`` is
    Holm's, and ``difference_adjusted`` has the wider interval, of this ``confidence``, that goes
    with it. Without ``exact``, ``p`` is a rank test's and the interval a bootstrap's.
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
    difference_adjusted: NotRequired[Estimate]
    confidence: NotRequired[float]
    exact: NotRequired[bool]


class Rank(TypedDict):
    """A group's place by mean score, and the best and worst that the comparisons leave open."""

    group: str
    rank: int
    best: int
    worst: int


class RepeatedValues(TypedDict):
    """A column that may identify people, whose `values` repeat among a file's `rows`."""

    file: str
    column: str
    values: int
    rows: int


class ItemMapping(TypedDict):
    """The columns read as the ten items, for one file and system, and how they were found."""

    file: str
    system: str | None
    tool: str | None
    found_by: str
    columns: list[str]
    assumed_coding: str | None


class SurveyData(Judged):
    """SCS or SUS scores by group. ``inputs`` holds each file's SHA-256.

    ``people`` is null unless ``respondent`` tells them apart. ``ungrouped`` counts, by reason, the
    rows left out that belong to no group.
    """

    scale: str
    seed: int
    inputs: dict[str, str]
    mapping: list[ItemMapping]
    respondent: str | None
    groups: dict[str, SurveyGroup]
    comparisons: list[GroupComparison]
    ranking: NotRequired[list[Rank]]
    people: NotRequired[int | None]
    repeated_values: NotRequired[list[RepeatedValues]]
    ungrouped: NotRequired[dict[str, int]]
