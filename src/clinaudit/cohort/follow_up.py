"""Reads how long each patient was followed, and what ended it, as an outcome at a horizon."""

from __future__ import annotations

import math
import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Floats, Mask
from clinaudit.cohort.labels import MAX_CLASSES
from clinaudit.errors import ON_COMMAND_LINE, InputError, listing, option, quoted
from clinaudit.results.audit_follow_up import TimeToEvent
from clinaudit.tables import Table, label_key, label_text, to_labels
from clinaudit.tables.durations import SECONDS, Duration, duration
from clinaudit.tables.times import TimeColumn, check_comparable, time_column

# The truth of a row whose outcome is not known. It equals no decision, not even an abstention.
UNKNOWN = -2
# Every row's follow-up is held in memory, since each weight depends on all the others.
MAX_ROWS = 10_000_000
# Follow-up this many times the horizon, with next to no event by then, suggests other units.
_OTHER_UNITS, _LATER_EVENTS = 10, 20


class Outcomes(NamedTuple):
    """``truth`` is 1 for a case, 0 for a non-case and `UNKNOWN` for a censored row.

    ``time`` is the whole follow-up. ``competing`` marks the non-cases who had a competing event by
    the horizon, and ``later`` those who had the event itself after it.
    """

    truth: NDArray[np.int8]
    time: Floats
    competing: Mask
    later: Mask


@dataclass(frozen=True)
class FollowUp:
    """How a table records follow-up: in one column of numbers, or from one date to another.

    Between dates, times and the ``horizon`` are in days. ``labels`` are the event column's
    spellings of censoring and of the event.
    """

    times: tuple[TimeColumn, ...]
    event: str
    horizon: float
    labels: tuple[str, str]
    competing: tuple[str, ...]

    @property
    def time_columns(self) -> list[str]:
        """The column of follow-up, or those of its start and its end."""
        return [column.name for column in self.times]

    def describe(self) -> TimeToEvent:
        """As a result stores it."""
        return {
            "time": self.time_columns,
            "event": self.event,
            "horizon": self.horizon,
            "unit": "day" if self.times[0].dates else None,
            "competing": list(self.competing),
        }

    def refuse_leak(self, reader: str, columns: Collection[str]) -> None:
        """Refuse a protocol or model, named by ``reader``, whose inputs hold the outcome."""
        for name, parameter in ((self.event, "event"), (self.times[-1].name, "time")):
            if name in columns:
                raise InputError(
                    f"{reader} reads {quoted(name)}, which is known only once follow-up has "
                    f"ended. Check its inputs, and {option(parameter)}."
                )

    def read(self, frame: pd.DataFrame) -> Outcomes:
        """Each row's outcome at the horizon."""
        time, codes = self._read_times(frame), to_labels(frame[self.event])
        _refuse(
            codes.codes < 0,
            frame,
            f"{self.times[0].source}, column {quoted(self.event)}",
            f"the event is blank. Write {self.labels[0]} where follow-up ended without one",
        )
        keys = [label_key(x) for x in codes.categories]
        event, competing = (
            np.isin(keys, [label_key(x) for x in labels])[codes.codes]
            for labels in (self.labels[1:], self.competing)
        )
        in_time = time <= self.horizon
        truth = (event & in_time).astype(np.int8)
        truth[(time < self.horizon) & ~event & ~competing] = UNKNOWN
        return Outcomes(truth, time, competing & in_time, event & ~in_time)

    def _read_times(self, frame: pd.DataFrame) -> Floats:
        read = []
        for column in self.times:
            read.append(column.read(frame[column.name]))
            _refuse(
                np.isnan(read[-1]),
                frame,
                f"{column.source}, column {quoted(column.name)}",
                "the time is missing. Every patient needs one: without an event, follow-up ends "
                "at the last contact",
            )
        time = read[0] if len(read) == 1 else read[1] - read[0]
        problem = "the follow-up time is negative. Count it from the moment of the prediction"
        if len(read) == 2:
            problem = (
                f"follow-up ends before it starts in {quoted(self.times[0].name)}. "
                f"{option('time')} takes the start first, and then the end"
            )
        last = self.times[-1]
        _refuse(time < 0, frame, f"{last.source}, column {quoted(last.name)}", problem)
        return time / SECONDS["day"] if last.dates else time


