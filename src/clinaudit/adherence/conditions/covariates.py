"""A sample's columns as regression terms, built once and shared by all features and models."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np
from scipy.special import ndtri

from clinaudit._typing import Codes, Floats
from clinaudit.rules.evaluation.columns import Columns

MIN_PATIENTS = 10  # nothing is reported of a bin or category with fewer
_MAX_LEVELS = 24
_KNOTS = ((-0.7, 0.7), (-1.5, 0.0, 1.5))  # on a normal score; the second only if rows allow
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


class Covariates:
    """A number enters as a linear spline of its normal score, and a category as indicators.

    The protocol's own features also enter by their ``bands``, at which models tend to step.
    """

    def __init__(self, columns: Columns, bands: Mapping[str, Codes]) -> None:
        self.columns, self._bands = columns, bands
        self._tiers, self._bins = cache(self._build_tiers), cache(self._build_bins)

    def terms(self, names: Iterable[str]) -> Floats:
        """Rows × terms: every column's main terms first, then their bands, then their bends."""
        tiers = zip(*map(self._tiers, names), strict=True)
        return np.column_stack([np.empty((self.columns.n, 0)), *(x for t in tiers for x in t)])

    def most_related(self, names: Sequence[str], targets: Floats, limit: int) -> list[str]:
        """The columns whose bins explain the most of any target's variance, the strongest first."""
        centred = targets - targets.mean(axis=0)
        scaled = np.ascontiguousarray((centred / np.maximum(centred.std(axis=0), 1e-6)).T)

        def strength(name: str) -> float:
            bins = self._bins(name)
            counts = np.bincount(bins)
            sums = np.array([np.bincount(bins, target) for target in scaled])
            # Less what so many bins explain by chance.
            return float((sums**2 / counts.clip(1)).sum(axis=1).max() - (counts > 0).sum())

        return sorted(names, key=lambda name: -round(strength(name), 6))[:limit]

    def _build_bins(self, name: str) -> Codes:
        values = self.columns.values(name)
        missing = np.isnan(values)
        if not self.columns.is_categorical(name) and not missing.all():
            edges = np.quantile(values[~missing], _QUANTILES)
            # Counting from both sides gives a value on an edge a bin of its own, as a flag needs.
            values = 1.0 * np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
        return np.where(missing, 0, values + 1).astype(np.int16)

    def _build_tiers(self, name: str) -> tuple[Floats, ...]:
        values, none = self.columns.values(name), np.empty((self.columns.n, 0))
        if self.columns.is_categorical(name):
            return indicators(self._bins(name)), none, none, none
        missing, score = np.isnan(values), normal_scores(values)
        main = np.column_stack([score, missing] if missing.any() else [score])
        if len(np.unique(score[~missing])) <= 2:
            return main, none, none, none
        bands = indicators(self._bands[name] + 1) if name in self._bands else none
        return main, bands, *(np.maximum(score[:, None] - knots, 0) for knots in _KNOTS)


def indicators(codes: Codes) -> Floats:
    """A column for each of the commoner codes but the commonest, which is the reference."""
    counts = np.bincount(codes)
    levels = np.argsort(-counts, kind="stable")[1:_MAX_LEVELS]
    return (codes[:, None] == levels[counts[levels] > 0]).astype(float)


def normal_scores(values: Floats) -> Floats:
    """Van der Waerden's scores, which no unit, skew or outlier affects; 0 where missing."""
    known, scores = ~np.isnan(values), np.zeros(len(values))
    _, position, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    scores[known] = ndtri((counts.cumsum() - (counts - 1) / 2) / (known.sum() + 1))[position]
    return scores


def round_quantiles(values: Floats, levels: Sequence[float] | Floats, steps: int) -> Floats:
    """Distinct quantiles as round numbers, so that they are nobody's exact value.

    Each is rounded to the power of ten that divides the interquartile range into at least
    ``steps``, and more finely near zero, where a skewed feature's values crowd.
    """
    quantiles = np.quantile(values, levels, method="inverted_cdf")
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) or np.ptp(values) or 1.0
    scales = np.minimum(spread, np.abs(quantiles)) if values.min() > 0 else spread + 0 * quantiles
    digits = -np.floor(np.log10(scales / steps)).astype(int)
    return np.unique(list(map(round, quantiles.tolist(), digits.tolist())))
