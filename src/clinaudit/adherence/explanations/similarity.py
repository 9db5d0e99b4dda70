"""How faithful a model's surrogate is to it, and how like the protocol's its reasons are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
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
        scores = []
        for pair in zip([a.fitted, *a.refits], [b.fitted, *b.refits], strict=True):
            grid = Grid([protocol.rules, *(x.rules for x in pair)], self.columns)
            scores.append(np.subtract(*(Comparison(grid, protocol, x).by_row() for x in pair)))
        return self._means(scores, protocol.covered, lowest=-1)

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
        scores, covered = [x.by_row() for x in comparisons], comparisons[0].covered
        all_right = (rows.protocol == rows.truth) & (predicted == rows.truth)
        agree = (predicted == rows.protocol)[covered]
        # A refit may not test a feature that the fitted tree does, and then has no score for it.
        untested = np.full(len(predicted), np.nan)
        by_feature = {
            name: [x.by_feature.get(name, untested)[:, None] for x in comparisons]
            for name in comparisons[0].by_feature
        }
        return _unexplained(_NOBODY) | {
            "similarity": self._means(scores, covered),
            "similarity_all_right": self._means(scores, all_right, "nobody is got right by both"),
            "weighted": {
                name: self._means([x.by_row(name) for x in comparisons], covered)
                for name in _WEIGHTINGS
            },
            "outcome_agreement": proportion_of(
                agree, _NOBODY, clusters=self._clusters(covered), seed=seed
            ),
            "chance": _chance([self.compare(protocol, x) for x in surrogate.shuffled], covered),
            "by_feature": {name: self._means(x, covered)["xnor"] for name, x in by_feature.items()},
            "by_rule": {
                name: self._means(scores, rows.rule == i, "the rule decides nobody")
                for i, name in enumerate(protocol.rules.rule_names)
            },
        }

    def _means(
        self, scores: list[Floats], rows: Mask, reason: str = _NOBODY, lowest: int = 0
    ) -> dict[str, Estimate]:
        """Each measure's mean over some rows, from tables of rows × measures (or XNOR alone).

        The first table is the fitted surrogate's. The others are its refits', each averaged over
        its own resample, which makes the percentile interval.
        """
        fitted, *refits = (x[rows] for x in scores)
        weights = self.resampling.weights[:, rows]
        replicates = np.array([_mean(x, w) for x, w in zip(refits, weights, strict=True)])
        scored = self.resampling.patients[rows][~np.isnan(fitted[:, 0])]
        n_patients, means = len(np.unique(scored)), _mean(fitted, np.ones(len(fitted)))
        return {
            name: from_replicates(mean, x, reason, n=n_patients, bounds=(lowest, 1))
            | {"n": len(scored)}
            for name, mean, x in zip(MEASURES, means, replicates.T, strict=False)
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
    means = np.array([_mean(x.by_row()[rows], np.ones(rows.sum())) for x in shuffles])
    means = means[~np.isnan(means).any(axis=1)]
    if len(means) == 0:
        return dict.fromkeys(MEASURES, undefined(_NOBODY))
    return {
        name: from_replicates(x.mean(), x, _NOBODY, n=int(rows.sum()), bounds=(0, 1))
        for name, x in zip(MEASURES, means.T, strict=True)
    }


def _mean(scores: Floats, weights: Floats) -> Floats:
    """The weighted mean of each column over the rows that have a score; NaN without any."""
    scored = ~np.isnan(scores[:, 0])
    return ratio(weights[scored] @ scores[scored], weights[scored].sum())
