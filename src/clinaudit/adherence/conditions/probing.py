"""The response to a feature from the model itself, by giving patients each other's values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.conditions.evidence import Evidence, cell_shares, in_play
from clinaudit.adherence.conditions.regression import Units, slopes
from clinaudit.adherence.conditions.switches import Switch

# The most probes of the patients whom a feature decides, of the others, and for each row.
_DECISIVE, _OTHERS, _PER_ROW = 2000, 3000, 8


@dataclass(frozen=True)
class Probes:
    """Each of ``rows`` is given the value of one of ``donors``."""

    rows: Codes
    donors: Codes

    def table(self, frame: pd.DataFrame, swapped: Sequence[str]) -> pd.DataFrame:
        """The patients, with their donors' values of these columns."""
        table = frame.iloc[self.rows].reset_index(drop=True)
        for name in swapped:
            table[name] = frame[name].iloc[self.donors].reset_index(drop=True)
        return table


def draw_probes(switches: Sequence[Switch], seed: int) -> Probes:
    """Patients whom the feature decides get anybody's value, and the rest one from another band."""
    rng, band = np.random.default_rng([seed, 3]), switches[0].bands.index
    known, decisive = band >= 0, np.any([switch.decisive for switch in switches], axis=0)

    def draw(rows: Mask, size: int) -> Codes:
        """Each row about equally often."""
        return rng.permutation(np.resize(rng.permutation(np.flatnonzero(rows)), size))

    first = draw(decisive, min(_DECISIVE, _PER_ROW * known.sum()))
    rest = rng.permutation(np.flatnonzero(known & ~decisive))[:_OTHERS]
    donors = np.empty_like(rest)
    for own in np.unique(band[rest]):
        donors[band[rest] == own] = draw(known & (band != own), (band[rest] == own).sum())
    return Probes(np.r_[first, rest], np.r_[draw(known, len(first)), donors])


def probed_evidence(
    switch: Switch, probes: Probes, before: Sequence[Codes], after: Sequence[Codes], units: Units
) -> Evidence:
    """Σ Δprotocol · Δmodel / Σ Δprotocol², from the decisions ``before`` and ``after`` the swap.

    Both list the protocol's decisions and then each model's, by row and by probe.
    """

    def answers(decisions: Sequence[Codes]) -> Floats:
        models = (x == switch.outcome for x in decisions[1:])
        return np.column_stack([switch.given(decisions[0]), *models]).astype(float)

    rows, donors, own, swapped = probes.rows, probes.donors, answers(before), answers(after)
    change, decisive = swapped - own[rows], switch.decisive[rows]
    trend, leaning = (
        x[donors] - x[rows] for x in (switch.trend, switch.leaning[switch.bands.index])
    )
    # A donor stands for as many patients as their weight says, like the patient who is probed.
    drawn = Units(units.weights[rows] * units.weights[donors], units.patients[rows])
    protocol, models, elsewhere = change[decisive, 0], change[decisive, 1:], []
    for given, moved in zip(own.T[1:], change.T[1:], strict=True):
        weights = in_play(cell_shares(switch.cells, given, given.mean())[rows][~decisive])
        crossed = leaning[~decisive]
        elsewhere += slopes(weights * crossed, crossed, moved[~decisive, None], drawn[~decisive])
    return Evidence(
        response=slopes(protocol, protocol, models, drawn[decisive]),
        trend=slopes(trend[decisive], protocol, models, drawn[decisive]),
        elsewhere=elsewhere,
        rows=rows[decisive],
        donors=donors[decisive],
        answers=swapped[decisive],
        decided=after[0][decisive] >= 0,
        confounders=np.ones((decisive.sum(), 1)),
        units=drawn[decisive],
    )
