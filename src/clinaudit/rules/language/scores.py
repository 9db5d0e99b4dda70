"""Points scores: items that are looked up by band, and the totals that gaps leave possible."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.rules.evaluation.columns import Columns, Floats
from clinaudit.rules.language.conditions import (
    TRUE,
    And,
    Atom,
    Compare,
    Condition,
    Member,
    Not,
    atoms,
    by_feature,
    value_source,
)

MAX_STATES = 1_000_000


@dataclass(frozen=True)
class Cuts:
    """Bands of a number. A value on a cut goes up, or down when ``closed`` is ``right``."""

    feature: str
    cuts: tuple[float, ...]
    closed: str = "left"

    def bands(self) -> list[Condition]:
        above, below = (">=", "<") if self.closed == "left" else (">", "<=")
        inner: list[Condition] = [
            And((Compare(self.feature, above, low), Compare(self.feature, below, high)))
            for low, high in pairwise(self.cuts)
        ]
        first, last = self.cuts[0], self.cuts[-1]
        return [Compare(self.feature, below, first), *inner, Compare(self.feature, above, last)]

    def to_dict(self) -> dict[str, Any]:
        return {"feature": self.feature, "cuts": list(self.cuts), "closed": self.closed}


@dataclass(frozen=True)
class Categories:
    """Bands of a category, each with the spellings that belong to it."""

    feature: str
    groups: tuple[tuple[float | str, ...], ...]

    def bands(self) -> list[Condition]:
        return [Member(self.feature, group) for group in self.groups]

    def to_dict(self) -> dict[str, Any]:
        return {"feature": self.feature, "categories": [list(group) for group in self.groups]}


@dataclass(frozen=True)
class Whether:
    """Two bands: the condition is false, or true."""

    condition: Condition

    def bands(self) -> list[Condition]:
        return [Not(self.condition), self.condition]

    def to_dict(self) -> dict[str, Any]:
        return {"if": str(self.condition)}


Axis = Cuts | Categories | Whether


def band_of(axis: Axis, columns: Columns) -> NDArray[np.intp]:
    """Each row's band, or -1 where it is not known."""
    if isinstance(axis, Cuts):
        values = columns.values(axis.feature)
        above = np.searchsorted(axis.cuts, values, "right" if axis.closed == "left" else "left")
        return np.where(np.isnan(values), -1, above)
    index = np.full(columns.n, -1, dtype=np.intp)
    for position, band in enumerate(axis.bands()):
        index[band.evaluate(columns) == TRUE] = position
    return index


@dataclass(frozen=True)
class Item:
    """A look-up table with one dimension an axis. ``table`` holds it flat, in C order."""

    name: str
    axes: tuple[Axis, ...]
    table: tuple[float, ...]

    def grid(self) -> Floats:
        return np.reshape(self.table, [len(axis.bands()) for axis in self.axes])

    def atoms(self) -> Iterator[Atom]:
        return (atom for axis in self.axes for band in axis.bands() for atom in atoms(band))

    def points(self, columns: Columns) -> Floats:
        index = tuple(band_of(axis, columns) for axis in self.axes)
        return np.where(np.min(index, axis=0) < 0, np.nan, self.grid()[index])

    def to_dict(self) -> dict[str, Any]:
        by = [axis.to_dict() for axis in self.axes]
        return {"name": self.name, "by": by, "points": self.grid().tolist()}


@dataclass(frozen=True)
class Score:
    """The sum of its items' points. ``labels`` give some totals another wording."""

    name: str
    items: tuple[Item, ...]
    unit: str | None = None
    labels: tuple[tuple[float, str], ...] = ()

    def total(self, columns: Columns) -> Floats:
        return _add(*(item.points(columns) for item in self.items))

    def spell(self, total: float) -> str:
        return dict(self.labels).get(total, value_source(total))

    def to_dict(self) -> dict[str, Any]:
        items = [item.to_dict() for item in self.items]
        return {"unit": self.unit, "labels": dict(self.labels) or None, "items": items}


def _add(*points: Any) -> Floats:
    return np.round(np.sum(points, axis=0), 9) + 0.0


class TooManyStatesError(Exception):
    """The possibilities for these rows exceed ``MAX_STATES``."""


def possible_totals(
    scores: Sequence[Score], columns: Columns, rows: NDArray[np.intp]
) -> pd.DataFrame:
    """Every combination of totals that these rows' missing values allow, indexed by row.

    Items are added one at a time. A missing value is tried in each of its bands only while
    later items still read it, and equal states are merged, so the work grows with the number
    of distinct totals rather than with the number of combinations.
    """
    items = [(score.name, item) for score in scores for item in score.items]
    tests = by_feature(atom for _, item in items for atom in item.atoms())
    names = [score.name for score in scores]
    last_use = {atom.feature: i for i, (_, item) in enumerate(items) for atom in item.atoms()}
    states = pd.DataFrame(0.0, index=rows, columns=names)
    for step, (total, item) in enumerate(items):
        read = list(by_feature(item.atoms()))
        for name in read:
            if name not in states:
                states[name] = columns.values(name)[states.index]
                states = _fill(states, name, columns.candidates(name, tests[name]))
        values = {name: states[name].to_numpy() for name in read}
        points = item.points(columns.supposing(values, states.index.to_numpy()))
        states[total] = _add(states[total].to_numpy(), points)
        finished = [name for name in read if last_use[name] == step and name not in names]
        states = states[~np.isnan(points)].drop(columns=finished)
        states = states[~pd.DataFrame(np.c_[states.index, states]).duplicated().to_numpy()]
    return states.sort_index(kind="stable")


def _fill(states: pd.DataFrame, name: str, candidates: Floats) -> pd.DataFrame:
    gaps = states[name].isna().to_numpy()
    if gaps.sum() * len(candidates) > MAX_STATES:
        raise TooManyStatesError
    tried = states[gaps].iloc[np.repeat(np.arange(gaps.sum()), len(candidates))].copy()
    tried[name] = np.tile(candidates, gaps.sum())
    return pd.concat([states[~gaps], tried])
