"""Tests whether a model's proportions differ between sites by more than chance."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from clinaudit.metrics import MetricEstimates
from clinaudit.results.pool import site_metrics
from clinaudit.stats import Estimate, holm
from clinaudit.stats.effective_size import effective_counts

_PERMUTATIONS = 9999


def between_sites(
    sites: Sequence[MetricEstimates], seed: int
) -> dict[str, dict[str, float | None]]:
    """Holm-adjusted p-values for one model, by family and metric.

    A metric has None if it is a proportion at fewer than two sites, or if some site's stored
    audit lacks it, since a test of the others would pass for a test of all.
    """
    p_values: dict[str, dict[str, float | None]] = {}
    tested = {}
    for family, key in (metric.path for metric in site_metrics()):
        p_values.setdefault(family, {})[key] = None
        if all(key in site[family] for site in sites):
            estimates = [site[family][key] for site in sites]
            if len(counted := [e for e in estimates if "k" in e and e["n"]]) > 1:
                tested[family, key] = _permutation_p(counted, seed)
    for (family, key), p in zip(tested, holm(list(tested.values())), strict=True):
        p_values[family][key] = p
    return p_values


def _permutation_p(proportions: Sequence[Estimate], seed: int) -> float:
    """Pearson's statistic against its values when patients are assigned to sites at random.

    Unlike the chi-squared approximation, this holds for small sites.
    """
    hits, sizes = np.array([effective_counts(estimate) for estimate in proportions]).T
    rng = np.random.default_rng(seed)
    permuted = rng.multivariate_hypergeometric(sizes, hits.sum(), _PERMUTATIONS)
    expected = sizes * (hits.sum() / sizes.sum())
    statistic = ((np.vstack([hits, permuted]) - expected) ** 2 / sizes).sum(axis=1)
    # The observed table counts as one permutation, and ties count in spite of rounding.
    return float(np.mean(statistic >= statistic[0] * (1 - 1e-9)))
