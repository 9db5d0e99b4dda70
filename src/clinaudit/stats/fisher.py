"""Fisher's exact test of two shares, allowing for patients with several rows."""

import math

from clinaudit._typing import Mask
from clinaudit.stats.contingency import Cells
from clinaudit.stats.hypergeometric import upper_tail


def excess_p(cells: Cells, wrong: Mask, inside: Mask, design_effect: float = 1) -> float:
    """Fisher's one-sided p that `wrong` is commoner `inside` than outside.

    Where patients repeat, the counts are first divided by the design effect, and rounded
    against the finding. Cells that do not know their patients can be given a `design_effect`.
    """
    if (cells.weights != cells.counts).any():
        raise ValueError("Fisher's test takes counts of rows, not sums of weights.")
    effect = design_effect * _design_effect(cells, wrong, inside)
    wrong_in = math.floor(cells.total(wrong & inside) / effect)
    right_in = math.ceil(cells.total(~wrong & inside) / effect)
    wrong_out = math.ceil(cells.total(wrong & ~inside) / effect)
    right_out = math.floor(cells.total(~wrong & ~inside) / effect)
    if wrong_in == 0:
        return 1.0
    n = wrong_in + right_in + wrong_out + right_out
    return upper_tail(wrong_in, n, wrong_in + wrong_out, wrong_in + right_in)


def _design_effect(cells: Cells, wrong: Mask, inside: Mask) -> float:
    """The score statistic's variance by patient over that by row.

    It is taken under the null hypothesis: resampling would see no variation in a subgroup whose
    few patients are all wrong.
    """
    if cells.by_patient is None:
        return 1.0
    n = cells.total()
    score = (inside - cells.total(inside) / n) * (wrong - cells.total(wrong) / n)
    by_row = float(cells.counts @ score**2)
    by_patient = float(((cells.by_patient @ score) ** 2).sum())
    return max(round(by_patient / by_row, 9), 1.0) if by_row > 0 else 1.0
