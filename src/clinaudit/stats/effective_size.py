"""How many independent patients a proportion is worth, read off its Wilson interval."""

from __future__ import annotations

from clinaudit.stats.combination import arms
from clinaudit.stats.estimate import Estimate
from clinaudit.stats.intervals import Z


def wilson_size(share: float, end: float) -> float:
    """The number of patients at which Wilson's (1927) interval for ``share`` reaches ``end``."""
    return Z * Z * end * (1 - end) / (share - end) ** 2


def design_effect(estimate: Estimate) -> float:
    """How many rows counted as one in a proportion, found by inverting Wilson's interval."""
    share, below, above = arms(estimate)
    # The end that points away from 0 or 1 is never on the share itself.
    effective = wilson_size(share, share - below if share > 0.5 else share + above)
    return max(1.0, round(estimate["n"] / effective, 6))


def effective_counts(estimate: Estimate) -> tuple[int, int]:
    """A proportion's hits and size, divided by its design effect (Rao and Scott 1992)."""
    size = max(1, round(estimate["n"] / design_effect(estimate)))
    return round(size * arms(estimate)[0]), size
