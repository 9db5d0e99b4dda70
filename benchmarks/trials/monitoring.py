"""Trials of `monitor`: 24 months of a cohort's patients, with a fault from month 15.

A month has 400 patients, or 1,500 where the outcome is rare. The reference is the first 12 months
for every third seed, and otherwise the first 6. The model is the protocol's copy with 5% of its
answers flipped, and groups are by sex and ward.
"""

from functools import lru_cache

import numpy as np
import pandas as pd

from clinaudit import monitor

from . import serious, trial
from .cohorts import MEASUREMENTS, TRUTH, cohort

FAULT = 15
_FEEDS = [*MEASUREMENTS, "smoker", "insurer"]
# The trials beyond the three main ones plant large faults, so fewer seeds tell their rates.
FEWER = {"seeds": 40, "test_seeds": (0,)}


def start(month):
    """The first day of a month, counted from 1."""
    return str(np.datetime64("2022-12") + month) + "-01"


def _dated(c, table, month, rng):
    first = (np.datetime64("2022-12") + month).astype("datetime64[D]")
    model = c.copy(table) ^ (rng.random(len(table)) < 0.05)
    table = table.assign(date=first + rng.integers(0, 28, len(table)), model=model)
    return table.astype({TRUTH: float})


def _months(c, rows_a_month, stream):
    rng, month = c.rng(stream), np.repeat(np.arange(1, 25), rows_a_month)
    return _dated(c, c.draw(len(month), rng), month, rng), month


@lru_cache(maxsize=1)
def _stable(seed):
    c = cohort(seed)
    return c, *_months(c, 1500 if c.rare else 400, 60)


def _monitor(c, table, **options):
    until = start(6 if c.seed % 3 else 12)[:7]
    defaults = {"truth": TRUTH, "groups": ["sex", "ward"], "reference_until": until}
    return monitor(
        table, protocol=c.protocol, predictions="model", date="date", **defaults | options
    )


def _quiet(result):
    return not (result["flags"] or serious(result))


def _told(result, code, **subject):
    """Whether any finding, even a low one, has this code and subject."""
    return any(
        x["code"] == code and subject.items() <= x["subject"].items() for x in result["findings"]
    )


def _flagged(result, code, within=1, month=FAULT, **subject):
    """Whether the fault is first flagged in time, and a serious finding dates it so."""
    periods = [
        x["period"] for x in result["flags"] if x["code"] == code and x["subject"] == subject
    ]
    in_time = bool(periods) and start(month) <= periods[0] < start(month + within)
    return in_time and bool(serious(result, code, period=periods[0], **subject))


def _missing(c, table, chosen, share):
    """The model also misses this share of the chosen rows."""
    return table.assign(model=table["model"] * ~(chosen & (c.rng(61).random(len(table)) < share)))


@trial("monitor: 24 stable months, the last with only its cases' outcomes", "No flag", clean=True)
def stable(seed):
    c, table, month = _stable(seed)
    late = (month == 24) & (table[TRUTH] == 0) & (c.rng(62).random(len(table)) < 0.8)
    result = _monitor(c, table.assign(**{TRUTH: table[TRUTH].mask(late)}))
    waits = _told(result, "outcomes_incomplete", period=start(24))
    # Reassurance comes with the size of fall that would have shown, or with the lack of cases.
    bounded = any(_told(result, code, model="model") for code in ("cases_kept", "too_few"))
    return _quiet(result) and waits and bounded and _told(result, "no_change")


