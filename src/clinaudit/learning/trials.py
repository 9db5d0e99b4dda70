"""Trains and tests the models of some folds. This is the task that workers run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from threadpoolctl import threadpool_limits

from clinaudit.learning.alpha import sample_weights
from clinaudit.learning.cohort import Cohort
from clinaudit.learning.design import Design
from clinaudit.learning.folds import Fold
from clinaudit.learning.learners import fit_models
from clinaudit.learning.reasoning import Reasoner, Summary
from clinaudit.learning.training import MAX_CELLS, Recipe, TrainingSet
from clinaudit.metrics.registry import Floats, count_table
from clinaudit.predictors.dense import likeliest, probabilities
from clinaudit.predictors.encoding import MAX_CATEGORIES, Encoding

# Folds in one task. On a CPU, larger stacks of networks are no faster.
_STACKED, _ONE_BY_ONE = 25, 2


class Trial(NamedTuple):
    """What one fold's test rows showed.

    ``counts`` is α × truth × protocol × prediction, with abstention as the protocol's last entry.
    ``areas`` is α × classes of ROC AUC. ``summaries`` has, for each number of leaves, the
    data-driven model's and the integrated model's.
    """

    counts: Floats
    areas: Floats
    summaries: list[tuple[Summary, Summary]]


def make_blocks(folds: list[Fold], cohort: Cohort, design: Design) -> list[list[Fold]]:
    """Folds in tasks that fit memory. The cuts never depend on how the tasks are run."""
    size = _STACKED if isinstance(design.learner, Recipe) else _ONE_BY_ONE
    size = size if design.device == "cpu" else len(folds)
    width = len(design.alphas) + sum(
        min(column.nunique(), MAX_CATEGORIES) if column.dtype == "category" else 1
        for _, column in cohort.clean.items()
    )
    size = max(1, min(size, MAX_CELLS // (len(cohort.clean) * width)))
    return [folds[start : start + size] for start in range(0, len(folds), size)]


def run_trials(cohort: Cohort, design: Design, folds: Sequence[Fold]) -> list[Trial]:
    # Sums split over threads round differently, and workers differ in how many they have.
    with threadpool_limits(1, "blas"):
        verdicts, n = cohort.verdicts, len(cohort.clean)
        weights, reasoner = sample_weights(design.alphas, verdicts.right), Reasoner(cohort, design)
        encodings, sets, trials = [], [], []
        for fold in folds:
            train = fold.train(n)
            rows = cohort.clean.iloc[train]
            encodings.append(Encoding.learn(rows))
            inputs = encodings[-1].inputs(rows)
            sets.append(TrainingSet(inputs, verdicts.truth[train], weights[:, train], fold.seed))
        fitted = fit_models(design.learner, sets, len(cohort.labels), design.device)
        compared = (0, design.alphas.index(design.integrated))
        for fold, encoding, models in zip(folds, encodings, fitted, strict=True):
            inputs = encoding.inputs(cohort.clean)
            risks = np.array([probabilities(model, inputs[fold.test]) for model in models])
            answers = [likeliest(probabilities(models[i], inputs)) for i in compared]
            counts, areas = _test(risks, verdicts.truth[fold.test], verdicts.said[fold.test])
            trials.append(Trial(counts, areas, reasoner.summarise(fold, encoding, answers)))
        return trials


def _test(risks: Floats, truth: NDArray[np.intp], said: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Counts and areas from risks shaped α × rows × classes."""
    k = risks.shape[2]
    counts = [count_table(truth, said % (k + 1), likeliest(x), classes=k + 1) for x in risks]
    cases = truth[:, None] == np.arange(k)
    n = cases.sum(axis=0)
    pairs_won = (rankdata(risks, axis=1) * cases).sum(axis=1) - n * (n + 1) / 2
    return np.array(counts)[:, :k, :, :k], pairs_won / (n * (len(truth) - n))
