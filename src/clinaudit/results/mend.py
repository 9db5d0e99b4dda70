"""The JSON of `mend`."""

from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from clinaudit.results.audit_decisions import AuditedProtocol, CohortFlow
from clinaudit.results.audit_follow_up import AuditedFollowUp
from clinaudit.results.criteria import Judged
from clinaudit.results.remedy import RemedyKind, RemedySteps
from clinaudit.stats import Estimate

Obstacle = Literal["no_risks", "too_few_cases", "trained_on", "keeps_all"]
Verdict = Literal["recommended", "not_needed", "no_gain", "no_cases", "trained_on"]
WithoutModel = Literal["protocol", "protocol_or_undecided", "everybody"]


class GroupOutcome(TypedDict):
    """One subgroup under one way to decide."""

    kept: Estimate
    false_alarms: Estimate


class Tally(TypedDict):
    """The rows behind each share of an `Outcome`; under censoring, the sums of their weights."""

    cases: float
    kept: float
    found: float
    referred_cases: float
    non_cases: float
    false_alarms: float
    referred_non_cases: float


class Outcome(TypedDict):
    """What a way to decide does to patients who did not choose it.

    ``kept`` is a share of the cases that the protocol catches, ``found`` of all cases,
    ``false_alarms`` of the non-cases, ``referrals`` of everybody, and ``fixed`` of the protocol's
    errors. A referred patient is neither found nor a false alarm, but is in ``referred_cases`` or
    ``referred_non_cases``. ``groups`` is by column, then by value. A remedy that does not apply
    has no ``tally``.
    """

    kept: Estimate
    found: Estimate
    false_alarms: Estimate
    referrals: Estimate
    fixed: Estimate
    referred_cases: Estimate
    referred_non_cases: Estimate
    tally: NotRequired[Tally]
    groups: dict[str, dict[str, GroupOutcome]]


class WeighedOutcome(Outcome):
    """``keeps`` says that it keeps the share asked for, by design or with the confidence asked for.

    ``gain`` is its net benefit less that of the model as it is.
    """

    keeps: bool
    net_benefit: Estimate
    gain: Estimate


class RemedyOutcome(WeighedOutcome):
    """A remedy with its ``steps``, or the ``reason`` why there is none."""

    steps: RemedySteps | None
    reason: NotRequired[str]


class GroupThreshold(TypedDict):
    """The threshold that one group's ``cases`` alone would give. It may be ``exempt``."""

    group: str
    value: str
    cases: int
    threshold: float | None
    exempt: bool


class ThresholdOutcome(RemedyOutcome):
    """The guaranteed threshold is ``value``; without one there is an ``obstacle``.

    It rests on ``cases`` patients whose case the protocol catches, of whom ``needed`` are needed.
    ``censored`` more are flagged by the protocol, and may have become cases. ``by_group`` is empty
    unless the guarantee was asked for in every group.
    """

    value: float | None
    obstacle: Obstacle | None
    cases: int
    censored: int
    needed: int | None
    by_group: list[GroupThreshold]


class RecalibrationOutcome(RemedyOutcome):
    """``brier_change`` is the Brier score after recalibration less that before."""

    brier_before: float | None
    brier_change: Estimate


class Remedies(TypedDict):
    """Every remedy, whether or not it applies."""

    threshold: ThresholdOutcome
    recalibration: RecalibrationOutcome
    overrule_undone: RemedyOutcome
    overrule: RemedyOutcome
    referral: RemedyOutcome


class Recommendation(TypedDict):
    """``best`` is the remedy of highest net benefit among those that keep the cases.

    ``added`` is its net benefit, or that of a model that needs no remedy, less that of the best
    way to do ``without_model``. The ``verdict`` says why ``remedy`` is, or is not, recommended.
    """

    remedy: RemedyKind | None
    verdict: Verdict
    best: RemedyKind
    without_model: WithoutModel
    added: Estimate


class MendedModel(TypedDict):
    """One model, whose own ``threshold`` is null if it decides otherwise.

    It ``acts_at`` that risk, or at the one that its decisions show, or else at a half. Net benefit
    counts a case found as ``worth`` false alarms. The remedy file holds the ``saved`` remedy, and
    ``mended`` repeats its figures, or those ``as_is`` if there is none.
    """

    threshold: float | None
    acts_at: float
    worth: float
    as_is: WeighedOutcome
    remedies: Remedies
    recommendation: Recommendation
    saved: RemedyKind | None
    mended: Outcome
    fingerprint: str


class MendProtocol(AuditedProtocol):
    """The protocol, what its outcomes were mapped to, and how it does ``alone``."""

    map: dict[str, str]
    alone: Outcome


class MendData(Judged):
    """Remedies for models. ``inputs`` holds each file's SHA-256, and ``tables`` the tables'.

    ``patient`` was ``patient_inferred`` from the data if the user named no such column. ``worth``
    is null unless the user gave it.
    """

    seed: int
    inputs: dict[str, str]
    tables: list[str]
    truth: str | None
    time_to_event: NotRequired[AuditedFollowUp]
    classes: list[str]
    positive: str
    labels: dict[str, str]
    patient: str | None
    patient_inferred: bool
    keep: float
    confidence: float
    every_group: bool
    worth: float | None
    folds: int
    cohort: CohortFlow
    protocol: MendProtocol
    models: dict[str, MendedModel]


def as_asked(share: float) -> str:
    """A share that the user chose, unrounded, since a guarantee must not be rounded up.

    >>> as_asked(0.95), as_asked(0.9999)
    ('95%', '99.99%')
    """
    return f"{100 * share:.10g}%"


def remedies_of(model: MendedModel) -> dict[RemedyKind, RemedyOutcome]:
    """A model's remedies, by what they have in common."""
    return cast(dict[RemedyKind, RemedyOutcome], model["remedies"])
