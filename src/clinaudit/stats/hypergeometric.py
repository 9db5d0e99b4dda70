"""The tail that Fisher's test needs. Importing `scipy.stats` for it would take half a second."""

import numpy as np


def upper_tail(k: int, n: int, marked: int, drawn: int) -> float:
    """The chance that at least ``k`` are marked, of ``drawn`` taken from ``n`` at random.

    >>> round(upper_tail(3, 8, 4, 4), 6)  # Fisher's lady, right about three cups of four: 17/70
    0.242857
    """
    # By Hoeffding's bound, the chance beyond this reach is too small for a float.
    mean, reach = marked * drawn / max(n, 1), 20 * min(marked, drawn) ** 0.5 + 1
    low = max(0, marked + drawn - n, int(mean - reach))
    x = np.arange(low, min(marked, drawn, int(mean + reach)), dtype=float)
    # Ratios of neighbouring chances keep their digits at millions of rows, as factorials do not.
    ratios = (marked - x) * (drawn - x) / ((x + 1) * (n - marked - drawn + x + 1))
    logs = np.append(0, np.log(ratios).cumsum())
    chances = np.exp(logs - logs.max())
    return float(chances[max(k - low, 0) :].sum() / chances.sum())
