"""The JSON of a protocol's own score as a comparator, and of the reclassification of its tiers."""

from typing import Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict

from clinaudit.results.audit_risks import Calibration
from clinaudit.stats import Estimate

Figure = TypeVar("Figure")
Disagreement = Literal[
    "lost", "gained", "both_flag", "both_clear", "undecided_flagged", "undecided_cleared"
]


class Fate(TypedDict):
    """``n`` real patients: the ``cases`` seen among them, and those ``censored`` too early.

    ``observed`` is their share of cases, or their own cumulative incidence at the horizon.
    """

    n: int
    cases: int
    censored: NotRequired[int]
    observed: Estimate


class Tier(Fate):
    """One of the protocol's own outcomes, and the class that it stands for, if any.

    The patients who are in no tier come last, with no ``name``.
    """

    name: str | None
    decision: str | None


class ProtocolScore(TypedDict):
    """What the protocol ranks patients by: a ``score``, a ``risk``, or only its ``tiers``.

    ``direction`` is 1 where higher values are worse, and -1 where lower ones are. ``n`` rows have
    a value and ``missing`` have none. ``labels`` are the wordings of totals that stand for ranges.
    """

    name: str | None
    kind: Literal["score", "risk", "tiers"]
    direction: int
    n: int
    missing: int
    labels: dict[str, str]
    roc_auc: Estimate


class ProtocolRanking(TypedDict):
    """The protocol's ``tiers``, the mildest first, and its ``score``, if it has one.

    These figures, and the models' that go with them, are of ``rows`` ``of`` the audited rows.
    """

    rows: int
    of: int
    tiers: list[Tier]
    score: ProtocolScore | None


class Both(TypedDict, Generic[Figure]):
    """A figure of the model, and of the protocol's score, on the same rows."""

    model: Figure
    protocol: Figure


class Paired(Both[Estimate]):
    """With the model's figure minus the protocol's."""

    difference: Estimate


class PairedBenefit(Paired):
    """The net benefit of acting at or above a ``threshold`` of each one's risk."""

    threshold: float


class VersusScore(TypedDict):
    """A model's risks beside the protocol's score, on the ``n`` rows that have both.

    Only a score that is a risk has more than a ROC AUC.
    """

    n: int
    roc_auc: Paired
    calibration: NotRequired[Both[Calibration]]
    brier: NotRequired[Paired]
    net_benefit: NotRequired[list[PairedBenefit]]


class ReclassifiedCell(Fate):
    """The patients of one tier in one band, of whom the model ``flagged`` so many."""

    flagged: int


class IncidencePoint(TypedDict):
    """The share who had had the event by ``time``."""

    time: float
    incidence: Estimate


class DecisionGroup(Fate):
    """Patients with one decision of the protocol and one of the model.

    A group too small to hide its patients has no mean ``risk`` from the model, and no ``curve``.
    """

    risk: float | None
    curve: NotRequired[list[IncidencePoint]]


class Reclassification(TypedDict):
    """``cells`` has a row for each tier, and in it a cell for each of the model's bands.

    ``edges`` are the risks at which a new band starts. Without risks, the bands are the model's
    two decisions. Rows that are ``missing`` a risk are in no cell. Among ``groups``, ``lost`` are
    flagged by the protocol and cleared by the model, and ``gained`` the reverse.
    """

    edges: list[float] | None
    cells: list[list[ReclassifiedCell]]
    missing: int
    groups: dict[Disagreement, DecisionGroup]


class ScoreFigures(TypedDict, total=False):
    """The keys that a model has only in an audit of two classes."""

    versus_score: VersusScore
    reclassification: Reclassification
