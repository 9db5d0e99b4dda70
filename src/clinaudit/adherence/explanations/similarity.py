"""How faithful a model's surrogate is to it, and how like the protocol's its reasons are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.explanations.differences import similarity_differences
from clinaudit.adherence.explanations.surrogates import (
    Resampling,
    Surrogate,
    extract_surrogate,
    supplied_surrogate,
)
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.labels import Classes
from clinaudit.metrics import ratio
from clinaudit.metrics.estimates import model_estimates
from clinaudit.results.audit_explanations import Explanation
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.explanations import Explanations, explain
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.ruleset import RuleSet
from clinaudit.rules.similarity.alignment import shared_view
from clinaudit.rules.similarity.grid import MEASURES, Comparison, Grid
from clinaudit.stats import Estimate, from_replicates, proportion_of, undefined
from clinaudit.stats.contingency import Cells

Measures = dict[str, Estimate]

_WEIGHTINGS = ("length", "patients")
_RECORDED = "recorded decisions have no rules to compare with"
_NOBODY = "the protocol covers nobody whom the model's rules explain"


@dataclass(frozen=True)
class ModelExplanations:
    """Each model's surrogate, or why it has none, and its figures on the sample.

    ``protocol`` is None when its decisions were recorded without rules. ``columns`` are what
    every grid is laid over.
    """

    surrogates: dict[str, Surrogate | str]
    protocol: Explanations[RuleSet] | None
    columns: Columns
    rows: Rows
    n_classes: int
    resampling: Resampling

    def rules(self, model: str) -> RuleSet | None:
        """The rules that stand for a model, if it has any."""
        surrogate = self.surrogates[model]
        return None if isinstance(surrogate, str) else surrogate.fitted.rules

    def figures(self, model: str) -> Explanation:
        """A model's rules and their fidelity, and their similarity to the protocol's."""
        surrogate, predicted = self.surrogates[model], self.rows.predictions[model]
        if isinstance(surrogate, str):
            return _unexplained(surrogate)
        rules, rule = surrogate.fitted.rules, surrogate.fitted.decisions.rule
        fidelity = self._fidelity(predicted, surrogate)
        return self._similarity(predicted, surrogate) | {
            "fidelity": fidelity["accuracy"],
            "fidelity_f1": fidelity["f1"],
            "rules": [
                {**row, "n": int((rule == i).sum())}
                for i, row in enumerate(Wording(rules).rule_rows())
            ],
            "definition": rules.to_dict(),
            "supplied": surrogate.supplied,
        }

    def difference(self, first: str, second: str) -> dict[str, Estimate]:
        """The first model's similarity to the protocol minus the second's.

        Scores from different grids cannot be compared, so each refit has one grid for all three.
        """
        a, b, protocol = self.surrogates[first], self.surrogates[second], self.protocol
        if isinstance(a, str) or isinstance(b, str):
            return dict.fromkeys(MEASURES, undefined("one of the models has no rules"))
        if protocol is None:
            return dict.fromkeys(MEASURES, undefined(_RECORDED))
        # Supplied rules may test a number for equality, which would change the others' cells.
        names = [first, second] if a.supplied or b.supplied else list(self._extracted)
        gaps = self._differences([a, b]) if a.supplied or b.supplied else self._extracted_gaps
        scored = protocol.covered & a.fitted.covered & b.fitted.covered
        return self._estimates(gaps[:, names.index(first), names.index(second)], scored, lowest=-1)

    @property
    def _extracted(self) -> dict[str, Surrogate]:
        surrogates = self.surrogates.items()
        return {k: x for k, x in surrogates if isinstance(x, Surrogate) and not x.supplied}

    @cached_property
    def _extracted_gaps(self) -> Floats:
        return self._differences(list(self._extracted.values()))

    def _differences(self, surrogates: Sequence[Surrogate]) -> Floats:
        """The fit and each refit × models × models × ``MEASURES``."""
        assert self.protocol is not None
        fits = zip(*([x.fitted, *x.refits] for x in surrogates), strict=True)
        return np.array(
            [
                similarity_differences(self.protocol, models, self.columns, weights)
                for models, weights in zip(fits, self._row_weights, strict=True)
            ]
        )

    @cached_property
    def _row_weights(self) -> list[Floats]:
        """The rows' weights in the fit, then in each refit's own resample."""
        return [np.ones(self.columns.n), *np.ascontiguousarray(self.resampling.weights)]

    def compare(self, protocol: Explanations[RuleSet], model: Explanations[RuleSet]) -> Comparison:
        """The reasons that two rule sets give for the same rows, on the sample's grid."""
        return Comparison(Grid([protocol.rules, model.rules], self.columns), protocol, model)

    def _fidelity(self, predicted: Codes, surrogate: Surrogate) -> dict[str, Estimate]:
        """The surrogate's performance, with the model's predictions in place of the truth."""
        rows = np.full(len(predicted), True) if surrogate.supplied else self.resampling.held_out
        # Where supplied rules abstain they fail to mimic the model, so they get another class.
        other = (predicted + 1) % self.n_classes
        pair = predicted[rows], np.where(surrogate.outcomes < 0, other, surrogate.outcomes)[rows]
        # Only the classes that the model gives can be mimicked, and averaged over.
        present, positive = (np.arange(2), 1) if self.n_classes == 2 else (np.union1d(*pair), None)
        truth, mimicked = (np.searchsorted(present, codes) for codes in pair)
        keys = {"truth": truth, "protocol": truth, "rules": mimicked}
        cells = Cells.count(keys, patients=self._clusters(rows), seed=self.resampling.seed)
        return model_estimates(cells, "rules", len(present), positive)["performance"]

    def _similarity(self, predicted: Codes, surrogate: Surrogate) -> Explanation:
        protocol, rows, seed = self.protocol, self.rows, self.resampling.seed
        if protocol is None:
            return _unexplained(_RECORDED)
        comparisons = [self.compare(protocol, x) for x in (surrogate.fitted, *surrogate.refits)]
        scores, covered = [_scores(x) for x in comparisons], comparisons[0].covered
        all_right = (rows.protocol == rows.truth) & (predicted == rows.truth)
        agree = (predicted == rows.protocol)[covered]

        def among(chosen: Mask, reason: str = _NOBODY) -> Callable[[list[Floats]], Measures]:
            """What averages the scores of each comparison's pairs of regions over some rows."""
            drawn = zip(comparisons, self._row_weights, strict=True)
            weights = [x.pair_weights(w * chosen) for x, w in drawn]
            return lambda tables: self._estimates(
                np.array(list(map(_mean, tables, weights))), chosen & covered, reason
            )

        overall = among(covered)
        return _unexplained(_NOBODY) | {
            "similarity": overall(scores),
            "similarity_all_right": among(all_right, "nobody is got right by both")(scores),
            "weighted": {
                name: overall([_scores(x, name) for x in comparisons]) for name in _WEIGHTINGS
            },
            "outcome_agreement": proportion_of(
                agree, _NOBODY, clusters=self._clusters(covered), seed=seed
            ),
            "chance": _chance([self.compare(protocol, x) for x in surrogate.shuffled], covered),
            # A refit may not test a feature that the fitted tree does, and then has no score.
            "by_feature": {
                name: overall([x.feature_by_pair(name)[:, None] for x in comparisons])["xnor"]
                for name in comparisons[0].grid.axes
            },
            "by_rule": {
                name: among(rows.rule == i, "the rule decides nobody")(scores)
                for i, name in enumerate(protocol.rules.rule_names)
            },
        }

    def _estimates(
        self, means: Floats, scored: Mask, reason: str = _NOBODY, lowest: int = 0
    ) -> Measures:
        """Each measure (or XNOR alone) from its mean over the ``scored`` rows in each fit.

        The first is the fitted surrogate's. The others are its refits', each averaged over its own
        resample, which makes the percentile interval.
        """
        patients = self.resampling.patients[scored & ~np.isnan(means[0, 0])]
        n_patients = np.count_nonzero(np.bincount(patients))
        return {
            name: from_replicates(x[0], x[1:], reason, n=int(n_patients), bounds=(lowest, 1))
            | {"n": len(patients)}
            for name, x in zip(MEASURES, means.T, strict=False)
        }

    def _clusters(self, rows: Mask) -> Codes | None:
        return None if self.rows.patients is None else self.resampling.patients[rows]


