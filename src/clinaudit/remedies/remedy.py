"""What one remedy does to a model's risks and decisions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Self, cast

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import expit, logit

from clinaudit._typing import Codes, Floats
from clinaudit.results.remedy import RemedyKind, RemedySteps

REFERRED = -1  # in place of a class's code, as for a protocol that abstains
# Risks of 0 and 1 have no log odds, and a forest gives many.
_EDGE = 1e-5
# A guaranteed threshold is itself a risk, which many patients may share. They must stay flagged
# when another export stores that risk in single precision.
_SLACK = 2.0**-23
# The keys that each kind of remedy needs. Any kind may also hold the model's own threshold.
_NEEDS = {
    "threshold": {"threshold"},
    "recalibration": {"threshold", "intercept", "slope"},
    "overrule_undone": {"rules"},
}

Share = Annotated[float, Field(ge=0, le=1)]


class Entry(BaseModel):
    """A part of a remedy file."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Remedy(Entry):
    """One model's remedy. ``chosen_on`` is the `fingerprint` of the rows that chose it."""

    remedy: RemedyKind
    threshold: Share | None = None
    intercept: float | None = None
    slope: Annotated[float, Field(gt=0)] | None = None
    rules: list[str] | None = None
    chosen_on: str | None = None

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        needed = _NEEDS.get(self.remedy, set())
        given = self.steps().keys() - {"remedy"}
        for key in sorted(needed - given):
            raise ValueError(f"the remedy '{self.remedy}' needs '{key}'.")
        for key in sorted(given - needed - {"threshold"}):
            raise ValueError(f"the remedy '{self.remedy}' takes no '{key}'. Remove it.")
        return self

    @property
    def consults_protocol(self) -> bool:
        """Whether it needs the protocol's decision for each patient."""
        return self.remedy not in ("threshold", "recalibration")

    def steps(self) -> RemedySteps:
        """What it does, as JSON."""
        return cast(RemedySteps, self.model_dump(exclude_none=True, exclude={"chosen_on"}))

    def on_model(self, decisions: Codes, risk: Floats | None) -> tuple[Codes, Floats | None]:
        """The model's decisions and risks after any recalibration, at the remedy's threshold."""
        if risk is None or self.threshold is None:
            return decisions, risk
        if self.slope is not None and self.intercept is not None:
            risk = expit(self.intercept + self.slope * log_odds(risk))
        cut = self.threshold * (1 - _SLACK * (self.remedy == "threshold"))
        return np.where(np.isnan(risk), -1, risk >= cut).astype(np.int8), risk

    def beside_protocol(
        self, decisions: Codes, protocol: Codes, rule: Codes, rule_names: Sequence[str]
    ) -> Codes:
        """The decisions once the protocol has overruled them, or `REFERRED` where the two differ.

        ``protocol`` is -1 where it abstains, and ``rule`` holds positions in ``rule_names``.
        """
        if not self.consults_protocol:
            return decisions
        differs = (protocol >= 0) & (decisions >= 0) & (protocol != decisions)
        if self.rules is not None:
            differs &= np.isin(rule, [i for i, x in enumerate(rule_names) if x in self.rules])
        return np.where(differs, REFERRED if self.remedy == "referral" else protocol, decisions)


def log_odds(risk: Floats) -> Floats:
    """The log odds, which are finite also for risks of 0 and 1."""
    return logit(risk.clip(_EDGE, 1 - _EDGE))


def checksum(truth: Codes, decisions: Codes, risk: Floats | None) -> int:
    """A sum over rows, so that it adds across partitions and ignores the rows' order."""
    # Single precision survives a trip through CSV or a spreadsheet.
    answers = decisions.astype(np.float32) if risk is None else risk.astype(np.float32)
    keys = answers.view(np.uint32).astype(np.int64) * 4 + truth + 2
    return int(pd.util.hash_array(keys).sum())


def fingerprint(total: int) -> str:
    """Equal for the same outcomes with the same answers of a model, from their `checksum`."""
    return f"rows-{total % 2**64:016x}"