def wants_follow_up(
    truth: object, time: object, event: object, horizon: object, competing: object
) -> bool:
    """Whether the outcome is given as a time to an event. It must be given in exactly one way."""
    given = {"time": time, "event": event, "horizon": horizon}
    lacking = [option(name) for name, value in given.items() if value is None]
    three = f"{option('time')}, {option('event')} and {option('horizon')}"
    if len(lacking) == len(given) and not _codes(competing):
        if truth is None:
            raise InputError(f"Give the outcome with {option('truth')}, or with {three}.")
        return False
    if truth is not None:
        raise InputError(f"{three} take the place of {option('truth')}. Give one or the other.")
    if lacking:
        raise InputError(f"A time to an event needs {three}. Add {' and '.join(lacking)}.")
    return True


def settle_follow_up(
    table: Table,
    time: Sequence[str],
    event: str,
    horizon: Duration,
    competing: object = (),
    positive: object = None,
    date_order: str | None = None,
) -> tuple[FollowUp, list[str]]:
    """Check every row's follow-up against the horizon, and word any doubts about it.

    ``time`` and ``event`` are names of the table's columns. ``positive`` is the event's code.
    """
    if table.n_rows > MAX_ROWS:
        raise InputError(
            f"{table.name} has {table.n_rows:,} rows, and a time to an event takes up to "
            f"{MAX_ROWS:,}. Split it, and pool the audits of its parts."
        )
    if len(time) not in (1, 2) or len({*time, event}) <= len(time):
        raise InputError(
            f"{option('time')} takes a column of follow-up times, or the columns of its start and "
            f"its end, and {option('event')} another; got {listing(time)} and {quoted(event)}."
        )
    times = tuple(time_column(table, name, date_order) for name in time)
    check_comparable(*times)
    if len(times) == 1 and times[0].dates:
        raise InputError(
            f"{table.name}, column {quoted(time[0])}, holds dates. Give {option('time')} two "
            "columns: the date of the prediction, and that of the event or the last contact."
        )
    seen: dict[str | None, str] = {}
    for partition in table.partitions([event]):
        seen = {label_key(x): x for x in to_labels(partition.read()[event]).categories} | seen
        if len(seen) > MAX_CLASSES:
            raise InputError(
                f"{table.name}, column {quoted(event)}, has over {MAX_CLASSES} different values. "
                f"{option('event')} takes 1 for the event and 0 for censoring."
            )
    codes = _codes(competing)
    labels = _event_labels(f"{table.name}, column {quoted(event)},", seen, positive, codes)
    follow_up = FollowUp(times, event, _horizon(horizon, times[0].dates), labels, codes)
    cautions = [
        f"The competing event {quoted(code)} never occurs in {quoted(event)}."
        for code in codes
        if label_key(code) not in seen
    ]
    follow_up = replace(follow_up, competing=tuple(seen.get(label_key(x), x) for x in codes))
    return follow_up, [*cautions, *_check_horizon(table, follow_up)]


def _codes(competing: object) -> tuple[str, ...]:
    many = isinstance(competing, Iterable) and not isinstance(competing, str)
    given = list(competing) if many else [competing]  # type: ignore[call-overload]
    return tuple(sorted({text for x in given if (text := label_text(x)) is not None}))


