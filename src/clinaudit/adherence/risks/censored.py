"""The figures of risks when some outcomes are censored.

Each figure is a weighted mean, or is one to first order. Its variance comes from the rows'
pseudo-values, which count a row's part in the weights too, so no resampling is needed.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import expit, stdtrit

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.risks.calibration import band_edges, fit_logistic, why_no_fit
from clinaudit.adherence.risks.discrimination import ONE_CLASS
from clinaudit.adherence.streaming.risk_counts import RiskTable, to_log_odds
from clinaudit.adherence.streaming.rows import UNKNOWN, Rows
from clinaudit.results.audit_risks import Calibration, CalibrationPoint, GroupCalibration
from clinaudit.stats import Estimate, from_replicates, make_estimate, undefined
from clinaudit.stats.censoring import NOBODY_FOLLOWED, Censoring, effective_trials, sum_variance
from clinaudit.stats.intervals import Z, wilson

_START_ROWS = 20_000  # a regression on more rows starts from its fit to this many


@dataclass(frozen=True)
class CensoredRisks:
    """A risk or score for each row, beside its follow-up. Censored rows are neither `case` nor not.

    The `censoring` is that of these rows alone.
    """

    risk: Floats
    case: Mask
    time: Floats
    censoring: Censoring
    patients: Codes | None

    @classmethod
    def of(cls, rows: Rows, risk: Floats, among: Mask | bool = True) -> CensoredRisks:
        """Those of the rows, `among` some, that have a risk."""
        if not (chosen := among & ~np.isnan(risk)).all():
            return cls.at(rows, risk, np.flatnonzero(chosen))
        assert rows.time is not None
        assert rows.censoring is not None
        return cls(risk, rows.truth == 1, rows.time, rows.censoring, rows.patients)

    @classmethod
    def at(cls, rows: Rows, risk: Floats, positions: Codes) -> CensoredRisks:
        """The rows at these positions, which must all have a risk."""
        assert rows.time is not None
        time, truth = rows.time[positions], rows.truth[positions]
        patients = None if rows.patients is None else rows.patients[positions]
        censoring = Censoring.fit(time, truth == UNKNOWN)
        return cls(risk[positions], truth == 1, time, censoring, patients)

    def roc_auc(self) -> Estimate:
        """The chance that a case has a higher risk than a non-case (Blanche et al. 2013)."""
        if reason := self._why_no_contrast():
            return undefined(reason, n=self._known)
        area, influence = self._area
        variance = self._variance(influence)
        trials = area * (1 - area) / variance if variance else self._fewest
        return self._weighted(area, *wilson(area, trials))

    def auc_minus(self, other: CensoredRisks) -> Estimate:
        """This area minus that of other risks for the same rows."""
        if reason := self._why_no_contrast():
            return undefined(reason, n=self._known)
        (area, influence), (theirs, their_influence) = self._area, other._area
        return self._difference(area - theirs, influence - their_influence)

    def brier_minus(self, other: CensoredRisks) -> Estimate:
        """This Brier score minus that of other risks for the same rows."""
        if not self.censoring.reaches_horizon:
            return undefined(self._why_no_contrast(), n=self._known)
        gap, n = (self.risk - self.case) ** 2 - (other.risk - other.case) ** 2, len(self.risk)
        value = float(self.censoring.weights @ gap) / n
        return self._difference(value, (gap - value) / n)

    def calibration(self, *, missing: int = 0) -> Calibration:
        """As the calibration of plain outcomes, with the observed risk over the expected."""
        overall, certain = self.in_the_large(), (self.risk == 0) | (self.risk == 1)
        share = overall["observed"]["value"]
        wrong = certain & (self.risk != self.case) & ~self.censoring.censored
        edges = band_edges(self._ranks[0], np.bincount(self._ranks[1]), self._known)
        return {
            "n": len(self.risk),
            "certain": int(certain.sum()),
            "certain_wrong": int(wrong.sum()),
            "curve": [self._band(low, high) for low, high in pairwise(edges)],
            "intercept": overall["intercept"],
            "slope": overall["slope"],
            "brier": self.censoring.mean((self.risk - self.case) ** 2, self.patients),
            "brier_baseline": None if share is None else share * (1 - share),
            "missing": missing,
            "binned": False,
            "observed": overall["observed"],
            "expected": overall["risk"],
            "observed_expected": overall["observed_expected"],
        }

    def in_the_large(self) -> GroupCalibration:
        """The mean risk of all rows beside the observed risk, with the intercept and slope."""
        observed = self.censoring.share(self.case, self.patients)
        return {
            "n": len(self.risk),
            "risk": float(self.risk.mean()) if len(self.risk) else None,
            "observed": observed,
            "observed_expected": self._observed_expected(observed),
            "intercept": self._coefficient(slope=False),
            "slope": self._coefficient(slope=True),
        }

    def _band(self, low: float, high: float) -> CalibrationPoint:
        """Censoring is estimated within the band, so it may differ with the risk."""
        at = np.flatnonzero((low <= self.risk) & (self.risk < high))
        censoring = Censoring.fit(self.time[at], self.censoring.censored[at])
        patients = None if self.patients is None else self.patients[at]
        observed = censoring.share(self.case[at], patients)
        return {"risk": float(self.risk[at].mean()), "observed": observed}

    def _observed_expected(self, observed: Estimate) -> Estimate:
        """Wilson's interval for the observed risk, at the variance of the ratio."""
        share, n = observed["value"], len(self.risk)
        if share is None or not (expected := float(self.risk.mean())):
            return undefined(observed.get("reason", "every risk is 0"), n=self._known)
        parts = self.censoring.pseudo_values(self.case) - share / expected * self.risk
        trials = effective_trials(
            share * (1 - share),
            sum_variance(parts, self.patients) / n**2,
            self.censoring.worth(self.patients),
            self._fewest,
        )
        return self._weighted(*(x / expected for x in (share, *wilson(share, trials))))

    def _coefficient(self, *, slope: bool) -> Estimate:
        """From a weighted logistic regression on the log odds, with a sandwich variance."""
        at, table = self._fitted
        if not self.censoring.reaches_horizon:
            return undefined(self._why_no_contrast(), n=len(at))
        if reason := why_no_fit(table, slope):
            return undefined(reason, n=len(at))
        x, ones = table.log_odds, np.ones(len(at))
        design, offset = (np.array([ones, x]).T, 0 * x) if slope else (ones[:, None], x)
        fit = None
        if len(at) > 2 * _START_ROWS:
            some = slice(None, None, len(at) // _START_ROWS)
            fit = fit_logistic(design[some], offset[some], table.truth[some], table.count[some])
        fit = fit_logistic(design, offset, table.truth, table.count, fit[0] if fit else None)
        if fit is None:
            return undefined("the regression does not converge", n=len(at))
        coefficients, covariance = fit
        influence = np.zeros(len(self.risk))
        residuals = table.truth - expit(design @ coefficients + offset)
        influence[at] = residuals * (design @ covariance[-1])
        variance = self._variance(influence) or covariance[-1, -1]
        value, half = float(coefficients[-1]), Z * math.sqrt(variance)
        return self._weighted(value, value - half, value + half) | {"n": len(at)}

    @cached_property
    def _fitted(self) -> tuple[Codes, RiskTable]:
        """The rows that have an outcome and log odds, counted by their weights."""
        at = np.flatnonzero(~self.censoring.censored & (self.risk > 0) & (self.risk < 1))
        risk, truth, unused = self.risk[at], self.case[at].astype(np.int8), np.zeros(len(at), int)
        weights = self.censoring.weights[at]
        return at, RiskTable(risk, to_log_odds(risk), unused, truth, unused, weights, unused)

    @cached_property
    def _ranks(self) -> tuple[Floats, Codes]:
        return np.unique(self.risk, return_inverse=True)

    @cached_property
    def _area(self) -> tuple[float, Floats]:
        """The area, and how much a unit of each row's weight moves it."""
        rank, weights = self._ranks[1], self.censoring.weights
        sums = np.bincount(2 * rank + self.case, weights, 2 * len(self._ranks[0]))
        others, cases = sums[::2], sums[1::2]
        n_cases, n_others = cases.sum(), others.sum()
        below = (others.cumsum() - others / 2) / n_others
        above = 1 - (cases.cumsum() - cases / 2) / n_cases
        area = float(np.clip(cases @ below / n_cases, 0, 1))
        influence = np.column_stack([(above - area) / n_others, (below - area) / n_cases])
        return area, influence.ravel()[2 * rank + self.case]

    @cached_property
    def _known(self) -> int:
        return int((~self.censoring.censored).sum())

    @cached_property
    def _fewest(self) -> int:
        """How many patients have the rarer of the two outcomes."""
        sides = self.case, ~self.case & ~self.censoring.censored
        if self.patients is None:
            return min(int(side.sum()) for side in sides)
        return min(len(pd.unique(self.patients[side])) for side in sides)

    def _why_no_contrast(self) -> str:
        if not len(self.risk):
            return "every risk is missing"
        if not self.censoring.reaches_horizon:
            return NOBODY_FOLLOWED
        return "" if self._fewest else ONE_CLASS

    def _variance(self, influence: Floats) -> float:
        """With a t factor for the patients of the rarer outcome; 0 if there is none to be had."""
        fewest = self._fewest
        variance = sum_variance(self.censoring.pseudo_values(influence), self.patients)
        if fewest < 2 or variance < 1e-24:
            return 0.0
        return variance * fewest / (fewest - 1) * float(stdtrit(fewest - 1, 0.975) / Z) ** 2

    def _difference(self, value: float, influence: Floats) -> Estimate:
        if half := Z * math.sqrt(self._variance(influence)):
            return self._weighted(value, max(value - half, -1.0), min(value + half, 1.0))
        flat = from_replicates(value, [], "", n=self._fewest, bounds=(-1, 1))
        return flat | {"n": self._known, "weighted": True}

    def _weighted(self, value: float, low: float, high: float) -> Estimate:
        return make_estimate(value, low, high, n=self._known) | {"weighted": True}


def censored_auc_difference(rows: Rows, first: str, second: str) -> Estimate:
    """The first model's area minus the second's, paired on the rows where both give a risk."""
    both = ~np.isnan(rows.risks[first] + rows.risks[second])
    a, b = (CensoredRisks.of(rows, rows.risks[name], both) for name in (first, second))
    return a.auc_minus(b)
