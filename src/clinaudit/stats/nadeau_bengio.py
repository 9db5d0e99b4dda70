"""Intervals and tests for means over repeated cross-validation (Nadeau and Bengio 2003).

Training folds overlap, so scores on the test folds are correlated. The variance of their mean is
taken as (1/J + n_test/n_train) times their variance, for J folds in all.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from clinaudit._typing import Floats
from clinaudit.stats.estimate import Estimate, make_estimate, undefined
from clinaudit.stats.intervals import Z
from clinaudit.stats.resampling import NO_SPREAD


class PairedTest(NamedTuple):
    """A mean difference over folds and its two-sided test. Without it, `difference` says why."""

    difference: Estimate
    t: float | None = None
    p: float | None = None


def corrected_mean(
    scores: ArrayLike,
    test_over_train: float,
    reason: str = "no fold has a value",
    *,
    bounds: tuple[float, float] | None = None,
    cases: int | None = None,
) -> Estimate:
    """The mean of the folds' scores, leaving out NaN, with the corrected t interval.

    However well the folds agree, the `cases` behind them cannot rule out a share z²/(n + z²)
    of different ones, so the interval reaches at least that far towards `bounds`.
    """
    x = _defined(scores)
    if len(x) == 0:
        return undefined(reason, n=0)
    mean = float(x.mean())
    if len(x) == 1:
        return make_estimate(mean, n=1, reason="only one fold has a value")
    half = float(stdtrit(len(x) - 1, 0.975)) * _standard_error(x, test_over_train)
    low, high = mean - half, mean + half
    if bounds is not None:
        unseen = Z * Z / (cases + Z * Z) if cases else 0.0
        low = max(min(low, mean + unseen * (bounds[0] - mean)), bounds[0])
        high = min(max(high, mean + unseen * (bounds[1] - mean)), bounds[1])
    if high - low <= NO_SPREAD:
        return make_estimate(mean, n=len(x), reason="the same in every fold")
    return make_estimate(mean, low, high, n=len(x))


def corrected_t_test(
    differences: ArrayLike, test_over_train: float, reason: str = "no fold has a value"
) -> PairedTest:
    """Test that the mean of paired differences over folds is 0, with J − 1 degrees of freedom.

    >>> d = [0.02, 0.01, 0.03, 0, 0.02, 0.01, 0.04, -0.01, 0.02, 0.01]
    >>> test = corrected_t_test(d, 1 / 4)
    >>> round(test.t, 6), round(test.p, 6)
    (1.768449, 0.110777)
    """
    d = _defined(differences)
    difference = corrected_mean(d, test_over_train, reason)
    if difference["low"] is None:
        return PairedTest(difference)
    t = float(d.mean()) / _standard_error(d, test_over_train)
    return PairedTest(difference, t, float(2 * stdtr(len(d) - 1, -abs(t))))


def _defined(scores: ArrayLike) -> Floats:
    x = np.asarray(scores, dtype=float).ravel()
    return x[np.isfinite(x)]


def _standard_error(x: Floats, test_over_train: float) -> float:
    return math.sqrt((1 / len(x) + test_over_train) * float(x.var(ddof=1)))
