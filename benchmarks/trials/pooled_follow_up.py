"""Trials of `pool` on a time to an event, at four synthetic sites that differ in follow-up.

The sites draw from one population, of which a third have the event by the horizon. They lose
about 0%, 20%, 40% and 55% of their patients before it.
"""

import warnings
from functools import lru_cache

import numpy as np
import pandas as pd

import clinaudit
from clinaudit.dossier import pool
from trials import serious, trial

HORIZON, PATIENTS = 5, 800
LOSS_RATES = {"complete": 1e-9, "light": 0.055, "heavy": 0.13, "heaviest": 0.21}


def patients(rng, loss_rate, n=PATIENTS):
    """`ill` is the outcome that full follow-up would have shown."""
    marker = rng.normal(size=n)
    onset, lost = rng.exponential(15 * np.exp(-marker)), rng.exponential(1 / loss_rate, n)
    table = {
        "years": np.minimum(onset, lost),
        "event": (onset <= lost).astype(int),
        "ill": (onset <= HORIZON).astype(int),
        "rule": np.select([marker > 0.8, marker < -0.3], [1, 0], np.nan),
        "model": (marker + rng.normal(0, 0.5, n) > 0.2).astype(int),
        "sex": rng.choice(["female", "male"], n),
    }
    return pd.DataFrame(table)


def audited(table, **options):
    roles = {"time": "years", "event": "event", "horizon": HORIZON, "predictions": "model"}
    with warnings.catch_warnings(action="ignore"):
        return clinaudit.audit(
            table, protocol_column="rule", exclude=list(table), **roles | options
        )


@lru_cache(maxsize=1)
def _sites(seed):
    rng = np.random.default_rng([seed, 61])
    tables = {name: patients(rng, rate) for name, rate in LOSS_RATES.items()}
    return tables, {name: audited(table) for name, table in tables.items()}


@trial("pool: four sites that differ only in follow-up", "No site named", clean=True)
def follow_up_differs(seed):
    result = pool(_sites(seed)[1])
    return not (serious(result, "site_differs") or serious(result, "sites_vary"))


@trial("pool: of those, a site with heavy censoring loses half its cases", "That site")
def censored_site_differs(seed):
    tables, audits = _sites(seed)
    table, rng = tables["heavy"], np.random.default_rng([seed, 62])
    missed = (table["ill"] == 1) & (rng.random(len(table)) < 0.5)
    result = pool(audits | {"heavy": audited(table.assign(model=table["model"] * ~missed))})
    return {x["subject"]["site"] for x in serious(result, "site_differs")} == {"heavy"}
