"""The bootstrap, by row or by cluster (a patient with several rows or images)."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from scipy.special import stdtrit

from clinaudit.stats.estimate import Estimate, make_estimate, undefined
from clinaudit.stats.intervals import Z, paired_difference, proportion

RESAMPLES = 1000
_BLOCK = 500_000

Floats = NDArray[np.float64]


def resampled_totals(units: Any, seed: int, resamples: int = RESAMPLES) -> Floats:
    """Column totals of a dense or sparse (units × columns) table, for each draw of its units."""
    table = units if issparse(units) else np.asarray(units, dtype=float)
    n = table.shape[0]
    rng = np.random.default_rng(seed)
    step = max(1, _BLOCK // n)
    blocks = []
    for start in range(0, resamples, step):
        size = min(step, resamples - start)
        picks = rng.integers(n, size=(size, n)) + n * np.arange(size)[:, None]
        blocks.append(np.bincount(picks.ravel(), minlength=size * n).reshape(size, n) @ table)
    return np.concatenate(blocks)


def design_effect(replicates: Floats, independent_variance: float, n: int, clusters: int) -> float:
    """How many rows count as one, from a share's spread over resamples of whole clusters.

    It is at least 1, so clustering never narrows an interval. Where the data show no
    variation, each cluster counts once. The t factor allows for few clusters (Korn and
    Graubard 1998).
    """
    replicates = replicates[np.isfinite(replicates)]
    if clusters >= n:
        return 1.0
    if independent_variance <= 0 or clusters < 2 or len(replicates) < 2:
        return n / max(clusters, 1)
    variance = replicates.var(ddof=1) * clusters / (clusters - 1)
    few_clusters = (stdtrit(clusters - 1, 0.975) / stdtrit(n - 1, 0.975)) ** 2
    return float(np.clip(variance / independent_variance * few_clusters, 1.0, n))


def count_design_effect(
    replicates: Floats, independent_variance: float, n: int, clusters: int
) -> float:
    """The same for a share, or a paired difference of shares.

    A few errors say little about how errors cluster. So the worst case, in which each cluster
    counts once, is averaged in with the weight of one more error.
    """
    seen = design_effect(replicates, independent_variance, n, clusters)
    errors = n * n * independent_variance
    return seen + max(n / clusters - seen, 0.0) / (errors + 1)


def from_replicates(
    value: float,
    replicates: ArrayLike,
    reason: str,
    *,
    n: int,
    bounds: tuple[float, float] | None = None,
) -> Estimate:
    """A percentile interval around ``value``; undefined, for ``reason``, if it is NaN.

    When every resample agrees, ``n`` units still cannot rule out a share z²/(n + z²) of
    different ones, so the interval reaches that far towards ``bounds``.
    """
    if not np.isfinite(value):
        return undefined(reason, n=n)
    value = float(value)
    draws = np.asarray(replicates, dtype=float)
    draws = draws[np.isfinite(draws)]
    low, high = np.quantile(draws, [0.025, 0.975]) if len(draws) else (value, value)
    if high - low > 1e-12:
        return make_estimate(value, min(float(low), value), max(float(high), value), n=n)
    if bounds is None:
        return make_estimate(value, n=n, reason="no variation to estimate an interval from")
    unseen = Z * Z / (n + Z * Z)
    low, high = (value + unseen * (bound - value) for bound in bounds)
    return make_estimate(value, low, high, n=n)


def mean_of(
    values: ArrayLike,
    reason: str = "no cases",
    *,
    clusters: ArrayLike | None = None,
    bounds: tuple[float, float] | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean with a bootstrap interval, resampling whole ``clusters`` when given."""
    x = np.asarray(values, dtype=float)
    if len(x) == 0:
        return undefined(reason, n=0)
    means, units = _resampled_means(x, clusters, seed)
    estimate = from_replicates(x.mean(), means, reason, n=units, bounds=bounds)
    if estimate["low"] is None or estimate["high"] is None or units < 2 or np.ptp(means) < 1e-12:
        return estimate | {"n": len(x)}
    # Percentiles alone are too narrow for few units; this is the factor between z and t intervals.
    stretch = stdtrit(units - 1, 0.975) / Z * np.sqrt(units / (units - 1))
    ends = x.mean() + stretch * (np.array([estimate["low"], estimate["high"]]) - x.mean())
    low, high = np.clip(ends, *(bounds or (-np.inf, np.inf))).tolist()
    return make_estimate(estimate["value"], low, high, n=len(x))


def proportion_of(
    hits: ArrayLike, reason: str = "no cases", *, clusters: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """The share of true values: Wilson's interval, widened by resampling ``clusters``."""
    x = np.asarray(hits, dtype=bool)
    effect = _design_effect_of(x.astype(float), clusters, seed)
    return proportion(int(x.sum()), len(x), reason, design_effect=effect)


def paired_difference_of(
    first: ArrayLike,
    second: ArrayLike,
    reason: str = "no cases",
    *,
    clusters: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """First share minus second on the same cases: Tango's interval, widened likewise."""
    change = np.asarray(first, dtype=bool).astype(float) - np.asarray(second, dtype=bool)
    effect = _design_effect_of(change, clusters, seed)
    gained, lost = int((change > 0).sum()), int((change < 0).sum())
    return paired_difference(gained, lost, len(change), reason, design_effect=effect)


def _design_effect_of(x: Floats, clusters: ArrayLike | None, seed: int) -> float:
    if clusters is None or len(x) == 0:
        return 1.0
    means, units = _resampled_means(x, clusters, seed)
    return count_design_effect(means, float(x.var()) / len(x), len(x), units)


def _resampled_means(x: Floats, clusters: ArrayLike | None, seed: int) -> tuple[Floats, int]:
    unit = np.arange(len(x))
    if clusters is not None:
        unit = np.unique(np.asarray(clusters), return_inverse=True)[1]
    units = np.column_stack([np.bincount(unit, weights=x), np.bincount(unit)])
    totals = resampled_totals(units, seed)
    return totals[:, 0] / totals[:, 1], len(units)
