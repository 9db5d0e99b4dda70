"""Turns follow-up into labels and sample weights, the same as an audit's."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clinaudit._typing import Codes, Floats
from clinaudit.cohort.follow_up import UNKNOWN, Outcomes, settle_follow_up
from clinaudit.cohort.outcome_words import Label
from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.stats.censoring import Censoring
from clinaudit.tables import open_table


def censoring_weights(
    time: ArrayLike,
    event: ArrayLike,
    *,
    horizon: float,
    competing: Label | Sequence[Label] | None = None,
) -> tuple[Codes, Floats]:
    """Labels and sample weights with which a classifier learns the risk of an event by a horizon.

    A patient who is censored before the horizon has the weight 0. The others stand in for those,
    with the weight 1 / G(t−), where G is the Kaplan–Meier curve of censoring. This assumes that
    the censored have the same prospects as those who are followed further.

    Parameters
    ----------
    time : array-like of shape (n,)
        How long each patient was followed.
    event : array-like of shape (n,)
        1 where the event ended follow-up, and 0 where it was censored.
    horizon : float
        The time by which the event is predicted, in the unit of `time`.
    competing : label or list of labels, optional
        The codes in `event` of other events, which rule this one out.

    Returns
    -------
    y : integer array of shape (n,)
        1 for the event by the horizon, and otherwise 0. A censored patient's 0 is a placeholder,
        so never fit or score on `y` without the weights.
    sample_weight : array of shape (n,)
        The weights, which add up to `n`.

    Raises
    ------
    InputError
        If a time is negative or missing, a code is not declared, or nobody reaches the horizon.

    Examples
    --------
    >>> censoring_weights([1, 2, 3, 6], [1, 0, 1, 0], horizon=5)
    (array([1, 0, 1, 0]), array([1. , 0. , 1.5, 1.5]))
    """
    columns = {"time": np.asarray(time), "event": np.asarray(event)}
    if columns["time"].ndim != 1 or columns["time"].shape != columns["event"].shape:
        shapes = " and ".join(str(x.shape) for x in columns.values())
        raise InputError(f"time and event must each have one value a patient; got {shapes}.")
    table = open_table(pd.DataFrame(columns))
    follow_up, cautions = settle_follow_up(table, ["time"], "event", horizon, competing)
    for caution in cautions:
        warnings.warn(caution, ClinauditWarning, stacklevel=2)
    outcomes = follow_up.read(table.read(list(columns)))
    return (outcomes.truth == 1).astype(int), weights_of(outcomes)


def weights_of(outcomes: Outcomes) -> Floats:
    """Each row's weight, which is 0 if it is censored."""
    return Censoring.fit(outcomes.time, outcomes.truth == UNKNOWN).weights
