"""Score intervals for a proportion and for a paired difference of proportions."""

from __future__ import annotations

import math

from clinaudit.stats.estimate import Estimate, make_estimate, undefined

Z = 1.959963984540054  # the normal quantile of a two-sided 95% interval


def wilson(share: float, n: float, z: float = Z) -> tuple[float, float]:
    """Wilson's interval for a share seen in `n` independent trials."""
    centre = (share + z * z / (2 * n)) / (1 + z * z / n)
    half = z * math.sqrt(share * (1 - share) / n + z * z / (4 * n * n)) / (1 + z * z / n)
    return (0.0 if share == 0 else centre - half, 1.0 if share == 1 else centre + half)


def tango(gained: float, lost: float, n: float) -> tuple[float, float]:
    """Tango's (1998) interval for `(gained - lost) / n` among `n` pairs."""

    def rejected(difference: float) -> bool:
        # The score test, at the constrained maximum-likelihood share of lost pairs.
        b = -gained - lost + (2 * n - gained + lost) * difference
        c = -lost * difference * (1 - difference)
        lost_share = (math.sqrt(max(b * b - 8 * n * c, 0.0)) - b) / (4 * n)
        variance = n * (2 * lost_share + difference * (1 - difference))
        return (gained - lost - n * difference) ** 2 > Z * Z * variance

    def edge(outside: float) -> float:
        # Bisection: the statistic is 0/0 at the estimate when no pair is discordant.
        inside = (gained - lost) / n
        for _ in range(48):
            middle = (inside + outside) / 2
            inside, outside = (inside, middle) if rejected(middle) else (middle, outside)
        return outside

    return edge(-1.0), edge(1.0)


def proportion(
    k: float, n: float, reason: str = "no cases", *, design_effect: float | None = None
) -> Estimate:
    """`k` of `n` with Wilson's interval; undefined, for `reason`, when `n` is 0.

    `design_effect` is how many rows carry the information of one independent row. Sums of weights
    need it, since they do not tell how many rows there were.

    >>> round(proportion(5, 5)["low"], 2)
    0.57
    """
    effect = _checked_effect(design_effect, k, n)
    if n == 0:
        return undefined(reason, k=0, n=0)
    k, n = _count(k), _count(n)
    return make_estimate(k / n, *wilson(k / n, n / effect), k=k, n=n)


def paired_difference(
    gained: float, lost: float, n: float, reason: str = "", *, design_effect: float | None = None
) -> Estimate:
    """First share minus second, where `gained` pairs count only for the first and `lost`
    only for the second, with Tango's interval."""
    effect = _checked_effect(design_effect, gained, lost, n)
    if n == 0:
        return undefined(reason or "no cases", n=0)
    gained, lost, n = _count(gained), _count(lost), _count(n)
    bounds = tango(gained / effect, lost / effect, n / effect)
    return make_estimate((gained - lost) / n, *bounds, n=n)


def _checked_effect(design_effect: float | None, *counts: float) -> float:
    if design_effect is None and any(count % 1 for count in counts):
        raise ValueError(f"{counts} are sums of weights, so an interval needs a design_effect.")
    return design_effect or 1.0


def _count(total: float) -> float:
    """A whole number as an int, so that it is stored as one."""
    return float(total) if total % 1 else int(total)
