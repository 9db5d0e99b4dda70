"""Cuts a table's dates into weeks, months or quarters. Days and periods count from 1970."""

from __future__ import annotations

import datetime
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.errors import InputError, option, quoted
from clinaudit.parallel import map_tasks
from clinaudit.results.monitor import Every
from clinaudit.rules.evaluation.disclosure import MIN_PATIENTS
from clinaudit.tables import Partition, Table
from clinaudit.tables.times import TimeColumn

Day: TypeAlias = str | datetime.date

PER_YEAR: dict[Every, int] = {"week": 52, "month": 12, "quarter": 4}
MAX_PERIODS = 600

_THURSDAY = 3  # the weekday of day 0


def check_every(every: str) -> Every:
    """The length of a period, in the spelling of `PER_YEAR`."""
    word = str(every).strip().lower().removesuffix("ly").removesuffix("s")
    if word not in PER_YEAR:
        raise InputError(f"{option('every')} is week, month or quarter; got {quoted(every)}.")
    return word


def read_day(value: Day, parameter: str) -> int:
    """A date that the user gave. A month, written 2024-06, stands for its last day."""
    text = str(value).strip()
    match = re.fullmatch(r"(\d{4}-\d\d)(-\d\d)?(?:[T ]\d\d:.*)?", text)
    try:
        stamp = np.datetime64(match[1] + (match[2] or "") if match else "?")
    except ValueError as error:
        raise InputError(
            f"{option(parameter)} must be a date written as YYYY-MM-DD; got {quoted(text)}."
        ) from error
    return int((stamp + 1).astype("datetime64[D]").astype(int)) - 1


def iso(day: int) -> str:
    """A day as YYYY-MM-DD."""
    return str(np.datetime64(day, "D"))


@dataclass(frozen=True)
class Calendar:
    """Reads a column's days by the local clock, up to the day ``until``. Weeks start on Monday."""

    column: TimeColumn
    every: Every
    until: int | None = None

    def days(self, frame: pd.DataFrame) -> Floats:
        """Each row's day; NaN where it has none."""
        return np.floor(self.column.read(frame[self.column.name], local=True) / 86400)

    def dated(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, Codes]:
        """The rows that fall in a period, and each one's period."""
        days = self.days(frame)
        inside = days <= (np.inf if self.until is None else self.until)
        if not inside.all():
            frame, days = frame[inside], days[inside]
        codes, distinct = pd.factorize(days)
        return frame, self.periods(distinct.astype(np.int64))[codes]

    def periods(self, days: Codes) -> Codes:
        """The period that each day is in."""
        if self.every == "week":
            return (days + _THURSDAY) // 7
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        return months // 3 if self.every == "quarter" else months

    def period(self, day: int) -> int:
        """The period that one day is in."""
        return int(self.periods(np.array([day]))[0])

    def start(self, period: int) -> int:
        """A period's first day."""
        if self.every == "week":
            return 7 * period - _THURSDAY
        month = np.datetime64(3 * period if self.every == "quarter" else period, "M")
        return int(month.astype("datetime64[D]").astype(int))

    def end(self, period: int) -> int:
        """A period's last day."""
        return self.start(period + 1) - 1

    def name(self, period: int) -> str:
        """What results call a period: the date of its start."""
        return iso(self.start(period))


@dataclass(frozen=True)
class Timeline:
    """The ``rows`` of each period, in all and ``by_partition``, and the periods' parts.

    ``last_day`` is the table's latest date, even if it lies after the calendar's end. ``reached``
    is the latest that several rows attain, which one mistyped date cannot move. ``ends`` holds
    each period's latest date.
    """

    calendar: Calendar
    by_partition: list[Counter[int]]
    ends: dict[int, int]
    last_day: int
    reached: int
    undated: int
    after: int
    last_of_reference: int | None

    @cached_property
    def rows(self) -> Counter[int]:
        """The rows of each period."""
        return sum(self.by_partition, Counter())

    @cached_property
    def reference(self) -> list[int]:
        """The reference's periods that have rows."""
        last = self.last_of_reference
        return [] if last is None else sorted(x for x in self.rows if x <= last)

    @cached_property
    def monitored(self) -> list[int]:
        """Every later period from the first that has rows to the last."""
        later = self.rows.keys() - set(self.reference)
        return list(range(min(later), max(later) + 1)) if later else []

    @property
    def absent(self) -> int:
        """The number of whole periods between the last that has rows and the calendar's end."""
        until = self.calendar.until
        return 0 if until is None else max(self.calendar.period(until + 1) - 1 - max(self.rows), 0)

    def is_partial(self, period: int) -> bool:
        """Whether the table stops further from this period's end than it did from any other's."""
        calendar = self.calendar
        stop = self.last_day if calendar.until is None else min(self.last_day, calendar.until)
        gaps = [calendar.end(x) - day for x, day in self.ends.items() if x < period]
        return calendar.end(period) - stop > max(gaps, default=0)


