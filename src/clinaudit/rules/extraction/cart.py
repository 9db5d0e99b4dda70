"""CART (Breiman et al. 1984), grown best first, for the many refits of one table.

An audit grows 151 trees for each model. Here the columns are sorted once for all of them, and a
node then costs one histogram. The trees are those of scikit-learn's `DecisionTreeClassifier`, ties
included, so that a stored result is reproduced and the tests can compare the two node by node.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from clinaudit._typing import Codes, Floats, Mask

_EPSILON = float(np.finfo(float).eps)


@dataclass
class Node:
    """A leaf, or a split whose children are the nodes numbered ``left`` and ``right``.

    Values up to ``threshold`` go left. An infinite one parts the missing values from all others.
    """

    label: int
    left: int = -1
    right: int = -1
    column: int = -1
    threshold: float = np.nan
    missing_left: bool = False


@dataclass(frozen=True)
class _Rows:
    """The rows in a node. ``cells`` (columns × rows) are positions in ``bins``."""

    cells: Codes
    bins: Codes
    labels: Codes
    weights: Floats

    def take(self, chosen: Mask) -> _Rows:
        at = chosen.nonzero()[0]
        return _Rows(self.cells.take(at, axis=1), self.bins, self.labels[at], self.weights[at])


@dataclass(order=True)
class _Candidate:
    """A leaf's best split, if it has one. The lowest ``loss`` is made first."""

    loss: float
    node: int = field(compare=False)
    split: tuple[int, float, bool] | None = field(default=None, compare=False)
    rows: _Rows | None = field(default=None, compare=False)


class Cart:
    """Grows classification trees on fixed columns, in which NaN is missing.

    Each distinct value of each column is a bin. A column's missing values have its last bin.
    """

    def __init__(self, columns: Sequence[Floats | Mask]) -> None:
        values, cells, start = [], [], 0
        for column in columns:
            distinct, positions = np.unique(column, return_inverse=True)
            values.append(distinct)
            cells.append((positions + start).astype(np.int32))
            start += len(distinct)
        self._cells, self._value = np.array(cells), np.concatenate(values, dtype=float)
        self._column = np.repeat(np.arange(len(values)), [len(x) for x in values])

    def grow(
        self, labels: ArrayLike, leaves: int, weights: ArrayLike | None = None, seed: int = 0
    ) -> list[Node]:
        """The nodes in the order in which they were made. Rows of weight 0 are left out."""
        labels = np.asarray(labels, dtype=np.intp)
        weights = np.ones(len(labels)) if weights is None else np.asarray(weights, dtype=float)
        n_classes, whole = int(labels.max()) + 1, weights.sum()
        ties = _ColumnOrder(len(self._cells), seed)
        nodes: list[Node] = []
        frontier: list[_Candidate] = []

        def add(rows: _Rows, search: bool) -> None:
            totals = np.bincount(rows.labels, rows.weights, n_classes)
            candidate = _Candidate(0.0, len(nodes))
            if search and _gini(totals[:, None])[1] > _EPSILON:
                self._search(candidate, rows, totals, whole, ties)
            heapq.heappush(frontier, candidate)
            nodes.append(Node(int(totals.argmax())))

        add(
            _Rows(self._cells, np.arange(len(self._value)), labels, weights).take(weights > 0), True
        )
        while frontier and len(nodes) < 2 * leaves - 1:
            best = heapq.heappop(frontier)
            if best.split is None or best.rows is None:
                continue
            node, rows = nodes[best.node], best.rows
            node.left, node.right = len(nodes), len(nodes) + 1
            node.column, node.threshold, node.missing_left = best.split
            left = _goes_left(node, self._value[rows.bins[rows.cells[node.column]]])
            search = len(nodes) + 2 < 2 * leaves - 1
            add(rows.take(left), search)
            add(rows.take(~left), search)
        return nodes

    def _search(
        self, leaf: _Candidate, rows: _Rows, totals: Floats, whole: float, ties: _ColumnOrder
    ) -> None:
        """Give a leaf the split that lowers the Gini impurity most, if any column varies in it."""
        counts, rows = _histogram(rows, len(totals))
        column, value = self._column[rows.bins], self._value[rows.bins]
        ends = column.searchsorted(np.arange(len(rows.cells) + 1))
        last = ends[1:] - 1
        order = ties.next((last == ends[:-1]).tolist())
        if not order:
            return
        # Every column's bins add up to the totals, so one running sum serves for all columns.
        left = counts.cumsum(axis=1) - totals[:, None] * column
        # A cut lies after each bin, with missing values on the right. Then they are tried left.
        gaps = np.isnan(value[last])
        again = (gaps[column[:-2]] & (column[:-2] == column[2:])).nonzero()[0]
        left = np.hstack([left, left.take(again, 1) + counts.take(last[column[again]], 1)])
        with np.errstate(divide="ignore", invalid="ignore"):
            (n_left, in_left), (n_right, in_right) = _gini(left), _gini(totals[:, None] - left)
            impurity = n_left * in_left + n_right * in_right
        impurity[last] = np.inf
        tied = (impurity == np.fmin.reduce(impurity)).nonzero()[0].tolist()
        cuts = {at: at if at < len(column) else again[at - len(column)] for at in tied}
        best = min(tied, key=lambda at: order[column[cuts[at]]])

        cut, chosen = cuts[best], int(column[cuts[best]])
        threshold = np.inf if np.isnan(value[cut + 1]) else (value[cut] + value[cut + 1]) / 2
        missing_left = best != cut
        if not gaps[chosen]:  # A missing value that is met later goes with the most rows.
            missing_left = 2 * np.count_nonzero(rows.cells[chosen] <= cut) > len(rows.labels)
        (n,), (before,) = _gini(totals[:, None])
        gain = before - n_right[best] / n * in_right[best] - n_left[best] / n * in_left[best]
        if n / whole * gain + _EPSILON >= 0:
            leaf.loss, leaf.rows = -n / whole * gain, rows
            leaf.split = chosen, float(threshold), bool(missing_left)


