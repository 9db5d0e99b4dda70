"""Chooses α from a study's figures."""

from collections.abc import Sequence

from clinaudit.metrics import Family
from clinaudit.results.study import FEWEST_FOUND, AlphaFigures, Recommendation, finds_cases

_ROUNDING = 1e-12


def recommend(entries: Sequence[AlphaFigures], tolerance: float) -> Recommendation:
    """The recommended α, if any, and the rule in words. `entries` are in order of α, from 0."""
    slack, baseline = tolerance + _ROUNDING, entries[0]
    points = f"{100 * tolerance:g} point{'' if tolerance == 0.01 else 's'}"
    usable = f"recognise at least {FEWEST_FOUND:.0%} of each of two outcomes"
    candidates = list(filter(finds_cases, entries))
    if finds_cases(baseline):
        candidates = [
            entry
            for entry in candidates
            if all(
                _value(entry, "performance", key) >= _value(baseline, "performance", key) - slack
                for key in ("accuracy", "balanced_accuracy")
            )
        ]
        merit = {x["alpha"]: _value(x, "relative", "accuracy") for x in candidates}
        rule = (
            f"among values that {usable} and lose at most {points} of accuracy and of balanced "
            f"accuracy, take the smallest whose relative accuracy is within {points} of the best"
        )
    else:
        # Where flagging nobody is accurate, accuracy would punish every model that finds cases.
        merit = {x["alpha"]: _value(x, "performance", "balanced_accuracy") for x in candidates}
        rule = (
            f"among values that {usable}, which α = 0 does not, take the smallest whose balanced "
            f"accuracy is within {points} of the best"
        )
    enough = max(merit.values(), default=0) - slack
    return {
        "alpha": min((alpha for alpha, share in merit.items() if share >= enough), default=None),
        "tolerance": tolerance,
        "rule": f"The rule: {rule}.",
    }


def _value(entry: AlphaFigures, family: Family, key: str) -> float:
    return entry[family][key]["value"] or 0.0
