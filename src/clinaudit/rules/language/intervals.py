"""Interval arithmetic: what a formula can come to when a value is known only by its bounds."""

from collections.abc import Mapping
from itertools import product

import numpy as np

from clinaudit._typing import Floats
from clinaudit.rules.language.formulas import Constant, Formula, Name, function_of, significant

Interval = tuple[Floats, Floats]

_POSITIVE_DOMAIN = ("ln", "log10", "log2", "sqrt")


def enclose(formula: Formula, bounds: Mapping[str, Interval]) -> Interval:
    """Bounds on a formula's values. They can be wider than need be, and never narrower."""
    with np.errstate(all="ignore"):
        low, high = _enclose(formula, bounds)
        return significant(low), significant(high)


def _enclose(node: Formula, bounds: Mapping[str, Interval]) -> Interval:
    if isinstance(node, Constant):
        return np.array(node.value), np.array(node.value)
    if isinstance(node, Name):
        return bounds[node.feature]
    (low, high), *others = (_enclose(argument, bounds) for argument in node.arguments)
    unbounded = np.array(False)
    if node.symbol in _POSITIVE_DOMAIN:
        low = np.maximum(low, 0)
    elif node.symbol == "abs":
        low, high = np.maximum(0, np.maximum(low, -high)), np.maximum(-low, high)
    elif node.symbol == "/":
        unbounded = (others[0][0] <= 0) & (others[0][1] >= 0)
    elif node.symbol == "^":
        # Only a whole power is defined below 0, and it may turn there.
        fractional = (others[0][0] == others[0][1]) & (others[0][0] % 1 != 0)
        unbounded, low = (low < 0) & ~fractional, np.maximum(low, 0)
    # What is left is monotonic in each argument, so its extremes lie at the corners.
    corners = [function_of(node.symbol)(*corner) for corner in product((low, high), *others)]
    stacked = np.array(np.broadcast_arrays(*corners))
    low, high = np.fmin.reduce(stacked), np.fmax.reduce(stacked)
    unbounded = unbounded | np.isnan(low)
    return np.where(unbounded, -np.inf, low), np.where(unbounded, np.inf, high)