def predict(nodes: Sequence[Node], columns: Sequence[Floats | Mask]) -> Codes:
    """The label of the leaf that each row reaches."""
    reached = np.zeros(len(columns[0]), dtype=np.intp)
    # A child always comes after its parent.
    for position, node in enumerate(nodes):
        if node.left >= 0:
            here = reached == position
            left = _goes_left(node, columns[node.column][here])
            reached[here] = np.where(left, node.left, node.right)
    return np.array([node.label for node in nodes])[reached]


def _goes_left(node: Node, values: Floats | Mask) -> Mask:
    return ~(values > node.threshold) if node.missing_left else values <= node.threshold


def _histogram(rows: _Rows, n_classes: int) -> tuple[Floats, _Rows]:
    """Classes × the bins that these rows fill, and the rows with those bins alone."""
    size = len(rows.bins)
    cells, weights = (rows.cells + rows.labels * size).ravel(), np.empty(rows.cells.shape)
    weights[:] = rows.weights
    counts = np.bincount(cells, weights.ravel(), n_classes * size).reshape(n_classes, size)
    filled = (counts.sum(axis=0) > 0).nonzero()[0]
    renumbered = np.empty(size, dtype=np.int32)
    renumbered[filled] = np.arange(len(filled))
    narrowed = _Rows(renumbered.take(rows.cells), rows.bins[filled], rows.labels, rows.weights)
    return counts.take(filled, axis=1), narrowed


def _gini(counts: Floats) -> tuple[Floats, Floats]:
    """The weight and the impurity of each column of a table of classes × nodes."""
    n = counts.sum(axis=0)
    return n, 1 - np.einsum("ij,ij->j", counts, counts) / (n * n)


class _ColumnOrder:
    """The random order, new at each node, in which columns win ties: scikit-learn's own."""

    def __init__(self, n_columns: int, seed: int) -> None:
        self._columns, self._draws = list(range(n_columns)), _xorshift(_first_state(seed))

    def next(self, constant: list[bool]) -> dict[int, int]:
        """The place of each column that varies, by a Fisher-Yates shuffle."""
        columns, start, end = self._columns, 0, len(self._columns)
        places: dict[int, int] = {}
        while start < end:
            at = start + next(self._draws) % (end - start)
            if constant[columns[at]]:
                other, start = start, start + 1
            else:
                places[columns[at]] = len(places)
                other = end = end - 1
            columns[at], columns[other] = columns[other], columns[at]
        return places


@lru_cache(maxsize=1)
def _first_state(seed: int) -> int:
    return int(np.random.RandomState(seed).randint(2**31 - 1)) or 1


def _xorshift(state: int) -> Iterator[int]:
    """Marsaglia's (2003) generator of 32 bits, of which 31 are kept."""
    while True:
        state ^= state << 13 & 0xFFFFFFFF
        state ^= state >> 17
        state ^= state << 5 & 0xFFFFFFFF
        yield state & 0x7FFFFFFF
