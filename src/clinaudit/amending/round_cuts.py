"""The round numbers at which a feature may be cut."""

from __future__ import annotations

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.rules.evaluation.disclosure import inner_range


def round_cuts(values: Floats, patients: Codes | None = None) -> Floats:
    """Rising cuts in the values' own units. None is so far out as to tell of one patient.

    They are multiples of 1 or 5 times a power of ten, at most a fifth of the interquartile range
    apart. The steps widen in a long tail, and narrow where a positive measurement nears zero.

    >>> round_cuts(np.arange(81.0, 141)).tolist()
    [85.0, 90.0, 95.0, 100.0, 105.0, 110.0, 115.0, 120.0, 125.0, 130.0, 135.0]
    """
    ends = inner_range(np.where(np.isfinite(values), values, np.nan), patients)
    if ends is None or ends[0] == ends[1]:
        return np.empty(0)
    inside = values[(values >= ends[0]) & (values <= ends[1])]
    lower, median, upper = np.quantile(values[np.isfinite(values)], [0.25, 0.5, 0.75])
    distinct = np.unique(inside)
    spread = upper - lower or (ends[1] - ends[0]) / 4
    widest = np.maximum(spread / 5, np.abs(distinct - median) / 8)
    if ends[0] >= 0:
        widest = np.minimum(widest, np.maximum(distinct / 2, spread / 100))
    if not (distinct % 1).any():
        widest = np.maximum(widest, 1)
    power = 10.0 ** np.floor(np.log10(widest) + 1e-9)
    steps = np.where(widest >= 5 * power * (1 - 1e-9), 5, 1) * power
    # Twelve digits drop the binary noise of a product such as 3 × 0.1.
    cuts = np.unique([float(f"{x:.12g}") for x in np.unique(np.round(distinct / steps) * steps)])
    return cuts[(cuts >= ends[0]) & (cuts <= ends[1])] + 0.0
