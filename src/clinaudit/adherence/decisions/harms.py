"""Finds subgroups in which a model undoes more of the protocol's right decisions than elsewhere."""

from __future__ import annotations

import math
from collections.abc import Mapping

from scipy.stats import hypergeom

from clinaudit._typing import Mask
from clinaudit.results.audit_decisions import Harm, Harms
from clinaudit.stats import holm
from clinaudit.stats.combination import subtract
from clinaudit.stats.contingency import Cells

LEVEL = 0.05


def find_harms(groups: Mapping[str, tuple[Cells, list[str]]], prediction: str) -> Harms:
    """Test each subgroup's relative accuracy against that of the rest of its column.

    `harmed` lists, clearest first, those below the rest after Holm's correction over all
    `tested` subgroups. One with nobody that the protocol gets right, in it or outside it,
    cannot be tested.
    """
    tests, untested = [], 0
    for column, (cells, values) in groups.items():
        right = cells.where(cells["protocol"] == cells["truth"])
        kept = right[prediction] == right["truth"]
        for position, value in enumerate(values):
            inside = right["group"] == position
            if 0 < right.total(inside) < right.total():
                tests.append((column, value, right, kept, inside))
            else:
                untested += 1
    p = [excess_p(right, ~kept, inside) for _, _, right, kept, inside in tests]
    harmed: list[Harm] = []
    for (column, value, right, kept, inside), raw, adjusted in zip(tests, p, holm(p), strict=True):
        if adjusted < LEVEL:
            own, rest = right.proportion(kept, inside), right.proportion(kept, ~inside)
            harmed.append(
                {
                    "group": column,
                    "value": value,
                    "relative_accuracy": own,
                    "rest": rest,
                    "difference": subtract(own, rest),
                    "p": raw,
                    "p_adjusted": float(adjusted),
                }
            )
    harmed.sort(key=lambda harm: harm["p"])
    return {"level": LEVEL, "tested": len(tests), "untested": untested, "harmed": harmed}


def excess_p(cells: Cells, wrong: Mask, inside: Mask) -> float:
    """Fisher's one-sided p that `wrong` is commoner `inside` than outside.

    Where patients repeat, the counts are first divided by the design effect, and rounded
    against the finding.
    """
    if (cells.weights != cells.counts).any():
        raise ValueError("Fisher's test takes counts of rows, not sums of weights.")
    effect = _design_effect(cells, wrong, inside)
    wrong_in = math.floor(cells.total(wrong & inside) / effect)
    right_in = math.ceil(cells.total(~wrong & inside) / effect)
    wrong_out = math.ceil(cells.total(wrong & ~inside) / effect)
    right_out = math.floor(cells.total(~wrong & ~inside) / effect)
    if wrong_in == 0:
        return 1.0
    n = wrong_in + right_in + wrong_out + right_out
    return float(hypergeom.sf(wrong_in - 1, n, wrong_in + wrong_out, wrong_in + right_in))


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
