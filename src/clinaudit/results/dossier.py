"""The JSON of a dossier, which holds results of the other kinds as its evidence."""

from typing import NotRequired

from typing_extensions import TypedDict, TypeIs

from clinaudit.results import (
    alerts,
    amend,
    audit,
    check,
    compare,
    mend,
    monitor,
    review,
    similarity,
    study,
    survey,
    train,
    trust,
)
from clinaudit.results.base import Stamp
from clinaudit.results.criteria import Judged, Verdicts
from clinaudit.results.pool import ExactPool, PoolData, SuppressedPool


class Withheld(Judged):
    """What is left of evidence whose small counts cannot be hidden.

    `withheld_findings` counts its high and its medium findings.
    """

    withheld: bool
    withheld_findings: NotRequired[dict[str, int]]
    seed: NotRequired[int]
    inputs: NotRequired[dict[str, str]]


Evidence = (
    alerts.AlertsData
    | amend.AmendData
    | audit.AuditData
    | check.CheckData
    | compare.CompareData
    | mend.MendData
    | monitor.MonitorData
    | PoolData
    | review.ReviewData
    | similarity.SimilarityData
    | study.StudyData
    | survey.SurveyData
    | train.TrainData
    | trust.TrustData
    | Withheld
)


class Source(TypedDict, total=False):
    """Where evidence came from: the path and SHA-256 of stored results, or a run's `options`."""

    gathered: str
    sha256: str
    options: dict[str, object]


class DossierData(Stamp):
    """The evidence on a model, by name, with the authors' statements and the verdicts.

    `tripod` holds their answers by checklist item, and `command` makes the dossier again.
    """

    title: str
    intended_use: str
    limits: list[str]
    tripod: dict[str, str]
    inputs: dict[str, str]
    command: str
    hide_below: int | None
    criteria: Verdicts | None
    sources: dict[str, Source]
    evidence: dict[str, Evidence]


def is_audit_or_pool(data: Stamp) -> TypeIs[audit.AuditData | PoolData]:
    """Whether these results set models against a protocol."""
    return data["kind"] in ("audit", "pool")


def is_exact_pool(data: Stamp) -> TypeIs[ExactPool]:
    """Whether these are pooled results with all their counts."""
    return data["kind"] == "pool" and "hide_below" not in data


def is_suppressed(data: Stamp) -> TypeIs[SuppressedPool]:
    """Whether these are pooled results whose small counts are hidden."""
    return data["kind"] == "pool" and "hide_below" in data


def is_alerts(data: Stamp) -> TypeIs[alerts.AlertsData]:
    """Whether these are the results of an audit by event."""
    return data["kind"] == "alerts"


def is_trust(data: Stamp) -> TypeIs[trust.TrustData]:
    """Whether these are the results of a lesion audit."""
    return data["kind"] == "trust"


def count_sites(data: Evidence) -> int:
    """The number of sites in a pool, and 0 for any other evidence."""
    return len(data["sites"]) if is_exact_pool(data) or is_suppressed(data) else 0
