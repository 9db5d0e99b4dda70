"""Describes one group's ratings, and compares groups by ranks."""

from collections.abc import Callable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from clinaudit._typing import Floats
from clinaudit.results.survey import GroupComparison, ScaleFigures
from clinaudit.stats import Estimate, from_replicates, holm, make_estimate, resample, undefined
from clinaudit.surveys import norms
from clinaudit.surveys.scales import ITEMS, SUS, Scale

SMALL_SAMPLE = 20
_LEARNABLE = [3, 9]
_NOBODY = "no complete responses"


def describe(ratings: Floats, scale: Scale, seed: int) -> ScaleFigures:
    """The figures of one group, from its complete responses (people × items)."""
    scores, points = scale.score(ratings), scale.points(ratings)
    mean = _mean(scores, scale.bounds, seed)
    figures: ScaleFigures = {
        "n": len(scores),
        "score": mean,
        "median": _median(scores),
        "quartiles": np.quantile(scores, [0.25, 0.75]).tolist() if len(scores) else None,
        "sd": scores.std(ddof=1) if len(scores) > 1 else None,
        "alpha": cronbach_alpha(points),
        "items": [
            {
                "counts": np.bincount(item.astype(int), minlength=6)[1:].tolist(),
                "median": float(np.median(item)) if len(item) else None,
            }
            for item in ratings.T
        ],
    }
    if scale is SUS:
        # Lewis and Sauro (2009): two items and eight, each rescaled to run from 0 to 100.
        learnable = points[:, _LEARNABLE].sum(axis=1)
        figures["usable"] = _mean((points.sum(axis=1) - learnable) * 3.125, scale.bounds, seed)
        figures["learnable"] = _mean(learnable * 12.5, scale.bounds, seed)
        if len(scores):
            return {**figures, **norms.standing(mean)}
    return figures


def cronbach_alpha(points: Floats) -> Estimate:
    """How consistently the items measure one thing, with Feldt's (1965) interval."""
    n = len(points)
    if n < 3:
        return undefined("fewer than three responses", n=n)
    total_variance = points.sum(axis=1).var(ddof=1)
    if total_variance == 0:
        return undefined("everyone has the same score", n=n)
    alpha = ITEMS / (ITEMS - 1) * (1 - points.var(axis=0, ddof=1).sum() / total_variance)
    if alpha > 1 - 1e-12:
        return make_estimate(1.0, n=n, reason="the items never differ")
    low, high = 1 - (1 - alpha) * stats.f.ppf([0.975, 0.025], n - 1, (n - 1) * (ITEMS - 1))
    return make_estimate(alpha, low, high, n=n)


def compare(scores: Mapping[str, pd.Series], scale: Scale, seed: int) -> list[GroupComparison]:
    """A rank test for each pair of groups. Each group's scores are indexed by respondent."""
    answered = [name for name in scores if len(scores[name])]
    pairs = [_compare(scores, *names, scale, seed) for names in combinations(answered, 2)]
    for pair, adjusted in zip(pairs, holm([pair["p"] for pair in pairs]), strict=True):
        pair["p_adjusted"] = adjusted
    return pairs


def _compare(
    scores: Mapping[str, pd.Series], first: str, second: str, scale: Scale, seed: int
) -> GroupComparison:
    """Paired if at least half of the smaller group rated both; else those few are left out."""
    a, b = scores[first], scores[second]
    both, span = a.index.intersection(b.index), scale.bounds[1] - scale.bounds[0]
    if paired := 2 * len(both) >= min(len(a), len(b)):
        # Rounding keeps equal differences tied.
        changes = (a[both] - b[both]).round(2).to_numpy()
        difference = _mean(changes, (-span, span), seed)
        effect = _bootstrap(_signed_rank_effect, [changes], (-1, 1), seed)
        p = stats.wilcoxon(changes).pvalue if changes.any() else 1.0
    else:
        samples = [a.drop(both).to_numpy(), b.drop(both).to_numpy()]
        difference = _bootstrap(_mean_difference, samples, (-span, span), seed)
        effect = _bootstrap(_rank_sum_effect, samples, (-1, 1), seed)
        p = stats.mannwhitneyu(*samples).pvalue if np.ptp(np.concatenate(samples)) else 1.0
    return {
        "first": first,
        "second": second,
        "paired": paired,
        "n": [len(both) if paired else len(group) - len(both) for group in (a, b)],
        "left_out": len(a) + len(b) - 2 * len(both) if paired else len(both),
        "difference": difference,
        "effect": effect,
        "p": p,
        "p_adjusted": p,
    }


def _mean_of_counts(values: Floats, counts: Floats) -> Floats:
    return counts @ values / counts.sum(axis=-1)


def _mean_difference(values: Floats, first: Floats, second: Floats) -> Floats:
    return _mean_of_counts(values, first) - _mean_of_counts(values, second)


def _rank_sum_effect(values: Floats, first: Floats, second: Floats) -> Floats:
    """The rank-biserial correlation: P(first scores higher) − P(second scores higher)."""
    lead = ((first @ np.sign(values[:, None] - values)) * second).sum(axis=-1)
    return lead / (first.sum(axis=-1) * second.sum(axis=-1))


def _signed_rank_effect(changes: Floats, counts: Floats) -> Floats:
    """The same for pairs: the rises' share of the signed ranks minus the falls' share."""
    counts = counts * (changes != 0)
    smaller_or_half_tied = (1 + np.sign(np.abs(changes) - np.abs(changes)[:, None])) / 2
    rank_sums = counts * (counts @ smaller_or_half_tied + 0.5)
    return rank_sums @ np.sign(changes) / np.maximum(rank_sums.sum(axis=-1), 1)


def _mean(values: Floats, bounds: tuple[float, float], seed: int) -> Estimate:
    if len(values) == 0:
        return undefined(_NOBODY, n=0)
    return _bootstrap(_mean_of_counts, [values], bounds, seed)


def _median(scores: Floats) -> Estimate:
    """The median, between the order statistics that hold it whatever the distribution."""
    n = len(scores)
    if n == 0:
        return undefined(_NOBODY, n=0)
    low, high = stats.quantile_test(scores).confidence_interval()
    if np.isnan(low):
        return make_estimate(np.median(scores), n=n, reason="too few responses for an interval")
    if low == high:
        return make_estimate(np.median(scores), n=n, reason="too many equal scores for an interval")
    return make_estimate(np.median(scores), low, high, n=n)


def _bootstrap(
    statistic: Callable[..., Floats], samples: list[Floats], bounds: tuple[float, float], seed: int
) -> Estimate:
    """``statistic(values, *counts)`` with an interval from resampling each sample's people.

    Scores take few values, so people are resampled as counts of those. Surveys have small groups,
    whose percentile interval is too narrow, so it is expanded; one person bounds nothing at all.
    """
    values = np.unique(np.concatenate(samples))
    counts = [np.bincount(values.searchsorted(x), minlength=len(values)) for x in samples]
    value, sizes = float(statistic(values, *counts)), [len(sample) for sample in samples]
    if min(sizes) == 1:
        return make_estimate(value, *bounds, n=sum(sizes))
    rng = np.random.default_rng(seed)
    draws = statistic(values, *(resample(x, rng) for x in counts))
    estimate = from_replicates(value, draws, _NOBODY, n=min(sizes), bounds=bounds, expand=True)
    return estimate | {"n": sum(sizes)}
