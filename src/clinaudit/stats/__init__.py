"""Estimates, intervals, resampling and tests. Internal."""

from clinaudit.stats.estimate import Estimate, make_estimate, undefined
from clinaudit.stats.intervals import paired_difference, proportion
from clinaudit.stats.multiplicity import holm
from clinaudit.stats.resampling import (
    from_replicates,
    mean_of,
    paired_difference_of,
    proportion_of,
    resample,
)

__all__ = [
    "Estimate",
    "from_replicates",
    "holm",
    "make_estimate",
    "mean_of",
    "paired_difference",
    "paired_difference_of",
    "proportion",
    "proportion_of",
    "resample",
    "undefined",
]
