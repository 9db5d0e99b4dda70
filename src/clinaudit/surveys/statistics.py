"""Describes one group's ratings, and compares and ranks groups."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from clinaudit._typing import Codes, Floats
from clinaudit.results.survey import GroupComparison, Rank, ScaleFigures
from clinaudit.stats import Estimate, from_replicates, holm, make_estimate, resample, undefined
from clinaudit.surveys import norms, permutation
from clinaudit.surveys.scales import ITEMS, SUS, Scale

SMALL_SAMPLE = 20
_ALPHA = 0.05
_LEARNABLE = [3, 9]
_NOBODY = "no complete responses"


def describe(ratings: Floats, scale: Scale, seed: int, people: Codes | None = None) -> ScaleFigures:
    """The figures of one group, from its complete responses × items.

    `people` says who gave each response. A person counts once, with their mean.
    """
    who = np.arange(len(ratings)) if people is None else people

    def by_person(values: Floats) -> Floats:
        return person_means(values, who).to_numpy()

    scores, points = by_person(scale.score(ratings)), scale.points(ratings)
    mean = _mean(scores, scale.bounds, seed)
    figures: ScaleFigures = {
        "n": len(scores),
        "responses": len(ratings),
        "score": mean,
        "median": _median(scores),
        "quartiles": np.quantile(scores, [0.25, 0.75]).tolist() if len(scores) else None,
        "sd": scores.std(ddof=1) if len(scores) > 1 else None,
        "alpha": cronbach_alpha(points, len(scores)),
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
        usable = points.sum(axis=1) - learnable
        figures["usable"] = _mean(by_person(usable * 3.125), scale.bounds, seed)
        figures["learnable"] = _mean(by_person(learnable * 12.5), scale.bounds, seed)
        if len(scores):
            return {**figures, **norms.standing(mean)}
    return figures


def person_means(values: Floats, people: Codes) -> pd.Series:
    """Each person's mean, indexed by person. Rounding keeps equal means tied."""
    return pd.Series(values, dtype=float).groupby(people).mean().round(9)


def cronbach_alpha(points: Floats, people: int | None = None) -> Estimate:
    """How consistently the items measure one thing, with Feldt's (1965) interval.

    Repeated responses earn no degrees of freedom: those follow the number of `people`.
    """
    n = len(points) if people is None else people
    if n < 3:
        return undefined("fewer than three people", n=n)
    total_variance = points.sum(axis=1).var(ddof=1)
    if total_variance == 0:
        return undefined("everyone has the same score", n=n)
    alpha = ITEMS / (ITEMS - 1) * (1 - points.var(axis=0, ddof=1).sum() / total_variance)
    if alpha > 1 - 1e-12:
        return make_estimate(1.0, n=n, reason="the items never differ")
    low, high = 1 - (1 - alpha) * stats.f.ppf([0.975, 0.025], n - 1, (n - 1) * (ITEMS - 1))
    return make_estimate(alpha, low, high, n=n)


def compare(scores: Mapping[str, pd.Series], scale: Scale, seed: int) -> list[GroupComparison]:
    """A permutation test for each pair of groups. Each group's scores are indexed by person."""
    names = list(combinations([name for name in scores if len(scores[name])], 2))
    span = round(scale.bounds[1] - scale.bounds[0], 2)
    # Enough draws for the smallest p to survive the correction.
    draws = max(9_999, 100 * len(names))
    tested = [_compare(scores, *pair, span, draws, seed) for pair in names]
    adjusted = holm([test.p for _, test in tested])
    # Holm's procedure rejects exactly the p values below the level at which it stops, so
    # intervals at that level leave out 0 for the same pairs.
    level = _ALPHA / max(1, int((adjusted >= _ALPHA).sum()))
    for (pair, test), p in zip(tested, adjusted, strict=True):
        low, high = test.interval(level, (-span, span))
        pair["p_adjusted"], pair["confidence"] = p, 1 - level
        pair["difference_adjusted"] = pair["difference"] | {"low": low, "high": high}
    return [pair for pair, _ in tested]


def _compare(
    scores: Mapping[str, pd.Series], first: str, second: str, span: float, draws: int, seed: int
) -> tuple[GroupComparison, permutation.Rearrangements]:
    """Paired if at least half of the smaller group rated both; else those few are left out."""
    a, b = scores[first], scores[second]
    both = a.index.intersection(b.index)
    if paired := 2 * len(both) >= min(len(a), len(b)):
        # Rounding keeps equal differences tied.
        changes = (a[both] - b[both]).round(8).to_numpy()
        difference, n = changes.mean(), len(changes)
        test = permutation.paired(changes, draws, seed)
        effect = _bootstrap(_signed_rank_effect, [changes], (-1, 1), seed)
    else:
        x, y = a.drop(both).to_numpy(), b.drop(both).to_numpy()
        difference, n = x.mean() - y.mean(), len(x) + len(y)
        test = permutation.independent(x, y, draws, seed)
        effect = _bootstrap(_rank_sum_effect, [x, y], (-1, 1), seed)
    ends = test.interval(_ALPHA, (-span, span))
    pair: GroupComparison = {
        "first": first,
        "second": second,
        "paired": paired,
        "n": [len(both) if paired else len(group) - len(both) for group in (a, b)],
        "left_out": len(a) + len(b) - 2 * len(both) if paired else len(both),
        "difference": make_estimate(round(difference, 9), *ends, n=n),
        "effect": effect,
        "p": test.p,
        "p_adjusted": test.p,
        "exact": test.exact,
    }
    return pair, test


def rank(scores: Mapping[str, pd.Series], comparisons: Sequence[GroupComparison]) -> list[Rank]:
    """Groups by mean score. Each could stand anywhere below those that clearly beat it."""
    means = {name: round(group.mean(), 9) for name, group in scores.items() if len(group)}
    clear = [pair for pair in comparisons if pair["p_adjusted"] < _ALPHA]
    wins = [
        (x["first"], x["second"])
        if (x["difference"]["value"] or 0) > 0
        else (x["second"], x["first"])
        for x in clear
    ]
    return [
        Rank(
            group=name,
            rank=1 + sum(other > means[name] for other in means.values()),
            best=1 + sum(loser == name for _, loser in wins),
            worst=len(means) - sum(winner == name for winner, _ in wins),
        )
        for name in sorted(means, key=lambda name: -means[name])
    ]


def _mean_of_counts(values: Floats, counts: Floats) -> Floats:
    return counts @ values / counts.sum(axis=-1)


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
