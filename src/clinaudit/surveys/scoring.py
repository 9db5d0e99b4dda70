"""One person's score, or many people's, from ratings already in hand."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clinaudit._typing import Floats
from clinaudit.errors import InputError
from clinaudit.surveys.answers import Coding, read_ratings
from clinaudit.surveys.scales import ITEMS, SCS, SUS, Scale


def scs_score(ratings: ArrayLike) -> float | Floats:
    """The System Causability Scale: how good a person found a system's explanations.

    The score is the sum of the ten ratings divided by 50; no item is reversed. It runs from
    0.2 to 1, and higher is better. The scale has no norms, so a score is neither a pass nor
    a fail: compare systems that the same people rated.

    Parameters
    ----------
    ratings : array-like of shape (10,) or (n_people, 10)
        In the questionnaire's order, from 1 (strongly disagree) to 5 (strongly agree), as
        numbers or as those words. Any other value raises ``InputError``.

    Returns
    -------
    float, or array of shape (n_people,)
        NaN for a person who skipped an item.

    Examples
    --------
    The ratings that Holzinger, Carrington and Müller (2020) report for the Framingham Risk Tool:

    >>> scs_score([3, 5, 5, 5, 5, 3, 5, 3, 4, 5])
    0.86
    """
    return _score(SCS, ratings)


def sus_score(ratings: ArrayLike) -> float | Floats:
    """The System Usability Scale (Brooke 1996): how easy a person found a system to use.

    Odd items give their rating − 1, even items 5 − their rating, and the sum is multiplied by
    2.5. It runs from 0 to 100 and is not a percentage: a study with a mean of 68 is average.

    Parameters
    ----------
    ratings : array-like of shape (10,) or (n_people, 10)
        As they were given, not yet reversed: from 1 (strongly disagree) to 5 (strongly
        agree), as numbers or as those words. Any other value raises ``InputError``.

    Returns
    -------
    float, or array of shape (n_people,)
        NaN for a person who skipped an item.

    Examples
    --------
    >>> sus_score([[4, 2, 4, 2, 4, 2, 4, 2, 4, 2], [3] * 10]).tolist()
    [75.0, 50.0]
    """
    return _score(SUS, ratings)


def _score(scale: Scale, ratings: ArrayLike) -> float | Floats:
    cells = np.asarray(ratings, dtype=object)
    if cells.ndim not in (1, 2) or cells.shape[-1] != ITEMS:
        raise InputError(
            f"ratings must have shape ({ITEMS},) or (n_people, {ITEMS}), not {cells.shape}."
        )
    table = pd.DataFrame(np.atleast_2d(cells)).map(str)
    scores = scale.score(read_ratings(table, "ratings", Coding()).values)
    return float(scores[0]) if cells.ndim == 1 else scores