@trial("monitor: a feed goes blank or changes units in month 15", "Flagged then, without outcomes")
def feed_breaks(seed):
    c, table, month = _stable(seed)
    column, factor = [("waist", 1 / 2.54), ("glucose", 1 / 18), ("hba1c", 7)][seed // 3 % 3]
    broken = table[column] * np.where(month >= FAULT, np.nan if seed // 9 % 2 else factor, 1)
    result = _monitor(c, table.drop(columns=TRUTH).assign(**{column: broken}), truth=None)
    leads = result["findings"][0] in serious(result, "input_changed", feature=column)
    return (
        leads and _flagged(result, "input_changed", feature=column) and _told(result, "no_outcomes")
    )


@trial(
    "monitor: the protocol's cases kept fall from 95% to 75%, with 60 of them a month",
    "Flagged within two months",
)
def cases_lost(seed):
    c = cohort(seed)
    sample = c.draw(20_000, c.rng(63))
    table, month = _months(c, round(60 / (c.copy(sample) * sample[TRUTH]).mean()), 64)
    caught = (c.copy(table) == 1) & (table[TRUTH] == 1)
    result = _monitor(c, _missing(c, table, caught & (month >= FAULT), 1 - 75 / 95))
    return _flagged(result, "misses_cases", 2, model="model")


@trial("monitor: stable months in which patients have 1 to 15 like rows", "No flag", clean=True)
def repeated_patients(seed):
    c, table, _ = _stable(seed)
    rng, patients = c.rng(65), table[::4].rename_axis("patient").reset_index()
    rows = patients.loc[patients.index.repeat(rng.integers(1, 16, len(patients)))]
    rows = rows.assign(date=rows["date"] + pd.to_timedelta(rng.integers(0, 20, len(rows)), "D"))
    return _quiet(_monitor(c, rows, patient="patient", until=start(24)[:7]))


@lru_cache(maxsize=1)
def _against_audit(seed):
    c, table, month = _stable(seed)
    audited = table[month <= 6].drop(columns="date")
    stored = c.audit(audited, predictions="model", groups=["sex", "ward"], leaves=2)
    return {"reference": stored, "reference_until": None}


@trial("monitor: stable months against a stored audit", "No flag", clean=True, **FEWER)
def stable_against_audit(seed):
    c, table, month = _stable(seed)
    return _quiet(_monitor(c, table[month > 6], **_against_audit(seed)))


@trial(
    "monitor: against a stored audit, units change, cases are lost and a column is renamed",
    "Both changes, the lost input and the unchecked one",
    **FEWER,
)
def faults_against_audit(seed):
    c, table, month = _stable(seed)
    table = _missing(c, table, (month >= FAULT) & (table[TRUTH] == 1), 0.6)
    table = table.assign(waist=table["waist"] / np.where(month >= FAULT, 2.54, 1))
    table = table.rename(columns={"insurer": "payer"})[month > 6]
    result = _monitor(c, table, **_against_audit(seed))
    return (
        _flagged(result, "input_changed", feature="waist")
        and _flagged(result, "misses_cases", 2, model="model")
        and bool(serious(result, "input_changed", feature="insurer"))
        and _told(result, "inputs_unchecked")
    )


@trial("monitor: two stable years, week by week", "No flag", clean=True, **FEWER)
def stable_weeks(seed):
    c, table, _ = _stable(seed)
    days = c.rng(71).integers(0, 7 * 104, len(table))
    table = table.assign(date=np.datetime64("2023-01-02") + days)
    return _quiet(_monitor(c, table, every="week", reference_until="2023-07-02"))


@trial("monitor: the last two months' cases still read as negative", "No flag", clean=True, **FEWER)
def negative_until_recorded(seed):
    c, table, month = _stable(seed)
    table = table.assign(**{TRUTH: table[TRUTH] * (month < 23)})
    return _quiet(_monitor(c, table, outcome_delay="45d"))


@trial("monitor: a ward is renamed, and a feed sticks at its median", "Both inputs", **FEWER)
def values_change(seed):
    c, table, month = _stable(seed)
    ward = table["ward"].mask((month >= FAULT) & (table["ward"] == "E"), "East wing")
    waist = table["waist"].mask(month >= FAULT, table["waist"].median())
    result = _monitor(c, table.assign(ward=ward, waist=waist))
    named = any("“East wing”" in x["text"] for x in serious(result, feature="ward"))
    return named and all(_flagged(result, "input_changed", feature=x) for x in ("ward", "waist"))


@trial(
    "monitor: the model flags a further 30% of patients",
    "Flag rate, disagreement and false alarms",
    **FEWER,
)
def flags_more(seed):
    c, table, month = _stable(seed)
    more = (month >= FAULT) & (c.rng(66).random(len(table)) < 0.3)
    result = _monitor(c, table.assign(model=table["model"] | more))
    codes = "flag_rate_changed", "disagreement_rose", "more_false_alarms"
    return all(_flagged(result, code, model="model") for code in codes)


@trial(
    "monitor: half the rows lose every input and prediction in month 15, and month 20 is absent",
    "Coverage, predictions and rows",
    **FEWER,
)
def rows_lost(seed):
    c, table, month = _stable(seed)
    kept = table[["date", TRUTH]]
    lost = (month >= FAULT) & (c.rng(67).random(len(table)) < 0.5)
    result = _monitor(c, table[~lost].reindex(table.index).assign(**kept)[month != 20])
    return (
        _flagged(result, "coverage_changed")
        and _flagged(result, "predictions_missing", model="model")
        and any(x["code"] == "rows_missing" and x["period"] == start(20) for x in result["flags"])
    )


@trial("monitor: a further 20% of patients become cases", "The outcome's rate", **FEWER)
def outcome_rises(seed):
    c, table, month = _stable(seed)
    more = (month >= FAULT) & (c.rng(68).random(len(table)) < 0.2)
    result = _monitor(c, table.assign(**{TRUTH: table[TRUTH].mask(more, 1)}))
    return _flagged(result, "outcome_rate_changed", 2)


@trial("monitor: the model misses 70% of women's cases", "Women, and not men", **FEWER)
def group_harmed(seed):
    c, table, month = _stable(seed)
    chosen = (month >= FAULT) & (table["sex"] == "female") & (table[TRUTH] == 1)
    named = serious(_monitor(c, _missing(c, table, chosen, 0.7)), "misses_cases", group="sex")
    return {x["subject"]["value"] for x in named} == {"female"}


@trial("monitor: the model misses 40% of everybody's cases", "No group named", clean=True, **FEWER)
def all_harmed_alike(seed):
    c, table, month = _stable(seed)
    result = _monitor(c, _missing(c, table, (month >= FAULT) & (table[TRUTH] == 1), 0.4))
    return {x["subject"].get("group") for x in serious(result, "misses_cases")} == {None}


@trial(
    "monitor: a feed goes blank four months before, or after, cases are lost",
    "Says which came first",
    **FEWER,
)
def what_came_first(seed):
    c, table, month = _stable(seed)
    feed, lost = (FAULT, FAULT + 4) if seed // 3 % 2 else (FAULT + 4, FAULT)
    table = _missing(c, table, (month >= lost) & (table[TRUTH] == 1), 0.6)
    first = _monitor(c, table.assign(waist=table["waist"].mask(month >= feed)))["findings"][0]
    said = "first change" in first["text"] or "Nothing was flagged earlier" in first["text"]
    code = "input_changed" if feed < lost else "misses_cases"
    return said and (first["code"], first["subject"]["period"]) == (code, start(FAULT))


@trial("monitor: a feed is blank in months 15 and 16 alone", "Those months; then ended", **FEWER)
def feed_recovers(seed):
    c, table, month = _stable(seed)
    result = _monitor(c, table.assign(waist=table["waist"].mask(np.isin(month, [15, 16]))))
    periods = {x["period"] for x in result["flags"] if x["subject"] == {"feature": "waist"}}
    severities = [x["severity"] for x in serious(result, feature="waist")]
    return periods == {start(15), start(16)} and severities == ["medium"]


@trial(
    "monitor: a feed is blank in one month of the reference, a third of whose outcomes are too",
    "Doubts the reference for both",
    **FEWER,
)
def reference_faulty(seed):
    c, table, month = _stable(seed)
    unknown = (month <= 12) & (c.rng(69).random(len(table)) < 1 / 3)
    broken = {"waist": table["waist"].mask(month == 3), TRUTH: table[TRUTH].mask(unknown)}
    result = _monitor(c, table.assign(**broken))
    unsteady = serious(result, "reference_unsteady", period=start(3))
    return bool(unsteady and serious(result, "reference_incomplete"))


@trial("monitor: outcomes stop arriving in month 15", "Says so, and flags nothing", **FEWER)
def outcomes_stop(seed):
    c, table, month = _stable(seed)
    result = _monitor(c, table.assign(**{TRUTH: table[TRUTH].mask(month >= FAULT)}))
    return not result["flags"] and bool(serious(result, "outcomes_overdue", period=start(FAULT)))


@trial("monitor: four patients a month", "Too few to tell; does not reassure", **FEWER)
def too_few(seed):
    c, table, month = _stable(seed)
    result = _monitor(c, table.groupby(month).head(4))
    return bool(serious(result, "too_few")) and result["alarm_counts"]["open"] is None


@trial(
    "monitor: the extract stops in the middle of month 21, and 24 are asked for",
    "Says both, and flags nothing",
    **FEWER,
)
def extract_stops(seed):
    c, table, _ = _stable(seed)
    result = _monitor(c, table[table["date"] < start(21)[:8] + "15"], until=start(24)[:7])
    early = serious(result, "table_ends_early", period=start(21))
    return bool(early) and _told(result, "partial_period") and not result["flags"]


@trial(
    "monitor: the model always missed half the cases, a ward is tiny, and patients repeat",
    "Says all three, and flags nothing",
    **FEWER,
)
def limits_of_the_data(seed):
    c, table, _ = _stable(seed)
    table = _missing(c, table, table[TRUTH] == 1, 0.5)
    table = table.assign(ward=table["ward"].mask(table.index < 10, "F"))
    rows = table.rename_axis("patient_id").reset_index().loc[table.index.repeat(2)]
    result = _monitor(c, rows)
    codes = "reference_poor", "groups_unchecked", "repeated_patients"
    return all(_told(result, code) for code in codes) and not result["flags"]


@trial(
    "monitor: each of ten feeds goes blank in one ward alone",
    "Names the ward, and counts the changes that it does not list",
    **FEWER,
)
def many_groups_change(seed):
    c, table, month = _stable(seed)
    lost = (month >= FAULT) & (table["ward"] == "E")
    result = _monitor(c, table.assign(**{x: table[x].mask(lost) for x in _FEEDS}))
    named = serious(result, "input_changed", group="ward")
    return {x["subject"]["value"] for x in named} == {"E"} and _told(result, "more_groups")


@trial(
    "monitor: six feeds are blank in a fifth of month 15's rows",
    "Counts the ended changes that it does not list",
    **FEWER,
)
def lesser_changes_pass(seed):
    c, table, month = _stable(seed)
    lost = (month == FAULT) & (np.arange(len(table)) % 5 == 0)
    unread = [x for x in _FEEDS if x not in c.protocol.columns][:6]
    result = _monitor(c, table.assign(**{x: table[x].mask(lost) for x in unread}))
    return _told(result, "more_ended") and not serious(result)