def _horizon(horizon: Duration, dates: bool) -> float:
    if not dates and not re.fullmatch(r"[\d\s.eE+-]*", str(horizon)):
        raise InputError(
            f"{option('horizon')} is {quoted(horizon)}, but the times are plain numbers. "
            "Give it as a number in their unit."
        )
    if dates and re.fullmatch(r"[\d.]+", str(horizon).strip()):
        raise InputError(
            f"{option('horizon')} is {horizon}, with no unit, and the times are dates. "
            f"Write it as {horizon}d, {horizon}mo or {horizon}y."
        )
    length = duration(horizon, "horizon", dates=dates)
    if not dates:
        return length
    # Five years are 1,826 or 1,827 days, and follow-up to the anniversary must count as complete.
    days = length / SECONDS["day"]
    return float(math.floor(days)) if days >= 28 else days


def _event_labels(
    place: str, seen: dict[str | None, str], positive: object, competing: Sequence[str]
) -> tuple[str, str]:
    """The spellings of censoring and of the event. Every other code must be declared."""
    event = label_key(1 if positive is None else positive)
    declared = {label_key(code) for code in competing}
    if declared & {event, "0"}:
        raise InputError(
            f"{option('competing')} takes the codes of other events, not those of the event "
            f"itself or of censoring; got {listing(competing)}."
        )
    codes = f"{place} holds {listing(sorted(seen.values()))}"
    if event not in seen and (positive is not None or seen.keys() - {"0"}):
        raise InputError(
            f"{codes}, and never the event's code, {quoted(event)}. "
            f"Say which is the event with {option('positive')}."
        )
    others = [key for key in seen if key != event and key not in declared]
    # Once the user has named the event, a lone other code can only be censoring.
    censoring = others[0] if len(others) == 1 and positive is not None else "0"
    if strange := [seen[key] for key in others if key != censoring]:
        code = shlex.quote(strange[0]) if ON_COMMAND_LINE.get() else strange[0]
        raise InputError(
            f"{codes}, and {listing(strange)} is neither the event ({event}) nor censoring (0). "
            f"If it is another event that rules this one out, add {option('competing', code)}. "
            f"If it is the event itself, add {option('positive', code)}."
        )
    return seen.get(censoring, "0"), seen.get(event, "1")


def _check_horizon(table: Table, follow_up: FollowUp) -> Iterator[str]:
    counts, longest, horizon = Counter[str](), 0.0, follow_up.horizon
    for partition in table.partitions([*follow_up.time_columns, follow_up.event]):
        outcomes = follow_up.read(partition.read())
        counts.update(cases=int((outcomes.truth == 1).sum()), later=int(outcomes.later.sum()))
        longest = max(longest, float(outcomes.time.max()))
    days = " days" * follow_up.times[0].dates
    # The longest follow-up is one patient's, so it is given roughly.
    lengths = (
        f"The horizon is {horizon:,g}{days}, and follow-up in {listing(follow_up.time_columns)} "
        f"lasts up to about {float(f'{longest:.2g}'):,g}{days}"
    )
    units = f"Check that {option('horizon')} is in the same unit as the times."
    if longest < horizon:
        advice = units if horizon > 3 * longest else "Choose an earlier one, with risks for it."
        if longest > 0.99 * horizon:
            advice = "If follow-up was capped just short of it, give that cap as the horizon."
        raise InputError(f"{lengths}. Nobody was followed to the horizon. {advice}")
    cases, later = counts["cases"], counts["later"]
    if longest > _OTHER_UNITS * horizon and later > _LATER_EVENTS * cases:
        if cases == 0:
            raise InputError(f"{lengths}. None of the {later:,} events comes by then. {units}")
        yield f"{lengths}. Only {cases:,} of the {cases + later:,} events come by then. {units}"


def _refuse(wrong: Mask, frame: pd.DataFrame, place: str, problem: str) -> None:
    if wrong.any():
        more = f" and {wrong.sum() - 1:,} more" if wrong.sum() > 1 else ""
        raise InputError(f"{place}, row {frame.index[int(wrong.argmax())]}{more}: {problem}.")
