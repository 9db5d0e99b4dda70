"""The shared cells on which explanations become 0/1 vectors, and the measures between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from weakref import WeakKeyDictionary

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

# An audit lays hundreds of grids over one table.
_SORTED: WeakKeyDictionary[Columns, dict[str, Floats]] = WeakKeyDictionary()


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
        self._tests = by_feature(atom for rules in rule_sets for atom in _tests(rules))
        self.axes: dict[str, _Axis] = {}
        self.size = 0
        for name, atoms in self._tests.items():
            values, cuts = self._cells(name, atoms)
            if any(isinstance(atom, Missing) for atom in atoms):
                values = np.append(values, np.nan)
            if len(values):
                self.axes[name] = _Axis(values, cuts, slice(self.size, self.size + len(values)))
                self.size += len(values)

    def _sorted(self, name: str) -> Floats:
        """A feature's known values, upwards."""
        known = _SORTED.setdefault(self.columns, {})
        if name not in known:
            data = self.columns.values(name)
            known[name] = np.sort(data[~np.isnan(data)])
        return known[name]

    def _cells(self, name: str, atoms: list[Atom]) -> tuple[Floats, Floats]:
        data = self._sorted(name)
        equalities = [atom for atom in atoms if isinstance(atom, Member)]
        if self.columns.is_categorical(name) or equalities or len(data) == 0:
            distinct = np.unique(data)
            if self.columns.is_categorical(name) or len(distinct) <= MAX_CODES:
                return distinct, np.empty(0)
        low, high = float(data[0]), float(data[-1])
        thresholds = [atom.threshold for atom in atoms if isinstance(atom, Compare)]
        points = [x for x in map(float, constants(equalities)) if low <= x <= high]
        cuts = np.array(sorted({low, high, *points, *(x for x in thresholds if low < x < high)}))
        return np.concatenate([cuts[:-1] / 2 + cuts[1:] / 2, points]), cuts

    def opened_by(self, rules: RuleBase) -> Mask:
        """The cells that start where those of a grid without the other rule sets' cuts would.

        Counting only the cells that some of the rule sets open gives their scores on a grid of
        their own, provided that none of the others tests a number for equality.
        """
        opened = np.zeros(self.size, dtype=bool)
        for name, atoms in by_feature(_tests(rules)).items():
            if (axis := self.axes.get(name)) is None:
                continue
            cells, starts = opened[axis.span], axis.cuts[:-1].tolist()
            cells[:] = any(isinstance(x, Missing) for x in atoms) | ~np.isnan(axis.values)
            cuts = {x.threshold for x in atoms if isinstance(x, Compare)}
            cuts |= {*starts[:1], *axis.values[len(starts) :].tolist()}
            cells[: len(starts)] = [start in cuts for start in starts]
        return opened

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
        data, intervals = self._sorted(name), max(len(axis.cuts) - 1, 0)
        named = axis.values[intervals:]
        counts = 1.0 * data.searchsorted(named, "right") - data.searchsorted(named)
        counts[np.isnan(named)] = self.columns.n - len(data)
        if intervals:
            points, inner = named[~np.isnan(named)], axis.cuts[1:-1]
            rest = data[~np.isin(data, points)] if len(points) else data
            below = (rest.searchsorted(inner) + rest.searchsorted(inner, "right")) / 2
            counts = np.concatenate([np.diff([0, *below, len(rest)]), counts])
        return counts if counts.any() else np.ones(len(counts))


def _tests(rules: RuleBase) -> list[Atom]:
    totals = rules.total_names
    return [atom for atom in rules.atoms(eligibility=False) if atom.feature not in totals]


def _lengths(axis: _Axis) -> Floats:
    """Intervals weigh their length; a category, point or missing cell weighs the mean length."""
    lengths = np.diff(axis.cuts)
    others = np.full(len(axis.values) - len(lengths), lengths.mean() if len(lengths) else 1.0)
    return np.concatenate([lengths, others])


def measures(a: Mask, b: Mask, weights: Floats) -> Floats:
    """The four ``MEASURES`` between matching rows of two sets of vectors; NaN without cells.

    ``weights`` may have a column for each of several weightings.
    """
    # Sirocchi et al. (2024), with each cell's count replaced by its weight.
    both, size_a, size_b = (a & b) @ weights, a @ weights, b @ weights
    with np.errstate(invalid="ignore", divide="ignore"):
        xnor = ((a == b) @ weights) / weights.sum(axis=0)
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
    """Two rule sets' explanations on one grid, reduced to the pairs of regions that occur.

    ``pair`` is each row's.
    """

    def __init__(self, grid: Grid, first: Explanations, second: Explanations) -> None:
        self.grid = grid
        self.covered = first.covered & second.covered
        examples, self.pair = distinct_rows((first.region, second.region), len(self.covered))
        self._first = grid.vectors(first)[first.region[examples]]
        self._second = grid.vectors(second)[second.region[examples]]

    def by_pair(self, weights: Floats) -> Floats:
        """Pairs of regions × ``MEASURES``, under these weights of the grid's cells."""
        return measures(self._first, self._second, weights)

    def by_row(self, weighting: str = "cells") -> Floats:
        """Rows × ``MEASURES``; NaN where either rule set abstains."""
        scores = self.by_pair(self.grid.weights(weighting))
        return np.where(self.covered[:, None], scores[self.pair], np.nan)

    def feature_by_pair(self, name: str) -> Floats:
        """Each pair's XNOR on one feature's cells alone; NaN if the grid lacks the feature."""
        if name not in self.grid.axes:
            return np.full(len(self._first), np.nan)
        span = self.grid.axes[name].span
        return (self._first[:, span] == self._second[:, span]).mean(axis=1)

    @cached_property
    def by_feature(self) -> dict[str, Floats]:
        """For each feature, every row's XNOR on that feature's cells alone."""
        return {
            name: np.where(self.covered, self.feature_by_pair(name)[self.pair], np.nan)
            for name in self.grid.axes
        }

    def pair_weights(self, weights: Floats | Mask) -> Floats:
        """The weight of each pair's rows that both rule sets decide."""
        return np.asarray(np.bincount(self.pair, weights * self.covered), dtype=float)
