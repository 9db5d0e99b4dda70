"""The models' answers at different values of one feature, however they were obtained."""

from dataclasses import dataclass

import numpy as np

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.conditions.regression import Units
from clinaudit.stats import Estimate

_PRIOR_ROWS = 2


@dataclass(frozen=True)
class Evidence:
    """Each model's three estimates (see `ConditionFigures`), and the rows that the feature decides.

    Row i is the patient ``rows[i]`` with the value that row ``donors[i]`` has, which is their own
    unless the model was probed. ``answers`` says whether the protocol (first) and each model give
    the outcome there, and ``decided`` whether the protocol says anything. ``confounders`` are
    terms to adjust for, after an intercept.
    """

    response: list[Estimate]
    trend: list[Estimate]
    elsewhere: list[Estimate]
    rows: Codes
    donors: Codes
    answers: Floats
    decided: Mask
    confounders: Floats
    units: Units


def cell_shares(cells: Codes, answers: Floats, prior: Floats | float) -> Floats:
    """For each row, the share of its cell who get the outcome, shrunk towards ``prior``."""
    given, size = np.bincount(cells, answers)[cells], np.bincount(cells)[cells]
    return np.asarray((given + _PRIOR_ROWS * prior) / (size + _PRIOR_ROWS))


def in_play(shares: Floats) -> Floats:
    """Weights that favour the cells where a model's answer varies: only there can it respond."""
    weights = (shares * (1 - shares)) ** 2 + 1e-12
    return np.asarray(weights / weights.max(initial=1e-12))
