"""The extra weight α, and the sample weights that it gives."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from clinaudit._typing import Floats, Mask
from clinaudit.errors import InputError, option, quoted

PAPER_ALPHA = 1.5
MAX_ALPHA = 1_000_000


def checked_alpha(alpha: object, parameter: str = "alpha") -> float:
    """α as a float, or an error that says what it may be."""
    if not (isinstance(alpha, Real) and 0 <= float(alpha) <= MAX_ALPHA):
        raise InputError(
            f"{option(parameter)}: alpha must be a number from 0 to {MAX_ALPHA:,}, never negative; "
            f"got {quoted(alpha)}. It is the extra weight of patients whom the protocol gets "
            "right: 0 adds none."
        )
    return float(alpha)


def sample_weights(alphas: ArrayLike, right: Mask, own: Floats | None = None) -> Floats:
    """1 + α where the protocol is right and 1 elsewhere; a row for each α if there are several.

    The rows' `own` weights, such as those for censoring, multiply these.
    """
    weights = 1 + np.multiply.outer(np.asarray(alphas, dtype=float), right)
    return weights if own is None else weights * own
