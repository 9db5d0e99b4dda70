"""Chooses each remedy on all patients, and decides each patient by one that others chose."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.linear_model import LogisticRegression

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.inputs.models import Model
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.mending.caught import Guarantee
from clinaudit.remedies.remedy import Remedy, log_odds
from clinaudit.results.remedy import RemedyKind

FOLDS = 10
NO_RISKS = "the model gives no risks"
# Of cases and of non-cases: fewer would leave a recalibration's two coefficients to chance.
_FEWEST_TO_RECALIBRATE = 10


@dataclass(frozen=True)
class Candidate:
    """A remedy, with the ``decisions`` and ``risk`` of patients who had no part in choosing it.

    ``keeps`` says that it keeps the promise.
    """

    remedy: Remedy
    decisions: Codes
    keeps: bool
    risk: Floats | None = None


@dataclass(frozen=True)
class Chooser:
    """Finds one model's remedies. Each method gives one, or the reason why there is none.

    ``weights`` allow for censoring. The model ``acts_at`` a risk, and one case found is ``worth``
    so many false alarms.
    """

    model: Model
    rows: Rows
    weights: Floats
    rule_names: list[str]
    guarantee: Guarantee
    acts_at: float
    worth: float
    seed: int

    @property
    def decisions(self) -> Codes:
        """The model's own."""
        return self.rows.predictions[self.model.name]

    @property
    def risk(self) -> Floats | None:
        """The model's own, if it gives any."""
        return self.rows.risks.get(self.model.name)

    @property
    def own_threshold(self) -> float | None:
        """The threshold that the model decides by, if it does."""
        return self.model.cut if self.model.decided_by == "threshold" else None

    @cached_property
    def folds(self) -> Codes:
        """Each row's fold. A patient's rows share one, and the table's order plays no part."""
        rows, patients = self.rows, self.guarantee.patients
        answers = self.decisions if self.risk is None else self.risk
        order = np.lexsort([answers, rows.rule, rows.truth])
        # Patients are numbered by where their first row comes in that order.
        rank = np.argsort(np.argsort(np.unique(patients[order], return_index=True)[1]))
        return np.random.default_rng(self.seed).permutation(len(rank))[rank][patients] % FOLDS

    def threshold(self) -> Candidate | None:
        """The guaranteed threshold, if there are risks and enough cases."""
        if self.risk is None or (found := self.guarantee.threshold(self.risk)) is None:
            return None
        decisions = (self.risk >= found[1]).astype(np.int8)
        return Candidate(Remedy(remedy="threshold", threshold=found[0]), decisions, keeps=True)

    def recalibration(self) -> Candidate | str:
        """A logistic regression on the log odds (Cox 1958), at the model's own threshold."""
        if self.risk is None:
            return NO_RISKS
        truth, x = self.rows.truth, log_odds(self.risk)
        if min((truth == 0).sum(), (truth == 1).sum()) < _FEWEST_TO_RECALIBRATE:
            return f"it needs {_FEWEST_TO_RECALIBRATE} cases and as many non-cases"
        # The slight penalty keeps the slope finite where the risks separate the outcomes.
        regression = LogisticRegression(C=100, solver="newton-cholesky", warm_start=True)

        def choose(among: Mask) -> Remedy | None:
            among = among & (self.weights > 0)
            if not among.any() or np.ptp(truth[among]) == 0 or np.ptp(x[among]) == 0:
                return None
            with warnings.catch_warnings(action="ignore"):
                regression.fit(x[among, None], truth[among], self.weights[among])
            # Four decimals are ample, and keep the file readable.
            intercept, slope = np.round([regression.intercept_[0], regression.coef_[0, 0]], 4)
            if slope <= 0:
                return None
            cut = self.acts_at
            return Remedy(remedy="recalibration", threshold=cut, intercept=intercept, slope=slope)

        return self._cross_fitted(choose) or "the outcome is no commoner at higher risks"

    def overrule_undone(self) -> Candidate | str:
        """Only the rules that the model undoes overrule it.

        A rule is undone if the model keeps less than the promised share of its right decisions.
        Overruling by a rule that clears patients loses the cases that the model finds among them,
        so such a rule must also spare more false alarms than those cases are worth.
        """
        rows, differs = self.rows, self.decisions != self.rows.protocol
        right, slack = rows.protocol == rows.truth, 1 - self.guarantee.promise.keep
        gained = (rows.protocol == 0) & (rows.truth == 1) & differs

        def choose(among: Mask) -> Remedy | None:
            def by_rule(chosen: Mask) -> Floats:
                chosen = chosen & among & (rows.protocol >= 0)
                sums = np.bincount(rows.rule[chosen], self.weights[chosen], len(self.rule_names))
                return sums.astype(float)

            lost, cases_gained = by_rule(right & differs), by_rule(gained)
            undone = lost > np.maximum(slack * by_rule(right), self.worth * cases_gained) + 1e-9
            rules = [name for name, x in zip(self.rule_names, undone, strict=True) if x]
            threshold = self.own_threshold
            return (
                Remedy(remedy="overrule_undone", threshold=threshold, rules=rules)
                if rules
                else None
            )

        return self._cross_fitted(choose) or "the model undoes no rule"

    def fixed(self, kind: RemedyKind) -> Candidate:
        """Overruling by all rules, or referral. Nothing is chosen, so no patient is held out."""
        remedy = Remedy(remedy=kind, threshold=self.own_threshold)
        # Whether a referred case is kept is up to a clinician.
        return Candidate(remedy, self._apply(remedy, slice(None))[0], keeps=kind == "overrule")

    def _apply(self, remedy: Remedy, among: Mask | slice) -> tuple[Codes, Floats | None]:
        rows, risk = self.rows, None if self.risk is None else self.risk[among]
        own, risk = remedy.on_model(self.decisions[among], risk)
        return remedy.beside_protocol(
            own, rows.protocol[among], rows.rule[among], self.rule_names
        ), risk

    def _cross_fitted(self, choose: Callable[[Mask], Remedy | None]) -> Candidate | None:
        """Where the other folds choose no remedy, a fold keeps the model's own answers."""
        if (remedy := choose(np.ones(len(self.folds), bool))) is None:
            return None
        decisions, risk = self.decisions.copy(), None if self.risk is None else self.risk.copy()
        for fold in np.unique(self.folds):
            held_out = self.folds == fold
            if theirs := choose(~held_out):
                decisions[held_out], risks = self._apply(theirs, held_out)
                if risk is not None:
                    risk[held_out] = risks
        flagging = {self.rule_names[x] for x in np.unique(self.rows.rule[self.rows.protocol == 1])}
        by_design = remedy.rules is not None and flagging <= set(remedy.rules)
        return Candidate(remedy, decisions, by_design or self.guarantee.is_kept_by(decisions), risk)
