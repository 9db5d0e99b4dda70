"""Permutation tests of a difference in means, with the intervals that inverting them gives.

Each rearrangement of the data is as extreme as the data themselves at one value of the true
difference, its *crossing*. The test counts the crossings on either side of 0, and the interval
lies between their quantiles, so the two cannot disagree (Hartigan 1969; Tritchler 1984). Ties need
no correction. Equal values are handled as counts, so the order of the people changes nothing.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from clinaudit._typing import Codes, Floats

# With up to this many distinct selections, all are counted, and the test is exact.
_MOST_ENUMERATED = 2**16
_DIGITS = 9


@dataclass(frozen=True)
class Rearrangements:
    """The sorted crossings and their probabilities, and the probability of moving nobody."""

    crossings: Floats
    weights: Floats
    unmoved: float
    exact: bool

    @property
    def p(self) -> float:
        """The two-sided p value for no difference: twice the smaller tail."""
        tails = self.weights[self.crossings <= 0].sum(), self.weights[self.crossings >= 0].sum()
        p = min(1.0, 2 * float(self.unmoved + min(tails)))
        # An exact 1 in 20 must not slip below 0.05 through rounding error.
        return float(f"{p:.{_DIGITS}g}")

    def interval(self, alpha: float, bounds: tuple[float, float]) -> tuple[float, float]:
        """The differences that the test does not reject at `alpha`; `bounds` if it never can."""
        ends = []
        for order, bound in zip((slice(None), slice(None, None, -1)), bounds, strict=True):
            tails = self.unmoved + np.cumsum([0, *self.weights[order]])
            first_kept = np.argmax(2 * tails >= alpha * (1 - 1e-9))
            ends.append(float(self.crossings[order][first_kept - 1]) if first_kept else bound)
        return ends[0], ends[1]


def paired(changes: Floats, draws: int, seed: int) -> Rearrangements:
    """Each person's difference keeps or flips its sign. A crossing is the flipped ones' mean."""
    values, counts = np.unique(changes, return_counts=True)
    if exact := _can_enumerate(counts):
        flipped, log_weights = _selections(counts)
    else:
        flipped = np.random.default_rng(seed).binomial(counts, 0.5, (draws, len(counts)))
        flipped, log_weights = np.vstack([0 * counts, flipped]), np.zeros(draws + 1)
    return _rearrangements(flipped @ values, flipped.sum(axis=1), log_weights, exact)


def independent(first: Floats, second: Floats, draws: int, seed: int) -> Rearrangements:
    """People swap groups. A crossing is the mean of those who leave less that of those who join."""
    (own, own_counts), (other, other_counts) = (
        np.unique(x, return_counts=True) for x in (first, second)
    )
    counts, as_given = np.r_[own_counts, other_counts], np.r_[own_counts, 0 * other_counts]
    if exact := _can_enumerate(counts):
        chosen, log_weights = _selections(counts)
        full = chosen.sum(axis=1) == len(first)
        chosen, log_weights = chosen[full], log_weights[full]
    else:
        chosen = np.random.default_rng(seed).multivariate_hypergeometric(counts, len(first), draws)
        chosen, log_weights = np.vstack([as_given, chosen]), np.zeros(draws + 1)
    leaving = as_given - chosen
    swapped = leaving[:, : len(own)].sum(axis=1)
    return _rearrangements(leaving @ np.r_[own, other], swapped, log_weights, exact)


def _can_enumerate(counts: Codes) -> bool:
    return math.prod((counts + 1).tolist()) <= _MOST_ENUMERATED


def _selections(counts: Codes) -> tuple[Codes, Floats]:
    """Every choice of how many to take of each value, and the log of its share of all subsets."""
    taken = np.indices((counts + 1).tolist()).reshape(len(counts), -1)
    logs = [binom.logpmf(np.arange(n + 1), n, 0.5)[k] for n, k in zip(counts, taken, strict=True)]
    return taken.T, np.sum(logs, axis=0)


def _rearrangements(sums: Floats, moved: Codes, log_weights: Floats, exact: bool) -> Rearrangements:
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    # Rounding keeps equal means tied, and a mean of 0 at 0.
    means = np.round(sums[moved > 0] / moved[moved > 0], _DIGITS) + 0.0
    crossings, which = np.unique(means, return_inverse=True)
    unmoved = float(weights[moved == 0].sum())
    return Rearrangements(
        crossings, np.bincount(which, weights[moved > 0]).astype(float), unmoved, exact
    )
