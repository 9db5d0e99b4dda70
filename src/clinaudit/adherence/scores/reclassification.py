"""The protocol's tiers against a model's risk bands, with what became of the patients in each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from clinaudit._typing import Mask
from clinaudit.adherence.streaming.rows import UNKNOWN, Rows
from clinaudit.results.audit_scores import (
    DecisionGroup,
    Disagreement,
    Fate,
    IncidencePoint,
    Reclassification,
    ReclassifiedCell,
)
from clinaudit.stats import proportion_of
from clinaudit.stats.censoring import Censoring, cumulative_incidence

# A smaller group's mean risk, or its curve, would come close to one patient's own.
FEWEST_DESCRIBED = 10
# A curve is read at so many even times. Its own steps would be the patients' times.
CURVE_POINTS = 5
# The protocol's decision and the model's.
_GROUPS: dict[Disagreement, tuple[int, int]] = {
    "lost": (1, 0),
    "gained": (0, 1),
    "both_flag": (1, 1),
    "both_clear": (0, 0),
    "undecided_flagged": (-1, 1),
    "undecided_cleared": (-1, 0),
}


def default_edges(threshold: float, protocol_cuts: Sequence[float]) -> list[float]:
    """The threshold, with the cuts of the protocol's own risk or else an edge on each side.

    >>> default_edges(0.5, []), default_edges(0.1, []), default_edges(0.15, [0.1, 0.2])
    ([0.25, 0.5, 0.75], [0.05, 0.1, 0.2], [0.1, 0.15, 0.2])
    """
    beside = (round(x, 6) for x in (threshold / 2, min(2 * threshold, (1 + threshold) / 2)))
    return sorted({x for x in (threshold, *(protocol_cuts or beside)) if 0 < x <= 1}) or [0.5]


def reclassify(
    rows: Rows,
    model: str,
    tiers: Sequence[Mask],
    edges: list[float],
    horizon: float | None,
    seed: int,
) -> Reclassification:
    """A model without risks has its two decisions as bands."""
    decision, risk = rows.predictions[model], rows.risks.get(model)
    if risk is None:
        bands = [decision == 0, decision == 1]
    else:
        band = np.where(np.isnan(risk), -1, np.searchsorted(edges, risk, side="right"))
        bands = [band == index for index in range(len(edges) + 1)]

    def cell(inside: Mask) -> ReclassifiedCell:
        return {**fate(rows, inside, seed), "flagged": int((decision[inside] == 1).sum())}

    def group(inside: Mask) -> DecisionGroup:
        mean = None
        if risk is not None and _patients(rows, inside & ~np.isnan(risk)) >= FEWEST_DESCRIBED:
            mean = float(np.nanmean(risk[inside]))
        figures: DecisionGroup = {**fate(rows, inside, seed), "risk": mean}
        if horizon is not None and _patients(rows, inside) >= FEWEST_DESCRIBED:
            figures["curve"] = _curve(rows, inside, horizon)
        return figures

    groups = {key: (rows.protocol == a) & (decision == b) for key, (a, b) in _GROUPS.items()}
    return {
        "edges": None if risk is None else edges,
        "cells": [[cell(tier & band) for band in bands] for tier in tiers],
        "missing": 0 if risk is None else int(np.isnan(risk).sum()),
        "groups": {key: group(inside) for key, inside in groups.items() if inside.any()},
    }


def fate(rows: Rows, inside: Mask, seed: int) -> Fate:
    """How many of these rows there are, and how they fared."""
    case = rows.truth[inside] == 1
    patients = None if rows.patients is None else rows.patients[inside]
    n, cases = len(case), int(case.sum())
    if rows.time is None or n == 0:
        observed = proportion_of(case, "nobody is here", clusters=patients, seed=seed)
    else:
        # Censoring is estimated among these rows alone, since it may differ with their risk.
        censoring = Censoring.fit(rows.time[inside], rows.truth[inside] == UNKNOWN)
        observed = censoring.share(case, patients)
    figures: Fate = {"n": n, "cases": cases, "observed": observed}
    if rows.time is not None:
        figures["censored"] = int((rows.truth[inside] == UNKNOWN).sum())
    return figures


def _patients(rows: Rows, inside: Mask) -> int:
    return int(inside.sum()) if rows.patients is None else len(pd.unique(rows.patients[inside]))


def _curve(rows: Rows, inside: Mask, horizon: float) -> list[IncidencePoint]:
    assert rows.time is not None
    truth, patients = rows.truth[inside], None if rows.patients is None else rows.patients[inside]
    times = np.linspace(0, horizon, CURVE_POINTS + 1)[1:].tolist()
    shares = cumulative_incidence(rows.time[inside], truth == 1, truth == UNKNOWN, times, patients)
    return [{"time": time, "incidence": x} for time, x in zip(times, shares, strict=True)]
