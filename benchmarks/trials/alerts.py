"""Trials of `alerts`, on a synthetic ward that is scored every hour.

Illness varies between patients and from hour to hour, and rises before an event. The protocol and
the models each see it through noise of their own. Seeds vary the protocol's form, the snooze and
how rare events are.
"""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.special import expit

from clinaudit import alerts, parse_protocol

from . import serious, trial

WINDOW, CUT, NOISE = 12, 2.0, 0.5
# Each flags where the illness that it sees is about CUT or more.
PROTOCOLS = [
    "rules: [{if: pulse >= 110 and sbp <= 105, then: 1}, {if: pulse < 110, then: 0}]",
    "ordered: true\nrules: [{if: sbp < 80, then: 1}, {if: pulse >= 110, then: 1}]\notherwise: 0",
    "scores: {total: {items: [{feature: pulse, cuts: [95, 110], points: [0, 1, 2]},"
    " {feature: sbp, cuts: [110], points: [1, 0]}]}}\n"
    "rules: [{if: total >= 3, then: 1}]\notherwise: 0",
    "features: {index: {formula: pulse / sbp}}\nrules: [{if: index >= 1.1, then: 1}]\notherwise: 0",
]


class Ward:
    """2,000 stays of which a fifth end in an event; one seed in five has 20,000 and 2%."""

    def __init__(self, seed, stays=None):
        self.seed, self.rng = seed, np.random.default_rng([seed, 16])
        n, share = (20_000, 0.02) if seed % 5 == 4 and not stays else (stays or 2000, 0.2)
        rng, self.n = self.rng, n
        hours = rng.integers(14, 30, n)
        self.stay = np.repeat(np.arange(n), hours)
        hour = np.arange(hours.sum()) - np.repeat(hours.cumsum() - hours, hours)
        # Scoring goes on for three hours from the event.
        self.event = np.where(rng.random(n) < share, hours - 3, np.nan)
        self.lead = self.event[self.stay] - hour
        self.decline = np.nan_to_num((1 - self.lead / 20).clip(0, 1))
        self.decline *= self.each_stay(rng.uniform(0.5, 3, n))
        self.illness = self.decline + self.each_stay(rng.normal(0, 0.7, n)) + self.noise(0.2)
        self.seen = self.illness + self.noise(NOISE)
        self.table = pd.DataFrame(
            {
                "stay": self.stay,
                "hour": hour,
                "pulse": 80 + 15 * self.seen,
                "sbp": 120 - 10 * self.seen,
                "sex": self.each_stay(rng.choice(["female", "male"], n)),
                "unit": self.each_stay(rng.choice(list("ABCDEF"), n)),
            }
        )
        # It sees what the protocol sees, and a little more of the decline.
        self.sound = self.seen + 0.25 * self.decline + self.noise(0.05)

    def each_stay(self, values):
        return values[self.stay]

    def noise(self, spread):
        return self.rng.normal(0, spread, len(self.stay))

    def audit(self, signal, cut=CUT, table=None, **options):
        table = self.table if table is None else table
        events = pd.DataFrame({"stay": np.arange(self.n), "hour": self.event}).dropna()
        return alerts(
            table.assign(model=pd.Series(expit(signal - 4))),
            events=events,
            protocol=parse_protocol(f"format: 1\n{PROTOCOLS[self.seed % 4]}"),
            encounter="stay",
            time="hour",
            time_unit="h",
            risks="model",
            threshold=float(expit(cut - 4)),
            window=WINDOW,
            snooze=[0, 4, 8][self.seed % 3],
            **options,
        )


def codes(result):
    return [finding["code"] for finding in result["findings"]]


@trial("alerts: a model that sees what the protocol sees, and more", "No alarm", clean=True)
def clean(seed):
    w = Ward(seed)
    result = w.audit(w.sound, groups=["sex", "unit"])
    return not serious(result) and {"no_group_named", "lead_time"} <= set(codes(result))


@trial("alerts: flags come only at or after the event", "Catches nothing")
def only_late(seed):
    w = Ward(seed)
    result = w.audit(np.where(w.lead <= 0, 5, w.noise(0.2)))
    first = result["findings"][0]
    return (first["code"], first["severity"]) == ("misses_events", "high") and (
        "catches none" in first["text"] and "at or after the event" in first["text"]
    )


