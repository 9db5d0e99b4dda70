"""Some patients' outcomes, decisions and predictions, as codes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from clinaudit._typing import Array, Codes, Floats, Mask

# The truth of a row whose outcome is not known. It equals no decision, not even an abstention.
UNKNOWN = -2


@dataclass(frozen=True)
class Rows:
    """Audited rows. Labels are positions in the audit's classes.

    With two classes, 0 is the negative and 1 the positive one. ``protocol`` is -1 where it
    abstains. ``predictions`` and ``risks`` are keyed by model; a risk is the probability of the
    positive class, NaN where it is missing. ``patients`` is None when every row is a patient.
    ``probabilities`` (rows × classes) take the place of risks when there are more classes.
    """

    truth: Codes
    protocol: Codes
    rule: Codes
    predictions: dict[str, Codes]
    risks: dict[str, Floats]
    patients: Codes | None = None
    probabilities: dict[str, Floats] = field(default_factory=dict)
    # The protocol's own tier (-1 for none) and score (NaN for none), where they were asked for.
    tier: Codes | None = None
    score: Floats | None = None

    @property
    def known(self) -> Mask:
        """Where the outcome is known."""
        return self.truth != UNKNOWN

    def take(self, positions: Array) -> Rows:
        """The rows at these positions."""
        return self._combined(self, lambda ours, _: ours[positions])

    def __add__(self, other: Rows) -> Rows:
        return self._combined(other, lambda ours, theirs: np.concatenate([ours, theirs]))

    def _combined(self, other: Rows, combine: Callable[[Array, Array], Array]) -> Rows:
        """Apply ``combine`` to each of our arrays and its like in ``other``."""
        fields = {}
        for name, ours in vars(self).items():
            theirs = getattr(other, name)
            if isinstance(ours, dict):
                ours = {model: combine(x, theirs[model]) for model, x in ours.items()}
            elif ours is not None:
                ours = combine(ours, theirs)
            fields[name] = ours
        return Rows(**fields)
