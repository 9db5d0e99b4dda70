"""The JSON of `alerts`. It holds no date and no encounter.

Lengths of time are in the result's ``time_unit``. A *stay* is an encounter with a score before any
event, and an event is *scored* if a score lies in the window before it.
"""

from typing import NotRequired

from typing_extensions import TypedDict

from clinaudit.results.audit_decisions import AuditedProtocol
from clinaudit.results.criteria import Judged
from clinaudit.stats import Estimate


class AlertsCohort(TypedDict):
    """What became of the table's rows. ``unplaced`` ones lack an encounter or a time."""

    rows: int
    unplaced: int
    from_event_on: int
    at_risk: int
    stays: int
    event_free_stays: int
    patients: int
    patient_days: float | None


class Unscored(TypedDict):
    """The events that had no score in their window, by the reason."""

    no_rows: int
    before_first_score: int
    after_gap: int


class EventCounts(TypedDict):
    """Each encounter's first event is one of the ``total``. Its ``later`` ones are left out."""

    total: int
    scored: int
    unscored: Estimate
    why_unscored: Unscored
    later: int


class EventChanges(TypedDict):
    """The scored events, by whether the protocol and the model catch them."""

    kept: int
    newly_missed: int
    newly_caught: int
    still_missed: int


class Burden(TypedDict):
    """An alert is a flagged row that no snooze silences."""

    rows_flagged: int
    alerts: int
    per_100_patient_days: Estimate
    per_100_stays: Estimate
    event_free_stays_alerted: Estimate
    per_event_caught: Estimate


class ModelBurden(Burden):
    """Also the model's alerts over the protocol's, and its share of stays minus the protocol's."""

    alert_ratio: Estimate
    stays_alerted_difference: Estimate


class CaughtAhead(TypedDict):
    """The share of scored events that were flagged at least ``lead`` ahead."""

    lead: float
    events_caught: Estimate


class LeadTime(TypedDict):
    """From the first flag in the window to the event. ``median`` is over the events caught."""

    median: Estimate
    ahead: list[CaughtAhead]


class PairedLead(TypedDict):
    """On the events that both catch: the medians, and the mean of model minus protocol."""

    model: Estimate
    protocol: Estimate
    difference: Estimate
    earlier: int
    same: int
    later: int


class ModelLeadTime(LeadTime):
    """A model's lead time, alone and beside the protocol's."""

    paired: PairedLead


class Catch(TypedDict):
    """The share caught of the scored events, and of all.

    ``silenced`` counts those of them whose every flag in the window fell in a snooze.
    """

    events_caught: Estimate
    all_events_caught: Estimate
    silenced: int


class OperatingPoint(Catch):
    """A model at one threshold. ``events_kept`` is its share of the protocol's catch."""

    threshold: float
    events: EventChanges
    events_kept: Estimate
    caught_difference: Estimate
    burden: ModelBurden
    lead_time: ModelLeadTime


class Matched(TypedDict):
    """The model at the protocol's number of alerts or fewer, and at its catch or more.

    At ``stays`` it alerts as many event-free stays as the protocol, or fewer.
    Where no threshold does that, the point is null and ``reasons`` says why.
    """

    burden: OperatingPoint | None
    catch: OperatingPoint | None
    stays: OperatingPoint | None
    reasons: dict[str, str]


class CurvePoint(TypedDict):
    """The alerts raised, and the events caught, at one threshold."""

    threshold: float
    alerts: int
    caught: int


class AlertsInGroup(TypedDict):
    """The catch and the burden in one group of stays."""

    events_caught: Estimate
    per_100_patient_days: Estimate
    event_free_stays_alerted: Estimate


class ModelInGroup(AlertsInGroup):
    """``p_adjusted`` tests that the model keeps fewer of the protocol's events than elsewhere."""

    stays: int
    events: EventChanges
    events_kept: Estimate
    events_kept_elsewhere: Estimate
    p_adjusted: NotRequired[float]


class AlertingModel(OperatingPoint):
    """A model at its own threshold, and at others.

    ``flagged_late`` counts the events that it did not catch, but flagged at the event or within
    a window after it. ``missing_risk`` is the share of rows at risk in which its risk is blank.
    """

    column: str
    flagged_late: int
    missing_risk: Estimate
    matched: Matched
    curve: list[CurvePoint]
    groups: dict[str, dict[str, ModelInGroup]]


class AlertingProtocol(AuditedProtocol, Catch):
    """The protocol, which raises an alert for its ``positive`` outcomes.

    ``abstained`` counts the rows at risk that it leaves undecided, and ``missing_values`` is the
    share of rows in which that is for lack of an observation.
    """

    positive: list[str]
    abstained: int
    missing_values: Estimate
    burden: Burden
    lead_time: LeadTime
    groups: dict[str, dict[str, AlertsInGroup]]


class AlertsData(Judged):
    """``time_unit`` is ``hour`` for dates, and null for numbers whose unit was not given."""

    time_unit: str | None
    window: float
    carry: float | None
    snooze: float
    patient: str | None
    cohort: AlertsCohort
    events: EventCounts
    protocol: AlertingProtocol
    models: dict[str, AlertingModel]
    inputs: dict[str, str]
    seed: int
