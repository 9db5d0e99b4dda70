"""The two tests of whether a map is higher on the lesion: the paper's, and the shift test."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from clinaudit._typing import Floats, Mask
from clinaudit.imaging.geometry import Map

ALPHA = 0.05
MIN_POSITIONS = 100

# As in SciPy, a sample this small and free of ties gets the exact distribution.
_EXACT_UP_TO = 8


class RankTest(NamedTuple):
    """A test's one-sided p-value, with the AUC as its effect size."""

    auc: float
    p: float


def rank_test(values: Map, lesion: Mask) -> RankTest:
    """The one-sided Mann–Whitney test that lesion pixels exceed the rest, and its AUC."""
    return rank_test_sorted(np.sort(values, axis=None), np.sort(values[lesion]))


def rank_test_sorted(all_values: Map, lesion_values: Map) -> RankTest:
    """The same from all the values and the lesion's, both sorted. It ranks only the latter."""
    n, k = len(all_values), len(lesion_values)
    below = int(np.searchsorted(all_values, lesion_values, "left").sum())
    up_to = int(np.searchsorted(all_values, lesion_values, "right").sum())
    u, pairs = (below + up_to - k * k) / 2, k * (n - k)
    if all_values[0] == all_values[-1]:
        return RankTest(0.5, 1.0)
    ties = _tie_term(all_values)
    if ties == 0 and min(k, n - k) <= _EXACT_UP_TO:
        return RankTest(u / pairs, _exact_p(int(u), min(k, n - k), max(k, n - k)))
    # The normal approximation, with the corrections for ties and continuity that SciPy makes.
    deviation = math.sqrt(pairs / 12 * (n + 1 - ties / (n * (n - 1))))
    z = (u - pairs / 2 - 0.5) / deviation
    return RankTest(u / pairs, math.erfc(z / math.sqrt(2)) / 2)


def _tie_term(ordered: Map) -> float:
    """The sum of t³ − t over the groups of t equal values."""
    equal = np.concatenate([[False], ordered[1:] == ordered[:-1], [False]])
    edges = np.flatnonzero(equal[1:] != equal[:-1])
    sizes = edges[1::2] - edges[::2] + 1.0
    return float((sizes * (sizes * sizes - 1)).sum())


def _exact_p(u: int, few: int, many: int) -> float:
    """P(U ≥ u), from the coefficients of the Gaussian binomial polynomial."""
    upper = 2 * u > few * many
    counts = np.zeros(few * many - u + 1 if upper else u)
    counts[:1] = 1
    for i in range(1, few + 1):
        counts[many + i :] -= counts[: -(many + i)]
        for start in range(i):
            counts[start::i] = np.cumsum(counts[start::i])
    tail = float(counts.sum()) / math.comb(few + many, few)
    return tail if upper else 1 - tail


def centred_ranks(values: Map) -> Floats:
    """Twice each mid-rank's distance from the mean rank: whole numbers that add up to 0."""
    n, order = len(values), np.argsort(values)
    ordered = values[order]
    edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    ranks = np.empty(n)
    ranks[order] = np.repeat(edges[:-1] + edges[1:] - n, np.diff(edges))
    return ranks


class ShiftTest:
    """Compares the mean rank under a mask with that under the same mask moved elsewhere.

    The mask takes every position that keeps at least half of it in the field. Whatever
    depends on the mask and field alone is worked out once, for all the maps of an image.
    """

    def __init__(self, lesion: Mask, field: Mask) -> None:
        visible = lesion & field
        self._field, self._visible = field, visible[field]
        self._k, self._n = int(visible.sum()), int(field.sum())
        self.positions = 0
        self.has_auc = self._k < self._n and 2 * self._k >= lesion.sum()
        if self.has_auc:
            kernel = np.flip(visible[bounding_box(visible)]).astype(float)
            extent = np.add(field.shape, kernel.shape) - 1
            self._padded = [fft.next_fast_len(int(side), real=True) for side in extent]
            self._kernel = fft.rfftn(kernel, self._padded)
            covered = self._sums(field.astype(float))
            self._allowed = covered > self._k / 2 - 0.25
            self._covered = np.rint(covered[self._allowed])
            self.positions = len(self._covered)

    @property
    def testable(self) -> bool:
        """Whether the mask has enough positions for a p-value."""
        return self.positions >= MIN_POSITIONS

    def __call__(self, values: Map) -> RankTest:
        """The AUC inside the field and the p-value; NaN for what cannot be had."""
        if not self.has_auc:
            return RankTest(math.nan, math.nan)
        ranks = centred_ranks(values[self._field])
        observed = float(ranks[self._visible].sum()) / self._k
        # The AUC is the Mann–Whitney U over the number of pairs, and so linear in the mean rank.
        auc = 0.5 + observed / (2 * (self._n - self._k))
        if not self.testable:
            return RankTest(auc, math.nan)
        image = np.zeros(self._field.shape)
        image[self._field] = ranks
        # The sums are whole numbers, so rounding makes ties exact. The true position is
        # among those counted, so p is never 0.
        means = np.rint(self._sums(image)[self._allowed]) / self._covered
        return RankTest(auc, max(int(np.count_nonzero(means >= observed)), 1) / self.positions)

    def _sums(self, image: Floats) -> Floats:
        """The sum under the mask at every position at once: a convolution, by the FFT."""
        spectrum = fft.rfftn(image, self._padded)
        spectrum *= self._kernel
        return fft.irfftn(spectrum, self._padded, overwrite_x=True)


def bounding_box(mask: Mask, margin: int = 0) -> tuple[slice, ...]:
    """The slices that hold a mask that is not empty."""
    axes = set(range(mask.ndim))
    spans = (np.flatnonzero(mask.any(axis=tuple(axes - {axis}))) for axis in sorted(axes))
    return tuple(slice(max(span[0] - margin, 0), span[-1] + 1 + margin) for span in spans)
