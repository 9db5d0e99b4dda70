"""Summarises a fold's models as rules, and compares those with the protocol and each other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from clinaudit._typing import Array, Codes, Floats
from clinaudit.learning.cohort import Cohort
from clinaudit.learning.design import Design
from clinaudit.learning.folds import Fold
from clinaudit.metrics import count_table, ratio
from clinaudit.predictors.encoding import Encoding
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.explanations import Explanations, explain
from clinaudit.rules.extraction.trees import Surrogates
from clinaudit.rules.similarity.grid import Comparison, Grid

# Robustness is taken on at most this many rows, a seeded sample, and on the first folds' trees.
ROBUSTNESS_ROWS, ROBUSTNESS_FOLDS = 10_000, 100


class SurrogateScores(NamedTuple):
    """One model's rules of one size, scored on the test rows; NaN where no row qualifies.

    ``confusion`` is the model's prediction × the rules'. The similarities hold the four measures.
    ``regions`` explains the rows on which robustness is taken.
    """

    confusion: Floats
    similarity: Floats
    similarity_all_right: Floats
    chance: Floats
    outcome_agreement: Floats
    regions: Explanations


# The model at α = 0, then the one at the integrated α.
SurrogatePair = tuple[SurrogateScores, SurrogateScores]


class SurrogateScorer:
    """Fits trees that imitate a fold's two models, and sets their rules beside the protocol's."""

    def __init__(self, cohort: Cohort, design: Design) -> None:
        self._cohort, self._sizes = cohort, design.leaves
        self._protocol = explain(cohort.rules, cohort.columns)
        shuffled = np.random.default_rng(design.seed).permutation(cohort.columns.n)
        self._sample = shuffled[:ROBUSTNESS_ROWS]

    def score(
        self, fold: Fold, encoding: Encoding, predictions: Sequence[Codes]
    ) -> list[SurrogatePair]:
        """For each size, the scores of both models, given their ``predictions`` on every row."""
        if not self._sizes:
            return []
        cohort, k = self._cohort, len(self._cohort.labels)
        columns = _imputed(cohort.columns, encoding)
        surrogates, trained = Surrogates(columns, cohort.features.used), np.ones(columns.n)
        trained[fold.test] = 0
        names = [str(code) for code in range(k)]
        trees = [
            surrogates.extract_sizes(
                pd.Categorical.from_codes(x, names), self._sizes, weights=trained, seed=fold.seed
            )
            for x in predictions
        ]
        covered = fold.test[self._protocol.covered[fold.test]]
        protocol, decided = self._protocol.take(covered), cohort.protocol[covered]
        truth = cohort.truth[covered]
        all_right = np.all(
            [truth == x for x in (decided, *(x[covered] for x in predictions))], axis=0
        )

        def score_tree(tree: Explanations, prediction: Codes, grid: Grid) -> SurrogateScores:
            imitated = np.array(tree.rules.outcomes, dtype=int)[tree.decisions.outcome]
            scores = Comparison(grid, protocol, tree.take(covered)).by_row()
            # Dealt out at random, the two vectors are independent, so their means suffice.
            a, b = (_mean(grid.vectors(x)[x.region]) for x in (protocol, tree.take(covered)))
            return SurrogateScores(
                count_table(prediction[fold.test], imitated[fold.test], classes=k),
                _mean(scores),
                _mean(scores[all_right]),
                _mean(a * b + (1 - a) * (1 - b)),
                _mean(imitated[covered] == decided),
                _compact(tree, self._sample),
            )

        pairs = []
        for both in zip(*trees, strict=True):
            grid = Grid([cohort.rules, *both], cohort.columns)
            plain, weighted = (
                score_tree(explain(tree, columns), prediction, grid)
                for tree, prediction in zip(both, predictions, strict=True)
            )
            pairs.append((plain, weighted))
        return pairs


def _imputed(columns: Columns, encoding: Encoding) -> Columns:
    """Every row as the model sees it, but unscaled. Derived features follow from these values."""
    values = {name: columns.values(name) for name in encoding.columns}
    for name, column in encoding.columns.items():
        if "median" in column:
            values[name] = np.where(np.isnan(values[name]), column["median"], values[name])
    return columns.supposing(values, np.arange(columns.n))


def _mean(values: Array) -> Floats:
    return ratio(values.sum(axis=0), len(values))


def _compact(tree: Explanations, rows: Codes) -> Explanations:
    """Only the regions of these rows, a byte each: thousands of trees are kept to the end."""
    nothing = tree.take(rows[:0])
    return replace(nothing, region=tree.region[rows].astype(np.uint8))


def robustness(trees: Sequence[Explanations], grid: Grid) -> Floats:
    """For each tree, its mean XNOR with all the trees, itself included, over the same rows.

    Where a share p of the trees allow a cell, one that allows it agrees with p of them, and one
    that does not with 1 − p. So no pair is ever visited.
    """
    vectors = [grid.vectors(tree) for tree in trees]
    starts = np.cumsum([0, *map(len, vectors)])
    chosen = np.column_stack([tree.region + at for tree, at in zip(trees, starts, strict=False)])
    rows, cells = len(chosen), np.vstack(vectors).astype(float)
    entries = (np.ones(chosen.size), chosen.ravel(), np.arange(rows + 1) * len(trees))
    members = sparse.csr_array(entries, shape=(rows, len(cells)))
    allowed = (members.T @ members) @ cells / len(trees)  # p, summed over each region's rows
    agreeing = np.where(cells, allowed, members.sum(axis=0)[:, None] - allowed).sum(axis=1)
    return ratio(np.add.reduceat(agreeing, starts[:-1]), rows * grid.size)
