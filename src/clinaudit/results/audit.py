"""The JSON of an audit. The modules ``audit_*`` hold its parts."""

from typing import NotRequired

import pandas as pd
from typing_extensions import TypedDict

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.results.audit_conditions import Reasons
from clinaudit.results.audit_decisions import (
    CohortFlow,
    CountTable,
    ModelDecisions,
    PairedMetrics,
    ProtocolFigures,
)
from clinaudit.results.audit_explanations import (
    DecisionRegions,
    Explanation,
    Failures,
    ModelDensities,
)
from clinaudit.results.audit_follow_up import AuditedFollowUp
from clinaudit.results.audit_inputs import AuditInputs
from clinaudit.results.audit_risks import RiskFigures
from clinaudit.results.audit_scores import ProtocolRanking, ScoreFigures
from clinaudit.results.criteria import Judged
from clinaudit.results.remedy import AppliedRemedy
from clinaudit.stats import Estimate


class AuditCohort(CohortFlow):
    """The audited rows. Two audits of the same outcomes in the same order share a ``fingerprint``.

    ``join`` counts the identifiers that matched a table of predictions, and those that did not.
    """

    fingerprint: str
    join: dict[str, int] | None


class FeatureChoice(TypedDict):
    """The columns that extracted rules may use, and why each of the others is left out."""

    used: list[str]
    left_out: dict[str, str]


class SampleSize(TypedDict):
    """Rules of at most ``leaves`` leaves are extracted from ``rows`` ``of`` the audited rows."""

    rows: int
    of: int
    leaves: int


class AuditModel(ModelDecisions, RiskFigures, ScoreFigures, Reasons):
    """All figures of one model. It is ``decided_by`` a prediction, a threshold or the model."""

    fingerprint: str
    decided_by: str
    threshold: NotRequired[float | None]
    explanation: Explanation
    failures: Failures
    plot: ModelDensities | None


class ModelComparison(PairedMetrics):
    """Two models' paired differences, with that in their rules' similarity to the protocol's."""

    similarity: dict[str, Estimate]


class AuditData(Judged, AuditInputs):
    """An audit of models against a protocol. ``inputs`` holds each file's SHA-256.

    With two classes, the second is ``positive``. ``merged`` are the labels that count as the first.
    ``labels`` holds the words that the user gave to classes.
    """

    seed: int
    inputs: dict[str, str]
    truth: str
    time_to_event: NotRequired[AuditedFollowUp]
    classes: list[str]
    merged: list[str]
    positive: str | None
    labels: NotRequired[dict[str, str]]
    threshold: float
    remedy: NotRequired[AppliedRemedy]
    patient: str | None
    cohort: AuditCohort
    features: FeatureChoice
    sample: SampleSize
    protocol: ProtocolFigures
    protocol_ranking: NotRequired[ProtocolRanking]
    models: dict[str, AuditModel]
    comparisons: list[ModelComparison]
    counts: CountTable
    plot: DecisionRegions | None


def threshold_of(data: AuditData, name: str) -> float | None:
    """The risk from which a model calls a patient positive; None if it decides otherwise."""
    model = data["models"][name]
    return model.get("threshold", data["threshold"] if model["decided_by"] == "threshold" else None)


class PatientPoints(TypedDict):
    """Single patients for the plot: 2 × rows of values, and the class that the model gives."""

    xy: Floats
    predicted: Codes
    newly_wrong: Mask


class AuditAttachments(TypedDict, total=False):
    """What an audit keeps of single patients when it is asked to. It is never in the JSON."""

    cases: pd.DataFrame
    points: dict[str, PatientPoints]
