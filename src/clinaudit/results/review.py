"""The JSON of a clinicians' review (`clinaudit review report`)."""

from typing import NotRequired

from typing_extensions import TypedDict

from clinaudit.results.criteria import Judged
from clinaudit.results.survey import GroupComparison, ScaleFigures
from clinaudit.stats import Estimate


class Reliance(TypedDict):
    """The share of answers that would rely on a prediction: on any, a wrong and a right one."""

    reliance: Estimate
    on_wrong: Estimate
    on_right: Estimate


class CaseFigures(Reliance):
    """The answers on some cases. `tracking` has each score's AUC for predicting reliance."""

    raters: int
    cases: int
    wrong_cases: int
    agreement: Estimate
    kappa: Estimate
    tracking: dict[str, Estimate]


class ReviewStratum(CaseFigures):
    """The cases of one stratum, each drawn from its `population` with this `probability`."""

    population: int
    probability: float


class ReviewedModel(CaseFigures):
    """One model. `cohort` weights the strata back to all cases; `shown_first` counts raters.

    `tracking_p` tests each score's AUC against 0.5, by dealing the scores out among the cases.
    """

    scs: ScaleFigures
    shown_first: int
    tracking_p: NotRequired[dict[str, float | None]]
    cohort: Reliance
    strata: dict[str, ReviewStratum]


class Provenance(TypedDict, total=False):
    """What the cases came from: the files' SHA-256, and a protocol's `name` and `hash`."""

    inputs: dict[str, str]
    results_sha256: str
    protocol: dict[str, str | None]
    positive: str
    threshold: float | None


class ReviewData(Judged, Provenance):
    """Clinicians' answers on the cases of a `source`: an audit, a trust run or a protocol.

    `raters` counts those `invited`, `started`, `finished`, `revoked` and `excluded`. Answers can
    change until the review is `closed`. `changed_with_hindsight` counts those that changed after
    their rater had answered on a later model.
    """

    seed: int
    source: str
    sampling_seed: int
    scores: list[str]
    answers_sha256: str
    raters: dict[str, int]
    closed: NotRequired[bool]
    changed_with_hindsight: NotRequired[int]
    models: dict[str, ReviewedModel]
    comparisons: list[GroupComparison]
