"""Reduces a table, a partition at a time, to counts, counts of risks and bounded samples."""

from __future__ import annotations

import hashlib
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.coding import CodedPartition, Totals, code_partition
from clinaudit.adherence.streaming.counts import Counts, row_keys, tabulate
from clinaudit.adherence.streaming.risk_counts import RiskCounts
from clinaudit.adherence.streaming.rows import PATIENT_BUCKETS as PATIENT_BUCKETS
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.adherence.streaming.weighted_counts import weighted_counts
from clinaudit.cohort.patients import Hashes
from clinaudit.errors import InputError
from clinaudit.parallel import map_tasks
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.tables import Partition, Table

SAMPLE_ROWS = 10_000  # rows kept with their features, to extract rules from
EXACT_ROWS = 200_000  # rows kept with their risks; a larger table's risks are also binned

_Groups = dict[str, tuple[Codes, list[str]]]  # what each grouping's `split` gives


@dataclass(frozen=True)
class Sample:
    """A simple random sample: the ``size`` rows of lowest ``priority``, in the table's order.

    A priority is a hash of the row's position (bottom-k sampling), so the sample does not depend
    on the partitions.
    """

    size: int
    priority: Hashes
    rows: Rows
    frame: pd.DataFrame | None

    def trimmed(self) -> Sample:
        """Without the rows beyond its size."""
        if len(self.priority) <= self.size:
            return self
        chosen = np.flatnonzero(self.priority < np.partition(self.priority, self.size)[self.size])
        frame = None if self.frame is None else self.frame.iloc[chosen]
        return Sample(self.size, self.priority[chosen], self.rows.take(chosen), frame)

    def __add__(self, other: Sample) -> Sample:
        frame = None if self.frame is None else pd.concat([self.frame, other.frame])
        priority = np.concatenate([self.priority, other.priority])
        return Sample(self.size, priority, self.rows + other.rows, frame).trimmed()


@dataclass(frozen=True)
class TableSummary:
    """All that an audit keeps of some partitions.

    The frame of ``sample`` holds the features. Where there are risks and groupings, that of
    ``large_sample`` holds each row's group, by the grouping's name. ``unseen`` counts, by model
    and column, the rows with a category that is new to the model.

    A row's censoring weight depends on all other rows. So for a time to an event, ``followed``
    holds every row, with its groups, in place of the ``risks``.
    """

    counts: Counts
    ranges: Ranges
    risks: dict[str, RiskCounts]
    sample: Sample
    large_sample: Sample
    unseen: Counter[tuple[str, str]]
    followed: Sample | None = None

    def missing_risks(self, model: str) -> int:
        """How many audited rows have no risk from a model that gives risks."""
        if self.followed is not None and model in self.followed.rows.risks:
            return int(np.isnan(self.followed.rows.risks[model]).sum())
        return self.risks[model].missing if model in self.risks else 0

    def __add__(self, other: TableSummary) -> TableSummary:
        return TableSummary(
            self.counts + other.counts,
            self.ranges + other.ranges,
            {name: risks + other.risks[name] for name, risks in self.risks.items()},
            self.sample + other.sample,
            self.large_sample + other.large_sample,
            self.unseen + other.unseen,
            self.followed + other.followed if self.followed and other.followed else None,
        )


def summarise_table(
    spec: AuditSpec, table: Table, *, jobs: int, scheduler: str | None
) -> tuple[Totals, TableSummary]:
    """Stream the table, here or on workers, and add up what its partitions show."""
    partitions = table.partitions(spec.columns_to_read(table))
    # A user's model may not be safe on threads, and pandas' own warning filters could outlast them.
    threads = spec.n_rows > EXACT_ROWS and all(x.predictor is None for x in spec.models)
    task = partial(_summarise, spec)
    parts = map_tasks(task, partitions, jobs=jobs, scheduler=scheduler, threads=threads)
    with warnings.catch_warnings():
        totals, summary = _merged(parts)
    if summary is None:
        raise InputError(f"{table.name} has no row with both a true outcome and every prediction.")
    if (followed := summary.followed) is not None:
        summary = replace(
            summary, counts=weighted_counts(followed.rows, followed.frame, summary.counts)
        )
    return totals, summary


