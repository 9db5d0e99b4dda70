"""Chooses α from a study's figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

_ROUNDING = 1e-12


def recommend(entries: Sequence[Mapping[str, Any]], tolerance: float) -> dict[str, Any]:
    """The recommended α and the rule in words. ``entries`` are in order of α, from 0."""

    def holds_up(entry: Mapping[str, Any]) -> bool:
        return all(
            entry["performance"][key]["value"]
            >= entries[0]["performance"][key]["value"] - tolerance - _ROUNDING
            for key in ("accuracy", "balanced_accuracy")
        )

    kept = {e["alpha"]: e["relative"]["accuracy"]["value"] for e in entries if holds_up(e)}
    enough = max(kept.values()) - tolerance - _ROUNDING
    points = f"{100 * tolerance:g} point{'' if tolerance == 0.01 else 's'}"
    return {
        "alpha": min(alpha for alpha, share in kept.items() if share >= enough),
        "tolerance": tolerance,
        "rule": (
            f"The rule: among values that lose at most {points} of accuracy and of balanced "
            f"accuracy, take the smallest whose relative accuracy is within {points} of the best."
        ),
    }
