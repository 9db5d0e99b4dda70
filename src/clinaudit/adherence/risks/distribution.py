"""A model's risks, gathered over partitions: as they are, or in bins of bounded size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from clinaudit.adherence.decisions.deployment import THRESHOLDS
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.stats.contingency import Floats, Mask
from clinaudit.stats.resampling import design_effect, resample

# Patients beyond these numbers are resampled in random lots, each patient whole in one lot.
MAX_LOTS = 2048
BINNED_LOTS = 512

_STEPS = len(THRESHOLDS) + 1
_STEP_OF_PERCENT = np.searchsorted(THRESHOLDS, np.arange(101) / 100, side="right")
_CERTAIN = 800.0  # stands for the log odds of 0 and 1; no other float's exceed 745
_HALF = 9700
_FINE = (2 * _HALF + 1 + _STEPS, 2, 3, 1)  # bin, truth, protocol, lot
_COARSENING = 9
_COARSE = ((2 * _HALF >> _COARSENING) + 1 + _STEPS, 2, 3, BINNED_LOTS)


@dataclass(frozen=True)
class Points:
    """Entries of ``count`` rows each. ``step`` is how many of ``THRESHOLDS`` the risk reaches."""

    risk: Floats
    log_odds: Floats
    step: NDArray[Any]
    truth: NDArray[Any]
    protocol: NDArray[Any]
    count: Floats
    lot: NDArray[Any]


@dataclass(frozen=True)
class Risks:
    """``points`` give the figures. ``by_patient``, if patients repeat, widens their intervals."""

    points: Points
    by_patient: Points | None
    seed: int

    @classmethod
    def exact(
        cls,
        risk: Floats,
        truth: NDArray[Any],
        protocol: NDArray[Any],
        patients: NDArray[Any] | None,
        seed: int,
    ) -> Risks:
        lot = np.zeros(len(risk), dtype=int)
        if patients is not None:
            lot = np.unique(patients, return_inverse=True)[1] % MAX_LOTS
        points = Points(
            risk, _log_odds(risk), _steps(risk), truth, protocol, np.ones(len(risk)), lot
        )
        return cls(points, None if patients is None else points, seed)

    def design_effect(
        self, values: Callable[[Points], Floats], among: Callable[[Points], Mask] | None = None
    ) -> float:
        """How many rows count as one in the mean of ``values``, from resampling patients."""
        points = self.by_patient
        if points is None:
            return 1.0
        count = points.count if among is None else points.count * among(points)
        n = int(count.sum())
        if n == 0:
            return 1.0
        x = values(points)
        x = x - count @ x / n
        lots = np.column_stack([np.bincount(points.lot, w) for w in (count * x, count)])
        lots = lots[lots[:, 1] > 0]
        totals = resample(len(lots), self.seed, totals_of=lots)
        variance = float(count @ x**2) / n
        independent = variance / n if variance > 1e-24 else 0.0
        return design_effect(totals[:, 0] / totals[:, 1], independent, n, len(lots))

    def patients(self, truth: int) -> int:
        """How many independent patients, or lots of them, have this outcome."""
        if self.by_patient is None:
            return int(self.points.count[self.points.truth == truth].sum())
        return len(np.unique(self.by_patient.lot[self.by_patient.truth == truth]))


@dataclass(frozen=True)
class RiskTally:
    """Adds over partitions with ``+``.

    An exact tally holds ``columns``: risk, truth, protocol and any patients. A binned one holds
    ``tables`` of rows and summed log odds: a fine one, and a coarse one by lot of patients.
    """

    missing: int
    columns: tuple[NDArray[Any], ...] = ()
    tables: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, rows: Rows, model: str, *, exact: bool) -> RiskTally:
        columns = [rows.risks[model], rows.truth, rows.protocol]
        columns += [] if rows.patients is None else [rows.patients]
        gaps = np.isnan(columns[0])
        if missing := int(gaps.sum()):
            columns = [column[~gaps] for column in columns]
        return cls(missing, tuple(columns)) if exact else cls(missing, (), _tables(*columns))

    def __add__(self, other: RiskTally) -> RiskTally:
        return RiskTally(
            self.missing + other.missing,
            tuple(np.concatenate(pair) for pair in zip(self.columns, other.columns, strict=True)),
            tuple(a + b for a, b in zip(self.tables, other.tables, strict=True)),
        )

    def risks(self, seed: int) -> Risks:
        if self.columns:
            risk, truth, protocol, *patients = self.columns
            return Risks.exact(risk, truth, protocol, patients[0] if patients else None, seed)
        fine, *coarse = self.tables
        by_patient = _points(coarse[0], _COARSE, _COARSENING) if coarse else None
        return Risks(_points(fine, _FINE, 0), by_patient, seed)


def _log_odds(risk: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(risk / (1 - risk))


def _steps(risk: Floats) -> NDArray[np.intp]:
    percent = (risk * 100 + 0.5).astype(np.intp)
    return _STEP_OF_PERCENT[percent - (risk < percent / 100)]


def _bins(log_odds: Floats) -> NDArray[np.intp]:
    """Bins 0.00005 wide in log odds at a risk of a half, and 0.005 wide at 1% and 99%."""
    stretched = np.copysign(np.log1p(20 * np.abs(log_odds)), log_odds)
    return (1000 * stretched + _HALF).astype(np.intp)


def _tables(
    risk: Floats, truth: NDArray[Any], protocol: NDArray[Any], patients: NDArray[Any] | None = None
) -> tuple[Floats, ...]:
    """Bin and step both rise with the risk, so their sum numbers bins that no threshold cuts."""
    log_odds = np.clip(_log_odds(risk), -_CERTAIN, _CERTAIN)
    bins, steps = _bins(log_odds), _steps(risk)
    kind = 3 * truth.astype(np.intp) + protocol + 1

    def table(cell: NDArray[np.intp], shape: tuple[int, ...]) -> Floats:
        size = int(np.prod(shape))
        return np.array([np.bincount(cell, w, size) for w in (None, log_odds)], dtype=float)

    fine = table((bins + steps) * 6 + kind, _FINE)
    if patients is None:
        return (fine,)
    lot = (patients % np.uint64(BINNED_LOTS)).astype(np.intp)
    return fine, table((((bins >> _COARSENING) + steps) * 6 + kind) * BINNED_LOTS + lot, _COARSE)


def _points(table: Floats, shape: tuple[int, ...], coarsening: int) -> Points:
    """Each bin's rows share its mean log odds, so that equal risks stay tied."""
    filled = np.flatnonzero(table[0])
    bins, truth, protocol, lot = np.unravel_index(filled, shape)
    count, total = table[:, filled]
    log_odds = np.bincount(bins, total)[bins] / np.bincount(bins, count)[bins]
    log_odds = np.where(np.abs(log_odds) < _CERTAIN, log_odds, np.copysign(np.inf, log_odds))
    first_bins = _bins(_log_odds(np.array(THRESHOLDS))) >> coarsening
    step = np.searchsorted(first_bins + np.arange(1, _STEPS), bins, side="right")
    return Points(expit(log_odds), log_odds, step, truth, protocol - 1, count, lot)
