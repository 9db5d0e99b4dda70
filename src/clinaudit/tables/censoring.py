"""Reads results beyond a laboratory's limit of quantification, such as ``<1.8`` and ``>50``."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from clinaudit._typing import Floats
from clinaudit.errors import InputError, quoted
from clinaudit.tables.values import LIMIT, to_numbers

# ``<5`` is held as a value this much, in proportion, below 5: too little to matter to a model,
# and enough to outlast the rounding in formulas.
_MARGIN = 1e-10
_COMMA = re.compile(r"[+-]?\d+,\d+")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Bounds(NamedTuple):
    """The least and the greatest that each value can be: equal if it is exact, NaN if missing."""

    low: Floats
    high: Floats

    def spell(self, row: int) -> str:
        """What is known of an inexact value, such as ``<1.8``."""
        low, high = self.low[row], self.high[row]
        if np.isfinite(low) == np.isfinite(high):
            return f"{low:.8g} to {high:.8g}" if np.isfinite(low) else "unknown"
        bound, strict, weak = (low, ">", "≥") if np.isfinite(low) else (high, "<", "≤")
        limit = float(at_limit(bound))
        return f"{weak if limit == bound else strict}{limit:.8g}"


def at_limit(values: Floats) -> Floats:
    """Values that stand for a limit, without the margin that sets them just beyond it."""
    rounded = [0.0 if abs(x) <= _MARGIN else float(f"{x:.8g}") for x in np.ravel(values)]
    return np.reshape(rounded, np.shape(values))


def to_measurements(column: pd.Series, source: str = "The table") -> tuple[Floats, Bounds | None]:
    """As `to_numbers`, with a limit as a value just beyond it; and the bounds, if any is a limit.

    >>> values, bounds = to_measurements(pd.Series(["8", "<=1.8", ">50"]))
    >>> values.round(6).tolist(), [bounds.spell(row) for row in (1, 2)]
    ([8.0, 1.8, 50.0], ['≤1.8', '>50'])
    """
    if pd.api.types.is_numeric_dtype(column.dtype):
        return to_numbers(column, source), None
    codes, distinct = pd.factorize(column)
    texts = [str(value).strip() for value in distinct]
    limits = [LIMIT.fullmatch(text) for text in texts]
    if not any(limits):
        return to_numbers(column, source), None
    digits = [limit["number"] if limit else text for limit, text in zip(limits, texts, strict=True)]
    if (doubtful := _doubtful(digits)) is not None:
        raise InputError(
            f"{source}, column {quoted(column.name)}, row {column.index[codes == doubtful][0]}: "
            f"the mark in {quoted(texts[doubtful])} could set off decimals or thousands. Write the "
            "whole column with decimal points and no separators."
        )
    if not any("." in text for text in digits if text != "."):
        digits = [text.replace(",", ".") if _COMMA.fullmatch(text) else text for text in digits]
    cells = np.array([*digits, None], dtype=object)[codes]
    values = to_numbers(pd.Series(cells, column.index, name=column.name), source)
    signs = [limit["sign"] if limit else "" for limit in limits] + [""]
    side = np.array([x.startswith((">", "≥")) - x.startswith(("<", "≤")) for x in signs])[codes]
    strict = np.array([sign in ("<", ">") for sign in signs])[codes]
    values = values + side * strict * _MARGIN * np.where(values == 0, 1, np.abs(values))
    return values, Bounds(np.where(side < 0, -np.inf, values), np.where(side > 0, np.inf, values))


def _doubtful(digits: list[str]) -> int | None:
    """The first of the likes of 1,000 and 1.000, if no other number shows what its mark means."""
    marked = [at for at, text in enumerate(digits) if re.search(r"\d[.,]\d", text)]
    if not marked or not all(_THOUSANDS.fullmatch(digits[at]) for at in marked):
        return None
    # A specific gravity of 1.020 stands among its like; 1.020 as a count, among whole numbers.
    counts = any(text.isdecimal() and len(text) > 1 for text in digits)
    return marked[0] if counts or "," in digits[marked[0]] else None
