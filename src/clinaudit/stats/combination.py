"""An interval for a weighted difference, from the intervals of its two parts."""

from __future__ import annotations

import math

from clinaudit.stats.estimate import Estimate, make_estimate


def subtract(
    first: Estimate, second: Estimate, *, weight: float = 1.0, correlation: float = 0.0
) -> Estimate:
    """`first − weight × second`, by recovering variances from the limits (Zou and Donner 2008).

    For two independent Wilson intervals this is Newcombe's interval. Score intervals never
    collapse, so neither does this one. Both parts must be defined, and `weight` positive.
    """

    def margin(a: float, b: float) -> float:
        return math.sqrt(max(a * a + (weight * b) ** 2 - 2 * correlation * a * weight * b, 0.0))

    (a, a_below, a_above), (b, b_below, b_above) = (
        arms(first),
        arms(second),
    )
    value = a - weight * b
    return make_estimate(value, value - margin(a_below, b_above), value + margin(a_above, b_below))


def arms(estimate: Estimate) -> tuple[float, float, float]:
    """The value, and how far its interval reaches below and above it."""
    value, low, high = estimate["value"], estimate["low"], estimate["high"]
    if value is None or low is None or high is None:
        raise ValueError(f"{estimate} has no interval to combine.")
    return value, value - low, high - value
