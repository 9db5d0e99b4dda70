"""Lengths of time, written as ``12h`` or ``30min``, or as a number in a column's own unit."""

from __future__ import annotations

import datetime
import math
import re

from clinaudit.errors import InputError, option, quoted

Duration = float | str | datetime.timedelta
"""What a public function takes as a length of time."""

SECONDS = {
    "second": 1.0,
    "minute": 60.0,
    "hour": 3600.0,
    "day": 86400.0,
    "week": 7 * 86400.0,
    "month": 365.25 * 86400 / 12,
    "year": 365.25 * 86400,
}
# "m" is left out, because it could be minutes or months.
_SHORT = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "hr": "hour", "d": "day"}
_SHORT |= {"w": "week", "wk": "week", "mo": "month", "y": "year", "yr": "year"}
_UNITS = _SHORT | {name: name for name in SECONDS}
_WRITTEN = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)\s*([a-z]*)")


def time_unit(written: str, parameter: str = "time_unit") -> str:
    """A unit's name, which is a key of `SECONDS`.

    >>> time_unit("min"), time_unit("Hours")
    ('minute', 'hour')
    """
    text = str(written).strip().lower()
    if unit := _UNITS.get(text) or _UNITS.get(text.removesuffix("s")):
        return unit
    raise InputError(
        f"{option(parameter)} has the unit {quoted(written)}. Use s, min, h, d, w, mo or y."
    )


def duration(
    value: Duration, parameter: str, *, dates: bool, unit: str | None = None, zero: bool = False
) -> float:
    """A length of time on the scale of a column: in seconds for ``dates``, else in its numbers.

    ``unit`` is what the column's numbers count, if the caller said. ``zero`` allows a length of 0.

    >>> duration("12h", "window", dates=True), duration("12h", "window", dates=False, unit="min")
    (43200.0, 720.0)
    """
    if isinstance(value, datetime.timedelta):
        value = f"{value.total_seconds()}s"
    match = _WRITTEN.fullmatch(str(value).strip().lower())
    if not match or not 0 <= float(match[1]) < math.inf or not (zero or float(match[1])):
        examples = "12h or 30min" if dates else "12, or 12h"
        raise InputError(
            f"{option(parameter)} must be a length of time {'of 0 or more' if zero else 'above 0'}"
            f", such as {examples}; got {quoted(value)}."
        )
    number = float(match[1])
    if not match[2] or not number:
        if dates and number:
            raise InputError(
                f"{option(parameter)} is {match[1]}, with no unit, and the times are dates. "
                f"Write it as {match[1]}min, {match[1]}h or {match[1]}d."
            )
        return number
    seconds = number * SECONDS[time_unit(match[2], parameter)]
    if dates:
        return seconds
    if unit is None:
        raise InputError(
            f"{option(parameter)} is {quoted(value)}, but the times are numbers of no known unit. "
            f"Give it as a plain number in their unit, or name that with {option('time_unit')}."
        )
    return seconds / SECONDS[time_unit(unit)]
