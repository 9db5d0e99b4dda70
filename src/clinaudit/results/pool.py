"""The JSON of pooled audits, whole or with small counts hidden."""

from typing import NotRequired

from typing_extensions import TypedDict

from clinaudit.metrics import Metric, MetricEstimates, count_metrics
from clinaudit.results.audit_decisions import (
    CohortFlow,
    CountTable,
    ModelDecisions,
    PairedMetrics,
    ProtocolFigures,
)
from clinaudit.results.audit_follow_up import TimeToEvent
from clinaudit.results.compare import ProtocolIdentity, Settings
from clinaudit.results.remedy import AppliedRemedy, RemedySteps
from clinaudit.stats import Estimate


class ProtocolRates(TypedDict):
    """The share of rows that the protocol decides, and its accuracy on them."""

    coverage: Estimate
    accuracy: Estimate


class SuppressedProtocol(ProtocolIdentity, ProtocolRates):
    """What is kept of the protocol when small counts are hidden."""


class SuppressedCohort(TypedDict):
    """The rows audited, or null if that count is hidden."""

    audited: int | None


class SuppressedGroup(MetricEstimates):
    """A subgroup that is large enough to be named."""

    n: int


class ModelSummary(MetricEstimates):
    """A model's metrics, with `changes` at a site, or `groups` when small counts are hidden."""

    changes: NotRequired[dict[str, int]]
    groups: NotRequired[dict[str, dict[str, SuppressedGroup]]]


class SiteCounts(TypedDict):
    """A site's `rows` under the pool's columns. Its `groups` are left empty."""

    rows: list[list[int]]
    groups: dict[str, object]


class Site(TypedDict, total=False):
    """One site's own figures. Hiding small counts drops `counts`, and all of a lone site."""

    cohort: CohortFlow | SuppressedCohort
    protocol: ProtocolRates
    models: dict[str, ModelSummary]
    counts: SiteCounts


class PooledModel(ModelDecisions):
    """A model at all sites. `between_sites` has Holm-adjusted p-values by family, then metric."""

    between_sites: NotRequired[dict[str, dict[str, float | None]]]


class PooledFollowUp(TimeToEvent):
    """With the event's `risk` by the horizon at all sites. The columns are the first site's."""

    risk: Estimate


class PoolBase(Settings):
    """What both forms of a pool have."""

    seed: int
    sites: dict[str, Site]


class ExactPool(PoolBase):
    """The figures that one audit of every site's rows would give, where they follow from counts."""

    cohort: CohortFlow
    protocol: ProtocolFigures
    models: dict[str, PooledModel]
    comparisons: list[PairedMetrics]
    counts: CountTable
    time_to_event: NotRequired[PooledFollowUp]
    remedy: NotRequired[AppliedRemedy]


class SuppressedPool(PoolBase):
    """The main proportions of a pool, from which no count under `hide_below` can be worked out.

    An estimate that is not shown is undefined, with the reason "hidden". `withheld_findings`
    counts the high and the medium findings of the full figures. `remedy_steps` is by model.
    """

    cohort: SuppressedCohort
    protocol: SuppressedProtocol
    models: dict[str, ModelSummary]
    hide_below: int
    withheld_findings: NotRequired[dict[str, int]]
    time_to_event: NotRequired[TimeToEvent]
    remedy_steps: NotRequired[dict[str, RemedySteps]]


PoolData = ExactPool | SuppressedPool


def site_metrics() -> list[Metric]:
    """The metrics that are shown and tested site by site.

    A relative metric of one class rests on too few of a site's patients to be worth a test.
    """
    return [
        m for m in count_metrics() if m.headline and not (m.by_class and m.family == "relative")
    ]
