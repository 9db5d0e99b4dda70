"""Trains and tests the models of some folds. This is the task that workers run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from clinaudit._typing import Codes, Floats
from clinaudit.learning.alpha import sample_weights
from clinaudit.learning.cohort import Cohort
from clinaudit.learning.design import Design
from clinaudit.learning.folds import Fold
from clinaudit.learning.learners import fit_models
from clinaudit.learning.surrogates import SurrogatePair, SurrogateScorer
from clinaudit.learning.training import MAX_CELLS, Hyperparameters, TrainingSet
from clinaudit.metrics import count_table
from clinaudit.predictors.dense import likeliest, probabilities
from clinaudit.predictors.encoding import MAX_CATEGORIES, Encoding

# Folds in one task. On a CPU, larger blocks of networks are no faster.
_TOGETHER, _ONE_BY_ONE = 25, 2


class FoldResult(NamedTuple):
    """What one fold's test rows showed.

    ``counts`` is α × truth × protocol × prediction, with abstention as the protocol's last entry.
    ``weighted`` is the same as sums of the rows' weights for censoring, where they have any.
    ``aucs`` is α × classes of ROC AUC. ``surrogates`` has, for each number of leaves, the
    data-driven model's and the integrated model's.
    """

    counts: Floats
    weighted: Floats
    aucs: Floats
    surrogates: list[SurrogatePair]


def make_blocks(folds: list[Fold], cohort: Cohort, design: Design) -> list[list[Fold]]:
    """Folds in tasks that fit memory. The cuts never depend on how the tasks are run."""
    size = _TOGETHER if isinstance(design.learner, Hyperparameters) else _ONE_BY_ONE
    size = size if design.device == "cpu" else len(folds)
    width = len(design.alphas) + sum(
        min(column.nunique(), MAX_CATEGORIES) if column.dtype == "category" else 1
        for _, column in cohort.clean.items()
    )
    size = max(1, min(size, MAX_CELLS // (len(cohort.clean) * width)))
    return [folds[start : start + size] for start in range(0, len(folds), size)]


def evaluate_folds(cohort: Cohort, design: Design, folds: Sequence[Fold]) -> list[FoldResult]:
    """Train a model at every α on each fold's training rows, and score it on the test rows."""
    # Sums split over threads round differently, and workers differ in how many they have.
    with threadpool_limits(1, "blas"):
        weights, scorer = (
            sample_weights(design.alphas, cohort.right, cohort.weights),
            SurrogateScorer(cohort, design),
        )
        encodings, sets, results = [], [], []
        for fold in folds:
            train = fold.train(len(cohort.clean))
            rows = cohort.clean.iloc[train]
            encodings.append(Encoding.learn(rows))
            inputs = encodings[-1].inputs(rows)
            sets.append(TrainingSet(inputs, cohort.truth[train], weights[:, train], fold.seed))
        fitted = fit_models(design.learner, sets, len(cohort.labels), design.device)
        compared = (0, design.alphas.index(design.integrated))
        for fold, encoding, models in zip(folds, encodings, fitted, strict=True):
            inputs = encoding.inputs(cohort.clean)
            risks = np.array([probabilities(model, inputs[fold.test]) for model in models])
            predictions = [
                likeliest(probabilities(models[i], inputs), design.threshold) for i in compared
            ]
            truth, protocol = cohort.truth[fold.test], cohort.protocol[fold.test]
            own = None if cohort.weights is None else cohort.weights[fold.test]
            counts = _count(risks, truth, protocol, design.threshold, None)
            sums = counts if own is None else _count(risks, truth, protocol, design.threshold, own)
            pairs = scorer.score(fold, encoding, predictions)
            results.append(FoldResult(counts, sums, _aucs(risks, truth, own), pairs))
        return results


def _count(
    risks: Floats, truth: Codes, protocol: Codes, threshold: float | None, weights: Floats | None
) -> Floats:
    """Counts, or sums of weights, from risks shaped α × rows × classes."""
    k = risks.shape[2]
    counts = [
        count_table(
            truth, protocol % (k + 1), likeliest(x, threshold), classes=k + 1, weights=weights
        )
        for x in risks
    ]
    return np.array(counts)[:, :k, :, :k]


def _aucs(risks: Floats, truth: Codes, weights: Floats | None) -> Floats:
    """Each class's ROC AUC at each α. Only an outcome of two classes can have weights."""
    if weights is not None:
        areas = [roc_auc_score(truth, x[:, 1], sample_weight=weights) for x in risks]
        return np.column_stack([areas, areas])
    cases = truth[:, None] == np.arange(risks.shape[2])
    n = cases.sum(axis=0)
    # The AUC is Mann and Whitney's U over the number of pairs of a case and a non-case.
    pairs_won = (rankdata(risks, axis=1) * cases).sum(axis=1) - n * (n + 1) / 2
    return pairs_won / (n * (len(truth) - n))