@lru_cache(maxsize=1)
def _lower_threshold(seed):
    """A model exactly as good as the protocol, with a lower threshold."""
    w = Ward(seed)
    return w.audit(w.illness + w.noise(NOISE), cut=CUT - 0.8)


@trial("alerts: a model catches more only by flagging more", "No gain at equal burden")
def flags_more(seed):
    result = _lower_threshold(seed)
    return bool(serious(result, "no_gain_at_equal_burden")) and (
        "gain_at_equal_burden" not in codes(result)
    )


@trial("alerts: the same model", "Its added alerts, and stays alerted")
def more_alerts(seed):
    result = _lower_threshold(seed)
    return bool(serious(result, "more_alerts") and serious(result, "more_stays_alerted"))


@trial("alerts: the same model", "Not called worse at equal burden", clean=True)
def equally_good(seed):
    return "worse_at_equal_burden" not in codes(_lower_threshold(seed))


@trial("alerts: a better model with a low threshold", "A gain at equal burden")
def truly_better(seed):
    w = Ward(seed)
    found = codes(w.audit(w.illness + w.decline, cut=CUT - 0.8))
    return "gain_at_equal_burden" in found and "no_gain_at_equal_burden" not in found


@trial("alerts: random flags, beside a protocol that alerts in runs", "A gain only by spreading")
def random_flags(seed):
    w = Ward(seed)
    steady = w.each_stay(w.rng.normal(1.4, 1, w.n)) + 0.1 * w.decline
    table = w.table.assign(pulse=80 + 15 * steady, sbp=120 - 10 * steady)
    result = w.audit(w.noise(1), table=table)
    return bool(serious(result, "gain_by_spreading")) and (
        "gain_at_equal_burden" not in codes(result)
    )


@trial("alerts: a model that sees half of the decline", "Worse at equal burden")
def truly_worse(seed):
    w = Ward(seed)
    return bool(serious(w.audit(w.seen - w.decline / 2, cut=CUT - 0.8), "worse_at_equal_burden"))


@trial("alerts: a third of the events are hidden, and the others plain", "Misses events")
def loses_events(seed):
    w = Ward(seed)
    hidden = w.each_stay(w.rng.random(w.n) < 1 / 3)
    result = w.audit(np.where(hidden, w.seen - 2 * w.decline, w.seen + 2 * w.decline))
    return result["findings"][0] in serious(result, "misses_events")


@trial("alerts: a model sees the decline only in the last three hours", "Warns later")
def warns_later(seed):
    w = Ward(seed)
    return bool(serious(w.audit(w.seen + np.where(w.lead <= 3, 1, -w.decline)), "warns_later"))


@trial("alerts: half of the events in one of six units are hidden", "That unit alone")
def harmed_group(seed):
    w = Ward(seed)
    hidden = (w.table["unit"] == "C") & w.each_stay(w.rng.random(w.n) < 0.5)
    result = w.audit(np.where(hidden, w.seen - 2 * w.decline, w.sound), groups=["sex", "unit"])
    return [x["subject"]["value"] for x in serious(result, "harmed_group")] == ["C"]


@trial("alerts: a third of the stays are never scored", "Events without a score")
def unscored(seed):
    w = Ward(seed)
    return bool(serious(w.audit(w.sound, table=w.table[w.stay % 3 > 0]), "unscored_events"))


@trial("alerts: the model gives no risk in a fifth of the stays", "Missing risks")
def blank_risks(seed):
    w = Ward(seed)
    return bool(serious(w.audit(np.where(w.stay % 5, w.sound, np.nan)), "missing_risks"))


@trial("alerts: a third of the stays have no observations", "The protocol is silent")
def blank_observations(seed):
    w = Ward(seed)
    blanked = w.table.assign(pulse=w.table["pulse"].where(w.stay % 3 > 0))
    blanked["sbp"] = blanked["sbp"].where(w.stay % 3 > 0)
    return bool(serious(w.audit(w.sound, table=blanked), "protocol_silent"))


@trial("alerts: a score of two values, which flags little", "Not compared at equal burden")
def tied_risks(seed):
    w = Ward(seed)
    found = codes(w.audit(np.where(w.seen >= CUT + 0.7, 5.0, 0.0)))
    return "burden_not_matched" in found and "worse_at_equal_burden" not in found


@trial("alerts: 60 stays", "Too little data, and no reassurance")
def few_events(seed):
    w = Ward(seed, stays=60)
    return "too_little_data" in codes(w.audit(w.sound))
