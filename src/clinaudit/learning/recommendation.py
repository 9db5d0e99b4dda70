"""Chooses α from a study's figures."""

import math
from collections.abc import Sequence

from clinaudit.results.study import AlphaFigures, Recommendation
from clinaudit.stats import Estimate

_ROUNDING = 1e-12


def recommend(entries: Sequence[AlphaFigures], tolerance: float) -> Recommendation:
    """The recommended α and the rule in words. ``entries`` are in order of α, from 0."""
    slack, baseline = tolerance + _ROUNDING, entries[0]["performance"]
    relative_accuracy = {
        entry["alpha"]: _value(entry["relative"]["accuracy"])
        for entry in entries
        if all(
            _value(entry["performance"][key]) >= _value(baseline[key]) - slack
            for key in ("accuracy", "balanced_accuracy")
        )
    }
    enough = max(relative_accuracy.values()) - slack
    points = f"{100 * tolerance:g} point{'' if tolerance == 0.01 else 's'}"
    return {
        "alpha": min(alpha for alpha, share in relative_accuracy.items() if share >= enough),
        "tolerance": tolerance,
        "rule": (
            f"The rule: among values that lose at most {points} of accuracy and of balanced "
            f"accuracy, take the smallest whose relative accuracy is within {points} of the best."
        ),
    }


def _value(estimate: Estimate) -> float:
    return math.nan if estimate["value"] is None else estimate["value"]
