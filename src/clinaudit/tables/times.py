"""Reads a column of times, written as numbers or as dates.

A date can identify a patient, so a message gives a cell's row and its layout, never its digits.
"""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clinaudit.errors import InputError, option, quoted
from clinaudit.tables.table import Table
from clinaudit.tables.values import MISSING_NUMBERS, to_numbers

DateOrder = Literal["dmy", "mdy", "ymd"]
Times = NDArray[np.float64]

_ORDERS: dict[DateOrder, str] = {
    "dmy": "the day comes first",
    "mdy": "the month comes first",
    "ymd": "the year comes first",
}
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_CELL = (
    r"^(?P<first>\d{1,4}|[a-z]{3,9})[-/. ]+(?P<second>\d{1,2}|[a-z]{3,9})"
    r"(?:[-/., ]+(?P<third>\d{4}|\d{1,2})\.?)?"
    r"(?:[t ,:]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))? ?"
    r"(?P<half>[ap]m)? ?(?P<zone>z|(?:utc|gmt)? ?(?P<sign>[+-])(?P<zone_hour>\d\d):?"
    r"(?P<zone_minute>\d\d)?|utc|gmt)?)?$"
)
# Dates without separators, as HL7 (20240131, 202401311230) and SAS (31JAN2024) write them.
_SPELT_OUT = (
    (r"^((?:19|20|21)\d\d)(\d\d)(\d\d)(?:\.0+)?$", r"\1-\2-\3"),
    (r"^((?:19|20|21)\d\d)(\d\d)(\d\d)[t ]?(\d\d)(\d\d)(?:\.0+)?$", r"\1-\2-\3 \4:\5"),
    (r"^((?:19|20|21)\d\d)(\d\d)(\d\d)[t ]?(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"^(\d\d?)([a-z]{3})(\d\d)", r"\1-\2-\3"),
    (r"(:\d\d),(\d)", r"\1.\2"),
)
_NUMBER = r"^[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?$"


@dataclass(frozen=True)
class TimeColumn:
    """How one column writes its times. It can be pickled, and reads any partition alike.

    ``zoned`` dates carry an offset from UTC. Offsets may differ, as they do in summer.
    """

    source: str
    name: str
    dates: bool
    zoned: bool = False
    order: DateOrder | None = None

    def read(self, cells: pd.Series, *, local: bool = False) -> Times:
        """Numbers as they are, and dates as seconds since 1970. A blank cell is NaN.

        Zoned dates are in UTC; ``local`` drops their zone instead, to keep the calendar's day.
        """
        if isinstance(cells.dtype, pd.ArrowDtype):
            cells = pa.array(cells).to_pandas().set_axis(cells.index).rename(cells.name)
        if cells.dtype.kind == "M":
            if cells.dt.tz is not None:
                cells = cells.dt.tz_localize(None) if local else cells.dt.tz_convert(None)
            return _seconds(cells.to_numpy("datetime64[us]"))
        if not self.dates and cells.dtype.kind in "iuf":
            return to_numbers(cells, self.source)
        codes, texts = _distinct(cells)
        if not self.dates:
            wrong = ~pc.match_substring_regex(texts, _NUMBER).fill_null(True).to_numpy(False)
            self._refuse(cells, codes, wrong, "is not a number, as the column's other times are")
            return to_numbers(cells, self.source)
        if not (local and self.zoned):
            # Nearly all large extracts are ISO 8601, which Arrow reads many times faster.
            with suppress(pa.ArrowInvalid):
                stamps = texts.cast(pa.timestamp("us", "UTC" if self.zoned else None))
                return np.append(_seconds(stamps.to_numpy(False)), np.nan)[codes]
        fields = _Fields(texts)
        seconds = fields.seconds(self.order)
        unread = fields.filled & np.isnan(seconds)
        problem = "is not a date" + (f" in which {_ORDERS[self.order]}" if self.order else "")
        self._refuse(cells, codes, unread, f"{problem}. Write it as YYYY-MM-DD hh:mm")
        self._refuse(
            cells,
            codes,
            fields.filled & (fields.zoned != self.zoned),
            f"has {'no' if self.zoned else 'a'} time zone, unlike the column's first time. "
            "Give every time its offset from UTC, or write them all in one zone without it",
        )
        return np.append(seconds if local else seconds - fields.offset, np.nan)[codes]

    def _refuse(
        self, cells: pd.Series, codes: NDArray[np.intp], wrong: NDArray[np.bool_], problem: str
    ) -> None:
        if wrong.any():
            first = int(np.append(wrong, False)[codes].argmax())
            raise InputError(
                f"{self.source}, column {quoted(self.name)}, row {cells.index[first]}: "
                f"the time written as {_layout(cells.iloc[first])} {problem}."
            )


def time_column(table: Table, name: str, date_order: str | None = None) -> TimeColumn:
    """Find how a column writes its times, reading no more of the table than that takes.

    ``date_order`` is ``dmy``, ``mdy`` or ``ymd``. Without it, dates such as 03/04/2024 are read
    only if the column as a whole leaves one order possible.

    >>> from clinaudit.tables import open_table
    >>> table = open_table({"taken": ["02/01/1970 00:01", "13/01/1970 00:00"]})
    >>> time_column(table, "taken").read(table.read()["taken"]).tolist()
    [86460.0, 1036800.0]
    """
    given = None if date_order is None else str(date_order).strip().lower()
    if given is not None and given not in _ORDERS:
        raise InputError(f"{option('date_order')} is dmy, mdy or ymd; got {quoted(date_order)}.")
    zoned: bool | None = None
    possible, example = list(_ORDERS), ""
    for partition in table.partitions([name]):
        cells = partition.read()[name].dropna()
        if cells.dtype.kind == "M":
            return TimeColumn(table.name, name, True, cells.dt.tz is not None)
        texts = _distinct(cells if cells.dtype.kind not in "iuf" else cells[:1000])[1].drop_null()
        if not len(texts):
            continue
        if zoned is None:
            sample = _Fields(texts[:1000])
            if sample.are_numbers():
                return TimeColumn(table.name, name, False)
            zoned = bool(sample.zoned[0])
            if given or not sample.unordered.any():
                return TimeColumn(table.name, name, True, zoned, given)
            example = _layout(texts[int(sample.unordered.argmax())])
        fields = _Fields(texts)
        unread = {order: int(np.isnan(fields.seconds(order)).sum()) for order in possible}
        possible = [order for order in possible if unread[order] == min(unread.values())]
        if len(possible) == 1:
            return TimeColumn(table.name, name, True, zoned, possible[0])
    if zoned is None:
        raise InputError(f"{table.name}, column {quoted(name)}, is blank. It must hold times.")
    choices = ", or ".join(f"{option('date_order', x)} if {_ORDERS[x]}" for x in possible)
    swapped = "day and month" if {"dmy", "mdy"} <= set(possible) else "day and year"
    raise InputError(
        f"{table.name}, column {quoted(name)}: in dates written as {example}, the {swapped} could "
        f"be swapped. Give {choices}."
    )


def check_comparable(first: TimeColumn, *others: TimeColumn) -> None:
    """Refuse columns whose times cannot be set against each other."""
    for other in others:
        if first.dates != other.dates:
            one, two = (first, other) if first.dates else (other, first)
            raise InputError(
                f"{_place(one)} holds dates, but {_place(two)} holds numbers. "
                "Write all the times in one way."
            )
        if first.zoned != other.zoned:
            one, two = (first, other) if first.zoned else (other, first)
            raise InputError(
                f"The times of {_place(one)} have a time zone, but those of {_place(two)} have "
                "none, so they could be hours apart. Give every time its offset from UTC, or "
                "write them all in one zone without it."
            )


def _place(column: TimeColumn) -> str:
    return f"{column.source}, column {quoted(column.name)},"


def _layout(cell: object) -> str:
    return quoted(re.sub(r"[^\W\d]{5,}", "…", re.sub(r"\d", "#", str(cell))), 40)


def _seconds(stamps: NDArray[np.datetime64]) -> Times:
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 1e6)


