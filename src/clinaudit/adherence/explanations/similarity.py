"""How faithful a model's rules are to it, and how like the protocol's their reasons are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinaudit.adherence.explanations.surrogates import Account, Design
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.metrics.estimates import model_estimates
from clinaudit.results import Json
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.explanations import Explanations
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.similarity.grid import MEASURES, Comparison, Grid
from clinaudit.stats import Estimate, from_replicates, proportion_of, undefined
from clinaudit.stats.contingency import Cells, Floats, Mask

NO_RULES = "recorded decisions have no rules to compare with"

_WEIGHTINGS = ("length", "patients")
_NOBODY = "the protocol covers nobody whom the model's rules explain"


def unexplained(reason: str) -> Json:
    """The figures of a model for which there are no rules."""
    absent = undefined(reason)
    measures = dict.fromkeys(MEASURES, absent)
    return {
        **dict.fromkeys(("fidelity", "fidelity_f1", "outcome_agreement"), absent),
        **dict.fromkeys(("similarity", "similarity_all_right", "chance"), measures),
        "weighted": dict.fromkeys(_WEIGHTINGS, measures),
        "by_feature": {},
        "by_rule": {},
        "rules": [],
        "definition": None,
        "supplied": False,
    }


@dataclass(frozen=True)
class Likeness:
    """Measures accounts on the sample. ``columns`` are what every grid is laid over.

    ``protocol`` is None when its decisions were recorded without rules.
    """

    columns: Columns
    rows: Rows
    protocol: Explanations | None
    classes: int
    design: Design

    def figures(self, model: str, account: Account) -> Json:
        rules, rule = account.fitted.rules, account.fitted.decisions.rule
        figures = unexplained(NO_RULES) | {
            **self._fidelity(self.rows.predictions[model], account),
            "rules": [
                row | {"n": (rule == i).sum()} for i, row in enumerate(Wording(rules).rule_rows())
            ],
            "definition": rules.to_dict(),
            "supplied": account.supplied,
        }
        if self.protocol is None:
            return figures
        return figures | self._similarity(self.protocol, self.rows.predictions[model], account)

    def difference(self, first: Account, second: Account) -> dict[str, Estimate]:
        """The first's similarity to the protocol minus the second's, on the grid of all three."""
        if self.protocol is None:
            return dict.fromkeys(MEASURES, undefined(NO_RULES))
        protocol, scores = self.protocol, []
        for pair in zip(
            [first.fitted, *first.refits], [second.fitted, *second.refits], strict=True
        ):
            grid = Grid([protocol.rules, *(x.rules for x in pair)], self.columns)
            a, b = (Comparison(grid, protocol, x).by_row() for x in pair)
            scores.append(a - b)
        return self._measures(scores, protocol.covered, _NOBODY, bounds=(-1, 1))

    def compare(self, protocol: Explanations, model: Explanations) -> Comparison:
        return Comparison(Grid([protocol.rules, model.rules], self.columns), protocol, model)

    def _fidelity(self, said: NDArray[Any], account: Account) -> Json:
        rows = np.full(len(said), True) if account.supplied else self.design.held_out
        # Where supplied rules abstain they fail to mimic the model, so they get another class.
        mimicked = np.where(account.outcomes < 0, (said + 1) % self.classes, account.outcomes)
        # Only the classes that the model gives can be mimicked, and averaged over.
        present = np.union1d(said[rows], mimicked[rows]) if self.classes > 2 else np.arange(2)
        truth, guess = (np.searchsorted(present, codes[rows]) for codes in (said, mimicked))
        cells = Cells.count(
            {"truth": truth, "protocol": truth, "rules": guess},
            patients=self._patients(rows),
            seed=self.design.seed,
        )
        positive = 1 if self.classes == 2 else None
        found = model_estimates(cells, "rules", len(present), positive)["performance"]
        return {"fidelity": found["accuracy"], "fidelity_f1": found["f1"]}

    def _similarity(self, protocol: Explanations, said: NDArray[Any], account: Account) -> Json:
        rows = self.rows
        comparisons = [self.compare(protocol, x) for x in (account.fitted, *account.refits)]
        scores, covered = [x.by_row() for x in comparisons], comparisons[0].covered
        all_right = (rows.protocol == rows.truth) & (said == rows.truth)
        chance = [self.compare(protocol, x).by_row() for x in account.shuffled]
        unused = np.full(len(said), np.nan)
        return {
            "similarity": self._measures(scores, covered, _NOBODY),
            "similarity_all_right": self._measures(
                scores, all_right, "nobody is got right by both"
            ),
            "weighted": {
                name: self._measures([x.by_row(name) for x in comparisons], covered, _NOBODY)
                for name in _WEIGHTINGS
            },
            "outcome_agreement": proportion_of(
                (said == rows.protocol)[covered],
                _NOBODY,
                clusters=self._patients(covered),
                seed=self.design.seed,
            ),
            "chance": self._chance(chance, covered),
            "by_feature": {
                name: self._estimates(
                    [x.by_feature.get(name, unused)[:, None] for x in comparisons], covered, _NOBODY
                )[0]
                for name in comparisons[0].by_feature
            },
            "by_rule": {
                name: self._measures(scores, rows.rule == i, "the rule decides nobody")
                for i, name in enumerate(protocol.rules.rule_names)
            },
        }

    def _chance(self, scores: list[Floats], rows: Mask) -> dict[str, Estimate]:
        """The mean over the shuffles, with the range that holds 95% of them."""
        means = np.array([_mean(x[rows], np.ones(rows.sum())) for x in scores])
        means = means[~np.isnan(means).any(axis=1)]
        if len(means) == 0:
            return dict.fromkeys(MEASURES, undefined(_NOBODY))
        return {
            name: from_replicates(x.mean(), x, _NOBODY, n=int(rows.sum()), bounds=(0, 1))
            for name, x in zip(MEASURES, means.T, strict=True)
        }

    def _measures(
        self, scores: list[Floats], rows: Mask, reason: str, bounds: tuple[int, int] = (0, 1)
    ) -> dict[str, Estimate]:
        return dict(zip(MEASURES, self._estimates(scores, rows, reason, bounds), strict=True))

    def _estimates(
        self, scores: list[Floats], rows: Mask, reason: str, bounds: tuple[int, int] = (0, 1)
    ) -> list[Estimate]:
        """Each column's mean in the first table; the others are refits, under their resamples."""
        first, *refits = (x[rows] for x in scores)
        weights = self.design.weights[:, rows]
        draws = np.array([_mean(x, w) for x, w in zip(refits, weights, strict=True)])
        scored = ~np.isnan(first[:, 0])
        units = len(np.unique(self.design.units[rows][scored]))
        return [
            from_replicates(value, x, reason, n=units, bounds=bounds) | {"n": int(scored.sum())}
            for value, x in zip(_mean(first, np.ones(len(first))), draws.T, strict=True)
        ]

    def _patients(self, rows: Mask) -> NDArray[Any] | None:
        return None if self.rows.patients is None else self.design.units[rows]


def _mean(scores: Floats, weights: Floats) -> Floats:
    """The weighted mean of each column over the rows that have a score; NaN without any."""
    scored = ~np.isnan(scores[:, 0])
    with np.errstate(invalid="ignore", divide="ignore"):
        return weights[scored] @ scores[scored] / weights[scored].sum()
