"""What a study tries, checked before any table is read."""

from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np
from sklearn.base import BaseEstimator

from clinaudit.errors import InputError, option, quoted
from clinaudit.learning.alpha import PAPER_ALPHA, checked_alpha
from clinaudit.learning.folds import MAX_FOLDS
from clinaudit.learning.learners import NETWORK, choose_learner
from clinaudit.learning.training import array_library
from clinaudit.stats.seeds import check_seed

MAX_ALPHAS = 50
MAX_LEAVES = 32


class Design:
    """The checked options of ``study``, with their defaults filled in.

    ``alphas`` rise from 0. ``integrated`` is the one whose rules are compared with 0's.
    ``threshold`` is None where each row takes its likeliest outcome.
    ``test_over_train`` is the ratio of test rows to training rows, for Nadeau and Bengio's tests.
    """

    def __init__(
        self,
        *,
        alphas: Iterable[float] | None,
        integrated_alpha: float | None,
        leaves: Iterable[int] | None,
        folds: int,
        repeats: int,
        estimator: str | BaseEstimator,
        threshold: float | None,
        tolerance: float,
        device: str,
        seed: int,
    ) -> None:
        asked = _listed(alphas, np.arange(9) / 2)
        weighted = sorted({checked_alpha(x, "alphas") for x in asked} - {0}) or [PAPER_ALPHA]
        if integrated_alpha is None:
            integrated_alpha = min(weighted, key=lambda alpha: abs(alpha - PAPER_ALPHA))
        self.integrated = checked_alpha(integrated_alpha, "integrated_alpha")
        if self.integrated == 0:
            name = option("integrated_alpha")
            raise InputError(f"{name} is compared with 0, so it must be above 0.")
        self.alphas = sorted({0.0, self.integrated, *weighted})
        if (n := len(self.alphas)) > MAX_ALPHAS:
            raise InputError(f"{option('alphas')} takes at most {MAX_ALPHAS} values; got {n:,}.")
        sizes = _listed(leaves, range(2, 13))
        self.leaves = sorted({whole_number(x, "leaves", 2, MAX_LEAVES) for x in sizes})
        self.folds = whole_number(folds, "folds", 2, MAX_FOLDS)
        self.repeats = whole_number(repeats, "repeats", 1, MAX_FOLDS)
        self.test_over_train = 1 / (self.folds - 1)
        if not (isinstance(tolerance, float | Real) and 0 <= tolerance < 1):
            name = option("tolerance")
            raise InputError(f"{name} is a share, such as 0.01; got {quoted(tolerance)}.")
        if not (threshold is None or (isinstance(threshold, float | Real) and 0 < threshold < 1)):
            name = option("threshold")
            raise InputError(f"{name} is a risk above 0 and below 1; got {quoted(threshold)}.")
        self.threshold = None if threshold is None else float(threshold)
        self.estimator, self.learner = choose_learner(estimator)
        if device != "cpu" and self.estimator != NETWORK:
            name = quoted(self.estimator)
            raise InputError(f"{option('device')} is for the network; {name} trains on the CPU.")
        array_library(device)
        self.tolerance, self.device, self.seed = tolerance, device, check_seed(seed)


def whole_number(value: object, parameter: str, least: int, most: int) -> int:
    """The value of a parameter as an int, or an error that gives its range."""
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(
            f"{option(parameter)} takes whole numbers from {least} to {most:,}; "
            f"got {quoted(value)}."
        )
    return int(value)


def _listed(values: Iterable[object] | None, default: Iterable[object]) -> Iterable[object]:
    """A lone value is taken as a list of one."""
    if values is None:
        return default
    return [values] if isinstance(values, str | Real) else values
