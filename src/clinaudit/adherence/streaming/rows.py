"""Some patients' outcomes, decisions and predictions, as codes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Rows:
    """Audited rows. Labels are positions in the audit's classes.

    With two classes, 0 is the negative and 1 the positive one. ``protocol`` is -1 where it
    abstains. ``predictions`` and ``risks`` are keyed by model; a risk is the probability of the
    positive class, NaN where it is missing. ``patients`` is None when every row is a patient.
    ``probabilities`` (rows × classes) take the place of risks when there are more classes.
    """

    truth: NDArray[Any]
    protocol: NDArray[Any]
    rule: NDArray[Any]
    predictions: dict[str, NDArray[Any]]
    risks: dict[str, NDArray[np.float64]]
    patients: NDArray[Any] | None = None
    probabilities: dict[str, NDArray[np.float64]] = field(default_factory=dict)

    def take(self, positions: NDArray[Any]) -> Rows:
        return _combined(lambda array: array[positions], self)

    def __add__(self, other: Rows) -> Rows:
        return _combined(lambda *arrays: np.concatenate(arrays), self, other)


def _combined(function: Callable[..., NDArray[Any]], *rows: Rows) -> Rows:
    def apply(first: Any, *others: Any) -> Any:
        if isinstance(first, dict):
            return {name: function(x, *(y[name] for y in others)) for name, x in first.items()}
        return None if first is None else function(first, *others)

    return Rows(*(apply(*(getattr(x, part.name) for x in rows)) for part in fields(Rows)))
