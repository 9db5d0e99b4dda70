"""The highest threshold that keeps a share of some cases, whatever the model.

It is the umbrella algorithm of Tong, Feng and Li (2018). A threshold at the (k + 1)-th smallest
of n independent risks keeps less than the share `keep` of future ones only if at most k of the n
fell below that share's quantile, which has the probability BinomialCDF(k; n, 1 − keep). Equal
risks are all at or above the threshold, so ties only keep more.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import bdtr

from clinaudit._typing import Floats, Mask
from clinaudit.errors import InputError, option, quoted

# So that a chance which equals the allowed one is not lost to rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Promise:
    """To ``keep`` a share of the cases, with this ``confidence``."""

    keep: float
    confidence: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_share = isinstance(value, Real) and 0 < float(value) < 1
            if not (is_share or (name == "keep" and value == 1 and value is not True)):
                percent = isinstance(value, Real) and 1 < float(value) < 100
                raise InputError(
                    f"{option(name)} must be a share between 0 and 1, such as "
                    f"{value / 100 if percent else 0.95:g}; got {quoted(value)}."
                )
        # 0.05 is surely an error rate, and would give a threshold that nearly always fails.
        if self.confidence < 0.5:
            raise InputError(
                f"{option('confidence')} is the chance that the guarantee holds, so it must be at "
                f"least 0.5; got {self.confidence:g}. Did you mean {1 - self.confidence:g}?"
            )

    @property
    def cases_needed(self) -> int | None:
        """The fewest cases that give a threshold; None if no number does.

        >>> Promise(0.95, 0.95).cases_needed, Promise(0.9, 0.95).cases_needed
        (59, 29)
        """
        if self.keep == 1:
            return None
        return max(1, math.ceil(math.log(1 - self.confidence + _ROUNDING) / math.log(self.keep)))

    def rank(self, is_case: Mask) -> int | None:
        """How many may lie below the threshold, of patients in the order of rising risk.

        Those who are not known to be a case were censored. The worst is supposed of them: below
        the threshold each is a case that is lost, and above it none is a case that is kept. The
        threshold is then no higher than their true outcomes would make it, whatever those are.

        >>> [Promise(0.95, 0.95).rank(np.ones(n, bool)) for n in (58, 59, 100, 200)]
        [None, 0, 1, 4]
        """
        trials = is_case.sum() + np.append(0, np.cumsum(~is_case))

        def too_many(lost: int) -> bool:
            chance = bdtr(lost, int(trials[lost]), 1 - self.keep)
            return bool(chance > 1 - self.confidence + _ROUNDING)

        first_refused = bisect_left(range(len(is_case)), True, key=too_many)
        return first_refused - 1 if first_refused else None

    def thresholds(self, risks: Floats, is_case: Mask) -> tuple[float, float] | None:
        """The threshold, and what takes its place if a patient at or below it is left out."""
        order = np.lexsort([is_case, risks])
        if (rank := self.rank(is_case[order])) is None:
            return None
        return float(risks[order[rank]]), float(risks[order[min(rank + 1, len(order) - 1)]])
