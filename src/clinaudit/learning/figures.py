"""Turns the folds' scores into a study's estimates and tests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinaudit.learning.cohort import Cohort
from clinaudit.learning.design import Design
from clinaudit.learning.reasoning import ROBUSTNESS_FOLDS, Summary, robustness
from clinaudit.learning.trials import Trial
from clinaudit.metrics.registry import Floats, performance, relative
from clinaudit.results import Json
from clinaudit.rules.similarity.grid import MEASURES, Grid
from clinaudit.stats import Estimate
from clinaudit.stats.nadeau_bengio import corrected_mean, corrected_t_test

_UNDEFINED = {
    "precision": "an outcome is never predicted",
    "mcc": "the model gives everyone the same outcome",
}
_NEVER_RIGHT = "the protocol is never right about such an outcome"
_NO_CELLS = "no test patient qualifies, or the rules test no feature that varies"


@dataclass(frozen=True)
class _Scores:
    """One measure's value in each fold, for each model: folds × models.

    ``cases`` is how many patients stand behind it, and ``reason`` why it could be undefined.
    """

    values: Floats
    cases: int
    reason: str
    lowest: float = 0

    def mean(self, model: int, design: Design) -> Estimate:
        values, bounds = self.values[:, model], (self.lowest, 1)
        ratio = design.test_over_train
        return corrected_mean(values, ratio, self.reason, bounds=bounds, cases=self.cases)

    def test(self, model: int, design: Design) -> Json:
        gaps = self.values[:, model] - self.values[:, 0]
        return corrected_t_test(gaps, design.test_over_train, self.reason)._asdict()


def _each(scores: Mapping[str, Any], method: Any, model: int, design: Design) -> Json:
    """``method`` of every measure in nested dictionaries."""
    return {
        key: method(x, model, design) if isinstance(x, _Scores) else _each(x, method, model, design)
        for key, x in scores.items()
    }


def alpha_figures(trials: Sequence[Trial], cohort: Cohort, design: Design) -> list[Json]:
    counts, areas = np.array([x.counts for x in trials]), np.array([x.areas for x in trials])
    classes = cohort.verdicts.classes
    overall = _measures(counts, areas, cohort, classes.positive)
    by_class = {
        name: _measures(counts, areas, cohort, code)
        for code, name in enumerate(classes.names if classes.positive is None else ())
    }
    entries = []
    for index, (alpha, total) in enumerate(zip(design.alphas, counts.sum(axis=0), strict=True)):
        entries.append(
            {
                "alpha": alpha,
                **_each(overall, _Scores.mean, index, design),
                "by_class": _each(by_class, _Scores.mean, index, design),
                "changes": _changes(total / design.repeats),
                "counts": _count_rows(total),
                "tests": _each(overall, _Scores.test, index, design) if index else None,
            }
        )
    return entries


def _measures(counts: Floats, areas: Floats, cohort: Cohort, positive: int | None) -> Json:
    """Scores for one class against the rest or, without one, averaged over the classes."""
    truth, said, right = cohort.verdicts.truth, cohort.verdicts.said, cohort.verdicts.right
    codes = range(len(cohort.labels)) if positive is None else [positive]
    # Rows × classes that stand behind a measure; the fewest patients of any class count.
    case = truth[:, None] == np.array(codes)
    cleared = ~case & (said[:, None] != np.array(codes)) & (said[:, None] >= 0)

    def fewest(*masks: NDArray[np.bool_]) -> int:
        return min(cohort.count_patients(rows) for mask in masks for rows in mask.T)

    found = performance(counts.sum(axis=-2), positive)
    found["roc_auc"] = areas[..., list(codes)].mean(axis=-1)
    cases = {"accuracy": cohort.count_patients(), "sensitivity": fewest(case)}
    cases["specificity"], rarest = fewest(~case), fewest(case, ~case)
    kept = relative(counts[..., :-1, :], positive)
    behind = {"accuracy": right[:, None], "sensitivity": case & right[:, None]}
    behind["specificity"] = cleared
    if positive is not None and len(cohort.labels) > 2:
        del kept["accuracy"], found["accuracy"], found["balanced_accuracy"], found["mcc"]
    return {
        "performance": {
            key: _Scores(x, cases.get(key, rarest), _UNDEFINED.get(key, ""), -(key == "mcc"))
            for key, x in found.items()
        },
        "relative": {key: _Scores(x, fewest(behind[key]), _NEVER_RIGHT) for key, x in kept.items()},
    }


def _changes(counts: Floats) -> Json:
    """From counts shaped truth × protocol × prediction."""
    hits, rows = np.einsum("iji->ij", counts), counts.sum(axis=-1)
    right = np.eye(len(rows), len(rows) + 1, dtype=bool)
    silent = np.broadcast_to(np.arange(len(rows) + 1) == len(rows), rows.shape)
    groups = {
        ("kept", "newly_wrong"): right,
        ("fixed", "still_wrong"): ~right & ~silent,
        ("uncovered_right", "uncovered_wrong"): silent,
    }
    changes: dict[str, float] = {}
    for (hit, miss), cells in groups.items():
        changes |= {hit: hits[cells].sum(), miss: (rows - hits)[cells].sum()}
    return {key: round(float(value), 9) for key, value in changes.items()}


def _count_rows(counts: Floats) -> Json:
    k = len(counts)
    rows = [[p if p < k else -1, t, m, int(counts[t, p, m])] for t, p, m in np.argwhere(counts)]
    return {"columns": ["protocol", "truth", "prediction", "n"], "rows": rows}


def explanation_figures(trials: Sequence[Trial], cohort: Cohort, design: Design) -> list[Json]:
    entries = []
    for index, leaves in enumerate(design.leaves):
        pairs = [trial.summaries[index] for trial in trials]
        scores = _summary_scores(pairs, cohort)
        tests = _each(scores, _Scores.test, 1, design)
        scores["robustness"] = _robustness_scores(pairs[:ROBUSTNESS_FOLDS], cohort)
        entries.append(
            {
                "leaves": leaves,
                "data_driven": _each(scores, _Scores.mean, 0, design),
                "integrated": _each(scores, _Scores.mean, 1, design),
                "tests": tests,
            }
        )
    return entries


def _robustness_scores(pairs: Sequence[tuple[Summary, Summary]], cohort: Cohort) -> _Scores:
    sides = [[pair[side].regions for pair in pairs] for side in (0, 1)]
    grid = Grid([cohort.rules, *(tree.rules for side in sides for tree in side)], cohort.columns)
    alike = np.column_stack([robustness(side, grid) for side in sides])
    # Each tree is on both sides of the pairs, so it moves their mean twice as far as its own.
    return _Scores(2 * alike - alike.mean(axis=0), 0, _NO_CELLS)


def _summary_scores(pairs: Sequence[tuple[Summary, Summary]], cohort: Cohort) -> Json:
    def gathered(field: str) -> Floats:
        return np.array([[getattr(summary, field) for summary in pair] for pair in pairs])

    def similarities(field: str, cases: int) -> Json:
        values = gathered(field)
        return {name: _Scores(values[..., i], cases, _NO_CELLS) for i, name in enumerate(MEASURES)}

    verdicts, everyone = cohort.verdicts, cohort.count_patients()
    covered, right = (cohort.count_patients(x) for x in (verdicts.said >= 0, verdicts.right))
    confusion = gathered("confusion")
    by_class = [performance(confusion, code)["f1"] for code in range(len(cohort.labels))]
    # An outcome that neither the model nor its rules give has no F1, and is left out.
    f1 = np.nanmean(by_class, axis=0) if verdicts.classes.positive is None else by_class[1]
    return {
        "fidelity": _Scores(performance(confusion, None)["accuracy"], everyone, ""),
        "fidelity_f1": _Scores(f1, everyone, "neither the model nor its rules flag anyone"),
        "similarity": similarities("similarity", covered),
        "similarity_all_right": similarities("similarity_all_right", right),
        "chance": _Scores(gathered("chance"), covered, _NO_CELLS),
        "outcome_agreement": _Scores(gathered("outcome_agreement"), covered, _NO_CELLS),
    }
