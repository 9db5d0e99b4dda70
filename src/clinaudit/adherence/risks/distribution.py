"""A model's risks as the table from which its figures and their design effects are computed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.streaming.risk_counts import RiskCounts, RiskTable
from clinaudit.stats.resampling import design_effect, resample

# More patients than this are resampled in random clusters, each patient whole in one.
MAX_CLUSTERS = 2048


@dataclass(frozen=True)
class Risks:
    """`table` gives the figures. `by_patient`, if patients repeat, widens their intervals."""

    table: RiskTable
    by_patient: RiskTable | None
    seed: int

    @classmethod
    def exact(
        cls, risk: Floats, truth: Codes, protocol: Codes, patients: Codes | None, seed: int
    ) -> Risks:
        """Each row's risk as it is, without bins."""
        cluster = np.zeros(len(risk), dtype=int)
        if patients is not None:
            cluster = np.unique(patients, return_inverse=True)[1] % MAX_CLUSTERS
        table = RiskTable.of_rows(risk, truth, protocol, cluster)
        return cls(table, None if patients is None else table, seed)

    @classmethod
    def of(cls, counts: RiskCounts, seed: int) -> Risks:
        """The risks that were gathered over a table's partitions."""
        if counts.columns:
            risk, truth, protocol, *patients = counts.columns
            return cls.exact(risk, truth, protocol, patients[0] if patients else None, seed)
        fine, *coarse = counts.binned_tables()
        return cls(fine, coarse[0] if coarse else None, seed)

    def design_effect(
        self,
        values: Callable[[RiskTable], Floats | Codes],
        among: Callable[[RiskTable], Mask] | None = None,
    ) -> float:
        """How many rows count as one in the mean of `values`, from resampling patients."""
        table = self.by_patient
        if table is None:
            return 1.0
        count = table.count if among is None else table.count * among(table)
        n = int(count.sum())
        if n == 0:
            return 1.0
        raw = values(table)
        x = raw - count @ raw / n
        clusters = np.column_stack([np.bincount(table.cluster, w) for w in (count * x, count)])
        clusters = clusters[clusters[:, 1] > 0]
        totals = resample(len(clusters), self.seed, totals_of=clusters)
        variance = float(count @ x**2) / n
        independent = variance / n if variance > 1e-24 else 0.0
        return design_effect(totals[:, 0] / totals[:, 1], independent, n, len(clusters))

    def patients(self, truth: int) -> int:
        """How many independent patients, or clusters of them, have this outcome."""
        if self.by_patient is None:
            return int(self.table.count[self.table.truth == truth].sum())
        return len(np.unique(self.by_patient.cluster[self.by_patient.truth == truth]))
