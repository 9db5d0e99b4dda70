"""A model's risk for one patient, beside the threshold that turns it into an answer."""

from __future__ import annotations

import math
from dataclasses import dataclass

import pandas as pd

from clinaudit.review.case_pool import Section


@dataclass(frozen=True)
class Threshold:
    """A model's threshold lies from `low` to `high`, which are equal if it is known."""

    low: float
    high: float

    @classmethod
    def of(cls, risks: pd.Series, flagged: pd.Series, stated: float | None) -> Threshold | None:
        """The `stated` one if the model's answers bear it out, or else the range that they leave.

        None if no one threshold gives those answers.
        """
        highest_cleared, lowest_flagged = risks[~flagged].max(), risks[flagged].min()
        if stated is not None and math.isclose(lowest_flagged, stated, rel_tol=1e-6):
            # A remedy flags the risks that single precision puts just under its threshold.
            stated = min(stated, lowest_flagged)
        if stated is not None and not (highest_cleared >= stated or lowest_flagged < stated):
            return cls(stated, stated)
        return cls(highest_cleared, lowest_flagged) if highest_cleared < lowest_flagged else None


def risk_section(outcome: str, risk: float, threshold: Threshold | None) -> Section:
    """The risk of `outcome`, and on which side of the threshold it lies."""
    title = "The model's risk"
    if threshold is None:
        note = "The model's answers show no single threshold on this risk."
        return Section(title, rows=[(f"Risk of {outcome}", _percents(risk)[0])], note=note)
    own, low, high = _percents(risk, threshold.low, threshold.high)
    side = "reaches" if risk >= threshold.high else "is below"
    text = f"It says {outcome} when the risk reaches its threshold. This patient's risk {side} it."
    if threshold.low == threshold.high:
        return Section(title, text, rows=[(f"Risk of {outcome}", own), ("Threshold", high)])
    rows = [(f"Risk of {outcome}", own), ("Threshold", f"between {low} and {high}")]
    note = "The threshold was not recorded. This range fits the model's answers for all patients."
    return Section(title, text, rows=rows, note=note)


def _percents(*shares: float) -> list[str]:
    """With as many decimals as keep them apart from each other, and from 0% and 100%.

    >>> _percents(0.49996, 0.5), _percents(0.6251, 0.2)
    (['49.996%', '50%'], ['62.5%', '20%'])
    """
    values = {*shares, 0, 1}
    digits = next((n for n in range(3, 12) if len({round(x, n) for x in values}) == len(values)), 3)
    return [f"{100 * round(x, digits):.10f}".rstrip("0").rstrip(".") + "%" for x in shares]
