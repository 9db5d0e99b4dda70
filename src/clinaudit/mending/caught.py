"""The cases that the protocol catches, a patient at a time, overall and in each group."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.groups import CROSS, MISSING
from clinaudit.mending.guarantee import Promise
from clinaudit.rules.evaluation.disclosure import RARE

Groups = Mapping[str, Mapping[str, Codes]]  # the rows of each group, by column and value


@dataclass(frozen=True)
class Caught:
    """The ``rows`` that the protocol flags and that are cases, or may be since they are censored.

    A patient's rows are not independent, so each of the ``patients`` counts once, with the lowest
    risk of those rows. ``owner`` holds each row's position among them.
    """

    rows: Codes
    owner: Codes
    patients: Codes
    is_case: Mask
    flagged: int

    @classmethod
    def among(cls, rows: Rows, patients: Codes, scope: Codes) -> Caught:
        """Those within the rows ``scope``. ``flagged`` counts the protocol's flags there."""
        flagged = scope[rows.protocol[scope] == 1]
        caught = flagged[rows.truth[flagged] != 0]
        distinct, owner = np.unique(patients[caught], return_inverse=True)
        is_case = np.bincount(owner, rows.truth[caught] == 1, len(distinct)) > 0
        return cls(caught, owner, distinct, is_case, len(flagged))

    @property
    def cases(self) -> int:
        """How many patients are known to be cases."""
        return int(self.is_case.sum())

    def lowest(self, risk: Floats) -> Floats:
        """Each patient's lowest risk."""
        lowest = np.full(len(self.patients), np.inf)
        np.minimum.at(lowest, self.owner, risk[self.rows])
        return lowest

    def threshold(self, risk: Floats, promise: Promise) -> float | None:
        """The guaranteed threshold for these patients, if they are enough."""
        found = promise.thresholds(self.lowest(risk), self.is_case)
        return found and found[0]


@dataclass(frozen=True)
class Guarantee:
    """A ``promise`` about the caught cases ``overall``, and in ``groups`` if it is to hold there.

    One threshold serves everybody: the lowest of the groups' own. It fails only if it is too high
    for the group that needs the lowest, whose own is too high no more often than the confidence
    allows. So it holds in all groups at once, with no correction for their number.
    """

    promise: Promise
    patients: Codes
    overall: Caught
    groups: dict[tuple[str, str], Caught]

    @classmethod
    def of(cls, rows: Rows, patients: Codes, groups: Groups, promise: Promise) -> Guarantee:
        """``patients`` numbers each row's patient from 0."""
        by_group = {
            (column, value): Caught.among(rows, patients, scope)
            for column, values in groups.items()
            for value, scope in values.items()
        }
        overall = Caught.among(rows, patients, np.arange(len(patients)))
        return cls(promise, patients, overall, by_group)

    def is_exempt(self, column: str, value: str) -> bool:
        """Whether a group has nothing to keep, or is a small remainder that nobody named."""
        caught, needed = self.groups[column, value], self.promise.cases_needed or 0
        remainder = bool({MISSING, RARE} & set(value.split(CROSS)))
        return caught.flagged == 0 or (remainder and caught.cases < needed)

    @property
    def scopes(self) -> list[Caught]:
        """The sets of patients in each of which the promise must hold."""
        return [self.overall, *(x for key, x in self.groups.items() if not self.is_exempt(*key))]

    def threshold(self, risk: Floats) -> tuple[float, Floats] | None:
        """The threshold, and for each row the one that the other patients would have given.

        Leaving a patient out moves it up by one rank if they are at or below it, and otherwise
        not at all. The rank stays that of all patients, so that the fewest cases suffice.
        """
        value, held_out = np.inf, np.full(self.patients.max() + 1, np.inf)
        for scope in self.scopes:
            lowest = scope.lowest(risk)
            if (found := self.promise.thresholds(lowest, scope.is_case)) is None:
                return None
            without = np.full_like(held_out, found[0])
            without[scope.patients[lowest <= found[0]]] = found[1]
            value, held_out = min(value, found[0]), np.minimum(held_out, without)
        return value, held_out[self.patients]

    def is_kept_by(self, decisions: Codes) -> bool:
        """Whether decisions keep the promise, by the same exact test as sets the threshold."""
        flagged = (decisions == 1).astype(float)
        return all(scope.threshold(flagged, self.promise) == 1 for scope in self.scopes)
