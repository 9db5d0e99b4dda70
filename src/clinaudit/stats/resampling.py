"""The bootstrap, by row or by cluster (a patient with several rows or images)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import stdtrit

from clinaudit._typing import Floats
from clinaudit.stats.estimate import Estimate, make_estimate, undefined
from clinaudit.stats.intervals import Z, paired_difference, proportion

RESAMPLES = 1000
NO_SPREAD = 1e-12  # values that differ by less than this differ only by rounding
_BLOCK = 500_000  # units drawn at a time, to bound the memory
_FEW_ROWS = 2000
_BINS = 500


def resample(
    units: ArrayLike,
    seed: int | Sequence[int] | np.random.Generator,
    *,
    totals_of: Floats | sparse.csc_array | None = None,
    resamples: int = RESAMPLES,
) -> Floats:
    """Draw units with replacement; return how often each was drawn, as resamples × units.

    `units` is the number of distinct units, or the count of each kind of identical ones, whose
    resample is a multinomial draw. With `totals_of`, a table of units × columns, each resample's
    column totals are returned instead. To resample clusters, make each a unit whose row holds its
    totals. To resample several samples independently, pass them one generator as `seed`.

    >>> resample([90, 10], seed=0, resamples=2).sum(axis=1)
    array([100., 100.])
    """
    rng, counts = np.random.default_rng(seed), np.asarray(units)
    n = len(counts) if counts.ndim else int(counts)
    step, blocks = max(1, _BLOCK // n), []
    for start in range(0, resamples, step):
        size = min(step, resamples - start)
        if counts.ndim:
            draws = rng.multinomial(int(counts.sum()), counts / counts.sum(), size)
        else:
            picks = rng.integers(n, size=(size, n)) + n * np.arange(size)[:, None]
            draws = np.bincount(picks.ravel(), minlength=size * n).reshape(size, n)
        blocks.append(draws if totals_of is None else draws @ totals_of)
    return np.concatenate(blocks, dtype=float)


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
    expand: bool = False,
) -> Estimate:
    """A percentile interval around `value`, from `n` units; undefined, for `reason`, if it is NaN.

    When every resample agrees, `n` units still cannot rule out a share z²/(n + z²) of different
    ones, so the interval reaches that far towards `bounds`. Percentiles are too narrow for few
    units (Hesterberg 2015): `expand` stretches them to the width that Student's t gives.
    """
    if not np.isfinite(value):
        return undefined(reason, n=n)
    value = float(value)
    draws = np.asarray(replicates, dtype=float)
    draws = draws[np.isfinite(draws)]
    ends = np.quantile(draws, [0.025, 0.975]) if len(draws) else np.full(2, value)
    if np.ptp(ends) > NO_SPREAD:
        ends = np.array([min(ends[0], value), max(ends[1], value)])
    elif bounds is None:
        return make_estimate(value, n=n, reason="no variation to estimate an interval from")
    else:
        ends = value + Z * Z / (n + Z * Z) * (np.array(bounds) - value)
    if expand and n > 1 and len(draws) and np.ptp(draws) > NO_SPREAD:
        stretch = stdtrit(n - 1, 0.975) / Z * np.sqrt(n / (n - 1))
        ends = np.clip(value + stretch * (ends - value), *(bounds or (-np.inf, np.inf)))
    return make_estimate(value, float(ends[0]), float(ends[1]), n=n)


def mean_of(
    values: ArrayLike,
    reason: str = "no cases",
    *,
    clusters: ArrayLike | None = None,
    bounds: tuple[float, float] | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean with a bootstrap interval, resampling whole `clusters` when given."""
    x = np.asarray(values, dtype=float)
    if len(x) == 0:
        return undefined(reason, n=0)
    if clusters is None and bounds and len(x) > _FEW_ROWS:
        # Many rows are resampled as counts in bins, which are too narrow to move the interval.
        bins = pd.factorize(((x - bounds[0]) / (bounds[1] - bounds[0]) * _BINS).astype(int))[0]
        counts = np.bincount(bins)
        totals = resample(counts, seed, totals_of=np.bincount(bins, x) / counts)
        return from_replicates(x.mean(), totals / len(x), reason, n=len(x), bounds=bounds)
    means, units = _resampled_means(x, clusters, seed)
    estimate = from_replicates(x.mean(), means, reason, n=units, bounds=bounds, expand=True)
    return estimate | {"n": len(x)}


def proportion_of(
    hits: ArrayLike, reason: str = "no cases", *, clusters: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """The share of true values: Wilson's interval, widened by resampling `clusters`."""
    x = np.asarray(hits, dtype=bool)
    effect = _design_effect_of(x.astype(float), clusters, seed)
    return proportion(x.sum(), len(x), reason, design_effect=effect)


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
    gained, lost = (change > 0).sum(), (change < 0).sum()
    return paired_difference(gained, lost, len(change), reason, design_effect=effect)


def _design_effect_of(x: Floats, clusters: ArrayLike | None, seed: int) -> float:
    if clusters is None or len(x) == 0:
        return 1.0
    means, units = _resampled_means(x, clusters, seed)
    return count_design_effect(means, float(x.var()) / len(x), len(x), units)


def _resampled_means(x: Floats, clusters: ArrayLike | None, seed: int) -> tuple[Floats, int]:
    """The mean of each resample, and the number of units that are resampled."""
    unit = np.arange(len(x)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    units = np.column_stack([np.bincount(unit, weights=x), np.bincount(unit)])
    totals = resample(len(units), seed, totals_of=units)
    return totals[:, 0] / totals[:, 1], len(units)
