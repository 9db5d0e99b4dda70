"""Trials of `compare` and `study` for a time to an event.

The hazard is the same in every table, and only the length of follow-up differs. Odd seeds have a
competing event.
"""

from functools import lru_cache

import numpy as np
import pandas as pd

from clinaudit import parse_protocol
from clinaudit.dossier import compare
from clinaudit.learning import study

from . import serious, trial
from .cohorts import quick_audit

N, HORIZON = 2000, 5
PROTOCOL = parse_protocol("format: 1\nrules: [{if: index >= 0.5, then: 1}]\notherwise: 0")
LONG, SHORT, TOO_SHORT = 20, 5, 1.3  # mean times to censoring


def _patients(seed, stay):
    rng = np.random.default_rng([seed, 61, round(10 * stay)])
    index, marker = rng.normal(size=(2, N)).round(2)
    hazard, other = 0.06 * np.exp(index + 0.5 * marker), 0.04 if seed % 2 else 1e-12
    times = rng.exponential([np.full(N, stay), 1 / hazard, np.full(N, 1 / other)])
    risk = hazard / (hazard + other) * -np.expm1(-HORIZON * (hazard + other))
    ends = {"years": times.min(axis=0), "status": times.argmin(axis=0)}
    return pd.DataFrame({"index": index, "marker": marker, "risk": risk} | ends)


def _options(seed):
    outcome = {
        "time": "years",
        "event": "status",
        "horizon": HORIZON,
        "competing": [2] * (seed % 2),
    }
    return outcome | {"protocol": PROTOCOL, "threshold": 0.3}


@lru_cache(maxsize=2)
def _audit(seed, stay, factor=1):
    table = _patients(seed, stay)
    table["risk"] *= factor
    return quick_audit(table, risks="risk", leaves=2, **_options(seed))


@trial("horizons: compare, with the same model and shorter follow-up", "No alarm", clean=True)
def shorter_follow_up(seed):
    return not serious(compare(_audit(seed, LONG), _audit(seed, SHORT)))


@trial("horizons: compare, with shorter follow-up and the risks halved", "Worse")
def risks_halved(seed):
    return bool(serious(compare(_audit(seed, LONG), _audit(seed, SHORT, 0.5)), "model_worse"))


def _few_followed(seed, stay):
    design = {"estimator": "logistic", "alphas": [1], "leaves": [], "folds": 2, "repeats": 1}
    result = study(_patients(seed, stay), exclude=["risk"], **design, **_options(seed))
    return bool(serious(result, "few_followed"))


@trial("horizons: a study in which 2% stay to the horizon", "Too few followed")
def study_few_followed(seed):
    return _few_followed(seed, TOO_SHORT)


@trial("horizons: a study in which 37% stay to the horizon", "No such finding", clean=True)
def study_followed(seed):
    return not _few_followed(seed, SHORT)
