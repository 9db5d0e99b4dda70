"""The JSON of an audit's figures that need patients' features: rules, failures and the plot."""

from typing import NotRequired

from typing_extensions import TypedDict

from clinaudit.results.rules import CountedRule
from clinaudit.stats import Estimate


class Explanation(TypedDict):
    """A model's rules, their fidelity to it, and their similarity to the protocol's.

    Similarities are keyed by measure. ``chance`` is the similarity after shuffling. Without
    rules, ``definition`` is null and each estimate says why.
    """

    fidelity: Estimate
    fidelity_f1: Estimate
    outcome_agreement: Estimate
    similarity: dict[str, Estimate]
    similarity_all_right: dict[str, Estimate]
    chance: dict[str, Estimate]
    weighted: dict[str, dict[str, Estimate]]
    by_feature: dict[str, Estimate]
    by_rule: dict[str, dict[str, Estimate]]
    rules: list[CountedRule]
    definition: dict[str, object] | None
    supplied: bool


FailureRule = TypedDict(
    "FailureRule",
    {"if": str, "newly_wrong": Estimate, "rest": Estimate, "p_adjusted": float, "confirmed": bool},
)
FailureRule.__doc__ = "The newly wrong share inside a condition and outside it, on held-out rows."


class Failures(TypedDict):
    """Rules that describe the newly wrong, found on ``searched`` rows; or why there are none."""

    rules: list[FailureRule]
    reason: NotRequired[str]
    searched: NotRequired[int]
    newly_wrong: NotRequired[Estimate]


class DecisionRegions(TypedDict):
    """The protocol's decisions over two features, with those ``held`` at their usual values.

    Each region is a rectangle: left, right, bottom, top and the position of its class.
    """

    features: list[str]
    units: list[str | None]
    limits: list[list[float]]
    scales: list[str]
    held: list[str]
    regions: list[list[float]]


class Contour(TypedDict):
    """A closed line around the densest ``share`` of some rows."""

    share: float
    x: list[float]
    y: list[float]


class Density(TypedDict):
    """Where ``n`` rows gather. Too few rows get no lines, which could single them out."""

    n: int
    lines: list[Contour]


class ModelDensities(TypedDict):
    """Where a model gives each class, and where it is newly wrong."""

    decisions: dict[str, Density]
    newly_wrong: Density
