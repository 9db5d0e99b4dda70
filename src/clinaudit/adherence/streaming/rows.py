"""Some patients' outcomes, decisions and predictions, as codes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from clinaudit._typing import Array, Codes, Floats, Mask
from clinaudit.cohort.follow_up import UNKNOWN
from clinaudit.stats.censored_cells import CensoredCells
from clinaudit.stats.censoring import Censoring
from clinaudit.stats.contingency import Cells

__all__ = ["UNKNOWN", "Rows"]

# In a table of more rows than this, patients are resampled in so many random buckets.
_FEW_ROWS, PATIENT_BUCKETS = 10_000, 4096


@dataclass(frozen=True)
class Rows:
    """Audited rows. Labels are positions in the audit's classes.

    With two classes, 0 is the negative and 1 the positive one. ``protocol`` is -1 where it
    abstains. ``predictions`` and ``risks`` are keyed by model; a risk is the probability of the
    positive class, NaN where it is missing. ``patients`` is None when every row is a patient.
    ``probabilities`` (rows × classes) take the place of risks when there are more classes.

    Where the outcome is a time to an event, ``time`` is the follow-up, a censored row's truth is
    `UNKNOWN`, and ``competing`` marks the non-cases that had a competing event by the horizon.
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
    time: Floats | None = None
    competing: Mask | None = None

    @property
    def known(self) -> Mask:
        """Where the outcome is known."""
        return self.truth != UNKNOWN

    @cached_property
    def censoring(self) -> Censoring | None:
        """Estimated on these very rows; None for a plain outcome."""
        return None if self.time is None else Censoring.fit(self.time, ~self.known)

    def has_outcome(self, code: int) -> Floats:
        """1 or 0 for each row; under censoring, pseudo-values that have the same expectation."""
        had = self.truth == code
        return 1.0 * had if self.censoring is None else self.censoring.pseudo_values(had)

    def cells(self, keys: Mapping[str, Codes], seed: int) -> Cells:
        """These rows counted by ``keys``, and weighted for any censoring."""
        if self.censoring is None:
            return Cells.count(keys, patients=self.patients, seed=seed)
        patients = self.resampled_units(len(self.truth))
        return CensoredCells.of_rows(keys, self.censoring, patients=patients, seed=seed)

    def resampled_units(self, n_rows: int) -> Codes | None:
        """Each row's patient or, if the table's ``n_rows`` are many, a bucket of whole patients."""
        if self.patients is None or n_rows <= _FEW_ROWS:
            return self.patients
        return self.patients.astype(np.uint64) % np.uint64(PATIENT_BUCKETS)

    def take(self, positions: Array) -> Rows:
        """The rows at these positions."""
        return self._combined(self, lambda ours, _: ours[positions])

    def __add__(self, other: Rows) -> Rows:
        return self._combined(other, lambda ours, theirs: np.concatenate([ours, theirs]))

    def _combined(self, other: Rows, combine: Callable[[Array, Array], Array]) -> Rows:
        """Apply ``combine`` to each of our arrays and its like in ``other``."""
        combined = {}
        for name in (x.name for x in fields(self)):
            ours, theirs = getattr(self, name), getattr(other, name)
            if isinstance(ours, dict):
                ours = {model: combine(x, theirs[model]) for model, x in ours.items()}
            elif ours is not None:
                ours = combine(ours, theirs)
            combined[name] = ours
        return Rows(**combined)
