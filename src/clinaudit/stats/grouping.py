"""Finds the distinct combinations of integer codes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def distinct_rows(
    columns: Iterable[NDArray[np.integer | np.bool_]], n: int
) -> tuple[NDArray[np.intp], ...]:
    """For columns of small whole numbers: a row of each pattern, and each row's pattern."""
    pattern, span = np.zeros(n, dtype=np.int64), 1
    for column in columns:
        size = int(column.max(initial=0)) + 1
        # Renumber the patterns that occur before their mixed-radix number overflows.
        if span * size >= 2**62:
            pattern, span = pd.factorize(pattern)[0], n
        pattern, span = pattern * size + column, span * size
    pattern, seen = pd.factorize(pattern)
    examples = np.empty(len(seen), dtype=np.intp)
    examples[pattern] = np.arange(n)
    return examples, pattern
