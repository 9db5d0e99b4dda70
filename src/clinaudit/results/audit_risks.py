"""The JSON of an audit's figures that need a model's risks, and not only its decisions."""

from typing import NotRequired

from typing_extensions import TypedDict

from clinaudit.stats import Estimate


class CalibrationPoint(TypedDict):
    """The mean risk in a band of risks, and the share of cases observed in it."""

    risk: float
    observed: Estimate


class Calibration(TypedDict):
    """Whether risks mean what they say, on the ``n`` rows that are not ``missing`` one.

    The intercept and slope leave out the ``certain`` risks, of exactly 0 or 1. ``brier_baseline``
    is the score of giving everyone the share of cases. A large table's risks are ``binned``.
    For a time to an event, the risk ``observed`` by the horizon is set against the mean risk of all
    rows, which is ``expected``.
    """

    n: int
    certain: int
    certain_wrong: int
    curve: list[CalibrationPoint]
    intercept: Estimate
    slope: Estimate
    brier: Estimate
    brier_baseline: float | None
    missing: int
    binned: bool
    observed: NotRequired[Estimate]
    expected: NotRequired[float | None]
    observed_expected: NotRequired[Estimate]


class GroupCalibration(TypedDict):
    """The mean ``risk`` of ``n`` of a subgroup's rows, and the share of cases ``observed``."""

    n: int
    risk: float | None
    observed: Estimate
    observed_expected: NotRequired[Estimate]
    intercept: Estimate
    slope: Estimate


class ThresholdFigures(TypedDict):
    """What a model would do if it called every risk at or above ``threshold`` positive."""

    threshold: float
    relative_accuracy: Estimate
    fixed: Estimate
    sensitivity: Estimate
    specificity: Estimate
    net_benefit: Estimate


class RiskFigures(TypedDict, total=False):
    """The keys that a model has only if it gives risks of one outcome."""

    calibration: Calibration
    thresholds: list[ThresholdFigures]
