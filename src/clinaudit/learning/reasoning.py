"""Summarises a fold's models as rules, and compares those with the protocol and each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from clinaudit.learning.cohort import Cohort
from clinaudit.learning.design import Design
from clinaudit.learning.folds import Fold
from clinaudit.metrics.registry import Floats, count_table, ratio
from clinaudit.predictors.encoding import Encoding
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.explanations import Explanations, explain
from clinaudit.rules.extraction.trees import Surrogates
from clinaudit.rules.similarity.grid import Comparison, Grid

Codes = NDArray[np.intp]

# Robustness is taken on at most this many rows, a seeded sample, and on the first folds' trees.
ROBUSTNESS_ROWS, ROBUSTNESS_FOLDS = 10_000, 100


class Summary(NamedTuple):
    """One model's rules of one size, scored on the test rows; NaN where no row qualifies.

    ``confusion`` is the model's answer × the rules'. The similarities hold the four measures.
    ``regions`` explains the rows on which robustness is taken.
    """

    confusion: Floats
    similarity: Floats
    similarity_all_right: Floats
    chance: Floats
    outcome_agreement: Floats
    regions: Explanations


class Reasoner:
    def __init__(self, cohort: Cohort, design: Design) -> None:
        self._cohort, self._sizes = cohort, design.leaves
        self._protocol = explain(cohort.rules, cohort.columns)
        shuffled = np.random.default_rng(design.seed).permutation(cohort.columns.n)
        self._sample = shuffled[:ROBUSTNESS_ROWS]

    def summarise(
        self, fold: Fold, encoding: Encoding, answers: Sequence[Codes]
    ) -> list[tuple[Summary, Summary]]:
        """For each size, a summary of both models, given their ``answers`` on every row."""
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
            for x in answers
        ]
        covered = fold.test[self._protocol.covered[fold.test]]
        protocol, said = self._protocol.take(covered), cohort.verdicts.said[covered]
        truth = cohort.verdicts.truth[covered]
        all_right = np.all([truth == x for x in (said, *(x[covered] for x in answers))], axis=0)

        def score(tree: Explanations, answer: Codes, grid: Grid) -> Summary:
            told = np.array(tree.rules.outcomes, dtype=int)[tree.decisions.outcome]
            scores = Comparison(grid, protocol, tree.take(covered)).by_row()
            # Dealt out at random, the two vectors are independent, so their means suffice.
            a, b = (_mean(grid.vectors(x)[x.region]) for x in (protocol, tree.take(covered)))
            return Summary(
                count_table(answer[fold.test], told[fold.test], classes=k),
                _mean(scores),
                _mean(scores[all_right]),
                _mean(a * b + (1 - a) * (1 - b)),
                _mean(told[covered] == said),
                _compact(tree, self._sample),
            )

        pairs = []
        for both in zip(*trees, strict=True):
            grid = Grid([cohort.rules, *both], cohort.columns)
            plain, weighted = (explain(tree, columns) for tree in both)
            pairs.append((score(plain, answers[0], grid), score(weighted, answers[1], grid)))
        return pairs


def _imputed(columns: Columns, encoding: Encoding) -> Columns:
    """Every row as the model sees it, but unscaled. Derived features follow from these values."""
    values = {name: columns.values(name) for name in encoding.columns}
    for name, about in encoding.columns.items():
        if "median" in about:
            values[name] = np.where(np.isnan(values[name]), about["median"], values[name])
    return columns.supposing(values, np.arange(columns.n))


def _mean(values: NDArray[np.generic]) -> Floats:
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
    marks = (np.ones(chosen.size), chosen.ravel(), np.arange(rows + 1) * len(trees))
    members = sparse.csr_array(marks, shape=(rows, len(cells)))
    allowed = (members.T @ members) @ cells / len(trees)  # p, summed over each region's rows
    agreeing = np.where(cells, allowed, members.sum(axis=0)[:, None] - allowed).sum(axis=1)
    return ratio(np.add.reduceat(agreeing, starts[:-1]), rows * grid.size)
