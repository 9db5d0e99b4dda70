"""Describes one group's ratings, and compares groups by ranks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from clinaudit.stats import Estimate, from_replicates, holm, make_estimate, undefined
from clinaudit.stats.intervals import Z
from clinaudit.stats.resampling import RESAMPLES, Floats
from clinaudit.surveys import norms
from clinaudit.surveys.scales import ITEMS, SUS, Scale

SMALL_SAMPLE = 20
_LEARNABLE = [3, 9]
_NOBODY = "no complete responses"


def describe(ratings: Floats, scale: Scale, seed: int) -> dict[str, Any]:
    """The figures of one group, from its complete responses (people × items)."""
    scores, points = scale.score(ratings), scale.points(ratings)
    mean = _mean(scores, scale.bounds, seed)
    figures = {
        "n": len(scores),
        "score": mean,
        "median": _median(scores),
        "quartiles": np.quantile(scores, [0.25, 0.75]) if len(scores) else None,
        "sd": scores.std(ddof=1) if len(scores) > 1 else None,
        "alpha": cronbach_alpha(points),
        "items": [
            {
                "counts": np.bincount(item.astype(int), minlength=6)[1:],
                "median": np.median(item) if len(item) else None,
            }
            for item in ratings.T
        ],
    }
    if scale is SUS:
        learnable = points[:, _LEARNABLE].sum(axis=1)
        figures["usable"] = _mean((points.sum(axis=1) - learnable) * 3.125, scale.bounds, seed)
        figures["learnable"] = _mean(learnable * 12.5, scale.bounds, seed)
        figures |= norms.standing(mean) if len(scores) else {}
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


def compare(scores: Mapping[str, pd.Series], scale: Scale, seed: int) -> list[dict[str, Any]]:
    """A rank test for each pair of groups. Each group's scores are indexed by respondent."""
    filled = [name for name in scores if len(scores[name])]
    pairs = [
        {"first": first, "second": second, **_compare(scores[first], scores[second], scale, seed)}
        for first, second in combinations(filled, 2)
    ]
    for pair, adjusted in zip(pairs, holm([pair["p"] for pair in pairs]), strict=True):
        pair["p_adjusted"] = adjusted
    return pairs


def _compare(first: pd.Series, second: pd.Series, scale: Scale, seed: int) -> dict[str, Any]:
    """Paired if at least half of the smaller group rated both; else those few are left out."""
    both = first.index.intersection(second.index)
    span = scale.bounds[1] - scale.bounds[0]
    if 2 * len(both) >= min(len(first), len(second)):
        # Rounding keeps equal differences tied.
        changes = (first[both] - second[both]).round(2).to_numpy()
        return {
            "paired": True,
            "n": [len(both), len(both)],
            "left_out": len(first) + len(second) - 2 * len(both),
            "difference": _mean(changes, (-span, span), seed),
            "effect": _bootstrap(_signed_rank_effect, [changes], (-1, 1), seed),
            "p": stats.wilcoxon(changes).pvalue if changes.any() else 1.0,
        }
    samples = [first.drop(both).to_numpy(), second.drop(both).to_numpy()]
    all_tied = len(np.unique(np.concatenate(samples))) == 1
    return {
        "paired": False,
        "n": [len(sample) for sample in samples],
        "left_out": len(both),
        "difference": _bootstrap(_mean_difference, samples, (-span, span), seed),
        "effect": _bootstrap(_rank_sum_effect, samples, (-1, 1), seed),
        "p": 1.0 if all_tied else stats.mannwhitneyu(*samples).pvalue,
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

    Scores take few values, so a resample is a multinomial draw on their counts. A percentile
    interval is too narrow for the small groups that surveys have, so it is stretched to the
    width that Student's t gives.
    """
    values = np.unique(np.concatenate(samples))
    counts = [np.bincount(values.searchsorted(x), minlength=len(values)) for x in samples]
    rng = np.random.default_rng(seed)
    draws = statistic(values, *(rng.multinomial(c.sum(), c / c.sum(), RESAMPLES) for c in counts))
    value, n = float(statistic(values, *counts)), min(map(len, samples))
    estimate = from_replicates(value, draws, _NOBODY, n=n, bounds=bounds)
    if n == 1:
        estimate = make_estimate(value, *bounds)
    elif np.ptp(draws) > 1e-12:
        stretch = stats.t.ppf(0.975, n - 1) / Z * np.sqrt(n / (n - 1))
        ends = value + stretch * (np.array([estimate["low"], estimate["high"]]) - value)
        estimate = make_estimate(value, *np.clip(ends, *bounds))
    return estimate | {"n": sum(map(len, samples))}
