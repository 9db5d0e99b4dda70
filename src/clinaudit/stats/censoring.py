"""Weights that let the patients whose outcome is known stand in for those lost to follow-up.

Each weight is 1 / G(t−), where G is the Kaplan–Meier curve of censoring. The weighted share of
cases equals 1 − Kaplan–Meier, or Aalen–Johansen where some non-cases had a competing event.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.stats.estimate import Estimate, make_estimate, undefined
from clinaudit.stats.intervals import wilson

NOBODY_FOLLOWED = "none of them was followed to the horizon"
STEPS = 12  # a resample estimates G again on this many steps of equal hazard


@dataclass(frozen=True)
class Censoring:
    """The censoring of some rows. A row's `level` is how many censoring times precede its own.

    At each censoring time, `lost` rows are censored and `left` rows are followed further.

    >>> Censoring.fit(np.array([1.0, 2, 3, 5]), np.array([False, True, False, False])).weights
    array([1. , 0. , 1.5, 1.5])
    """

    censored: Mask
    level: NDArray[np.intp]
    lost: Floats
    left: Floats

    @classmethod
    def fit(cls, time: Floats, censored: Mask) -> Censoring:
        """`censored` marks the rows whose follow-up ends before the horizon without any event.

        An event comes before a censoring at the same time.
        """
        times, lost = np.unique(time[censored], return_counts=True)
        level = np.searchsorted(times, time)
        left = len(time) - np.bincount(level, minlength=len(times)).cumsum()[: len(times)]
        return cls(censored, level, lost.astype(float), left.astype(float))

    @property
    def reaches_horizon(self) -> bool:
        """False if the longest follow-up is censored, so that nobody can stand in for it."""
        return len(self.level) > 0 and bool(self.left.all())

    @cached_property
    def _weight_by_level(self) -> Floats:
        return np.append(1.0, np.cumprod(1 + self.lost / self.left.clip(1)))

    @cached_property
    def weights(self) -> Floats:
        """0 for a censored row. They add up to the number of rows, if it `reaches_horizon`."""
        return self._weight_by_level[self.level] * ~self.censored

    @cached_property
    def steps(self) -> NDArray[np.int8]:
        """Times from 0 to `STEPS` that keep the order of events and censorings, roughly."""
        hazard = np.log(self._weight_by_level)
        hazard *= STEPS / (hazard[-1] or 1)
        when_lost = np.append((hazard[:-1] + hazard[1:]) / 2, 0)
        by_level = np.column_stack([hazard.round(), when_lost]).astype(np.int8)
        return by_level.ravel()[2 * self.level + self.censored]

    def pseudo_values(self, values: Floats | Mask) -> Floats:
        """Each row's part in the weighted sum of `values`, including its part in the weights.

        They are the sum's derivatives by the rows' frequencies (the infinitesimal jackknife), and
        add up to it. So they can be averaged, or regressed on, as if nobody were censored.
        """
        weighted = self.weights * values
        by_level = np.bincount(self.level, weighted, len(self.lost) + 1)
        later = by_level[:0:-1].cumsum()[::-1] / (self.left + self.lost)
        diluted = np.append(0.0, np.cumsum(later * self.lost / self.left.clip(1)))
        parts = np.column_stack([-diluted, np.append(later, 0.0) - diluted])
        return weighted + parts.ravel()[2 * self.level + self.censored]

    def mean(self, values: Floats | Mask, patients: Codes | None = None) -> Estimate:
        """The weighted mean of values from 0 to 1, with Wilson's interval at its variance."""
        known = len(self.level) - int(self.lost.sum())
        if not self.reaches_horizon:
            return undefined(NOBODY_FOLLOWED, n=known)
        mean = float(np.clip(self.weights @ values / len(self.level), 0, 1))
        variance = self._variance(values, mean, patients)
        trials = effective_trials(mean * (1 - mean), variance, self.worth(patients), known)
        return make_estimate(mean, *wilson(mean, trials), n=known) | {"weighted": True}

    def share(self, hits: Mask, patients: Codes | None = None) -> Estimate:
        """The weighted share of `hits`. Its `k` and `n` count the rows that are not censored."""
        k, n = int((hits & ~self.censored).sum()), len(self.level) - int(self.lost.sum())
        if not self.reaches_horizon:
            return undefined(NOBODY_FOLLOWED, k=k, n=n)
        share = 1.0 if k == n else float(self.weights @ hits) / len(self.level)
        variance = self._variance(hits, share, patients)
        trials = effective_trials(
            share * (1 - share), variance, self.worth(patients), min(k, n - k)
        )
        return make_estimate(share, *wilson(share, trials), k=k, n=n) | {"weighted": True}

    def _variance(self, values: Floats | Mask, mean: float, patients: Codes | None) -> float:
        parts = self.pseudo_values(values.astype(np.float64) - mean)
        return sum_variance(parts, patients) / len(self.level) ** 2

    def worth(self, patients: Codes | None = None) -> float:
        """How many independent patients of equal weight the rows are worth (Kish 1965)."""
        weights = self.weights if patients is None else _by_patient(self.weights, patients)
        return float(weights.sum() ** 2 / (weights @ weights or 1))


def sum_variance(parts: Floats, patients: Codes | None = None) -> float:
    """The variance of a sum, from each row's centred part in it. A patient's rows go together."""
    totals = parts if patients is None else _by_patient(parts, patients)
    return float(totals @ totals) * len(totals) / max(len(totals) - 1, 1)


def effective_trials(spread: float, variance: float, worth: float, rarer: int) -> float:
    """The independent trials, each of variance `spread`, whose mean would have this `variance`.

    A few of the `rarer` outcome say little about its weights. So the case in which the rows count
    for no more than they are `worth` is averaged in, with the weight of one more.
    """
    if spread < 1e-12 or variance < 1e-24:
        return worth
    seen = variance / spread
    return 1 / (seen + max(1 / worth - seen, 0.0) / (rarer + 1))


def cumulative_incidence(
    time: Floats, case: Mask, censored: Mask, at: Iterable[float], patients: Codes | None = None
) -> list[Estimate]:
    """The share that has had the event by each of the times `at`, up to the horizon.

    >>> time, case = np.array([1.0, 2, 3, 5]), np.array([True, False, True, False])
    >>> [x["value"] for x in cumulative_incidence(time, case, time == 2, [2, 4])]
    [0.25, 0.625]
    """
    return [
        Censoring.fit(time, censored & (time < end)).share(case & (time <= end), patients)
        for end in at
    ]


def _by_patient(values: Floats, patients: Codes) -> Floats:
    return np.bincount(pd.factorize(patients)[0], values).astype(float)
