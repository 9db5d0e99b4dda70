"""Reads how long each patient was followed, and what ended it, as an outcome at a horizon."""

from __future__ import annotations

import datetime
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
from clinaudit.cohort.identifiers import header_words
from clinaudit.cohort.labels import MAX_CLASSES
from clinaudit.errors import ON_COMMAND_LINE, InputError, listing, option, quoted
from clinaudit.results.audit_follow_up import TimeToEvent
from clinaudit.tables import Table, label_key, label_text, to_labels
from clinaudit.tables.durations import SECONDS, Duration, duration, time_unit
from clinaudit.tables.times import TimeColumn, check_comparable, time_column

# The truth of a row whose outcome is not known. It equals no decision, not even an abstention.
UNKNOWN = -2
# Every row's follow-up is held in memory, since each weight depends on all the others.
MAX_ROWS = 10_000_000
# Follow-up this many times the horizon, with next to no event by then, suggests other units.
_OTHER_UNITS, _LATER_EVENTS = 10, 20
# Columns of these names are often 1 for those without the event, as CDISC's CNSR always is.
_REVERSED = re.compile(r"(?:is )?(?:cnsr|censor(?:ed|ing)?|alive|survived)(?: flag)?")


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

    Times and the ``horizon`` are in the ``unit``, if that is known; between dates it is the day.
    ``codes`` are the event column's spellings of censoring and of the event.
    """

    times: tuple[TimeColumn, ...]
    event: str
    horizon: float
    codes: tuple[str, str]
    competing: tuple[str, ...]
    unit: str | None = None

    @property
    def time_columns(self) -> list[str]:
        """The column of follow-up, or those of its start and its end."""
        return [column.name for column in self.times]

    @property
    def labels(self) -> tuple[str, str]:
        """Those of no event and of the event: the codes if they are words, and else 0 and 1."""
        return self.outcome_labels(()) if all(map(str.isdecimal, self.codes)) else self.codes

    def describe(self) -> TimeToEvent:
        """As a result stores it."""
        return {
            "time": self.time_columns,
            "event": self.event,
            "horizon": self.horizon,
            "unit": self.unit,
            "competing": list(self.competing),
        }

    def outcome_labels(self, decisions: Iterable[object]) -> tuple[str, str]:
        """The labels of no event and of the event, given those of the protocol and the models.

        Decisions of 0 and 1 mean no and yes, however the event column is coded.
        """
        plain = {label_key(x) for x in decisions} <= {"0", "1", None}
        return ("0", "1") if plain and _is_recoded(self.codes) else self.codes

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
            f"the event is blank. Write {self.codes[0]} where follow-up ended without one",
        )
        keys = pd.Index([label_key(x) for x in codes.categories])
        event, competing = (
            keys.isin([label_key(x) for x in labels])[codes.codes]
            for labels in (self.codes[1:], self.competing)
        )
        in_time = time <= self.horizon
        truth = (event & in_time).astype(np.int8)
        truth[(time < self.horizon) & ~event & ~competing] = UNKNOWN
        return Outcomes(truth, time, competing & in_time, event & ~in_time)

    def _read_times(self, frame: pd.DataFrame) -> Floats:
        read = []
        for column in self.times:
            cells = frame[column.name]
            read.append(_days(cells) if cells.dtype.kind == "m" else column.read(cells))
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
    unit: str | None = None,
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
    times, unit = _settle_times(table, time, date_order, unit and time_unit(unit))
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
    length = _horizon(horizon, unit, needs_unit=times[0].dates)
    follow_up = FollowUp(times, event, length, labels, codes, unit)
    cautions = [
        f"The competing event {quoted(code)} never occurs in {quoted(event)}."
        for code in codes
        if label_key(code) not in seen
    ]
    follow_up = replace(follow_up, competing=tuple(seen.get(label_key(x), x) for x in codes))
    cautions += _coding_cautions(follow_up, named=positive is not None)
    return follow_up, [*cautions, *_check_horizon(table, follow_up)]


def _settle_times(
    table: Table, names: Sequence[str], date_order: str | None, unit: str | None
) -> tuple[tuple[TimeColumn, ...], str | None]:
    """The columns of follow-up, and the unit in which it is counted."""
    if all(x.kind == "m" for x in next(table.partitions(list(names))).read().dtypes):
        times = tuple(TimeColumn(table.name, name, dates=False) for name in names)
    else:
        times = tuple(time_column(table, name, date_order) for name in names)
        check_comparable(*times)
        if not times[0].dates:
            return times, unit
        if len(times) == 1:
            raise InputError(
                f"{table.name}, column {quoted(names[0])}, holds dates. Give {option('time')} two "
                "columns: the date of the prediction, and that of the event or the last contact."
            )
    if unit not in (None, "day"):
        raise InputError(
            f"{option('time_unit')} is for plain numbers, and follow-up in {listing(names)} is "
            f"counted in days. Leave it out, and give {option('horizon')} a unit, as in 5y."
        )
    return times, "day"


def _days(lengths: pd.Series) -> Floats:
    return lengths.dt.total_seconds().to_numpy(float, na_value=np.nan) / SECONDS["day"]


def _is_recoded(labels: tuple[str, str]) -> bool:
    return [label_key(x) for x in labels] != ["0", "1"]


def _coding_cautions(follow_up: FollowUp, *, named: bool) -> Iterator[str]:
    """Say how codes were read where the opposite reading is common too."""
    (censoring, event), column = follow_up.codes, quoted(follow_up.event)
    reading = f"In {column}, {quoted(event)} is read as the event and {quoted(censoring)} as"
    if not named and _REVERSED.fullmatch(header_words(follow_up.event)):
        yield (
            f"{reading} censoring, although its name suggests the reverse. If so, add "
            f"{option('positive', censoring)}."
        )
    elif censoring.isdecimal() and label_key(censoring) != "0":
        yield f"{reading} censoring. A protocol or model that gives 0 and 1 flags with its 1."


def _codes(competing: object) -> tuple[str, ...]:
    many = isinstance(competing, Iterable) and not isinstance(competing, str)
    given = list(competing) if many else [competing]  # type: ignore[call-overload]
    return tuple(sorted({text for x in given if (text := label_text(x)) is not None}))


def _horizon(horizon: Duration, unit: str | None, *, needs_unit: bool) -> float:
    """In the times' ``unit``. A bare number is in that already."""
    written = re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?\s*([a-z]*)", _plainly(horizon))
    if not written or not float(written[1]):
        raise InputError(
            f"{option('horizon')} must be a length of time above 0, such as "
            f"{'5y or 90d' if unit else '5'}; got {quoted(horizon)}."
        )
    if not written[2]:
        if needs_unit:
            raise InputError(
                f"{option('horizon')} is {horizon}, with no unit, and the times are dates. "
                f"Write it as {horizon}d, {horizon}mo or {horizon}y."
            )
        return duration(horizon, "horizon", dates=False)
    if unit is None:
        raise InputError(
            f"{option('horizon')} is {quoted(horizon)}, but the times are plain numbers. Give it "
            f"as a number in their unit; or {option('time_unit')} can name that unit."
        )
    length = round(duration(horizon, "horizon", dates=False, unit=unit), 9)
    # Five years are 1,826 or 1,827 days, and follow-up to the anniversary must count as complete.
    return float(math.floor(length)) if unit == "day" and length >= 28 else length


def _plainly(horizon: Duration) -> str:
    seconds = isinstance(horizon, datetime.timedelta) and f"{horizon.total_seconds()}s"
    return seconds or str(horizon).strip().lower()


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
    days = f" {follow_up.unit}s" if follow_up.unit else ""
    # The longest follow-up is one patient's, so it is given roughly.
    lengths = (
        f"The horizon is {horizon:,g}{days}, and follow-up in {listing(follow_up.time_columns)} "
        f"lasts up to about {float(f'{longest:.2g}'):,g}{days}"
    )
    units = f"Check that {option('horizon')} is in the same unit as the times."
    if follow_up.unit:
        units = f"Check the units of {option('horizon')} and of the times."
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
