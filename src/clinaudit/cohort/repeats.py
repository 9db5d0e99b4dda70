"""Notices, from the data, that patients have several rows although no column was named as theirs.

A column identifies patients if enough signs agree: its values look like record numbers, each has
only a few rows, and other columns, such as sex and age, never change within one of them.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.cohort import identifiers as looks
from clinaudit.errors import option, quoted
from clinaudit.tables import identifier_keys

MIN_PATIENTS = 8
_ENOUGH = 3  # the points that a column needs; see `_Key.points`
_FEW_ROWS = 10

_PATIENT = re.compile(
    r"(.* )?(mrn|ssn|nhs|pid|u?subjid)( no| number)?"
    r"|(.* )?(patient|pat|pt|subject|person|participant) ?(id|identifier|no|nr|num|number|key)?"
)
_RECORD = re.compile(r"((record|study|case|encounter|visit|stay) ?(id|no|number)|id|csn)")
_NOT_A_PATIENT = re.compile(
    r"\b(ward|bed|room|unit|site|cent(er|re)|clinic|practice|provider|doctor|physician|surgeon"
    r"|hospital(?! (no|number))|zip|postcode|postal|icd\d*|diagnosis|procedure|drug)\b"
)


@dataclass(frozen=True)
class Repeats:
    """The ``column`` that seems to identify patients, and each row's patient, numbered from 0.

    ``constant`` names the other columns that stay the same within a patient.
    """

    column: str
    patients: Codes
    constant: list[str]

    @property
    def count(self) -> int:
        """How many patients there are."""
        return int(self.patients.max()) + 1

    @property
    def caution(self) -> str:
        """What to tell the user."""
        return (
            f"Values repeat in {quoted(self.column)}. If patients have several rows, name the "
            f"column with {option('patient')}; the figures otherwise look better or more certain "
            "than they are."
        )

    def design_effect(self, values: Floats) -> float:
        """The variance of a mean when patients are sampled, over that when rows are."""
        residuals = values - values.mean()
        by_row = residuals @ residuals
        return float((np.bincount(self.patients, residuals) ** 2).sum() / by_row) if by_row else 1.0


def find_repeats(
    frame: pd.DataFrame, candidates: Collection[str], others: Collection[str], truth: str | None
) -> Repeats | None:
    """The one of ``candidates`` that identifies patients with several rows, if any does.

    They and the ``others`` are examined for staying the same within a patient. Leave predictions
    out of both, since any input of a model can fix them.
    """
    keys = {name: _Key(name, frame[name]) for name in sorted({*candidates, *others})}
    offered = [keys[name] for name in sorted(candidates) if keys[name].count >= MIN_PATIENTS]
    if any(key.named and key.count == key.rows == len(frame) for key in offered):
        return None
    found = []
    for key in (key for key in offered if key.count < key.rows and key.is_possible):
        constant = [x for x in keys.values() if x is not key and key.fixes(x)]
        if (points := key.points(constant, truth)) >= _ENOUGH:
            # A patient's number is coarser than a visit's, and better to offer than a name.
            rank = (not key.named, key.shape < 2, key.count, key.holds_people, -points)
            found.append((rank, key, constant))
    if not found:
        return None
    _, key, constant = min(found, key=lambda entry: entry[0])
    patients = np.where(key.codes < 0, key.count + np.cumsum(key.codes < 0) - 1, key.codes)
    return Repeats(key.name, patients, [x.name for x in constant])


class _Key:
    """A column as a possible identifier. ``codes`` are the ranks of its values, -1 for a blank."""

    def __init__(self, name: str, column: pd.Series) -> None:
        self.name, self.words, self.kind = name, looks.header_words(name), column.dtype.kind
        self.is_text = self.kind not in "iufbmM"
        if self.is_text:
            codes, spellings = pd.factorize(column)
            column = pd.Series(np.append(identifier_keys(spellings), [None])[codes])
        self.codes, distinct = pd.factorize(column, sort=True)
        self.distinct, self.sizes = np.asarray(distinct), np.bincount(self.codes[self.codes >= 0])
        self.count, self.rows = len(distinct), int(self.sizes.sum())
        self.named = bool(_PATIENT.fullmatch(self.words))

    @cached_property
    def is_fractional(self) -> bool:
        return self.kind == "f" and not looks.are_whole(self.distinct.astype(float))

    @cached_property
    def holds_people(self) -> bool:
        return self.is_text and looks.are_people(list(self.distinct))

    @property
    def is_possible(self) -> bool:
        """Whether it is not plainly a measurement, a date, or the name of a place or a code."""
        if self.named or _RECORD.fullmatch(self.words):
            return True
        if self.kind in "mM" or self.is_fractional or _NOT_A_PATIENT.search(self.words):
            return False
        if looks.are_dates(list(self.distinct)):
            return False
        if self.is_text:
            return True
        numbers = self.distinct.astype(float)
        measured = looks.have_tails(np.repeat(numbers, self.sizes))
        return not looks.named_as_measurement(self.name) and (self.shape > 0 or not measured)

    @cached_property
    def shape(self) -> int:
        """From 0 to 2, how much its header or values look like an identifier's."""
        if self.named or _RECORD.fullmatch(self.words):
            return 2
        if self.is_text:
            return 2 * (self.holds_people or looks.are_record_numbers(list(self.distinct)))
        numbers, repeated = self.distinct.astype(float), self.rows - self.count
        if (numbers % 10 == 0).all():
            return 0
        drawn = numbers.mean() >= 1e5 and not looks.have_tails(numbers)
        beyond_chance = repeated > 3 * looks.chance_ties(numbers, self.rows) + 5
        if looks.in_one_block(numbers) or (drawn and beyond_chance):
            return 2
        if self.count < 50 or numbers[0] % 1000 > 1 or np.diff(numbers).max() > 1:
            return 0
        # A counter skips no number and has no tails, while values drawn at random leave gaps.
        mean = self.rows / self.count
        even = self.sizes.var() < mean / 2 or self.count * np.exp(-mean) > 10
        return 0 if looks.have_tails(np.repeat(numbers, self.sizes)) else 1 + int(even)

    def points(self, constant: list[_Key], truth: str | None) -> int:
        """Its `shape`; one if values have few rows; one for each column that it alone explains."""
        if self.is_fractional:
            # 1.1 and 1.10 are one number, so a repeat alone means nothing.
            return _ENOUGH * any(x.count > 1 and self._is_unforeseeable(x) for x in constant)
        # Most diagnosis codes are rare too, but the typical row has a common one.
        typical = max(self.rows / self.count, float(self.sizes @ self.sizes) / self.rows / 2)
        few = typical <= _FEW_ROWS and (self.count >= 20 or self.shape == 2)
        telling = [x for x in constant if self.shape == 2 or self._is_unforeseeable(x)]
        # A code's description is constant too, but tells nothing.
        telling = [x for x in telling if not (x.is_text and x.count == self.count)]
        outcome = any(x.name == truth for x in telling)
        return self.named + self.shape + few + len(telling) + outcome

    def fixes(self, other: _Key) -> bool:
        """Whether two rows with one value here nearly always agree there, far beyond chance."""
        both = (self.codes >= 0) & (other.codes >= 0)
        if not 1 < other.count <= 2 * self.count or not both.any():
            return False
        ours, theirs = self.codes[both], other.codes[both]
        sizes, cells = np.bincount(ours), np.unique_counts(ours * other.count + theirs).counts
        chance = ((np.bincount(theirs) / len(theirs)) ** 2).sum()
        if (len(ours) - np.count_nonzero(sizes)) * -np.log(chance) < 14:  # p of one in a million
            return False
        agreement = cells @ (cells - 1) / (sizes @ (sizes - 1))
        return bool((agreement - chance) / (1 - chance) >= 0.9)

    def _is_unforeseeable(self, other: _Key) -> bool:
        """False for the likes of an age band, which neighbouring ages share."""
        both = (self.codes >= 0) & (other.codes >= 0)
        by_value = pd.Series(other.codes[both]).groupby(self.codes[both]).mean().to_numpy()
        by_value = by_value - by_value.mean()
        return bool(by_value[1:] @ by_value[:-1] < 0.5 * (by_value @ by_value))
