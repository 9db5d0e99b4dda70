"""Trials of the comparison with a protocol's own score, and of the reclassification of its tiers.

The hazard depends on an index, which the protocol knows, and on a marker, which it does not. By
turns the protocol divides the index or its true risk, and the outcome is plain, censored, or
censored with a competing event. Every fifth seed has about 2% cases among 20,000 patients.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from sklearn.metrics import roc_auc_score

from clinaudit import parse_protocol

from . import serious, trial
from .cohorts import quick_audit

HORIZON = 5
CODES = ("worse_than_score", "clears_high_risk", "score_reversed")
MAP = {"low": 0, "middle": "abstain", "high": 1}
_MARKER = 0.7  # its standard deviation; the index's is 1
_PROTOCOL = """
format: 1
features: {{chart_risk: {{unit: "%"}}}}
rules:
  - {{if: {name} < {low:.4f}, then: low}}
  - {{if: {low:.4f} <= {name} < {high:.4f}, then: middle}}
  - {{if: {name} >= {high:.4f}, then: high}}
"""


@dataclass(frozen=True)
class Patients:
    """One seed's patients, with the true risk as the column `sound`."""

    table: pd.DataFrame
    outcome: dict
    threshold: float

    def audit(self, score, risks, outcome_map=MAP, **columns):
        table = self.table.assign(**columns)
        low, high = table[score].quantile([0.4, 0.75])
        return quick_audit(
            table,
            protocol=parse_protocol(_PROTOCOL.format(name=score, low=low, high=high)),
            outcome_map=outcome_map,
            risks=risks,
            threshold=self.threshold,
            features=[score],
            leaves=2,
            **self.outcome,
        )


@lru_cache(maxsize=1)
def _patients(seed):
    rng, rare, follow_up = np.random.default_rng([seed, 60]), seed % 5 == 4, seed % 3
    n, base = (20_000, 0.002) if rare else (2_000, rng.uniform(0.02, 0.05))
    competing = 0.04 if follow_up == 2 else 1e-12

    def risk(log_hazard):
        hazard = base * np.exp(log_hazard)
        return hazard / (hazard + competing) * -np.expm1(-HORIZON * (hazard + competing))

    index, marker = rng.normal(size=n).round(1), rng.normal(0, _MARKER, n)
    nodes, weights = hermegauss(20)
    chart = risk(index[:, None] + _MARKER * nodes) @ weights / weights.sum()
    table = pd.DataFrame({"index": index, "chart_risk": 100 * chart, "sound": risk(index + marker)})
    table["copy"] = chart
    table["noisy"] = risk((index + marker + rng.normal(0, 2, n)) / 2)
    # The threshold is the protocol's own risk where its high tier starts.
    threshold = float(np.quantile(chart, 0.75))
    table["clearing"] = np.where(rng.random(n) < 0.4, table["sound"] * threshold, table["sound"])
    times = rng.exponential(
        [np.full(n, 10), np.exp(-index - marker) / base, np.full(n, 1 / competing)]
    )
    if not follow_up:
        return Patients(table.assign(ill=1 * (times[1] <= HORIZON)), {"truth": "ill"}, threshold)
    outcome = {"time": "years", "event": "status", "horizon": HORIZON}
    outcome |= {"competing": [2]} if follow_up == 2 else {}
    table = table.assign(years=times.min(axis=0), status=times.argmin(axis=0))
    return Patients(table, outcome, threshold)


def _score(seed):
    return ("index", "chart_risk")[seed % 2]


@lru_cache(maxsize=1)
def _models(seed):
    return _patients(seed).audit(_score(seed), ["sound", "copy", "noisy", "clearing"])


def _texts(result, code):
    return " ".join(x["text"] for x in result["findings"] if x["code"] == code)


@trial("scores: the true risks, and a copy of the protocol's", "No fault in either", clean=True)
def clean(seed):
    faults = [x for code in CODES for x in serious(_models(seed), code)]
    return all(x["subject"].get("model") in ("noisy", "clearing") for x in faults)


@trial("scores: a protocol whose score is complete and calibrated", "No doubt of it", clean=True)
def sound_score(seed):
    return not any(_texts(_models(seed), x) for x in ("score_miscalibrated", "unscored_patients"))


@trial("scores: a model that knows a marker which the protocol lacks", "Ranks better")
def better(seed):
    return "“sound” is better" in _texts(_models(seed), "versus_score")


@trial("scores: the same model's gain in ROC AUC", "Its interval covers the true gain")
def gain_covered(seed):
    table = _patients(seed).table
    # Each patient is a case with the weight of the true risk, and a non-case with the rest.
    truth, weights = np.repeat([1, 0], len(table)), np.r_[table["sound"], 1 - table["sound"]]
    ours, theirs = (
        roc_auc_score(truth, np.tile(table[x], 2), sample_weight=weights)
        for x in ("sound", "index")
    )
    gain = _models(seed)["models"]["sound"]["versus_score"]["roc_auc"]["difference"]
    return gain["low"] <= ours - theirs <= gain["high"]


@trial("scores: a model whose risks are mostly noise", "Ranks worse than the score")
def worse(seed):
    return bool(serious(_models(seed), "worse_than_score", model="noisy"))


@trial("scores: a model that clears 40% of the patients at random", "Clears high risks")
def clears_high_risk(seed):
    return bool(serious(_models(seed), "clears_high_risk", model="clearing"))


@trial("scores: the true risks clear some whom the protocol flags", "Told, with their risk")
def loses_treatment(seed):
    result = _models(seed)
    lost = result["models"]["sound"]["reclassification"]["groups"]["lost"]
    covers = lost["observed"]["low"] <= lost["risk"] <= lost["observed"]["high"]
    return covers and f"“sound” clears {lost['n']:,}," in _texts(result, "loses_treatment")


@trial("scores: the protocol's tiers are mapped the wrong way round", "Its score is reversed")
def reversed_score(seed):
    result = _patients(seed).audit(_score(seed), "sound", MAP | {"low": 1, "high": 0})
    return bool(serious(result, "score_reversed"))


@trial("scores: the protocol's risk is halved, and blank for 30%", "Both are told")
def faulty_score(seed):
    table = _patients(seed).table
    halved = (table["chart_risk"] / 2).where(table.index % 10 >= 3)
    result = _patients(seed).audit("chart_risk", "sound", chart_risk=halved)
    return "too low" in _texts(result, "score_miscalibrated") and bool(
        _texts(result, "unscored_patients")
    )
