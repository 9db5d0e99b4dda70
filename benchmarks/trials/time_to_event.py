"""Outcomes that take years: censoring, competing events, and the ways to misread them."""

from functools import lru_cache

import numpy as np
import pandas as pd

from . import serious, trial
from .cohorts import quick_audit

HORIZON, THRESHOLD = 5, 0.3
DEATHS = 0.12  # the competing event's hazard
DOUBTS = ("survival_as_risk", "suspect_horizon", "few_followed", "uneven_follow_up")


def followed(seed, n=None, *, deaths=0.0, pace=None):
    """Constant hazards, so that `risk` is exactly the risk by the horizon; about 40% are censored.

    `pace(table)` makes each patient's censoring so many times as fast. `case` is the outcome that
    full follow-up would show, and `naive` the risk if nobody could have the competing event.
    """
    rng = np.random.default_rng([seed, 15])
    n = n or int(rng.integers(800, 3000))
    x, z = rng.normal(size=(2, n))
    hazard = 0.06 * np.exp(0.8 * x + 0.5 * z)
    either = hazard + deaths
    table = pd.DataFrame({"x": x, "z": z, "site": rng.choice(["north", "south"], n)})
    table["rule"] = np.select([x >= 0.4, x <= -0.3], [1, 0], np.nan)
    table["risk"] = hazard / either * -np.expm1(-either * HORIZON)
    table["naive"] = -np.expm1(-hazard * HORIZON)
    ends, is_event = rng.exponential(1 / either), rng.random(n) < hazard / either
    # The end of the study, and patients who move away.
    leaves = np.minimum(rng.uniform(1, 12, n), rng.exponential(9 if deaths else 24, n))
    leaves /= pace(table) if pace else 1
    table["years"] = np.minimum(ends, leaves)
    table["status"] = np.where(leaves < ends, 0, np.where(is_event, 1, 2))
    table["case"] = 1 * (is_event & (ends <= HORIZON))
    return table


def audited(table, risk="risk", **options):
    outcome = {"time": "years", "event": "status", "horizon": HORIZON}
    outcome["competing"] = [2] * int("status" in table and table["status"].max() == 2)
    shared = {"protocol_column": "rule", "threshold": THRESHOLD, "features": ["x", "z"]}
    shared |= {} if "truth" in options else outcome
    return quick_audit(table, risks=risk, **shared | options)


@lru_cache(1)
def _true_risks(seed):
    return audited(followed(seed))


@lru_cache(1)
def _competing(seed):
    return audited(followed(seed, deaths=DEATHS), ["risk", "naive"])


def _by_site(table):
    return np.where(table["site"] == "north", 1.8, 0.4)


@trial("True risks, with 40% censored", "Calibrated", clean=True)
def true_risks(seed):
    return not serious(_true_risks(seed), "miscalibrated")


@trial("True risks, with 40% censored", "No doubt about the follow-up", clean=True)
def sound_follow_up(seed):
    return not any(serious(_true_risks(seed), code) for code in DOUBTS)


@trial("True risks, with 40% censored and a competing event", "Calibrated", clean=True)
def true_risks_with_a_competing_event(seed):
    return not serious(_competing(seed), "miscalibrated", model="risk")


@trial("Risks that ignore a competing event", "Too high")
def competing_event_ignored(seed):
    found = serious(_competing(seed), "miscalibrated", model="naive")
    return any("too high" in finding["text"] for finding in found)


@trial("Censoring that differs between two groups", "No group named", clean=True)
def censoring_by_group(seed):
    result = audited(followed(seed, pace=_by_site), groups="site")
    return not any(finding["code"] == "harmed_group" for finding in result["findings"])


@trial("The same, with risks halved in one group", "Names that group", seeds=40)
def harm_under_censoring(seed):
    table = followed(seed, pace=_by_site)
    table.loc[table["site"] == "north", "risk"] /= 2
    return bool(serious(audited(table, groups="site"), "harmed_group", value="north"))


@trial("Patients at high risk are lost twice as fast", "Says that the weights fail", seeds=40)
def censoring_by_risk(seed):
    table = followed(seed, pace=lambda x: np.where(x["risk"] >= THRESHOLD, 2, 1))
    return bool(serious(audited(table), "uneven_follow_up"))


@trial("A probability of survival given as the risk", "Says so first", seeds=40, test_seeds=(0,))
def survival_as_risk(seed):
    table = followed(seed)
    return audited(table, 1 - table["risk"])["findings"][0]["code"] == "survival_as_risk"


@trial("Times in months and a horizon in years", "Says so first", seeds=40, test_seeds=(0,))
def horizon_in_other_units(seed):
    table = followed(seed)
    return audited(table, time=12 * table["years"])["findings"][0]["code"] == "suspect_horizon"


@trial("Next to nobody is followed to the horizon", "Says so", seeds=40, test_seeds=(0,))
def few_followed(seed):
    return bool(serious(audited(followed(seed, pace=lambda _: 2.1)), "few_followed"))


@trial("The status at the last contact taken as the truth", "Offers `--time` first", seeds=40)
def status_as_truth(seed):
    first = audited(followed(seed).drop(columns="case"), truth="status")["findings"][0]
    return first["code"] == "looks_censored" and "--time years --event status" in first["text"]


@trial("Full follow-up beside an unrelated time", "No word of censoring", clean=True, seeds=40)
def complete_outcome(seed):
    table = followed(seed).drop(columns="status")
    table["years"] = table["years"].to_numpy()[::-1]
    return not serious(audited(table, truth="case"), "looks_censored")
