"""Catch, burden and lead time, from each stay's tally of flags."""

from __future__ import annotations

import numpy as np
import pandas as pd

from clinaudit._typing import Floats, Mask
from clinaudit.alerting.resampling import Resampling
from clinaudit.alerting.specification import Clock
from clinaudit.results.alerts import (
    AlertsInGroup,
    Burden,
    Catch,
    EventChanges,
    LeadTime,
    OperatingPoint,
    PairedLead,
)
from clinaudit.stats import Estimate, undefined

LEAD_STEPS = 12
NO_EVENTS = "no event has a score in its window"
NONE_TO_KEEP = "the protocol catches no event"
_NO_QUIET_STAYS = "every stay has an event"


class Figures:
    """Measures any tally against the ``protocol``'s. All have a row for each of the ``stays``."""

    def __init__(self, stays: pd.DataFrame, protocol: pd.DataFrame, clock: Clock, seed: int):
        self.protocol, self.clock = protocol, clock
        self.by = Resampling(stays.get("patient", stays.index), seed)
        self.at_risk = stays["rows"].to_numpy() > 0
        self.has_event, self.scored = stays["event"].notna().to_numpy(), stays["scored"].to_numpy()
        self.event_free = self.at_risk & ~self.has_event
        self.warned = caught(protocol)
        self.days = None if clock.day is None else _time_at_risk(stays) / clock.day

    def catch(self, tally: pd.DataFrame) -> Catch:
        """How many events are caught."""
        hits = caught(tally)
        return {
            "events_caught": self.by.share(hits, self.scored, NO_EVENTS),
            "all_events_caught": self.by.share(hits, self.has_event, "there is no event"),
            "silenced": int((hits & ~tally["sounded"].to_numpy()).sum()),
        }

    def burden(self, tally: pd.DataFrame) -> Burden:
        """How many alerts that takes."""
        alerts = tally["alerts"].to_numpy()
        return {
            "rows_flagged": int(tally["flags"].sum()),
            "alerts": int(alerts.sum()),
            "per_100_patient_days": self._rate(alerts, self.at_risk),
            "per_100_stays": self.by.ratio(100 * alerts, self.at_risk, "there is no stay"),
            "event_free_stays_alerted": self.by.share(alerts > 0, self.event_free, _NO_QUIET_STAYS),
            "per_event_caught": self.by.ratio(alerts, caught(tally), "no event is caught"),
        }

    def lead_time(self, tally: pd.DataFrame) -> LeadTime:
        """How long before the event the first flag in its window comes."""
        lead, window = self._lead(tally), self.clock.window / self.clock.step
        return {
            "median": self.by.median(lead, caught(tally), "no event is caught"),
            "ahead": [
                {"lead": step, "events_caught": self.by.share(lead >= step, self.scored, NO_EVENTS)}
                for step in _rounded(np.linspace(0, window, LEAD_STEPS + 1)).tolist()
            ],
        }

    def point(
        self, tally: pd.DataFrame, threshold: float, *, per_alert: float = 0, per_stay: float = 0
    ) -> OperatingPoint:
        """A model beside the protocol.

        If the threshold was chosen to match the protocol's alerts, or its event-free stays alerted,
        ``per_alert`` or ``per_stay`` is the events that one more of those would catch.
        """
        hits = caught(tally)
        ours, theirs = (x["alerts"].to_numpy() for x in (tally, self.protocol))
        spared = (np.sign(theirs) - np.sign(ours)) * self.event_free
        drift = per_alert * (theirs - ours) + per_stay * spared if per_alert or per_stay else None
        gain = self.by.difference(hits, self.warned, self.scored, NO_EVENTS, drift)
        spread = self.by.difference(ours > 0, theirs > 0, self.event_free, _NO_QUIET_STAYS)
        return {
            "threshold": threshold,
            "events": self.changes(hits, self.scored),
            "events_kept": self.by.share(hits, self.warned, NONE_TO_KEEP),
            **self.catch(tally),
            "caught_difference": gain,
            "burden": {
                **self.burden(tally),
                "alert_ratio": self.by.ratio(ours, theirs, "the protocol raises no alert"),
                "stays_alerted_difference": spread,
            },
            "lead_time": {**self.lead_time(tally), "paired": self._paired_lead(tally)},
        }

    def changes(self, hits: Mask, among: Mask) -> EventChanges:
        """The events of these stays, by who catches them."""
        cells = np.bincount((2 * self.warned + hits)[among & self.scored], minlength=4).tolist()
        still_missed, newly_caught, newly_missed, kept = cells
        return {
            "kept": kept,
            "newly_missed": newly_missed,
            "newly_caught": newly_caught,
            "still_missed": still_missed,
        }

    def in_group(self, tally: pd.DataFrame, inside: Mask) -> AlertsInGroup:
        """The catch and the burden in some of the stays."""
        alerts, quiet = tally["alerts"].to_numpy(), self.event_free & inside
        return {
            "events_caught": self.by.share(caught(tally), self.scored & inside, NO_EVENTS),
            "per_100_patient_days": self._rate(alerts, inside),
            "event_free_stays_alerted": self.by.share(alerts > 0, quiet, _NO_QUIET_STAYS),
        }

    def _rate(self, alerts: Floats, among: Mask) -> Estimate:
        if self.days is None:
            return undefined("the unit of the times is not known")
        return self.by.ratio(100 * alerts * among, self.days * among, "no stay has two scores")

    def _lead(self, tally: pd.DataFrame) -> Floats:
        return _rounded(tally["lead"].to_numpy() / self.clock.step)

    def _paired_lead(self, tally: pd.DataFrame) -> PairedLead:
        both, reason = caught(tally) & self.warned, "no event is caught by both"
        ours, theirs = self._lead(tally), self._lead(self.protocol)
        gained = np.where(both, ours - theirs, 0)
        return {
            "model": self.by.median(ours, both, reason),
            "protocol": self.by.median(theirs, both, reason),
            "difference": self.by.ratio(gained, both, reason) | {"n": int(both.sum())},
            "earlier": int((gained > 0).sum()),
            "same": int((both & (gained == 0)).sum()),
            "later": int((gained < 0).sum()),
        }


def caught(tally: pd.DataFrame) -> Mask:
    """The stays whose event has a flag in its window."""
    return ~np.isnan(tally["lead"].to_numpy())


def _time_at_risk(stays: pd.DataFrame) -> Floats:
    """From a stay's first score until one usual interval after its last, or until its event."""
    span = stays["last"] - stays["first"]
    intervals = (span / (stays["rows"] - 1))[stays["rows"] > 1]
    if intervals.empty:
        return np.zeros(len(stays))
    return (span + np.fmin(intervals.median(), stays["event"] - stays["last"])).fillna(0).to_numpy()


def _rounded(lengths: Floats) -> Floats:
    """Without the binary noise that subtracting two times leaves."""
    return lengths.round(8)
