"""The JSON of a protocol's check."""

from typing_extensions import TypedDict

from clinaudit.results.criteria import Judged
from clinaudit.results.rules import RuleRow
from clinaudit.stats import Estimate


class CheckedRule(RuleRow):
    """A rule in plain language, with the rows that it decides if a table was given."""

    n: int | None


class PointsRow(TypedDict):
    """A row of a score item's table: whom it is for, and the points of each band."""

    where: str
    points: dict[str, str]


class ProtocolDescription(TypedDict):
    """The protocol in plain language. `scores` holds each score's items, by name."""

    name: str
    source: str | None
    description: str | None
    hash: str
    columns: list[str]
    notes: list[str]
    scores: dict[str, dict[str, list[PointsRow]]]
    rules: list[CheckedRule]
    text: str


class RowCounts(TypedDict):
    """A table's rows: decided, left undecided by reason, in conflict, and blank by column."""

    coverage: Estimate
    abstentions: dict[str, int]
    conflicts: int
    missing: dict[str, int]


class Region(TypedDict):
    """The patients whom a finding concerns: everyone, if `where` is null.

    It is not `certain` if formulas may rule such values out. `n` counts a table's rows in it.
    """

    where: str | None
    certain: bool
    n: int | None


class Conflict(Region):
    """Two unordered rules that give the same patients different outcomes."""

    rules: list[str]
    outcomes: list[str]


class UnreachableRule(TypedDict):
    """A rule that can decide nobody."""

    rule: str
    reason: str


class CheckData(Judged):
    """A protocol's conflicts, unreachable rules and gaps.

    `more` names the lists that were cut short, and `unfinished` those whose search gave up.
    """

    inputs: dict[str, str]
    protocol: ProtocolDescription
    data: RowCounts | None
    passed: bool
    conflicts: list[Conflict]
    unreachable: list[UnreachableRule]
    gaps: list[Region]
    more: list[str]
    unfinished: list[str]
