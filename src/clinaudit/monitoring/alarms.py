"""Runs every control chart, and gathers the flags, the alarms and the charts to show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import cast

import numpy as np

from clinaudit._typing import Codes
from clinaudit.monitoring import control
from clinaudit.monitoring.calendar import PER_YEAR
from clinaudit.monitoring.control import WINDOWS, Baseline, Episode, Step, share, turned
from clinaudit.monitoring.history import History, as_estimate
from clinaudit.monitoring.series import REFERENCE_BUDGET, Series
from clinaudit.results.monitor import (
    Alarm,
    AlarmCounts,
    Chart,
    ChartPoint,
    Direction,
    Flag,
    OddPeriod,
    Watched,
)
from clinaudit.rules.evaluation.disclosure import MIN_PATIENTS
from clinaudit.stats import make_estimate

ALWAYS_CHARTED = (
    "protocol.flagged",
    "flagged",
    "disagreement",
    "outcome_rate",
    "relative.sensitivity",
    "performance.sensitivity",
    "performance.specificity",
)
# Numbers of rows swing with the seasons, so only a collapse is flagged: to this part of the usual
# number. From the least usual number, chance does that once in 100 million periods.
_COLLAPSED, _LEAST_USUAL = 1 / 3, 75
_SINGLED_OUT = 0.01  # the chance of naming a group for a change that came to all alike


@dataclass
class Signals:
    """``new`` counts the alarms of the latest period that could tell. Nothing may be ``judged``."""

    alarms: list[Alarm] = field(default_factory=list)
    flags: dict[tuple[object, ...], Flag] = field(default_factory=dict)
    charts: list[Chart] = field(default_factory=list)
    new: int = 0
    judged: bool = False

    def raise_alarm(self, alarm: Alarm, flagged: Sequence[str], latest: str) -> None:
        """Keep an alarm, with one flag for each period, code and subject."""
        self.alarms.append(alarm)
        self.new += alarm["period"] == latest
        code, subject = alarm["code"], alarm["subject"]
        for period in flagged:
            self.flags[period, code, *subject.items()] = Flag(
                period=period, code=code, subject=subject
            )

    def ordered_flags(self) -> list[Flag]:
        """By period, and within one in an order that no later period can change."""
        return [self.flags[key] for key in sorted(self.flags, key=repr)]

    def counts(self) -> AlarmCounts:
        """What a criterion can count."""
        if not self.judged:
            return AlarmCounts(total=None, open=None, new=None)
        still = sum(alarm["ended"] is None for alarm in self.alarms)
        return AlarmCounts(total=len(self.alarms), open=still, new=self.new)


def watch(history: History, watched: Sequence[Series], rate: float) -> Signals:
    """Judge every monitored period. Stable data get a flag with a chance of at most ``rate``."""
    signals = Signals()
    _watch_volume(history, signals)
    for series in watched:
        _watch_series(history, series, rate, signals)
    signals.alarms.sort(key=lambda alarm: alarm["period"])
    return signals


def _judged(history: History, series: Series, periods: Sequence[int]) -> dict[int, Codes]:
    """The counts of those periods in which a share can be judged."""
    counts = history.counts(series, periods)
    return {
        period: counts[i]
        for i, (period, n) in enumerate(zip(periods, counts[:, 1].sum(1).tolist(), strict=True))
        if n
        and period in history.shown
        and (series.family != "outcomes" or history.outcomes[period] == "complete")
    }


def _baseline(series: Series, direction: Direction, counts: Codes, effect: float) -> Baseline:
    return Baseline(_facing(counts, direction), effect, series.watch.points, series.watch.odds)


def _facing(counts: Codes, direction: Direction) -> Codes:
    return counts if direction == "up" else turned(counts)


def _described(series: Series, counts: Codes, effect: float) -> Watched:
    return cast(Watched, series.describe() | {"reference": as_estimate(counts, "", effect)})


def _watch_series(history: History, series: Series, rate: float, signals: Signals) -> None:
    timeline = history.plan.timeline
    name, per_year = timeline.calendar.name, PER_YEAR[timeline.calendar.every]
    counts, effect = history.baseline(series)
    base = history.base_periods(series)
    judged = _judged(history, series, [x for x in timeline.monitored if x not in base])
    if counts[1].sum() < MIN_PATIENTS or not judged:
        return
    signals.judged = True
    first = timeline.monitored[0]
    levels = {x: rate * series.budget * control.spent(x - first, per_year) for x in judged}
    baselines = {x: _baseline(series, x, counts, effect) for x in series.watch.directions}
    flagged: set[int] = set()
    for direction, baseline in baselines.items():
        faced = _facing(np.array(list(judged.values())), direction)
        if (np.divide(*faced.sum(axis=-1).T) < baseline.margin).all():
            continue
        steps = list(map(Step, judged, faced, levels.values()))
        for episode in control.find_episodes(baseline, steps):
            alarm = _alarm(history, series, direction, episode, _described(series, counts, effect))
            signals.raise_alarm(alarm, list(map(name, episode.flagged)), name(max(judged)))
            flagged.update(episode.flagged)
    if not (flagged or (series.scope is None and series.figure in ALWAYS_CHARTED)):
        return

    def limit(period: int, direction: Direction) -> float | None:
        if period not in judged or direction not in baselines:
            return None
        level = WINDOWS[1] * levels[period]
        least = baselines[direction].limit(_facing(judged[period], direction), level)
        return least if least is None or direction == "up" else 1 - least

    points = [
        ChartPoint(
            period=name(x),
            value=share(y),
            lower=limit(x, "down"),
            upper=limit(x, "up"),
            flagged=x in flagged,
        )
        for x, y in (_judged(history, series, base) | judged).items()
        if series.scope is None or y[1].sum() >= MIN_PATIENTS
    ]
    signals.charts.append({**_described(series, counts, effect), "points": points})


def _alarm(
    history: History, series: Series, direction: Direction, episode: Episode, watched: Watched
) -> Alarm:
    name, began = history.plan.timeline.calendar.name, episode.flagged[0]
    alarm: Alarm = {
        **watched,
        "direction": direction,
        "since": name(episode.since),
        "period": name(began),
        "last": name(episode.flagged[-1]),
        "ended": None if episode.ended is None else name(episode.ended),
        "value": as_estimate(_facing(episode.counts, direction)),
    }
    if series.scope is not None:
        alarm["stands_out"] = _stands_out(history, series, direction, episode)
    elif series.figure == "new_category":
        column, buckets = series.subject["feature"], history.plan.buckets
        alarm["new_categories"] = history.tallies.new_categories(column, began, buckets)
    return alarm


def _stands_out(history: History, series: Series, direction: Direction, episode: Episode) -> bool:
    """Whether a group changed twice as much as the others, and is now clearly beyond them."""
    whole = replace(series, scope=None)
    periods = list(_judged(history, whole, range(episode.since, episode.flagged[-1] + 1)))
    (was, effect), (everyone, _) = history.baseline(series), history.baseline(whole)
    now = _facing(history.counts(whole, periods).sum(axis=0), direction) - episode.counts
    rise = share(episode.counts) - share(_facing(was, direction))
    theirs = share(now) - share(_facing(everyone - was, direction))
    # The group and its periods were picked for looking worst, among many.
    level = _SINGLED_OUT / (len(history.watched_groups) * len(WINDOWS))
    return rise > 2 * theirs and Baseline(now, effect).exceeded(episode.counts, level)


def _watch_volume(history: History, signals: Signals) -> None:
    """Flag a period with far fewer rows than the median of the sound ones before it."""
    timeline = history.plan.timeline
    name, sound = timeline.calendar.name, [timeline.rows[x] for x in timeline.reference]
    whole = [x for x in timeline.monitored if not timeline.is_partial(x)]
    runs: list[tuple[float, list[int]]] = []
    for period in whole:
        usual = median(sound or [0])
        if usual < _LEAST_USUAL or timeline.rows[period] >= _COLLAPSED * usual:
            sound.append(timeline.rows[period])
        elif runs and runs[-1][1][-1] == period - 1:
            runs[-1][1].append(period)
        else:
            runs.append((usual, [period]))
    for usual, run in runs:
        alarm = Alarm(
            code="rows_missing",
            subject={},
            figure="rows",
            reference=make_estimate(float(usual)),
            direction="down",
            since=name(run[0]),
            period=name(run[0]),
            last=name(run[-1]),
            ended=None if run[-1] == whole[-1] else name(run[-1] + 1),
            value=make_estimate(float(np.mean([timeline.rows[x] for x in run]))),
        )
        signals.raise_alarm(alarm, list(map(name, run)), name(whole[-1]))
        signals.judged = True


def odd_periods(history: History, watched: Sequence[Series], rate: float) -> Iterator[OddPeriod]:
    """For each share, the reference's period that is most unlike the others, if any clearly is."""
    timeline, whole = history.plan.timeline, [x for x in watched if x.scope is None]
    level = rate * REFERENCE_BUDGET / (2 * len(whole) * max(len(timeline.reference), 1))
    for series in whole:
        judged = _judged(history, series, timeline.reference)
        if len(judged) < 2:
            continue
        total, effect = sum(judged.values()), history.baseline(series)[1]
        odd = {
            period: abs(share(counts) - share(total - counts))
            for period, counts in judged.items()
            for way in series.watch.directions
            if _baseline(series, way, total - counts, effect).exceeded(_facing(counts, way), level)
        }
        if odd:
            period = max(odd, key=odd.__getitem__)
            yield {
                **_described(series, total - judged[period], 1.0),
                "period": timeline.calendar.name(period),
                "value": as_estimate(judged[period]),
            }