def _distinct(cells: pd.Series) -> tuple[NDArray[np.intp], pa.Array]:
    """Each cell's code, and the distinct texts, with null for a mark such as ``NA``."""
    codes, values = pd.factorize(cells)
    texts = pa.table({"text": pd.Series(values).astype("string")})["text"].combine_chunks()
    texts = pc.utf8_trim_whitespace(texts.cast(pa.string()))
    blank = pc.is_in(pc.ascii_lower(texts), pa.array(sorted({*MISSING_NUMBERS, "nat"})))
    return codes, pc.if_else(blank, None, texts)


class _Fields:
    """The parts of dates in any common spelling; NaN where a part is absent."""

    def __init__(self, texts: pa.Array) -> None:
        self.numeric = pc.match_substring_regex(texts, _NUMBER).fill_null(False).to_numpy(False)
        self.filled = texts.is_valid().to_numpy(False)
        texts = pc.replace_substring_regex(pc.utf8_lower(texts), r"[\s\x{a0}\x{202f}]+", " ")
        for pattern, replacement in _SPELT_OUT:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        self.parts = pc.extract_regex(texts, _CELL)
        self.zoned = self._is("zone", ".")
        sign = np.where(self._is("sign", "-"), -60, 60)
        self.offset = sign * (60 * self._number("zone_hour", 0) + self._number("zone_minute", 0))
        self.year_first = self._is("first", r"\d{4}")
        self.month_first, self.month_second = (
            self._is("first", "[a-z]"),
            self._is("second", "[a-z]"),
        )
        self.unordered = self._is("third", ".") & ~(
            self.year_first | self.month_first | self.month_second
        )

    def are_numbers(self) -> bool:
        """Whether most cells are numbers, and not ones such as 20240131."""
        return bool((self.numeric & np.isnan(self.seconds(None))).mean() > 0.5)

    def seconds(self, order: DateOrder | None) -> Times:
        """Seconds since 1970 by the local clock; NaN for what is no date in this order."""
        first, second = self._number("first"), self._number("second")
        third = np.where(self.year_first, self._number("third", 1), self._number("third"))
        ymd = self.year_first | (self.unordered & (order == "ymd"))
        mdy = self.month_first | (self.unordered & (order == "mdy"))
        year, month = np.where(ymd, first, third), np.where(mdy, first, second)
        day = np.select([ymd, mdy], [third, second], first)
        year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
        hour, minute = self._number("hour", 0), self._number("minute", 0)
        seconds = self._number("seconds", 0)
        hour = np.where(self._is("half", "."), hour % 12 + 12 * self._is("half", "p"), hour)
        start = np.nan_to_num((year - 1970) * 12 + month - 1).astype(int).astype("datetime64[M]")
        days, end = (x.astype("datetime64[D]").astype(int) for x in (start, start + 1))
        valid = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - days)
        valid &= (hour * 60 + minute <= 24 * 60) & (minute < 60) & (seconds < 61)
        valid &= ~self.unordered | (order is not None)
        # 2024.5 is a number, though 2024-05 is a month.
        valid &= self._is("third", ".") | ~self.numeric
        return np.where(
            valid, (days + day - 1) * 86400 + hour * 3600 + minute * 60 + seconds, np.nan
        )

    def _is(self, part: str, pattern: str) -> NDArray[np.bool_]:
        found = pc.match_substring_regex(pc.struct_field(self.parts, part), pattern)
        return found.fill_null(False).to_numpy(False)

    def _number(self, part: str, absent: float = np.nan) -> Times:
        cells = pc.struct_field(self.parts, part).fill_null("").dictionary_encode()
        numbers = [
            absent if not text else float(text) if text[0].isdigit() else _MONTHS.get(text, np.nan)
            for text in cells.dictionary.to_pylist()
        ]
        return np.array(numbers, float)[cells.indices.to_numpy()]
