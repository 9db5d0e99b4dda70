"""Turns the folds' scores into a study's estimates and tests."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from clinaudit._typing import Floats
from clinaudit.learning.cohort import Cohort
from clinaudit.learning.cross_validation import FoldResult
from clinaudit.learning.design import Design
from clinaudit.learning.surrogates import ROBUSTNESS_FOLDS, SurrogatePair, robustness
from clinaudit.metrics import Decisions, Metric, all_metrics, performance, table_value
from clinaudit.metrics.estimates import change_masks
from clinaudit.results.study import (
    AlphaFigures,
    Figure,
    FoldTest,
    LeavesFigures,
    StudyMetrics,
    SurrogateFigures,
)
from clinaudit.rules.similarity.grid import MEASURES, Grid
from clinaudit.stats import Estimate
from clinaudit.stats.nadeau_bengio import corrected_mean, corrected_t_test

_NO_CELLS = "no test patient qualifies, or the rules test no feature that varies"


@dataclass(frozen=True)
class _Scores:
    """One measure's value in each fold, for each model: folds × models.

    ``cases`` is how many patients stand behind it, and ``reason`` why it could be undefined.
    It is ``weighted`` if it allows for censoring.
    """

    values: Floats
    cases: int
    reason: str = _NO_CELLS
    bounds: tuple[float, float] = (0, 1)
    weighted: bool = False


def _mean(design: Design, model: int, scores: _Scores) -> Estimate:
    values, ratio = scores.values[:, model], design.test_over_train
    mean = corrected_mean(values, ratio, scores.reason, bounds=scores.bounds, cases=scores.cases)
    return mean | {"weighted": True} if scores.weighted else mean


def _test(design: Design, model: int, scores: _Scores) -> FoldTest:
    """A model against the first, at α = 0. They share their folds, so the test is paired."""
    differences = scores.values[:, model] - scores.values[:, 0]
    difference, t, p = corrected_t_test(differences, design.test_over_train, scores.reason)
    return {"difference": difference, "t": t, "p": p}


def alpha_figures(
    folds: Sequence[FoldResult], cohort: Cohort, design: Design
) -> list[AlphaFigures]:
    """For each α: every metric, its test against α = 0, and what became of the patients."""
    counts, aucs = np.array([x.counts for x in folds]), np.array([x.aucs for x in folds])
    classes, weighted = cohort.classes, np.array([x.weighted for x in folds])
    overall = _metric_scores(weighted, aucs, cohort, classes.positive)
    by_class = {
        name: _metric_scores(weighted, aucs, cohort, code)
        for code, name in enumerate(classes.names if classes.positive is None else ())
    }
    entries = []
    for index, (alpha, table) in enumerate(zip(design.alphas, counts.sum(axis=0), strict=True)):
        (truth, protocol, prediction), n = np.nonzero(table), table[table > 0].astype(int)
        protocol[protocol == len(table)] = -1
        masks = change_masks(protocol, truth, prediction)
        rows = np.column_stack([protocol, truth, prediction, n]).tolist()
        mean = partial(_mean, design, index)
        entry: AlphaFigures = {
            "alpha": alpha,
            **_by_family(overall, mean),
            "by_class": {name: _by_family(scores, mean) for name, scores in by_class.items()},
            "changes": {key: round(n[x].sum() / design.repeats, 9) for key, x in masks.items()},
            "counts": {"columns": ["protocol", "truth", "prediction", "n"], "rows": rows},
            "tests": _by_family(overall, partial(_test, design, index)) if index else None,
        }
        entries.append(entry)
    return entries


def _metric_scores(
    counts: Floats, aucs: Floats, cohort: Cohort, positive: int | None
) -> dict[Metric, _Scores]:
    """Scores for one class against the rest or, without one, averaged over the classes."""
    classes, scores = len(cohort.labels), {}
    # Denominators do not depend on the predictions, so the truth stands in for those.
    rows = Decisions(cohort.truth, cohort.protocol, cohort.truth, classes, positive)
    for metric in all_metrics():
        if positive is not None and classes > 2 and not metric.by_class:
            continue
        if metric.key == "roc_auc":
            values = aucs.mean(axis=-1) if positive is None else aucs[..., positive]
        else:
            values = table_value(metric, counts, positive)
        cases = min(map(cohort.count_patients, metric.denominators(rows)))
        reason, weighted = metric.why_undefined(positive), cohort.weights is not None
        scores[metric] = _Scores(values, cases, reason, metric.bounds, weighted)
    return scores


def _by_family(
    scores: Mapping[Metric, _Scores], summarise: Callable[[_Scores], Figure]
) -> StudyMetrics[Figure]:
    figures: StudyMetrics[Figure] = {"performance": {}, "relative": {}}
    for metric, values in scores.items():
        figures[metric.family][metric.key] = summarise(values)
    return figures


def explanation_figures(
    folds: Sequence[FoldResult], cohort: Cohort, design: Design
) -> list[LeavesFigures]:
    """For each size of rule set: both models' figures, and the tests of their differences."""
    entries = []
    for index, leaves in enumerate(design.leaves):
        pairs = [fold.surrogates[index] for fold in folds]
        stability = _robustness_scores(pairs[:ROBUSTNESS_FOLDS], cohort)
        plain, weighted = (_surrogates(pairs, cohort, partial(_mean, design, i)) for i in (0, 1))
        plain["robustness"], weighted["robustness"] = (_mean(design, i, stability) for i in (0, 1))
        tests = _surrogates(pairs, cohort, partial(_test, design, 1))
        entries.append(
            LeavesFigures(leaves=leaves, data_driven=plain, integrated=weighted, tests=tests)
        )
    return entries


