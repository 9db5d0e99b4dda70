"""The JSON of a study. Its estimates are means over test folds, which their ``n`` counts."""

from typing import Generic, NotRequired, TypeVar

from typing_extensions import TypedDict

from clinaudit.results.audit import FeatureChoice
from clinaudit.results.audit_follow_up import FollowedRows, TimeToEvent
from clinaudit.results.criteria import Judged
from clinaudit.stats import Estimate

Figure = TypeVar("Figure")

# A model that finds a smaller share of an outcome finds next to none of it.
FEWEST_FOUND = 0.1


class FoldTest(TypedDict):
    """The mean change from α = 0 over the folds, with Nadeau and Bengio's corrected t-test."""

    difference: Estimate
    t: float | None
    p: float | None


class StudyMetrics(TypedDict, Generic[Figure]):
    """A figure for each standard metric and for each metric relative to the protocol."""

    performance: dict[str, Figure]
    relative: dict[str, Figure]


class StudyCounts(TypedDict):
    """Test rows of all repeats by protocol, truth and prediction; -1 is an abstention."""

    columns: list[str]
    rows: list[list[int]]


class AlphaFigures(StudyMetrics[Estimate]):
    """The models trained at one α. ``changes`` are mean counts in a pass through the table."""

    alpha: float
    by_class: dict[str, StudyMetrics[Estimate]]
    changes: dict[str, float]
    counts: StudyCounts
    tests: StudyMetrics[FoldTest] | None


class SurrogateFigures(TypedDict, Generic[Figure]):
    """How well extracted rules follow their model, and how like the protocol's they are.

    Robustness has no test, as its pairs of trees are not folds.
    """

    fidelity: Figure
    fidelity_f1: Figure
    similarity: dict[str, Figure]
    similarity_all_right: dict[str, Figure]
    chance: Figure
    outcome_agreement: Figure
    robustness: NotRequired[Figure]


class LeavesFigures(TypedDict):
    """Rule sets of one size, from the models at α = 0 and at the design's integrated α."""

    leaves: int
    data_driven: SurrogateFigures[Estimate]
    integrated: SurrogateFigures[Estimate]
    tests: SurrogateFigures[FoldTest]


class StudyCohort(FollowedRows):
    """The table's rows, those analysed, and how many of these have each outcome."""

    rows: int
    missing_truth: int
    analysed: int
    patients: int
    classes: dict[str, int]


class StudyProtocol(TypedDict):
    """The protocol, the share of rows that it decides, and how many it gets right and wrong."""

    name: str
    source: str | None
    hash: str
    coverage: Estimate
    right: int
    wrong: int


class StudyFeatures(FeatureChoice):
    """The features used, those of them that the protocol derives, and why others are left out."""

    derived: list[str]


class StudyDesign(TypedDict):
    """The cross-validation, and the rows and folds on which robustness was taken."""

    estimator: str
    folds: int
    repeats: int
    integrated_alpha: float
    robustness_rows: int
    robustness_folds: int


class Recommendation(TypedDict):
    """The recommended α, the accuracy that it may cost, and the rule that chose it in words.

    `alpha` is null when no model finds cases.
    """

    alpha: float | None
    tolerance: float
    rule: str


class StudyData(Judged):
    """What weighting by a protocol gains and costs. ``inputs`` holds each file's SHA-256."""

    seed: int
    inputs: dict[str, str]
    truth: str
    time_to_event: NotRequired[TimeToEvent]
    classes: list[str]
    merged: list[str]
    positive: str | None
    labels: NotRequired[dict[str, str]]
    threshold: float | None
    patient: str | None
    cohort: StudyCohort
    protocol: StudyProtocol
    features: StudyFeatures
    design: StudyDesign
    alphas: list[AlphaFigures]
    explanations: list[LeavesFigures]
    recommendation: Recommendation


def finds_cases(entry: AlphaFigures) -> bool:
    """Whether a model recognises a fair share of two outcomes: for two, cases and non-cases."""
    recalls = [x["performance"]["sensitivity"] for x in entry["by_class"].values()]
    recalls = recalls or [entry["performance"][key] for key in ("sensitivity", "specificity")]
    return sum((recall["value"] or 0) >= FEWEST_FOUND for recall in recalls) >= 2


def recommended(data: StudyData) -> AlphaFigures | None:
    """The figures at the recommended α. A stored choice of a model that finds no case is void."""
    alpha = data["recommendation"]["alpha"]
    return next((x for x in data["alphas"] if x["alpha"] == alpha and finds_cases(x)), None)


def unit(data: StudyData) -> str:
    """What the counts count."""
    return "row" if data["cohort"]["patients"] < data["cohort"]["analysed"] else "patient"
