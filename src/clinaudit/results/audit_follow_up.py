"""The part of an audit's JSON that is there only when the outcome is a time to an event."""

import re
from collections.abc import Mapping
from typing import cast

from typing_extensions import TypedDict

from clinaudit.stats import Estimate

_UNITS = ("hour", "day", "week", "month", "year")


class TimeToEvent(TypedDict):
    """The outcome is the event by the ``horizon``, unless one of the ``competing`` comes first.

    ``time`` names the column of follow-up, or those of its start and end. The horizon is in the
    times' ``unit``, such as ``day``, which is None if it is not known.
    """

    time: list[str]
    event: str
    horizon: float
    unit: str | None
    competing: list[str]


class AuditedFollowUp(TimeToEvent):
    """With the ``risk`` of the event by the horizon, and the count of ``later_events``.

    The rows are ``worth`` so many without censoring. ``imbalance`` holds, by model, the weighted
    share of rows that it flags minus the real share. It is near 0 if the weights are right.
    """

    risk: Estimate
    later_events: int
    worth: int
    imbalance: dict[str, Estimate]


class FollowedRows(TypedDict, total=False):
    """Real rows, never weights. ``cases``, ``non_cases`` and ``censored`` add up to all of them.

    A non-case was ``followed`` to the horizon, or had a ``competing`` event by then.
    """

    cases: int
    non_cases: int
    censored: int
    followed: int
    competing: int


def horizon_words(outcome: TimeToEvent) -> str:
    """The horizon with whatever is known of its unit, as the words after "by".

    >>> horizon_words({"time": ["fu_years"], "horizon": 5.0, "unit": None})
    'year 5'
    >>> horizon_words({"time": ["rfstime"], "horizon": 1826.0, "unit": None})
    'time 1,826 in “rfstime”'
    """
    length, unit = f"{outcome['horizon']:,.10g}", _unit(outcome)
    return f"{unit} {length}" if unit else f"time {length} in “{outcome['time'][-1]}”"


def _unit(outcome: TimeToEvent) -> str | None:
    """That which is known, or the one that the column's name gives."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", outcome["time"][-1])
    named = {word.lower().removesuffix("s") for word in words} & set(_UNITS)
    return outcome["unit"] or (named.pop() if len(named) == 1 else None)


def horizon_conflict(first: Mapping[str, object], second: Mapping[str, object]) -> str | None:
    """Why two results' figures must not be compared or added; None if they may be.

    It completes the sentence "They cannot be compared, because".
    """
    a, b = (cast("TimeToEvent | None", x.get("time_to_event")) for x in (first, second))
    if a is None or b is None:
        one = a or b
        return one and f"one has a plain outcome, and one the event by {horizon_words(one)}"
    if a["horizon"] != b["horizon"] or len({_unit(a), _unit(b)} - {None}) > 1:
        return f"their horizons differ: {horizon_words(a)} and {horizon_words(b)}"
    return None
