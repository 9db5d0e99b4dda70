"""The JSON of `monitor`. A period goes by the ISO date of its start; no patient's date is held."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from clinaudit.results.audit_risks import GroupCalibration
from clinaudit.results.criteria import Judged
from clinaudit.results.remedy import AppliedRemedy
from clinaudit.stats import Estimate

Every = Literal["week", "month", "quarter"]
Outcomes = Literal["complete", "incomplete", "overdue", "none"]
Direction = Literal["up", "down"]


class PeriodModel(TypedDict):
    """One model in some rows. The figures that need outcomes are absent until these are complete.

    ``disagreement`` is among the rows that the protocol decides, and ``cleared`` is the share of
    the protocol's flags that the model clears.
    """

    no_prediction: Estimate
    flagged: Estimate
    disagreement: Estimate
    cleared: Estimate
    performance: NotRequired[dict[str, Estimate]]
    relative: NotRequired[dict[str, Estimate]]
    changes: NotRequired[dict[str, int]]
    calibration: NotRequired[GroupCalibration]


class PeriodProtocol(TypedDict):
    """The shares of the rows that the protocol flags, and that it decides."""

    flagged: Estimate
    coverage: Estimate


class PeriodInput(TypedDict):
    """The share of rows that lack an input, and of its values that are unusual for the reference.

    An unusual number lies outside the reference's middle 90%, and a category is new or was rare.
    A measurement's rounded ``quantiles`` leave out any that lie among five patients' extremes.
    """

    missing: Estimate
    quantiles: NotRequired[dict[str, float]]
    unusual: NotRequired[Estimate]


class Figures(TypedDict):
    """The figures of ``n`` rows. Fewer than five rows have none, as they could expose a patient."""

    n: int
    with_outcome: NotRequired[int]
    outcome_rate: NotRequired[Estimate]
    protocol: NotRequired[PeriodProtocol]
    models: NotRequired[dict[str, PeriodModel]]
    inputs: NotRequired[dict[str, PeriodInput]]


class GroupedFigures(Figures):
    """With the same figures for each value of each grouping."""

    groups: dict[str, dict[str, Figures]]


class Period(GroupedFigures):
    """One week, month or quarter. The table ends inside one that is ``partial``.

    Only a period whose ``outcomes`` are complete is judged on them.
    """

    start: str
    role: Literal["reference", "monitored"]
    partial: bool
    outcomes: Outcomes


class Reference(GroupedFigures):
    """What the periods are held against: the table's rows up to ``until``, or a stored ``audit``.

    ``inputs_from`` is the period that stands in where that audit does not describe its inputs.
    """

    until: str | None
    audit: str | None
    inputs_from: str | None


class Flag(TypedDict):
    """In this ``period``, something about the ``subject`` differs from the reference."""

    period: str
    code: str
    subject: dict[str, str]


class Watched(TypedDict):
    """A share that is watched. ``subject`` names its model or feature, and any group.

    ``bounds`` are the cuts of the part of a number's range, and ``category`` the value, it counts.
    """

    code: str
    subject: dict[str, str]
    figure: str
    bounds: NotRequired[list[float]]
    category: NotRequired[str]
    reference: Estimate


class Alarm(Watched):
    """A run of flags on one share, from ``period`` to ``last``; ``value`` pools it from ``since``.

    It stays open until the period in which it has ``ended``. A group ``stands_out`` if the
    other groups did not change alike. ``new_categories`` are those that are safe to name.
    """

    direction: Direction
    since: str
    period: str
    last: str
    ended: str | None
    value: Estimate
    stands_out: NotRequired[bool]
    new_categories: NotRequired[list[str]]


class ChartPoint(TypedDict):
    """A judged period's share. On its own it is flagged at or beyond ``lower`` or ``upper``."""

    period: str
    value: float
    lower: float | None
    upper: float | None
    flagged: bool


class Chart(Watched):
    """A control chart. Points of the reference have no limits."""

    points: list[ChartPoint]


class AlarmCounts(TypedDict):
    """Alarms in all, those still open, and those raised in the latest period that could tell.

    They are null while nothing could be judged.
    """

    total: int | None
    open: int | None
    new: int | None


class OddPeriod(Watched):
    """A period of the reference whose ``value`` is unlike that of the rest of it."""

    period: str
    value: Estimate


class MonitoredProtocol(TypedDict):
    """The protocol's name and hash."""

    name: str
    hash: str


class MonitorCohort(TypedDict):
    """Of the table's ``rows``, so many have no date, and so many come ``after`` the last wanted."""

    rows: int
    missing_date: int
    after: int
    join: dict[str, int] | None


class MonitorData(Judged):
    """Periods against a reference. ``latest`` is the last monitored one with complete outcomes.

    If no ``truth`` was given, it is the last that has figures.
    ``patient`` names the patients' column, which was found and not given if ``patient_guessed``.
    ``unwatched`` gives the reason for each column that is not watched, and ``small_groups`` lists,
    by grouping, the groups with too few rows in the reference. ``outcome_delay`` is in days.
    ``absent`` counts the whole periods that were asked for after the last that has rows.
    """

    seed: int
    inputs: dict[str, str]
    truth: str | None
    classes: list[str]
    positive: str
    labels: dict[str, str]
    threshold: dict[str, float | None]
    protocol: MonitoredProtocol
    remedy: NotRequired[AppliedRemedy]
    patient: str | None
    patient_guessed: bool
    date: str
    every: Every
    false_alarm_rate: float
    complete: float
    outcome_delay: float | None
    cohort: MonitorCohort
    watched: list[str]
    unwatched: dict[str, str]
    small_groups: dict[str, list[str]]
    reference: Reference
    odd_periods: list[OddPeriod]
    periods: list[Period]
    absent: int
    latest: Period | None
    flags: list[Flag]
    alarms: list[Alarm]
    alarm_counts: AlarmCounts
    charts: list[Chart]