def _robustness_scores(pairs: Sequence[SurrogatePair], cohort: Cohort) -> _Scores:
    sides = [[pair[side].regions for pair in pairs] for side in (0, 1)]
    grid = Grid([cohort.rules, *(tree.rules for side in sides for tree in side)], cohort.columns)
    by_tree = np.column_stack([robustness(side, grid) for side in sides])
    # Each tree is on both sides of the pairs, so it moves their mean twice as far as its own.
    return _Scores(2 * by_tree - by_tree.mean(axis=0), 0)


def _surrogates(
    pairs: Sequence[SurrogatePair], cohort: Cohort, summarise: Callable[[_Scores], Figure]
) -> SurrogateFigures[Figure]:
    def across_folds(field: str) -> Floats:
        return np.array([[getattr(scores, field) for scores in pair] for pair in pairs])

    def similarities(field: str, cases: int) -> dict[str, Figure]:
        values = across_folds(field)
        return {name: summarise(_Scores(values[..., i], cases)) for i, name in enumerate(MEASURES)}

    everyone, confusion = cohort.count_patients(), across_folds("confusion")
    covered, right = map(cohort.count_patients, (cohort.protocol >= 0, cohort.right))
    by_class = [performance(confusion, code) for code in range(len(cohort.labels))]
    f1s = [metrics["f1"] for metrics in by_class]
    # An outcome that neither the model nor its rules give has no F1, and is left out.
    f1 = np.nanmean(f1s, axis=0) if cohort.classes.positive is None else f1s[1]
    no_flags = "neither the model nor its rules flag anyone"
    return {
        "fidelity": summarise(_Scores(by_class[0]["accuracy"], everyone)),
        "fidelity_f1": summarise(_Scores(f1, everyone, no_flags)),
        "similarity": similarities("similarity", covered),
        "similarity_all_right": similarities("similarity_all_right", right),
        "chance": summarise(_Scores(across_folds("chance"), covered)),
        "outcome_agreement": summarise(_Scores(across_folds("outcome_agreement"), covered)),
    }