def fingerprint(totals: Totals, model: str | None = None) -> str:
    """Equal for two audits of the same outcomes, or a model's predictions, in the same order."""
    checksum = totals["checksum" if model is None else ("checksum", model)] % 2**64
    return hashlib.sha256(str(checksum).encode()).hexdigest()[:16]


def _merged(
    parts: Iterable[tuple[Totals, TableSummary | None]],
) -> tuple[Totals, TableSummary | None]:
    totals, summary = Totals(), None
    for part_totals, part in parts:
        totals += part_totals
        if part is not None:
            summary = part if summary is None else summary + part
    return totals, summary


def _summarise(spec: AuditSpec, partition: Partition) -> tuple[Totals, TableSummary | None]:
    """A partition's totals, and the summary of its audited rows if it has any."""
    coded = code_partition(spec, partition)
    columns, rows, exact = coded.columns, coded.rows, spec.n_rows <= EXACT_ROWS
    if columns.n == 0:
        return coded.totals, None
    priority = _hashed(coded.positions, spec.options.seed + 1)
    groups = {grouping.name: grouping.split(columns) for grouping in spec.groupings}
    timed = spec.follow_up is not None
    return coded.totals + model_totals(spec, coded), TableSummary(
        _count(spec, rows, groups),
        Ranges.of(spec.protocol, columns),
        {name: RiskCounts.of(rows, name, exact=exact) for name in rows.risks if not timed},
        Sample(SAMPLE_ROWS, priority, rows, columns.frame).trimmed(),
        Sample(EXACT_ROWS, priority, rows, _group_names(groups) if rows.risks else None).trimmed(),
        _unseen(spec, columns.frame),
        Sample(spec.n_rows, priority, rows, _group_names(groups)) if timed else None,
    )


def _unseen(spec: AuditSpec, frame: pd.DataFrame) -> Counter[tuple[str, str]]:
    unseen = Counter[tuple[str, str]]()
    for model in spec.models:
        if model.predictor is not None:
            for column, rows in model.predictor.unseen(model.feed(frame)).items():
                unseen[model.name, column] = rows
    return +unseen


def _group_names(groups: _Groups) -> pd.DataFrame | None:
    named = {name: np.array(names, object)[codes] for name, (codes, names) in groups.items()}
    return pd.DataFrame(named, dtype=object) if named else None


def _hashed(positions: Codes, salt: int) -> Hashes:
    return pd.util.hash_array(positions.astype(np.uint64) + np.uint64(salt << 31))


def model_totals(spec: AuditSpec, coded: CodedPartition) -> Totals:
    """Checksums of the labels, and the rows that are a reason to doubt a model's figures."""
    rows, weights = coded.rows, _hashed(coded.positions, 0)
    totals = Totals({"checksum": int(weights @ (rows.truth + 1).astype(np.uint64))})
    for model in spec.models:
        predicted = rows.predictions[model.name]
        totals["checksum", model.name] = int(weights @ (predicted + 1).astype(np.uint64))
        if model.predictor is not None:
            totals["trained_on", model.name] = model.predictor.seen(model.feed(coded.columns.frame))
        elif model.prediction and model.risk and model.threshold is not None:
            risk = rows.risks[model.name]
            unlike = np.where(predicted == 1, risk < model.cut, risk >= model.cut)
            totals["unlike_risk", model.name] = int(unlike.sum())
    return totals


def _count(spec: AuditSpec, rows: Rows, groups: _Groups) -> Counts:
    keys, patients = row_keys(rows, spec.n_rows)

    def table(extra: dict[str, Codes]) -> pd.DataFrame:
        counts = tabulate(keys | extra)
        return counts if patients is None else counts.assign(patient=patients[counts["patient"]])

    by_group = {}
    for name, (codes, names) in groups.items():
        counts = table({"group": codes})
        by_group[name] = counts.assign(group=np.array(names, object)[counts["group"]])
    return Counts(table({}), by_group)
