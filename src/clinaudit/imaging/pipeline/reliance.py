"""What a model's calls rest on: the erasure test's figures, and the groups that predict calls."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from clinaudit.imaging.metrics.erasure import REGIONS, SHAMS, WIDENING
from clinaudit.results import trust as typed
from clinaudit.stats import Estimate, mean_of, proportion_of
from clinaudit.text import side

# Fewer differences than this cannot reach p < 0.05 even when they all have one sign.
MIN_UNITS = 6
# The share of calls that flip beyond the shams': most of them, and enough of them to matter.
MOST, SOME = 0.7, 0.1

_HALF = 0.5
_PERMUTATIONS = 1999


def share_of(hits: pd.Series, cases: pd.DataFrame, reason: str, seed: int) -> Estimate:
    """The share of `hits`, which are on some rows of `cases`. Repeated units widen its interval."""
    units = cases["unit"][hits.index]
    return proportion_of(hits, reason, clusters=None if units.is_unique else units, seed=seed)


def erasure(cases: pd.DataFrame, seed: int) -> typed.Erasure:
    """The erasure test on the diseased images that one model gets right."""
    right = cases[cases["diseased"] & cases["correct"].fillna(False)]
    tested, reason = right[right["erased_flip"].notna()], "no lesion could be erased"
    untested = right.drop(tested.index)
    reasons = untested["not_erased"].where(untested["not_erased"].notna(), untested["excluded"])
    mean = partial(mean_of, reason=reason, clusters=tested["unit"], seed=seed)
    excess = mean(tested["erased_flip"] - tested["sham_flip"], bounds=(-1, 1))
    drop = mean(tested["sham_probability"] - tested["erased_probability"], bounds=(-1, 1))
    return {
        "verdict": verdict(excess, drop, tested["unit"].nunique()),
        "flips": share_of(tested["erased_flip"], cases, reason, seed),
        "sham_flips": mean(tested["sham_flip"], bounds=(0, 1)),
        "excess": excess,
        "drop": drop,
        "regions": {
            x: share_of(tested[f"{x}_flip"].dropna(), cases, reason, seed) for x in REGIONS
        },
        "untested": reasons.value_counts().sort_index().to_dict(),
        "settings": {"shams": SHAMS, "widening": WIDENING, "most": MOST, "some": SOME},
    }


def verdict(excess: Estimate, drop: Estimate, units: int) -> typed.ErasureVerdict:
    """Only what goes beyond the shams counts, so a model that any erasure upsets never relies."""

    def reaches(estimate: Estimate, level: float) -> bool:
        return side(estimate) > 0 and round(estimate["value"] or 0, 9) >= level

    if units < MIN_UNITS:
        return "too_few"
    if reaches(excess, MOST):
        return "relies"
    if reaches(excess, SOME) or reaches(drop, SOME):
        return "partly"
    return "no_sign" if side(excess, _HALF) < 0 else "too_few"


def calls_by_group(cases: pd.DataFrame, groups: pd.Series, seed: int) -> typed.GroupCalls:
    """Whether the group predicts the call among images that have the same true label."""
    cases = cases.assign(group=groups).dropna(subset=["correct", "group"])
    cases = cases.assign(call=cases["correct"].astype(bool) == cases["diseased"])
    reason = "no such images"
    called = {
        str(value): {
            name: share_of(own["call"][own["diseased"] == truth], cases, reason, seed)
            for name, truth in (("diseased", True), ("other", False))
        }
        for value, own in cases.groupby("group", observed=True)
    }
    # A patient's images of one label and group count once.
    units = cases.groupby(["diseased", "group", "unit"], observed=True)["call"].mean().reset_index()
    return {"called": called, "p": _permutation_p(units, seed)}


def _permutation_p(units: pd.DataFrame, seed: int) -> float | None:
    """Calls are shuffled within each label, so a group's prevalence alone predicts nothing."""
    if not (units.groupby("diseased")["group"].nunique() > 1).any():
        return None
    group = pd.factorize(units["group"])[0]
    residuals = (units["call"] - units.groupby("diseased")["call"].transform("mean")).to_numpy()
    strata = [(group[rows], residuals[rows]) for rows in units.groupby("diseased").indices.values()]
    sizes, rng = np.bincount(group), np.random.default_rng(seed)

    def spread(*, shuffled: bool) -> float:
        totals = sum(
            np.bincount(codes, rng.permutation(own) if shuffled else own, len(sizes))
            for codes, own in strata
        )
        return float((totals**2 / sizes).sum())

    observed = spread(shuffled=False) - 1e-9
    reached = sum(spread(shuffled=True) >= observed for _ in range(_PERMUTATIONS))
    return (1 + reached) / (1 + _PERMUTATIONS)
