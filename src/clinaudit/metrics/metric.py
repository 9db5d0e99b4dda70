"""What a metric is: a formula over counts of decisions, with the words that describe it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import TypedDict

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.stats import Estimate

# A performance metric sets the model against the truth; a relative one, against the protocol.
Family: TypeAlias = Literal["performance", "relative"]


class MetricEstimates(TypedDict):
    """Each metric by its key: against the truth, and relative to the protocol."""

    performance: dict[str, Estimate]
    relative: dict[str, Estimate]


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """A quotient that is NaN, without a warning, for 0 / 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.divide(numerator, denominator, dtype=float)


@dataclass(frozen=True)
class Decisions:
    """The class codes of some patients, or of the cells of a table in which they are counted.

    `protocol` is -1 where it abstains. `positive` is the class that is taken against all others;
    without one, a metric that needs it is averaged over the `classes`.
    """

    truth: Codes
    protocol: Codes
    prediction: Codes
    classes: int
    positive: int | None

    @property
    def everyone(self) -> Mask:
        """True throughout."""
        return np.ones(len(self.truth), dtype=bool)

    @property
    def correct(self) -> Mask:
        """Where the model is right."""
        return self.prediction == self.truth

    @property
    def protocol_correct(self) -> Mask:
        """Where the protocol is right."""
        return self.protocol == self.truth

    @property
    def case(self) -> Mask:
        """Where the truth is the positive class."""
        return self.truth == self.positive

    @property
    def flagged(self) -> Mask:
        """Where the model gives the positive class."""
        return self.prediction == self.positive

    @property
    def protocol_cleared(self) -> Mask:
        """Where the protocol gives another class. An abstention clears nobody."""
        return (self.protocol >= 0) & (self.protocol != self.positive)

    def each_positive(self) -> list[Decisions]:
        """These decisions if they have a positive class, or else with each class as that."""
        codes = range(self.classes) if self.positive is None else [self.positive]
        return [replace(self, positive=code) for code in codes]


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One entry of the registry.

    A proportion gives `proportion`: which patients are counted, and among which. Any other metric
    of decisions gives a `formula` of the decisions and their counts, shaped (..., cells). One
    that needs risks gives neither.

    Results store it under `family` and `key`. `definition` is a phrase for tables and glossaries,
    and `reason` says why it can be undefined. `by_class` means that it takes one class against
    the rest. A `headline` metric is tested for a change between audits and for a difference
    between sites. `style` names the way in which reports print it.
    """

    key: str
    family: Family = "performance"
    title: str
    definition: str
    reason: str
    proportion: Callable[[Decisions], tuple[Mask, Mask]] | None = None
    formula: Callable[[Decisions, Floats], Floats] | None = None
    by_class: bool = True
    headline: bool = True
    bounds: tuple[float, float] = (0, 1)
    higher_is_better: bool = True
    style: Literal["percent", "fine"] = "percent"

    @property
    def path(self) -> tuple[Family, str]:
        """The keys under which a model's results hold it."""
        return self.family, self.key

    @property
    def best(self) -> float:
        """The value that a perfect model has."""
        return self.bounds[self.higher_is_better]

    def averaged(self, positive: int | None) -> bool:
        """Whether, with this positive class, it is a mean over the classes."""
        return self.by_class and positive is None

    def why_undefined(self, positive: int | None) -> str:
        """The reason, which for a mean over the classes is true of one of them."""
        return f"for one of the classes, {self.reason}" if self.averaged(positive) else self.reason

    def value(self, decisions: Decisions, counts: Floats) -> Floats:
        """The metric from counts or sums of weights shaped (..., cells); NaN where undefined."""
        if self.averaged(decisions.positive):
            return np.mean([self.value(x, counts) for x in decisions.each_positive()], axis=0)
        if masks := self.masks(decisions):
            return ratio(counts @ masks[0], counts @ masks[1])
        if self.formula is None:
            raise ValueError(f"{self.title} needs risks, and cannot be had from counts.")
        return self.formula(decisions, counts)

    def masks(self, decisions: Decisions) -> tuple[Mask, Mask] | None:
        """The cells of its numerator and denominator. A mean over the classes has none."""
        if self.proportion is None or self.averaged(decisions.positive):
            return None
        counted, among = self.proportion(decisions)
        return counted & among, among

    @cached_property
    def paired(self) -> bool:
        """Whether it is a proportion of the same patients whatever the model predicts."""
        if self.proportion is None:
            return False
        truth, protocol, prediction = np.indices((2, 3, 2)).reshape(3, -1)
        first, second = (Decisions(truth, protocol - 1, x, 2, 1) for x in (prediction, 0 * truth))
        return np.array_equal(self.proportion(first)[1], self.proportion(second)[1])

    def denominators(self, decisions: Decisions) -> list[Mask]:
        """The sets of patients that it rests on, whatever the model predicts.

        The smallest of them limits how narrow its interval may be.
        """
        each = decisions.each_positive()
        if self.proportion and self.paired:
            return [self.proportion(x)[1] for x in each]
        return [mask for x in each for mask in (x.case, ~x.case)]
