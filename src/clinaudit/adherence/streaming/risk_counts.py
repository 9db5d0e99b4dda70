"""A model's risks, gathered over partitions: as they are, or in bins of bounded size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from clinaudit._typing import Array, Codes, Floats
from clinaudit.adherence.streaming.rows import Rows

THRESHOLDS = (0.01, 0.02, *(percent / 100 for percent in range(5, 100, 5)))
# Patients are resampled in this many random clusters, each patient whole in one.
BINNED_CLUSTERS = 512

_STEPS = len(THRESHOLDS) + 1
_STEP_OF_PERCENT = np.searchsorted(THRESHOLDS, np.arange(101) / 100, side="right")
_CERTAIN = 800.0  # stands for the log odds of 0 and 1; no other float's exceed 745
_MIDDLE_BIN = 9700
_FINE = (2 * _MIDDLE_BIN + 1 + _STEPS, 2, 3, 1)  # bin, truth, protocol, cluster
_COARSENING = 9
_COARSE = ((2 * _MIDDLE_BIN >> _COARSENING) + 1 + _STEPS, 2, 3, BINNED_CLUSTERS)


@dataclass(frozen=True)
class RiskTable:
    """Entries of `count` rows each. `step` is how many of `THRESHOLDS` the risk reaches."""

    risk: Floats
    log_odds: Floats
    step: Codes
    truth: Codes
    protocol: Codes
    count: Floats
    cluster: Codes

    @classmethod
    def of_rows(cls, risk: Floats, truth: Codes, protocol: Codes, cluster: Codes) -> RiskTable:
        """An entry for each row."""
        return cls(
            risk,
            to_log_odds(risk),
            threshold_steps(risk),
            truth,
            protocol,
            np.ones(len(risk)),
            cluster,
        )


@dataclass(frozen=True)
class RiskCounts:
    """A model's risks in some of the rows. Those of several partitions add up with `+`.

    An exact one holds `columns`: risk, truth, protocol and any patients. A binned one holds
    `histograms` of rows and summed log odds: a fine one, and a coarse one by cluster of patients.
    """

    missing: int
    columns: tuple[Array, ...] = ()
    histograms: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, rows: Rows, model: str, *, exact: bool) -> RiskCounts:
        """The model's risks in these rows, as they are if `exact` and otherwise in bins."""
        columns: list[Array] = [rows.risks[model], rows.truth, rows.protocol]
        columns += [] if rows.patients is None else [rows.patients]
        gaps = np.isnan(columns[0])
        if missing := int(gaps.sum()):
            columns = [column[~gaps] for column in columns]
        return cls(missing, tuple(columns)) if exact else cls(missing, (), _histograms(*columns))

    def __add__(self, other: RiskCounts) -> RiskCounts:
        return RiskCounts(
            self.missing + other.missing,
            tuple(np.concatenate(pair) for pair in zip(self.columns, other.columns, strict=True)),
            tuple(a + b for a, b in zip(self.histograms, other.histograms, strict=True)),
        )

    def binned_tables(self) -> list[RiskTable]:
        """An entry for each filled cell of the fine histogram, and of any coarse one."""
        return list(map(_from_bins, self.histograms, (_FINE, _COARSE), (0, _COARSENING)))


def to_log_odds(risk: Floats) -> Floats:
    """The logit, which is infinite for a risk of 0 or 1."""
    with np.errstate(divide="ignore"):
        return np.log(risk / (1 - risk))


def threshold_steps(risk: Floats) -> NDArray[np.intp]:
    """How many thresholds each risk reaches, by a look-up that is faster than a search."""
    percent = (risk * 100 + 0.5).astype(np.intp)
    return _STEP_OF_PERCENT[percent - (risk < percent / 100)]


def _bins(log_odds: Floats) -> NDArray[np.intp]:
    """Bins 0.00005 wide in log odds at a risk of a half, and 0.005 wide at 1% and 99%."""
    stretched = np.copysign(np.log1p(20 * np.abs(log_odds)), log_odds)
    return (1000 * stretched + _MIDDLE_BIN).astype(np.intp)


def _histograms(
    risk: Floats, truth: Codes, protocol: Codes, patients: Codes | None = None
) -> tuple[Floats, ...]:
    """Bin and step both rise with the risk, so their sum numbers bins that no threshold cuts."""
    log_odds = np.clip(to_log_odds(risk), -_CERTAIN, _CERTAIN)
    bins, steps = _bins(log_odds), threshold_steps(risk)
    cell = 3 * truth.astype(np.intp) + protocol + 1

    def histogram(index: NDArray[np.intp], shape: tuple[int, ...]) -> Floats:
        size = int(np.prod(shape))
        return np.array([np.bincount(index, w, size) for w in (None, log_odds)], dtype=float)

    fine = histogram((bins + steps) * 6 + cell, _FINE)
    if patients is None:
        return (fine,)
    cluster = (patients % np.uint64(BINNED_CLUSTERS)).astype(np.intp)
    return fine, histogram(
        (((bins >> _COARSENING) + steps) * 6 + cell) * BINNED_CLUSTERS + cluster, _COARSE
    )


def _from_bins(histogram: Floats, shape: tuple[int, ...], coarsening: int) -> RiskTable:
    """Each bin's rows share its mean log odds, so that equal risks stay tied."""
    filled = np.flatnonzero(histogram[0])
    bins, truth, protocol, cluster = np.unravel_index(filled, shape)
    count, total = histogram[:, filled]
    log_odds = np.bincount(bins, total)[bins] / np.bincount(bins, count)[bins]
    log_odds = np.where(np.abs(log_odds) < _CERTAIN, log_odds, np.copysign(np.inf, log_odds))
    first_bins = _bins(to_log_odds(np.array(THRESHOLDS))) >> coarsening
    step = np.searchsorted(first_bins + np.arange(1, _STEPS), bins, side="right")
    return RiskTable(expit(log_odds), log_odds, step, truth, protocol - 1, count, cluster)
