"""Weighted least squares for many outcomes, with cluster-robust intervals; a logistic fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit, stdtrit

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.stats import Estimate, make_estimate, undefined

ROWS_PER_TERM = 10  # a regression takes its terms in order, as far as its rows allow
_MIN_UNITS, _MIN_INFORMATION = 4, 0.01
_NOTHING = 1e-7  # a sum of products below this is rounding error
_TOLERANCE = 1e-3  # of a logistic fit, on its mean loss


@dataclass(frozen=True)
class Units:
    """Each row's weight, and its patient, numbered from 0."""

    weights: Floats
    patients: Codes

    def __getitem__(self, rows: Mask | Codes) -> Self:
        return type(self)(self.weights[rows], self.patients[rows])

    @property
    def count(self) -> int:
        """How many different patients there are."""
        return len(np.unique(self.patients))

    def mean(self, values: Floats | Mask) -> Floats:
        """The weighted mean of each column."""
        return np.asarray(self.weights @ values / self.weights.sum())

    def totals(self, values: Floats) -> Floats:
        """Each patient's weighted sum of each column."""
        rows = np.arange(len(self.patients))
        return np.asarray(sparse.csr_array((self.weights, (self.patients, rows))) @ values)


def least_squares(terms: Floats, outcomes: Floats, weights: Floats) -> Floats:
    """The coefficients of each outcome. Terms may be collinear."""
    weighted = terms.T * weights
    # A trace of ridge settles collinear terms, and those that are only rounding error.
    gram = weighted @ terms + _NOTHING * np.eye(terms.shape[1])
    return np.asarray(np.linalg.solve(gram, weighted @ outcomes), dtype=float)


def affordable(terms: Floats) -> Floats:
    """An intercept, and as many of the first terms that vary as the rows can support."""
    varying = np.flatnonzero(np.ptp(terms, axis=0) > 0)[: len(terms) // ROWS_PER_TERM]
    return np.column_stack([np.ones(len(terms)), terms[:, varying]])


def residuals(terms: Floats, outcomes: Floats, weights: Floats) -> Floats:
    """What the terms leave unexplained of each outcome."""
    return outcomes - terms @ least_squares(terms, outcomes, weights)


def slopes(
    instrument: Floats, exposure: Floats, outcomes: Floats, units: Units, *, spent: int = 0
) -> list[Estimate]:
    """Σ instrument · outcome / Σ instrument · exposure for each outcome, with sandwich intervals.

    The arguments are residuals, on which ``spent`` degrees of freedom were spent, or differences.
    """
    denominator = float(units.weights @ (instrument * exposure))
    leverage = (
        units.totals(np.abs(instrument)) ** 2 if denominator > _MIN_INFORMATION else np.zeros(1)
    )
    # Kish's count of the patients who carry the estimate.
    effective = leverage.sum() ** 2 / max((leverage**2).sum(), _NOTHING)
    if effective < _MIN_UNITS:
        return [undefined("too few patients differ in this feature alone")] * outcomes.shape[1]
    values = units.weights * instrument @ outcomes / denominator
    scores = units.totals(instrument[:, None] * (outcomes - exposure[:, None] * values))
    n = len(instrument)
    # One imagined patient who answers otherwise keeps an exact copy's interval from being a point.
    variance = (scores**2).sum(axis=0) * n / max(n - spent, 1) + leverage.sum() / effective
    margins = stdtrit(effective - 1, 0.975) * np.sqrt(variance) / denominator
    count = units.count
    return [
        make_estimate(round(value, 12) + 0.0, value - margin, value + margin, n=count)
        for value, margin in zip(values.tolist(), margins.tolist(), strict=True)
    ]


def logistic(design: Floats, event: Mask, weights: Floats) -> Floats:
    """The coefficients of a logistic regression, by Newton's method. The intercept's is last.

    A unit ridge penalty keeps rare events and many terms from separating the rows. This is
    scikit-learn's `newton-cholesky`, whose import would take a quarter of a small audit's time.
    """
    ridge = np.append(np.ones(design.shape[1] - 1), 0) / weights.sum()
    shares, coefficients = weights / weights.sum(), np.zeros(design.shape[1])

    def loss(at: Floats) -> float:
        log_odds = design @ at
        return float(shares @ (np.logaddexp(0, log_odds) - event * log_odds) + ridge @ at**2 / 2)

    decrement = np.inf
    for _ in range(100):
        chance = expit(design @ coefficients)
        gradient = (shares * (chance - event)) @ design + ridge * coefficients
        if max(np.abs(gradient).max(), decrement / 2) <= _TOLERANCE:
            break
        hessian = (design.T * (shares * chance * (1 - chance))) @ design + np.diag(ridge)
        step = np.linalg.lstsq(hessian, -gradient)[0]
        decrement, before = -gradient @ step, loss(coefficients)
        # Armijo's rule: the step is halved until the loss falls by enough.
        for length in 0.5 ** np.arange(21):
            if loss(coefficients + length * step) <= before - length * decrement / 2**11:
                break
        coefficients = coefficients + length * step
    return coefficients
