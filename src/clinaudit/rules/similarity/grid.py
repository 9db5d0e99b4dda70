"""The shared cells on which explanations become 0/1 vectors, and the measures between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.disclosure import RARE, common_values, is_short_code
from clinaudit.rules.evaluation.explanations import Explanations
from clinaudit.rules.evaluation.wording import distinct_roundings
from clinaudit.rules.language.conditions import (
    Atom,
    Compare,
    Member,
    Missing,
    by_feature,
    constants,
)
from clinaudit.rules.language.rulebase import RuleBase
from clinaudit.stats.grouping import distinct_rows

MEASURES = ("xnor", "jaccard", "dice", "cosine")
WEIGHTINGS = ("cells", "length", "patients")

# A number that some rule tests for equality is a code, if it takes no more values than this.
MAX_CODES = 30


@dataclass(frozen=True)
class _Axis:
    """One feature's cells: a value inside each, and the bounds of those that are intervals."""

    values: Floats
    cuts: Floats
    span: slice


class Grid:
    """Cuts each feature at the thresholds of all the given rule sets.

    Scores from different grids cannot be compared.
    """

    def __init__(self, rule_sets: Sequence[RuleBase], columns: Columns) -> None:
        self.columns = columns
        self._tests = by_feature(
            atom
            for rules in rule_sets
            for atom in rules.atoms(eligibility=False)
            if atom.feature not in rules.total_names
        )
        self.axes: dict[str, _Axis] = {}
        self.size = 0
        for name, atoms in self._tests.items():
            values, cuts = self._cells(name, atoms)
            if any(isinstance(atom, Missing) for atom in atoms):
                values = np.append(values, np.nan)
            if len(values):
                self.axes[name] = _Axis(values, cuts, slice(self.size, self.size + len(values)))
                self.size += len(values)

    def _cells(self, name: str, atoms: list[Atom]) -> tuple[Floats, Floats]:
        data = self.columns.values(name)
        data = data[~np.isnan(data)]
        equalities = [atom for atom in atoms if isinstance(atom, Member)]
        if self.columns.is_categorical(name) or equalities or len(data) == 0:
            distinct = np.unique(data)
            if self.columns.is_categorical(name) or len(distinct) <= MAX_CODES:
                return distinct, np.empty(0)
        low, high = data.min(), data.max()
        thresholds = [atom.threshold for atom in atoms if isinstance(atom, Compare)]
        points = np.array(constants(equalities), dtype=float)
        points = points[(points >= low) & (points <= high)]
        cuts = np.unique(np.clip([low, high, *thresholds, *points], low, high))
        return np.concatenate([cuts[:-1] / 2 + cuts[1:] / 2, points]), cuts

    def cells(self, patients: Codes | None = None) -> dict[str, list[str]]:
        """Each feature's cells in words, without the data's extremes and rare categories."""
        cells = {}
        for name, axis in self.axes.items():
            cuts = list(distinct_roundings(axis.cuts[1:-1].tolist()).values())
            words = [f"{low} to {high}" for low, high in pairwise(cuts)]
            words = [f"below {cuts[0]}", *words, f"above {cuts[-1]}"] if cuts else words
            words += ["any value"] * (len(axis.cuts) == 2)
            cells[name] = words + self._named(name, axis.values[len(words) :], patients)
        return cells

    def _named(self, name: str, values: Floats, patients: Codes | None) -> list[str]:
        words = ["missing" if np.isnan(x) else self.columns.spell(name, x) for x in values]
        if not self.columns.is_categorical(name):
            return words
        common = common_values(self.columns.values(name), patients)
        tested = self.columns.encode(name, constants(self._tests[name]))
        shown = np.isnan(values) | np.isin(values, [*common, *tested])
        return [
            word if ok or is_short_code(word, len(words)) else RARE
            for word, ok in zip(words, shown, strict=True)
        ]

    def vectors(self, explanations: Explanations) -> Mask:
        """For each region, the cells that satisfy all of its comparisons."""
        excluded = np.zeros((len(explanations.literals), self.size), dtype=np.float32)
        for row, (atom, holds) in zip(excluded, explanations.literals, strict=True):
            if axis := self.axes.get(atom.feature):
                fails = self.columns.holds(atom, axis.values) != holds
                row[axis.span] = (
                    fails if isinstance(atom, Missing) else fails | np.isnan(axis.values)
                )
        return explanations.regions.astype(np.float32) @ excluded == 0

    def weights(self, weighting: str) -> Floats:
        """Each cell's weight. By length or by patients, each feature's cells sum to 1."""
        weights = np.ones(self.size)
        for name, axis in self.axes.items() if weighting != "cells" else ():
            raw = self._patients(name, axis) if weighting == "patients" else _lengths(axis)
            weights[axis.span] = raw / raw.sum()
        return weights

    def _patients(self, name: str, axis: _Axis) -> Floats:
        """Patients in each cell. One exactly on a cut counts half on either side."""
        data = self.columns.values(name)
        counts = np.zeros(len(axis.values))
        intervals = max(len(axis.cuts) - 1, 0)
        rest = ~np.isnan(data)
        for cell in range(intervals, len(counts)):
            value = axis.values[cell]
            inside = np.isnan(data) if np.isnan(value) else data == value
            counts[cell], rest = inside.sum(), rest & ~inside
        if intervals:
            for side in ("left", "right"):
                cells = np.searchsorted(axis.cuts[1:-1], data[rest], side)
                counts[:intervals] += np.bincount(cells, minlength=intervals) / 2
        return counts if counts.any() else np.ones(len(counts))


