"""The thresholds at which a model equals the protocol in alerts, catch or stays alerted.

A snooze lets through as many flags as can be spaced that far apart. So the number of alerts never
rises with the threshold, and neither does the catch, and bisection is exact.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from contextlib import closing

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.alerting.scan import Scan
from clinaudit.alerting.shelf import Shelf
from clinaudit.alerting.timeline import Scores
from clinaudit.results.alerts import CurvePoint

_BY_EVENTS, _BY_STAYS = np.linspace(0, 1, 26), np.linspace(0, 1, 11)
_DIGITS = 3


def trade_off(scan: Scan, model: int) -> list[CurvePoint]:
    """Alerts and catch at rising thresholds, which are spread evenly over events and over stays."""
    peaks, of_stays = event_peaks(scan, model), scan.stays[f"peak {model}"].dropna()
    levels = [0, *np.quantile(of_stays, _BY_STAYS)]
    levels += list(np.quantile(peaks, _BY_EVENTS)) if len(peaks) else []
    # Rounded, so that none is one patient's own risk.
    thresholds = sorted({float(f"{level:.{_DIGITS}g}") for level in levels})
    return [
        {"threshold": threshold, "alerts": int(alerts), "caught": int((peaks >= threshold).sum())}
        for threshold, alerts in zip(
            thresholds, _alerts(scan.scores(model), thresholds), strict=True
        )
    ]


def event_peaks(scan: Scan, model: int) -> Floats:
    """The highest risk in the window of each event that has one, from the highest down."""
    return np.sort(scan.stays[f"window peak {model}"].dropna().to_numpy())[::-1]


def at_burden(scan: Scan, model: int, curve: list[CurvePoint], alerts: int) -> float | None:
    """The lowest of the model's risks that, as a threshold, raises at most so many alerts."""
    low = max((x["threshold"] for x in curve if x["alerts"] > alerts), default=0.0)
    high = min((x["threshold"] for x in curve if x["alerts"] <= alerts), default=np.inf)
    between, beyond = [], np.inf
    with closing(Shelf[Scores]()) as flagged:
        for scores in scan.scores(model):
            flagged.put(scores := scores.above(low))
            between.append(np.unique(scores.risk[scores.risk < high]))
            beyond = scores.risk.min(where=scores.risk >= high, initial=beyond)
        candidates = np.unique(np.concatenate(between))
        first = bisect_left(
            candidates, True, key=lambda x: _alerts(flagged.get(), [x])[0] <= alerts
        )
    threshold = float(np.append(candidates, beyond)[first])
    return threshold if np.isfinite(threshold) else None


def at_catch(scan: Scan, model: int, caught: int) -> float | None:
    """The highest threshold that catches at least so many events."""
    peaks = event_peaks(scan, model)
    return float(peaks[caught - 1]) if 0 < caught <= len(peaks) else None


def at_stays(scan: Scan, model: int, alerted: int) -> tuple[float | None, float]:
    """The lowest threshold that alerts at most so many event-free stays.

    Also the events that one more such stay would bring, over the span of `events_per_alert`.
    """
    quiet = np.sort(scan.stays[f"peak {model}"][scan.stays["event"].isna()].dropna())[::-1]
    peaks = event_peaks(scan, model)
    candidates = np.concatenate([quiet, peaks])
    if alerted < len(quiet):
        candidates = candidates[candidates > quiet[alerted]]
    if not len(quiet) or not len(candidates):
        return None, 0.0
    fewer, more = (min(round(x * alerted), len(quiet) - 1) for x in (0.7, 1.3))
    gained = np.count_nonzero((peaks >= quiet[more]) & (peaks < quiet[fewer]))
    return float(candidates.min()), gained / max(more - fewer, 1)


def events_per_alert(curve: list[CurvePoint], alerts: int) -> float:
    """The curve's slope around so many alerts. A wide span evens out its steps."""
    raised, caught = ([x["alerts"] for x in curve[::-1]], [x["caught"] for x in curve[::-1]])
    fewer, more = np.interp([0.7 * alerts, 1.3 * alerts], [0, *raised], [0, *caught])
    return float(more - fewer) / (0.6 * alerts) if alerts else 0.0


def _alerts(buckets: Iterable[Scores], rising: list[float]) -> Codes:
    totals = np.zeros(len(rising), np.int64)
    for scores in buckets:
        for position, threshold in enumerate(rising):
            scores = scores.above(threshold)
            totals[position] += scores.alerts()
    return totals
