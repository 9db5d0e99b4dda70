"""Conditions as sets of cells, and a search for the regions in which they all hold.

A feature's thresholds and categories cut it into cells, and a set of cells is a bit mask.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

MAX_STEPS = 5_000_000

Box = dict[str, int]  # the cells that each feature may take


class Cells(NamedTuple):
    """The feature takes one of these cells."""

    feature: str
    mask: int


@dataclass(frozen=True, slots=True)
class Group:
    """All of the parts hold or, unless ``every``, at least one."""

    every: bool
    parts: list[Goal]


Goal = Cells | Group


class OutOfStepsError(Exception):
    """The search has used up ``MAX_STEPS``."""


def group(parts: Iterable[Goal], *, every: bool) -> Goal:
    """A flat group, in which the tests of one feature are merged."""
    masks: dict[str, list[int]] = {}
    nested: list[Goal] = []
    for part in parts:
        for x in part.parts if isinstance(part, Group) and part.every == every else [part]:
            if isinstance(x, Cells):
                masks.setdefault(x.feature, []).append(x.mask)
            else:
                nested.append(x)
    merged = [*(Cells(k, reduce(and_ if every else or_, x)) for k, x in masks.items()), *nested]
    return merged[0] if len(merged) == 1 else Group(every, merged)


class Search:
    """Splits boxes until a goal holds throughout. Its searches share one allowance of steps."""

    def __init__(self) -> None:
        self.steps = 0

    def spend(self, steps: int) -> None:
        """Count steps against the allowance, and raise `OutOfStepsError` beyond it."""
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise OutOfStepsError

    def regions(self, goals: list[Goal], within: Box) -> Iterator[Box]:
        """Boxes that do not overlap, and together hold exactly what meets all the goals."""
        stack: list[tuple[Goal, Box]] = [(Group(True, goals), within)]
        while stack:
            goal, box = stack.pop()
            rest = self.remainder(goal, box)
            if rest is True:
                yield box
            elif rest is not False:
                stack += [(rest, part) for part in _split(rest, box)]

    def remainder(self, goal: Goal, box: Box) -> Goal | bool:
        """Whether the goal holds in all of the box or in none; else the part still open."""
        if isinstance(goal, Cells):
            shared = box[goal.feature] & goal.mask
            return shared != 0 and (shared == box[goal.feature] or goal)
        still_open = []
        for count, part in enumerate(goal.parts, 1):
            rest = self.remainder(part, box)
            if not isinstance(rest, bool):
                still_open.append(rest)
            elif rest != goal.every:
                self.spend(count)
                return rest
        self.spend(len(goal.parts))
        if len(still_open) > 1:
            return Group(goal.every, still_open)
        return still_open[0] if still_open else goal.every


def _split(goal: Goal, box: Box) -> list[Box]:
    """The box narrowed by all that the goal demands or, failing that, cut in two."""
    parts = goal.parts if isinstance(goal, Group) and goal.every else [goal]
    if demands := [part for part in parts if isinstance(part, Cells)]:
        narrowed = dict(box)
        for feature, mask in demands:
            narrowed[feature] &= mask
        return [narrowed] if all(narrowed[feature] for feature, _ in demands) else []
    while isinstance(goal, Group):
        goal = min(goal.parts, key=lambda x: len(x.parts) if isinstance(x, Group) else 0)
    return [box | {goal.feature: box[goal.feature] & mask} for mask in (~goal.mask, goal.mask)]