def explain_models(
    columns: Columns,
    rows: Rows,
    *,
    protocol: RuleSet,
    recorded: bool,
    classes: Classes,
    features: Mapping[str, Sequence[str]],
    supplied: Mapping[str, RuleSet],
    leaves: int,
    seed: int,
) -> ModelExplanations:
    """Give each model a surrogate: the rules ``supplied`` for it, or a tree on its ``features``.

    ``columns`` and ``rows`` are the same sample. ``recorded`` means that the protocol's decisions
    came from a column, without rules.
    """
    patients = np.arange(columns.n) if rows.patients is None else pd.factorize(rows.patients)[0]
    resampling = Resampling(patients, seed)
    surrogates = {
        name: supplied_surrogate(supplied[name], columns, classes, seed)
        if name in supplied
        else extract_surrogate(
            columns, features[name], predicted, classes, resampling, name=name, leaves=leaves
        )
        for name, predicted in rows.predictions.items()
    }
    reasons = None if recorded else explain(protocol, columns)
    if supplied:
        columns = shared_view([protocol, *supplied.values()], columns.frame, columns.source)
    return ModelExplanations(surrogates, reasons, columns, rows, len(classes.names), resampling)


def _unexplained(reason: str) -> Explanation:
    """Every figure undefined, for one reason."""
    absent = undefined(reason)
    measures = dict.fromkeys(MEASURES, absent)
    return {
        "fidelity": absent,
        "fidelity_f1": absent,
        "outcome_agreement": absent,
        "similarity": measures,
        "similarity_all_right": measures,
        "chance": measures,
        "weighted": dict.fromkeys(_WEIGHTINGS, measures),
        "by_feature": {},
        "by_rule": {},
        "rules": [],
        "definition": None,
        "supplied": False,
    }


def _chance(shuffles: list[Comparison], rows: Mask) -> dict[str, Estimate]:
    """The permutation null: the mean over the shuffles, with the range that holds 95% of them."""
    means = np.array([_mean(_scores(x), x.pair_weights(rows)) for x in shuffles])
    means = means[~np.isnan(means).any(axis=1)]
    if len(means) == 0:
        return dict.fromkeys(MEASURES, undefined(_NOBODY))
    return {
        name: from_replicates(x.mean(), x, _NOBODY, n=int(rows.sum()), bounds=(0, 1))
        for name, x in zip(MEASURES, means.T, strict=True)
    }


def _scores(comparison: Comparison, weighting: str = "cells") -> Floats:
    return comparison.by_pair(comparison.grid.weights(weighting))


def _mean(scores: Floats, weights: Floats) -> Floats:
    """The weighted mean of each column; NaN without any weight."""
    return ratio(weights @ scores, weights.sum())