def _lengths(axis: _Axis) -> Floats:
    """Intervals weigh their length; a category, point or missing cell weighs the mean length."""
    lengths = np.diff(axis.cuts)
    others = np.full(len(axis.values) - len(lengths), lengths.mean() if len(lengths) else 1.0)
    return np.concatenate([lengths, others])


def measures(a: Mask, b: Mask, weights: Floats) -> Floats:
    """The four ``MEASURES`` between matching rows of two sets of vectors; NaN without cells."""
    # Sirocchi et al. (2024), with each cell's count replaced by its weight.
    both, size_a, size_b = (a & b) @ weights, a @ weights, b @ weights
    with np.errstate(invalid="ignore", divide="ignore"):
        xnor = ((a == b) @ weights) / weights.sum()
        overlaps = np.stack(
            [
                both / (size_a + size_b - both),
                2 * both / (size_a + size_b),
                both / np.sqrt(size_a * size_b),
            ],
            axis=-1,
        )
    # An empty vector (a rule that starts at the data's extreme) is like only another empty one.
    both_empty = np.where(np.isnan(xnor), np.nan, size_a + size_b == 0)
    overlaps = np.where(np.isnan(overlaps), both_empty[..., None], overlaps)
    return np.concatenate([xnor[..., None], overlaps], axis=-1).clip(0, 1)


class Comparison:
    """Two rule sets' explanations on one grid, reduced to the pairs of regions that occur."""

    def __init__(self, grid: Grid, first: Explanations, second: Explanations) -> None:
        self.grid = grid
        self.covered = first.covered & second.covered
        examples, self._pair = distinct_rows((first.region, second.region), len(self.covered))
        self._first = grid.vectors(first)[first.region[examples]]
        self._second = grid.vectors(second)[second.region[examples]]

    def by_row(self, weighting: str = "cells") -> Floats:
        """Rows × ``MEASURES``; NaN where either rule set abstains."""
        scores = measures(self._first, self._second, self.grid.weights(weighting))
        return np.where(self.covered[:, None], scores[self._pair], np.nan)

    @cached_property
    def by_feature(self) -> dict[str, Floats]:
        """For each feature, every row's XNOR on that feature's cells alone."""
        same = self._first == self._second
        return {
            name: np.where(self.covered, same[:, axis.span].mean(axis=1)[self._pair], np.nan)
            for name, axis in self.grid.axes.items()
        }
