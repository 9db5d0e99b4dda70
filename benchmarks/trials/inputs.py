"""Faults of the table itself: a column in other units, and patients with several rows."""

import hashlib
import json
from functools import lru_cache

import numpy as np
import pandas as pd

from clinaudit import parse_protocol

from . import serious, trial
from .cohorts import TRUTH, cohort

# A protocol's column, and what its values are multiplied by.
CONVERSIONS = {
    "rules": [("glucose", 1 / 18), ("glucose", 1 / 100)],  # mmol/L, g/L
    "ordered": [("glucose", 1 / 18), ("age", 365.25)],  # days
    "score": [("glucose", 1 / 18), ("sbp", 1 / 7.5), ("age", 365.25)],  # kPa
    "formula": [("glucose", 1 / 18), ("glucose", 10), ("ast", 1 / 60)],  # mg/L, µkat/L
}
# Real cuts for emergencies, which few of these patients or none reach.
EMERGENCIES = [
    *("glucose >= 400", "glucose < 40", "alt >= 400", "sbp < 70", "sbp >= 220"),
    *("age >= 100", "egfr < 15", "platelets < 50000", "bmi < 14", "hba1c >= 14"),
]
HEADERS = ["pid", "CSN", "encounter", "USUBJID", "Nr", "x17", "key", "Fall"]
IDENTIFIERS = [
    lambda n, rng: np.arange(1, n + 1),
    lambda n, rng: 132_500 + 7 * np.arange(n),
    lambda n, rng: 1_000_000 + rng.choice(9_000_000, n, replace=False),
    lambda n, rng: 1000 + rng.choice(9 * n, n, replace=False),
    lambda n, rng: np.array([f"ABC-{i % 9 + 1:02}-{i:04}" for i in range(n)]),
    lambda n, rng: np.array([hashlib.sha256(b"%d" % i).hexdigest()[:12] for i in range(n)]),
]


def _audit(c, table, predictions, **options):
    return c.audit(table, predictions={"model": predictions}, **options)


@trial("A protocol's column in other units", "Says so before any figure")
def other_units(seed):
    c = cohort(seed)
    options = CONVERSIONS[c.kind]
    column, factor = options[c.rng(30).integers(len(options))]
    table = c.table.assign(**{column: (c.table[column] * factor).round(2)})
    first = _audit(c, table, c.flipped(c.copy(c.table)))["findings"][0]
    feature = "ratio" if column == "ast" else column
    expected = ("suspect_input", "high", {"feature": feature})
    return (first["code"], first["severity"], first["subject"]) == expected


@trial(
    "Several rows a patient, under an id column of any name, and no `--patient`",
    "Says so, and what it does to the intervals",
)
def repeated_patients(seed):
    c = cohort(seed)
    rng = c.rng(31)
    most = rng.choice([3, 8, 40])
    people = c.table[: 2 * c.n // (most + 1)]
    who = np.repeat(np.arange(len(people)), rng.integers(1, most + 1, len(people)))
    table = people.iloc[who].reset_index(drop=True)
    for name in ("glucose", "sbp", "ast", "alt"):
        table[name] = (table[name] * np.exp(rng.normal(0, 0.08, len(who)))).round()
    if rng.random() < 0.5:
        table[TRUTH] = (rng.random(len(who)) < c.true_risk(table)).astype(int)
    header = str(rng.choice(HEADERS))
    table[header] = IDENTIFIERS[rng.integers(len(IDENTIFIERS))](len(people), rng)[who]
    table = table.sample(frac=1, random_state=seed)
    result = _audit(c, table, c.flipped(c.copy(table)))
    found = serious(result, "repeated_patients", column=header)
    return bool(found) and "intervals" in found[0]["text"] and header not in result["profile"]


@lru_cache(maxsize=1)
def _clean(seed):
    """One row a patient, columns that repeat for other reasons, and rules for rare cases."""
    c = cohort(seed)
    rng, n = c.rng(32), c.n
    codes = np.minimum(rng.zipf(1.3, n), 400)
    teams = rng.integers(120, size=n)
    table = c.table.assign(
        serial=rng.permutation(n) + 5000,
        platelets=np.exp(rng.normal(12.4, 0.27, n)).round(),
        egfr=rng.normal(88, 18, n).clip(5).round(),
        dx=[f"{'ACEIJKN'[x % 7]}{x:03}" for x in codes],
        dx_text=[f"condition number {x}" for x in codes],
        chapter=[f"chapter {x % 7}" for x in codes],
        team=[f"Team {chr(65 + x % 26)}{chr(65 + x // 26)}" for x in teams],
        specialty=rng.choice(["heart", "lung", "kidney", "bone"], 120)[teams],
        day=rng.integers(1, 366, n),
        decade=c.table["age"] // 10,
        admitted=pd.Timestamp(2024, 1, 1) + pd.to_timedelta(rng.integers(365, size=n), "D"),
    )
    definition = c.protocol.to_dict() | {"ordered": True}
    rare = [{"if": str(x), "then": 1} for x in rng.choice(EMERGENCIES, 2, replace=False)]
    definition["rules"] = rare + definition["rules"]
    protocol = parse_protocol(json.dumps(definition))
    return _audit(c, table, c.flipped(c.copy(table)), protocol=protocol)


@trial("Right units, and rules that seldom or never fire", "No doubt about units", clean=True)
def right_units(seed):
    return not serious(_clean(seed), "suspect_input")


@trial(
    "One row a patient, with diagnosis codes, teams, days and platelet counts",
    "No repeated patients; the platelet count stays a feature",
    clean=True,
)
def single_rows(seed):
    result = _clean(seed)
    return not serious(result, "repeated_patients") and "platelets" in result["features"]["used"]


def _with_blank_outcomes(seed, *, censored):
    """A five-year outcome, blank for those who left early or else for as many at random."""
    c = cohort(seed)
    rng, is_case = c.rng(33), c.table[TRUTH] == 1
    event = np.where(is_case, rng.uniform(0, 5, c.n), np.inf)
    left = rng.uniform(0, rng.uniform(8, 25), c.n)
    table = c.table.assign(**{TRUTH: c.table[TRUTH].mask(left < np.minimum(event, 5))})
    table["years"] = (np.minimum(event, left) if censored else rng.permutation(left)).round(2)
    decisions = c.copy(c.table)
    return _audit(c, table, decisions, protocol=None, protocol_column=decisions)


@trial("Outcomes that are blank because follow-up ended early", "Says so first", seeds=40)
def censored(seed):
    return _with_blank_outcomes(seed, censored=True)["findings"][0]["code"] == "looks_censored"


@trial("Blank outcomes beside an unrelated time", "No word of censoring", clean=True, seeds=40)
def not_censored(seed):
    return not serious(_with_blank_outcomes(seed, censored=False), "looks_censored")
