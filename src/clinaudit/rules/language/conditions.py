"""Conditions on a patient's values. `str()` of each is its text in a protocol file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

KEYWORDS = frozenset({"and", "or", "not", "in", "is", "missing", "true", "false"})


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


@dataclass(frozen=True)
class Compare:
    """A number against a threshold, with `<`, `<=`, `>` or `>=`."""

    feature: str
    operator: str
    threshold: float

    def __str__(self) -> str:
        return f"{name_source(self.feature)} {self.operator} {value_source(self.threshold)}"


@dataclass(frozen=True)
class Member:
    """The value is one of these numbers or categories."""

    feature: str
    options: tuple[float | str, ...]

    def __str__(self) -> str:
        listed = ", ".join(map(value_source, self.options))
        test = f"== {listed}" if len(self.options) == 1 else f"in [{listed}]"
        return f"{name_source(self.feature)} {test}"


@dataclass(frozen=True)
class Missing:
    """The value was not recorded."""

    feature: str

    def __str__(self) -> str:
        return f"{name_source(self.feature)} is missing"


@dataclass(frozen=True)
class Not:
    """The part is false."""

    part: Condition

    def __str__(self) -> str:
        return f"not {_bracketed(self.part)}"


@dataclass(frozen=True)
class And:
    """Every part is true."""

    parts: tuple[Condition, ...]

    def __str__(self) -> str:
        return " and ".join(map(_bracketed, self.parts))


@dataclass(frozen=True)
class Or:
    """At least one part is true."""

    parts: tuple[Condition, ...]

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
