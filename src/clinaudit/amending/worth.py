"""What a change of decision gains or loses, counted in false alarms."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clinaudit._typing import Codes, Floats

# Leaving a patient to the clinician costs this share of an error (Chow's rule for abstaining), so
# a new decision pays only where it is right twice as often as wrong.
UNDECIDED = 1 / 3


@dataclass(frozen=True)
class Worth:
    """By class, what a patient counts when their decision improves, and when it worsens.

    Every class but ``non_case`` is a kind of case.
    """

    non_case: int
    found: Floats
    lost: Floats

    @classmethod
    def of(cls, truth: Codes, protocol: Codes, classes: int, given: float | None) -> Worth:
        """As ``given``, or else two cautious rates, so that an edit has to pay at both.

        A lost case counts so that all cases together weigh as much as all non-cases. A found
        one counts twice the false alarms that the protocol now accepts for each case.
        """
        sizes = np.bincount(truth, minlength=classes)
        non_case = 0 if classes == 2 else int(sizes.argmax())
        if given is not None:
            rates = np.where(np.arange(classes) == non_case, 1.0, given)
            return cls(non_case, rates, rates)
        right, alarms = (
            np.bincount(protocol[rows], minlength=classes)
            for rows in (protocol == truth, (protocol >= 0) & (protocol != truth))
        )
        lost = np.maximum(sizes[non_case] / np.maximum(sizes, 1), 1)
        found = np.clip(2 * alarms / np.maximum(right, 1), 1, lost)
        return cls(non_case, found.round(1), lost.round(1))

    @cached_property
    def gains(self) -> Floats:
        """Indexed by the truth, the decision before and the decision after; -1 is undecided."""
        classes = len(self.found)
        cost = np.column_stack([1 - np.eye(classes), np.full(classes, UNDECIDED)])
        saved = cost[:, :, None] - cost[:, None, :]
        return saved * np.where(saved > 0, self.found[:, None, None], self.lost[:, None, None])

    def worst(self, before: Codes, after: Codes) -> Floats:
        """The most that each change could lose, whatever the patient's outcome."""
        return np.maximum(-self.gains.min(axis=0), 0)[before, after]

    def net_right(self, truth: Codes, decisions: Codes) -> Floats:
        """A right decision for, and a wrong one against. It compares any two ways to decide."""
        return np.where(decisions == truth, 1, np.where(decisions < 0, 0, -1)) * self.found[truth]