def read_timeline(
    table: Table,
    calendar: Calendar,
    reference_until: int | None,
    *,
    jobs: int,
    scheduler: str | None,
) -> tuple[Timeline, list[str]]:
    """Count the rows by period, and refuse dates that leave no reference or nothing to watch."""
    place = f"{table.name}, column {quoted(calendar.column.name)}"
    if not calendar.column.dates:
        raise InputError(f"{place}, holds numbers. {option('date')} needs dates, as in 2024-01-31.")
    partitions = table.partitions([calendar.column.name])
    parts = list(map_tasks(partial(_days, calendar), partitions, jobs=jobs, scheduler=scheduler))
    days = pd.concat(parts, keys=range(len(parts)), names=["partition", "day"]).reset_index()
    if days.empty:
        raise InputError(f"{place}, is blank. It must hold dates.")
    dated, last_day = int(days["size"].sum()), int(days["day"].max())
    newest = days.nlargest(MIN_PATIENTS, "day")
    reached = int(
        newest["day"].repeat(newest["size"].clip(upper=MIN_PATIENTS))[:MIN_PATIENTS].min()
    )
    days = days[days["day"] <= (last_day if calendar.until is None else calendar.until)]
    if days.empty:
        raise InputError(f"{place}: every row is dated after {option('until')}.")
    days = days.assign(period=calendar.periods(days["day"].to_numpy(np.int64)))
    by_partition = [Counter[int]() for _ in parts]
    for position, period, rows in days[["partition", "period", "size"]].to_numpy().tolist():
        by_partition[position][period] += rows
    timeline = Timeline(
        calendar,
        by_partition,
        dict(days.groupby("period")["day"].max().astype(int).astype(object).to_dict()),
        last_day,
        reached,
        table.n_rows - dated,
        dated - int(days["size"].sum()),
        None if reference_until is None else calendar.period(reference_until + 1) - 1,
    )
    _refuse_stray_dates(days, place)
    _refuse_weeks_of_months(calendar, days, place)
    _check_periods(timeline, place)
    return timeline, _cautions(timeline, reference_until, table.n_rows)


def _days(calendar: Calendar, partition: Partition) -> pd.DataFrame:
    """For each day, its number of rows and the first of them."""
    frame = partition.read()
    return frame.index.to_series().groupby(calendar.days(frame)).agg(["size", "first"])


def _refuse_stray_dates(days: pd.DataFrame, place: str) -> None:
    """A mistyped year would add years of empty periods, and publish that patient's month."""
    days = days.sort_values("day")
    for gap in np.flatnonzero(np.diff(days["day"]) > 366) + 1:
        for side, rows in (("before", days[:gap]), ("after", days[gap:])):
            if rows["size"].sum() < MIN_PATIENTS <= days["size"].sum() - rows["size"].sum():
                raise InputError(
                    f"{place}, row {rows['first'].iloc[0]}: the date lies more than a year {side} "
                    "nearly all others. Correct it, or leave it blank if it is not known."
                )


def _refuse_weeks_of_months(calendar: Calendar, days: pd.DataFrame, place: str) -> None:
    """De-identified extracts often keep only the month, so most weeks would look empty."""
    dates = pd.DatetimeIndex(days["day"].unique().astype("int64").astype("datetime64[D]"))
    if calendar.every == "week" and len(dates) > 2 and (dates.day == dates.day[0]).all():
        raise InputError(
            f"{place}, gives only each row's month, so it cannot be cut into weeks. Give "
            f"{option('every', 'month')}."
        )


def _check_periods(timeline: Timeline, place: str) -> None:
    calendar, last = timeline.calendar, timeline.last_of_reference
    every, until = calendar.every, option("reference_until")
    if last is not None and not timeline.reference:
        first = min(timeline.rows)
        raise InputError(
            f"{place}: the reference period is empty. It is made of whole {every}s, and the "
            f"table's first ends on {iso(calendar.end(first))}. Give {until} that or a later date."
        )
    if not timeline.monitored:
        raise InputError(
            f"{place}: every row is in the reference period, so there is nothing to monitor. Give "
            f"{until} a date before {calendar.name(max(timeline.rows))}."
        )
    if (count := len(timeline.reference) + len(timeline.monitored)) > MAX_PERIODS:
        raise InputError(
            f"{place}: the dates span {count:,} {every}s, and the limit is {MAX_PERIODS}. Use "
            f"longer periods, or end the run with {option('until')}. If a date such as 9999-12-31 "
            "stands for an unknown one, leave it blank."
        )


def _cautions(timeline: Timeline, reference_until: int | None, rows: int) -> list[str]:
    calendar, last, cautions = timeline.calendar, timeline.last_of_reference, []
    if timeline.undated:
        cautions.append(f"{timeline.undated:,} of {rows:,} rows have no date, and are left out.")
    if last is not None and reference_until != calendar.end(last):
        cautions.append(
            f"The reference is made of whole {calendar.every}s, so it ends on "
            f"{iso(calendar.end(last))}. To take in one more, give {option('reference_until')} "
            f"the date {iso(calendar.end(last + 1))}."
        )
    return cautions
