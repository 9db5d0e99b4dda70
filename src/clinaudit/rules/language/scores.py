"""Points scores: items that are looked up by band and added up."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from clinaudit._typing import Floats
from clinaudit.rules.language.conditions import (
    And,
    Atom,
    Compare,
    Condition,
    Member,
    Not,
    atoms,
    value_source,
)


@dataclass(frozen=True)
class Cuts:
    """Bands of a number. A value on a cut goes up, or down when ``closed`` is ``right``."""

    feature: str
    cuts: tuple[float, ...]
    closed: str = "left"

    def bands(self) -> list[Condition]:
        """The condition of each band, the lowest first."""
        above, below = (">=", "<") if self.closed == "left" else (">", "<=")
        inner: list[Condition] = [
            And((Compare(self.feature, above, low), Compare(self.feature, below, high)))
            for low, high in pairwise(self.cuts)
        ]
        first, last = self.cuts[0], self.cuts[-1]
        return [Compare(self.feature, below, first), *inner, Compare(self.feature, above, last)]

    def to_dict(self) -> dict[str, object]:
        """Its entry in a protocol file."""
        return {"feature": self.feature, "cuts": list(self.cuts), "closed": self.closed}


@dataclass(frozen=True)
class Categories:
    """Bands of a category, each with the spellings that belong to it."""

    feature: str
    groups: tuple[tuple[float | str, ...], ...]

    def bands(self) -> list[Condition]:
        """The condition of each band."""
        return [Member(self.feature, group) for group in self.groups]

    def to_dict(self) -> dict[str, object]:
        """Its entry in a protocol file."""
        return {"feature": self.feature, "categories": [list(group) for group in self.groups]}


@dataclass(frozen=True)
class Whether:
    """Two bands: the condition is false, or true."""

    condition: Condition

    def bands(self) -> list[Condition]:
        """The condition's negation, then the condition."""
        return [Not(self.condition), self.condition]

    def to_dict(self) -> dict[str, object]:
        """Its entry in a protocol file."""
        return {"if": str(self.condition)}


Axis = Cuts | Categories | Whether


@dataclass(frozen=True)
class Item:
    """A look-up table with one dimension an axis. ``table`` holds it flat, in C order."""

    name: str
    axes: tuple[Axis, ...]
    table: tuple[float, ...]

    def grid(self) -> Floats:
        """The points, indexed by each axis's band."""
        return np.reshape(self.table, [len(axis.bands()) for axis in self.axes])

    def atoms(self) -> Iterator[Atom]:
        """Every comparison in its bands."""
        return (atom for axis in self.axes for band in axis.bands() for atom in atoms(band))

    def to_dict(self) -> dict[str, object]:
        """Its entry in a protocol file."""
        by = [axis.to_dict() for axis in self.axes]
        return {"name": self.name, "by": by, "points": self.grid().tolist()}


@dataclass(frozen=True)
class Score:
    """The sum of its items' points. ``labels`` give some totals another wording."""

    name: str
    items: tuple[Item, ...]
    unit: str | None = None
    labels: tuple[tuple[float, str], ...] = ()

    def spell(self, total: float) -> str:
        """A total as text: its label, if it has one."""
        return dict(self.labels).get(total, value_source(total))

    def to_dict(self) -> dict[str, object]:
        """Its entry in a protocol file."""
        items = [item.to_dict() for item in self.items]
        return {"unit": self.unit, "labels": dict(self.labels) or None, "items": items}
