"""Conditions on a patient's values, in three-valued logic."""

from __future__ import annotations

import json
import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from clinaudit.rules.evaluation.columns import Columns

# In this order "and" is the minimum, "or" the maximum, and "not" is TRUE minus the value.
FALSE, UNKNOWN, TRUE = 0, 1, 2
KEYWORDS = frozenset({"and", "or", "not", "in", "is", "missing", "true", "false"})

Truth = NDArray[np.int8]

_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def name_source(name: str) -> str:
    """A feature's name as a protocol file spells it."""
    if re.fullmatch(r"[^\W\d]\w*", name) and name.casefold() not in KEYWORDS:
        return name
    return "`" + name.replace("`", "``") + "`"


def value_source(value: float | str) -> str:
    """A number, exactly, or a category in quotes."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return repr(float(value)).removesuffix(".0")


def _three_valued(holds: NDArray[np.bool_], values: NDArray[np.float64]) -> Truth:
    truth = holds.view(np.int8)
    return truth + truth + np.isnan(values).view(np.int8)


@dataclass(frozen=True)
class Compare:
    feature: str
    operator: str
    threshold: float

    def holds(self, values: NDArray[np.float64], columns: Columns) -> NDArray[np.bool_]:
        return _ORDER[self.operator](values, self.threshold)

    def evaluate(self, columns: Columns) -> Truth:
        values = columns.values(self.feature)
        return _three_valued(self.holds(values, columns), values)

    def __str__(self) -> str:
        return f"{name_source(self.feature)} {self.operator} {value_source(self.threshold)}"


@dataclass(frozen=True)
class Member:
    feature: str
    options: tuple[float | str, ...]

    def holds(self, values: NDArray[np.float64], columns: Columns) -> NDArray[np.bool_]:
        return np.isin(values, columns.encode(self.feature, self.options))

    def evaluate(self, columns: Columns) -> Truth:
        values = columns.values(self.feature)
        return _three_valued(self.holds(values, columns), values)

    def __str__(self) -> str:
        listed = ", ".join(map(value_source, self.options))
        test = f"== {listed}" if len(self.options) == 1 else f"in [{listed}]"
        return f"{name_source(self.feature)} {test}"


@dataclass(frozen=True)
class Missing:
    feature: str

    def holds(self, values: NDArray[np.float64], columns: Columns) -> NDArray[np.bool_]:
        return np.isnan(values)

    def evaluate(self, columns: Columns) -> Truth:
        return columns.missing(self.feature).view(np.int8) * np.int8(TRUE)

    def __str__(self) -> str:
        return f"{name_source(self.feature)} is missing"


@dataclass(frozen=True)
class Not:
    part: Condition

    def evaluate(self, columns: Columns) -> Truth:
        return np.int8(TRUE) - self.part.evaluate(columns)

    def __str__(self) -> str:
        return f"not {_bracketed(self.part)}"


@dataclass(frozen=True)
class And:
    parts: tuple[Condition, ...]

    def evaluate(self, columns: Columns) -> Truth:
        return reduce(np.minimum, (part.evaluate(columns) for part in self.parts))

    def __str__(self) -> str:
        return " and ".join(map(_bracketed, self.parts))


@dataclass(frozen=True)
class Or:
    parts: tuple[Condition, ...]

    def evaluate(self, columns: Columns) -> Truth:
        return reduce(np.maximum, (part.evaluate(columns) for part in self.parts))

    def __str__(self) -> str:
        return " or ".join(map(_bracketed, self.parts))


Atom = Compare | Member | Missing
Condition = Atom | Not | And | Or


def _bracketed(condition: Condition) -> str:
    return f"({condition})" if isinstance(condition, And | Or) else str(condition)


def join(kind: type[And] | type[Or], parts: Iterable[Condition]) -> Condition:
    """One or more conditions under one ``and`` or ``or``, without needless nesting."""
    flat = [x for part in parts for x in (part.parts if isinstance(part, kind) else [part])]
    return flat[0] if len(flat) == 1 else kind(tuple(flat))


def atoms(condition: Condition) -> Iterator[Atom]:
    """The single comparisons in a condition, left to right."""
    if isinstance(condition, And | Or):
        for part in condition.parts:
            yield from atoms(part)
    elif isinstance(condition, Not):
        yield from atoms(condition.part)
    else:
        yield condition


def by_feature(tests: Iterable[Atom]) -> dict[str, list[Atom]]:
    """Distinct comparisons, grouped by the feature that they test."""
    grouped: dict[str, list[Atom]] = {}
    for atom in dict.fromkeys(tests):
        grouped.setdefault(atom.feature, []).append(atom)
    return grouped


def constants(tests: Iterable[Atom]) -> list[float | str]:
    """The thresholds and categories that comparisons name."""
    named: list[float | str] = []
    for atom in tests:
        if isinstance(atom, Compare):
            named.append(atom.threshold)
        elif isinstance(atom, Member):
            named.extend(atom.options)
    return list(dict.fromkeys(named))
