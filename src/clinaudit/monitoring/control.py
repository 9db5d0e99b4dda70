"""A control chart for a share, whose chance of a false flag holds over a run of any length.

A period is tested alone and pooled with those before it, by Fisher's exact test against the
reference. The chance of a false flag is divided among the shares, the periods and those windows
(Bonferroni), and a period's part is fixed by its place in the run. So the verdict on a period
rests on no later one.

Counts are arrays of (hits, sizes) × buckets of patients. Only a rise is sought here; `turned`
makes a fall one.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from clinaudit._typing import Codes
from clinaudit.stats.hypergeometric import upper_tail

# The number of periods that are pooled, and each window's part of the period's chance.
WINDOWS = {1: 0.4, 2: 0.3, 4: 0.2, 8: 0.1}

_RECOVERED, _STILL_ABOVE = 0.01, 0.05  # the levels of the two tests that end an alarm
_VANISHED = 0.02  # a share of this size that goes altogether has always changed enough
_TURN = np.array([[-1, 1], [0, 1]])


def spent(place: int, per_year: int) -> float:
    """The part of the whole run's chance that its period at this place, from 0, may use.

    The parts sum to 1. The first year has half, and the first two have two thirds.

    >>> round(sum(spent(place, 12) for place in range(12)), 9)
    0.5
    """
    return per_year / ((place + per_year) * (place + per_year + 1))


def turned(counts: Codes) -> Codes:
    """The counts of the opposite share."""
    return _TURN @ counts


def share(counts: Codes) -> float:
    """Hits over size; NaN for no rows."""
    k, n = counts.sum(axis=-1).tolist()
    return float(k / n) if n else math.nan


def own_effect(counts: Codes) -> float:
    """How many rows count as one in a share, from how its buckets differ (Rao and Scott 1992).

    Counts of several periods, as (periods, 2, buckets), give the effect within a period.
    """
    hits, sizes = counts[..., 0, :], counts[..., 1, :]
    if counts.shape[-1] == 1 or not 0 < hits.sum() < sizes.sum():
        return 1.0
    mean = hits.sum() / sizes.sum()
    return max(1.0, float(((hits - mean * sizes) ** 2).sum() / (hits.sum() * (1 - mean))))


@dataclass(frozen=True)
class Baseline:
    """The ``counts`` that others are held against, and the least rise that matters.

    ``effect`` is the least design effect that any test allows for.
    """

    counts: Codes
    effect: float = 1.0
    points: float = 0.0
    odds: float = 1.0

    @cached_property
    def share(self) -> float:
        """Its own share."""
        return share(self.counts)

    @cached_property
    def margin(self) -> float:
        """The lowest share that has risen enough to matter."""
        p = self.share
        margin = max(p + self.points, self.odds * p / (1 + (self.odds - 1) * p))
        return min(margin, 1.0) if 1 - p >= _VANISHED else margin

    def exceeded(self, counts: Codes, level: float) -> bool:
        """Whether a share has risen both enough to matter and beyond chance."""
        k, n = counts.sum(axis=-1).tolist()
        return n > 0 and k / n >= self.margin and self._p(k, n, self._effect(counts)) < level

    def limit(self, counts: Codes, level: float) -> float | None:
        """The lowest share of so many rows that would be flagged; None if none would."""
        n, effect = int(counts[1].sum()), self._effect(counts)
        least = bisect_left(range(n + 1), self.margin, key=lambda k: k / n)
        if least <= n and self._p(least, n, effect) >= level:
            least = bisect_left(
                range(n + 1), True, least, key=lambda k: self._p(k, n, effect) < level
            )
        return least / n if least <= n else None

    def _p(self, k: int, n: int, effect: float) -> float:
        """Fisher's one-sided p, on counts divided by the effect and rounded against a flag."""
        was, of = self.counts.sum(axis=-1).tolist()
        hits, others = math.floor(k / effect), math.ceil((n - k) / effect)
        old_hits, old_others = math.ceil(was / effect), math.floor((of - was) / effect)
        rows = hits + others + old_hits + old_others
        return upper_tail(hits, rows, hits + old_hits, hits + others) if hits else 1.0

    def _effect(self, counts: Codes) -> float:
        """The variance of the score by bucket over that by row, under the null hypothesis."""
        (k, n), (was, of) = counts.sum(axis=-1).tolist(), self.counts.sum(axis=-1).tolist()
        if counts.shape[-1] == 1 or not 0 < k + was < n + of:
            return self.effect
        mean, part = (k + was) / (n + of), n / (n + of)
        score, unseen = (1 - part) * (counts[0] - mean * counts[1]), 0.0
        if self.counts.shape == counts.shape:
            score = score - part * (self.counts[0] - mean * self.counts[1])
        else:
            unseen = part * self.effect  # A stored audit has no buckets.
        return max(
            self.effect, float(score @ score) / (n * (1 - part) * mean * (1 - mean)) + unseen
        )


@dataclass(frozen=True)
class Step:
    """A period that is judged, with its ``counts`` and its chance of a false flag."""

    period: int
    counts: Codes
    level: float


@dataclass
class Episode:
    """A run of ``flagged`` periods. ``counts`` pools those from ``since`` to the last flagged."""

    since: int
    flagged: list[int]
    counts: Codes
    ended: int | None = None
    _after: list[Codes] = field(default_factory=list)

    def follow(self, baseline: Baseline, step: Step) -> None:
        """Flag a period that is nearer the changed share than the old, or end on clear recovery.

        This comes only after a first flag, so it cannot raise the chance of a false one.
        """
        self._after.append(step.counts)
        halfway = max(baseline.margin, (baseline.share + share(self.counts)) / 2)
        after = np.sum(self._after, axis=0)
        if share(step.counts) >= halfway or baseline.exceeded(step.counts, WINDOWS[1] * step.level):
            self.flagged.append(step.period)
            self.counts, self._after = self.counts + after, []
        elif any(
            Baseline(counts, baseline.effect).exceeded(self.counts, _RECOVERED)
            and not baseline.exceeded(counts, _STILL_ABOVE)
            for counts in (step.counts, after)
        ):
            self.ended = step.period


def find_episodes(baseline: Baseline, steps: Iterable[Step]) -> list[Episode]:
    """Go through the periods in order. Windows start afresh once an episode has ended."""
    episodes: list[Episode] = []
    recent: list[Step] = []
    for step in steps:
        if episodes and episodes[-1].ended is None:
            episodes[-1].follow(baseline, step)
            continue
        recent = [step, *recent[: max(WINDOWS) - 1]]
        pooled = np.cumsum([x.counts for x in recent], axis=0)
        for length, part in WINDOWS.items():
            if length <= len(recent) and baseline.exceeded(pooled[length - 1], part * step.level):
                episodes.append(
                    Episode(recent[length - 1].period, [step.period], pooled[length - 1])
                )
                recent = []
    return episodes
