"""Tests whether a change of decisions gains more than chance would give it."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from clinaudit._typing import Codes, Floats


def p_no_gain(gains: Floats, worst: Floats, patients: Codes) -> float:
    """The one-sided p-value against a mean gain of zero or less, from the rows that changed.

    Each patient's rows are added up. One imagined patient is added, who loses the ``worst`` that
    the change allows. A t-test would pass an edit that clears 30 patients among whom no rare case
    happens to be; this does not. The p-value is the chance that the total is not positive when
    each patient has an exponential weight. With one size of gain and one of loss, that is the
    binomial test.

    >>> round(p_no_gain(np.ones(6), np.ones(6), np.arange(6)), 3)  # the sign test gives 1 / 64
    0.016
    """
    if len(gains) == 0:
        return 1.0
    totals = np.bincount(np.unique(patients, return_inverse=True)[1], gains)
    imagined = -worst.max() * len(gains) / len(totals)
    return _chance_not_positive(np.append(totals, imagined))


def _chance_not_positive(values: Floats) -> float:
    """For a sum of the values times independent exponentials, by the saddlepoint approximation."""
    if values.max() <= 0 or values.min() >= 0:
        return float(values.max() <= 0)
    ends = (1 - 1e-12) / values.min(), (1 - 1e-12) / values.max()
    tilt = brentq(lambda s: (values / (1 - s * values)).sum(), *ends, xtol=1e-14)
    root = math.copysign(math.sqrt(max(2 * np.log1p(-tilt * values).sum(), 0)), tilt)
    if abs(root) < 1e-3:
        return 0.5
    scaled = tilt * np.linalg.norm(values / (1 - tilt * values))
    return float(ndtr(root + math.log(scaled / root) / root))
