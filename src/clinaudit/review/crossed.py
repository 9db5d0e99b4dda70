"""Figures from a table of raters × cases, with intervals that resample both.

A statistic takes how often each rater and each case was drawn, with a row for each resample.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

from clinaudit._typing import Floats, Mask
from clinaudit.stats import Estimate, make_estimate, resample, undefined
from clinaudit.stats.intervals import Z, wilson

Statistic = Callable[[Floats, Floats], Floats]

_SHUFFLES = 1999


@dataclass(frozen=True)
class AnswerMatrix:
    """``yes`` and ``no`` are 1 where a rater (row) gave that answer to a case (column)."""

    yes: Floats
    no: Floats
    seed: int

    @classmethod
    def of(cls, rely: Floats, seed: int) -> AnswerMatrix:
        """From 1, 0 or NaN for each rater and case. Raters with no answer are dropped."""
        rely = rely[np.isfinite(rely).any(axis=1)]
        return cls((rely == 1).astype(float), (rely == 0).astype(float), seed)

    @property
    def answered(self) -> Floats:
        """1 where a rater answered a case at all."""
        return self.yes + self.no

    def on_cases(self, cases: Mask) -> AnswerMatrix:
        """The answers on these cases alone. The other columns stay, empty."""
        return AnswerMatrix.of(np.where(cases & (self.answered > 0), self.yes, np.nan), self.seed)

    def reliance(self, reason: str, weights: Floats | None = None) -> Estimate:
        """The share of answers that are yes, with each case's answers weighted if asked."""
        weight = 1 if weights is None else weights

        def share(raters: Floats, cases: Floats) -> Floats:
            total = (raters @ self.answered * cases * weight).sum(axis=-1)
            return (raters @ self.yes * cases * weight).sum(axis=-1) / total

        estimate = self._estimate(share, reason)
        return estimate | {"k": int(self.yes.sum())} if weights is None else estimate

    def agreement(self) -> tuple[Estimate, Estimate]:
        """The share of pairs of raters who answer a case alike, and Fleiss's kappa."""
        shared = self.on_cases(self.answered.sum(axis=0) > 1)

        def pairs(raters: Floats, cases: Floats, answers: Floats) -> Floats:
            # A rater who is drawn twice does not make a pair with themselves.
            return (((raters @ answers) ** 2 - raters**2 @ answers) * cases).sum(axis=-1)

        def observed(raters: Floats, cases: Floats) -> Floats:
            alike = pairs(raters, cases, shared.yes) + pairs(raters, cases, shared.no)
            return alike / pairs(raters, cases, shared.answered)

        def kappa(raters: Floats, cases: Floats) -> Floats:
            # Each answer counts once for every pair that it is in, as in the observed share.
            in_pairs = (raters @ shared.yes) * (raters @ shared.answered) - raters**2 @ shared.yes
            yes = (in_pairs * cases).sum(axis=-1) / pairs(raters, cases, shared.answered)
            return 1 - (1 - observed(raters, cases)) / (2 * yes * (1 - yes))

        alone = "no case has two raters"
        reason = "every answer is the same" if shared.answered.any() else alone
        return shared._estimate(observed, alone), shared._estimate(kappa, reason, lowest=-1)

    def tracking(self, scores: Floats) -> Estimate:
        """The AUC: how often a case that is relied on scores above one that is not."""
        scored = self.on_cases(np.isfinite(scores))
        if len(np.unique(scores[scored.answered.any(axis=0)])) < 2:
            reason = "the score does not vary" if scored.answered.any() else "no scored case"
            return undefined(reason, n=int(scored.answered.sum()))
        above = (scores[:, None] > scores) + (scores[:, None] == scores) / 2

        def auc(raters: Floats, cases: Floats) -> Floats:
            yes, no = raters @ scored.yes * cases, raters @ scored.no * cases
            return (yes @ above * no).sum(axis=-1) / (yes.sum(axis=-1) * no.sum(axis=-1))

        estimate = scored._estimate(auc, "every answer is the same")
        low, high = estimate["low"], estimate["high"]
        if low is not None and high is not None and (self.tracking_p(scores) or 1) >= 0.05:
            # Resampling a handful of cases understates the doubt, which the test does not.
            estimate["low"], estimate["high"] = min(low, 0.5), max(high, 0.5)
        return estimate

    def tracking_p(self, scores: Floats) -> float | None:
        """A two-sided permutation test that the answers are unrelated to the scores.

        Scores are dealt out among the cases, each of which keeps its answers, so raters who agree
        with each other add no false weight.
        """
        used = np.isfinite(scores) & self.answered.any(axis=0)
        yes, answered = self.yes[:, used].sum(axis=0), self.answered[:, used].sum(axis=0)
        if len(np.unique(scores[used])) < 2 or not 0 < yes.sum() < answered.sum():
            return None
        surplus, ranks = yes - answered * yes.sum() / answered.sum(), rankdata(scores[used])
        dealt = np.random.default_rng(self.seed).permuted(np.tile(ranks, (_SHUFFLES, 1)), axis=1)
        as_extreme = abs(dealt @ surplus) >= abs(ranks @ surplus) - 1e-9
        return float(1 + as_extreme.sum()) / (1 + _SHUFFLES)

    @np.errstate(divide="ignore", invalid="ignore")
    def _estimate(self, statistic: Statistic, reason: str, lowest: float = 0) -> Estimate:
        """Wilson's interval between ``lowest`` and 1, at the sample size that the spread implies.

        Raters and cases are resampled in turn, and the two variances added. Satterthwaite's
        degrees of freedom widen the interval when the larger variance rests on few units.
        """
        raters, cases = (self.answered.any(axis=axis).astype(float) for axis in (1, 0))
        n = int(self.answered.sum())
        value = float(statistic(raters, cases)) if n else np.nan
        if not np.isfinite(value):
            return undefined(reason, n=n)
        rng = np.random.default_rng(self.seed)
        units = np.array([raters.sum(), cases.sum()])
        by_rater = statistic(resample(raters, rng), cases)
        by_case = statistic(raters, resample(cases, rng))
        freedom, span = np.maximum(units - 1, 1), 1 - lowest
        spreads = [np.var(x[np.isfinite(x)] / span) for x in (by_rater, by_case)]
        variances = spreads * units / freedom
        share = min(max((value - lowest) / span, 0), 1)
        if variances.sum() > 1e-12:
            t = stdtrit(variances.sum() ** 2 / (variances**2 / freedom).sum(), 0.975)
            size = min(n, share * (1 - share) / variances.sum() * (Z / t) ** 2)
        else:
            # Nothing varies, so each rater or each case, whichever are fewer, counts once.
            size = units.min() if units[0] > 1 else units[1]
        low, high = wilson(share, max(size, 1))
        return make_estimate(value, lowest + span * low, lowest + span * high, n=n)
