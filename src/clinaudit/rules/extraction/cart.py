"""CART (Breiman et al. 1984), grown best first, for the many refits of one table.

An audit grows 151 trees for each model. Here the columns are sorted once for all of them, and a
split costs one histogram, that of its smaller side. The trees are those of scikit-learn's
`DecisionTreeClassifier`, ties included, so that a stored result is reproduced and the tests can
compare the two node by node.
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
class _Histogram:
    """``counts`` (classes × bins) of the ``bins`` that a node's rows fill."""

    bins: Codes
    counts: Floats

    @classmethod
    def of(cls, bins: Codes, counts: Floats) -> _Histogram:
        filled = (counts.sum(axis=0) > 0).nonzero()[0]
        return cls(bins.take(filled), counts.take(filled, axis=1))


@dataclass(order=True)
class _Candidate:
    """A leaf's best split, if it has one. The lowest ``loss`` is made first."""

    loss: float
    node: int = field(compare=False)
    rows: Codes = field(compare=False)
    histogram: _Histogram | None = field(compare=False)
    split: tuple[int, float, bool] | None = field(default=None, compare=False)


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
        self._cells, self._value = np.column_stack(cells), np.concatenate(values, dtype=float)
        self._starts = np.cumsum([0, *map(len, values)])

    def grow(
        self, labels: ArrayLike, leaves: int, weights: ArrayLike | None = None, seed: int = 0
    ) -> list[Node]:
        """The nodes in the order in which they were made. Rows of weight 0 are left out."""
        codes = np.asarray(labels, dtype=np.intp)
        weight = np.ones(len(codes)) if weights is None else np.asarray(weights, dtype=float)
        n_classes, whole, size = int(codes.max()) + 1, weight.sum(), len(self._value)
        subtracts_exactly = bool((weight == weight.round()).all())
        ties = _ColumnOrder(self._cells.shape[1], seed)
        nodes: list[Node] = []
        frontier: list[_Candidate] = []

        def count(rows: Codes) -> Floats:
            cells = self._cells.take(rows, axis=0) + size * codes[rows, None]
            each = weight[rows].repeat(cells.shape[1])
            counts = np.bincount(cells.ravel(), each, n_classes * size)
            return np.asarray(counts, dtype=float).reshape(n_classes, size)

        def divide(parent: _Histogram, sides: list[Codes]) -> list[_Histogram]:
            smaller = int(len(sides[1]) < len(sides[0]))
            counts = [count(sides[smaller]).take(parent.bins, axis=1)] * 2
            counts[1 - smaller] = (
                parent.counts - counts[smaller]
                if subtracts_exactly
                else count(sides[1 - smaller]).take(parent.bins, axis=1)
            )
            return [_Histogram.of(parent.bins, x) for x in counts]

        def add(rows: Codes, histogram: _Histogram | None) -> None:
            totals = np.asarray(np.bincount(codes[rows], weight[rows], n_classes), dtype=float)
            candidate = _Candidate(0.0, len(nodes), rows, histogram)
            if histogram and np.count_nonzero(totals) > 1:
                self._search(candidate, histogram, totals, whole, ties)
            heapq.heappush(frontier, candidate)
            nodes.append(Node(int(totals.argmax())))

        everyone = (weight > 0).nonzero()[0]
        add(everyone, _Histogram.of(np.arange(size), count(everyone)))
        while frontier and len(nodes) < 2 * leaves - 1:
            best = heapq.heappop(frontier)
            if best.split is None or best.histogram is None:
                continue
            node = nodes[best.node]
            node.left, node.right = len(nodes), len(nodes) + 1
            node.column, node.threshold, node.missing_left = best.split
            left = _goes_left(node, self._value[self._cells[best.rows, node.column]])
            sides = [best.rows[left], best.rows[~left]]
            is_last = len(nodes) + 2 >= 2 * leaves - 1
            histograms = [None, None] if is_last else divide(best.histogram, sides)
            for rows, histogram in zip(sides, histograms, strict=True):
                add(rows, histogram)
        return nodes

    def _search(
        self, leaf: _Candidate, filled: _Histogram, totals: Floats, whole: float, ties: _ColumnOrder
    ) -> None:
        """Give a leaf the split that lowers the Gini impurity most, if any column varies in it."""
        (n,), (before,) = (x.tolist() for x in _gini(totals[:, None]))
        if before <= _EPSILON:
            return
        bins, counts = filled.bins, filled.counts
        ends = bins.searchsorted(self._starts)
        first, last = ends[:-1], ends[1:] - 1
        order = ties.next((last == first).tolist())
        if not order:
            return
        # Every column's bins add up to the totals, so one running sum serves for all columns.
        left = counts.copy()
        left[:, first[1:]] -= totals[:, None]
        left.cumsum(axis=1, out=left)
        # A cut lies after each bin, with missing values on the right. Then they are tried left.
        gaps = np.isnan(self._value[bins[last]])
        again = np.empty(0, dtype=np.intp)
        if gaps.any():
            column = np.arange(len(last)).repeat(ends[1:] - first)
            again = (gaps[column[:-2]] & (column[:-2] == column[2:])).nonzero()[0]
            left = np.hstack([left, left.take(again, 1) + counts.take(last[column[again]], 1)])
        with np.errstate(divide="ignore", invalid="ignore"):
            (n_left, in_left), (n_right, in_right) = _gini(left), _gini(totals[:, None] - left)
            impurity = n_left * in_left + n_right * in_right
        impurity[last] = np.inf
        tied = (impurity == np.fmin.reduce(impurity)).nonzero()[0].tolist()
        cuts = [at if at < len(bins) else again[at - len(bins)] for at in tied]
        columns = last.searchsorted(cuts).tolist()
        best, cut, chosen = min(zip(tied, cuts, columns, strict=True), key=lambda x: order[x[2]])

        below, above = self._value[bins[cut : cut + 2]]
        threshold = np.inf if np.isnan(above) else (below + above) / 2
        missing_left = best != cut
        if not gaps[chosen]:  # A missing value that is met later goes with the most rows.
            n_below = np.count_nonzero(self._cells[leaf.rows, chosen] <= bins[cut])
            missing_left = 2 * n_below > len(leaf.rows)
        gain = before - n_right[best] / n * in_right[best] - n_left[best] / n * in_left[best]
        if n / whole * gain + _EPSILON >= 0:
            leaf.loss, leaf.split = (
                -n / whole * gain,
                (chosen, float(threshold), bool(missing_left)),
            )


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


def _gini(counts: Floats) -> tuple[Floats, Floats]:
    """The weight and the impurity of each column of a table of classes × nodes."""
    if len(counts) == 2:  # The usual case, in half the time.
        n, squares = counts[0] + counts[1], counts[0] * counts[0]
        squares += counts[1] * counts[1]
    else:
        n, squares = counts.sum(axis=0), np.einsum("ij,ij->j", counts, counts)
    squares /= n * n
    return n, np.subtract(1, squares, out=squares)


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
