"""How many independent patients a proportion is worth, read off its Wilson interval."""

from __future__ import annotations

from clinaudit.stats.combination import arms
from clinaudit.stats.estimate import Estimate
from clinaudit.stats.intervals import Z, wilson


def wilson_size(share: float, end: float) -> float:
    """The number of patients at which Wilson's (1927) interval for ``share`` reaches ``end``."""
    return Z * Z * end * (1 - end) / (share - end) ** 2


def effective_size(estimate: Estimate) -> float:
    """The independent patients that would give a proportion its interval."""
    share, below, above = arms(estimate)
    # The end that points away from 0 or 1 is never on the share itself.
    return wilson_size(share, share - below if share > 0.5 else share + above)


def design_effect(estimate: Estimate) -> float:
    """How many rows counted as one in a proportion, found by inverting Wilson's interval."""
    return max(1.0, round(estimate["n"] / effective_size(estimate), 6))


def widened(estimate: Estimate, effect: float) -> Estimate:
    """A proportion with the interval that it has if `effect` of its rows count as one."""
    if estimate["value"] is None:
        return estimate
    size = effective_size(estimate) if estimate.get("weighted") else estimate["n"]
    low, high = wilson(estimate["value"], size / effect)
    return estimate | {"low": low, "high": high}


def effective_counts(estimate: Estimate) -> tuple[int, int]:
    """A proportion's hits and size, divided by its design effect (Rao and Scott 1992)."""
    size = max(1, round(estimate["n"] / design_effect(estimate)))
    return round(size * arms(estimate)[0]), size
