"""Reduces a table, a partition at a time, to counts, risk tallies and samples of bounded size."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.adherence.inputs.models import Answers
from clinaudit.adherence.inputs.specification import Plan
from clinaudit.adherence.risks.figures import RiskTally
from clinaudit.adherence.streaming.counts import Counts, model_key, tabulate
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import NO_RULE, decide
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.tables import Partition, to_labels
from clinaudit.tables.values import MISSING_LABELS

SAMPLE_ROWS = 10_000  # rows kept with their features, to extract rules from
EXACT_ROWS = 200_000  # rows kept with their risks; a larger table's risks are also binned
LOTS = 4096  # in a table larger than the sample, patients are resampled in this many random lots

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Audited:
    """A partition's rows that have a truth and every prediction, and how many had not."""

    columns: Columns
    rows: Rows
    positions: NDArray[np.intp]
    flow: Counter[Any]


def audited_rows(plan: Plan, partition: Partition) -> Audited:
    frame = partition.read()
    positions = np.arange(partition.start, partition.start + len(frame))
    truth = plan.classes.encode(to_labels(frame[plan.truth]))
    flow: Counter[Any] = Counter(missing_truth=int((truth < 0).sum()))
    if flow["missing_truth"]:
        frame, positions, truth = frame[truth >= 0], positions[truth >= 0], truth[truth >= 0]
    answers = {
        model.name: model.answer(frame, plan.classes, plan.threshold, plan.source)
        for model in plan.models
    }
    answered = np.all([found.codes >= 0 for found in answers.values()], axis=0)
    if not answered.all():
        flow["missing_prediction"] = int((~answered).sum())
        for name, found in answers.items():
            flow["missing", name] = int((found.codes < 0).sum())
        frame, positions, truth = frame[answered], positions[answered], truth[answered]
        answers = {
            name: Answers(*(None if x is None else x[answered] for x in found))  # type: ignore[arg-type]
            for name, found in answers.items()
        }
    columns = plan.protocol.view(frame, plan.source)
    if plan.protocol_column is None:
        decisions = decide(plan.protocol, columns)
        protocol = plan.classes.lookup(plan.protocol.outcomes)[decisions.outcome]
        rule = decisions.rule.astype(np.int16)
    else:
        protocol = plan.classes.encode(to_labels(frame[plan.protocol_column]))
        rule = np.where(protocol < 0, NO_RULE, protocol).astype(np.int16)
    patients = None
    if plan.patient is not None:
        patients, flow["missing_patient"] = _patients(frame[plan.patient], positions)
    rows = Rows(
        truth,
        protocol,
        rule,
        {name: x.codes for name, x in answers.items()},
        {name: x.risk for name, x in answers.items() if x.risk is not None},
        patients,
        {name: x.probabilities for name, x in answers.items() if x.probabilities is not None},
    )
    return Audited(columns, rows, positions, flow)


def _hashed(numbers: NDArray[Any], salt: int) -> Hashes:
    return pd.util.hash_array(numbers.astype(np.uint64) + np.uint64(salt << 31))


def _patients(column: pd.Series, positions: NDArray[np.intp]) -> tuple[Hashes, int]:
    """A hash for each patient, and how many rows lack an identifier and so stand alone."""
    codes, values = pd.factorize(column)
    unnamed = codes < 0
    if column.dtype.kind in "iuf":
        hashes = pd.util.hash_array(np.asarray(values))
    else:
        keys = pd.Series(np.asarray(values), dtype=object).astype(str).str.strip().str.lower()
        hashes = pd.util.hash_array(keys.to_numpy(object), categorize=False)
        unnamed |= np.append(keys.isin(MISSING_LABELS), True)[codes]
    patients = np.append(hashes, np.uint64(0))[codes]
    patients[unnamed] = _hashed(positions[unnamed], 2**32)
    return patients, int(unnamed.sum())


@dataclass(frozen=True)
class Sample:
    """The ``size`` rows of least ``luck``, in the table's order.

    Luck is a hash of a row's position, so the sample does not depend on the partitions.
    """

    size: int
    luck: Hashes
    rows: Rows
    frame: pd.DataFrame | None

    def trimmed(self) -> Sample:
        if len(self.luck) <= self.size:
            return self
        chosen = np.flatnonzero(self.luck < np.partition(self.luck, self.size)[self.size])
        frame = None if self.frame is None else self.frame.iloc[chosen]
        return Sample(self.size, self.luck[chosen], self.rows.take(chosen), frame)

    def __add__(self, other: Sample) -> Sample:
        frame = None if self.frame is None else pd.concat([self.frame, other.frame])
        luck = np.concatenate([self.luck, other.luck])
        return Sample(self.size, luck, self.rows + other.rows, frame).trimmed()


@dataclass(frozen=True)
class Scan:
    """What some partitions showed. ``flow`` counts rows left out, and sums the fingerprints."""

    flow: Counter[Any]
    counts: Counts
    ranges: Ranges
    risks: dict[str, RiskTally]
    sample: Sample
    wide_sample: Sample

    def __add__(self, other: Scan) -> Scan:
        return Scan(
            self.flow + other.flow,
            self.counts + other.counts,
            self.ranges + other.ranges,
            {name: tally + other.risks[name] for name, tally in self.risks.items()},
            self.sample + other.sample,
            self.wide_sample + other.wide_sample,
        )

    def fingerprint(self, model: str | None = None) -> str:
        """Equal for two audits of the same outcomes, or predictions, in the same order."""
        total = self.flow["fingerprint", model] % 2**64
        return hashlib.sha256(str(total).encode()).hexdigest()[:16]


def scan_partition(plan: Plan, partition: Partition) -> tuple[Counter[Any], Scan | None]:
    """The rows left out of a partition, and the scan of the others if there are any."""
    found = audited_rows(plan, partition)
    columns, rows = found.columns, found.rows
    if columns.n == 0:
        return found.flow, None
    flow = Counter[Any](_fingerprints(found))
    for model in plan.models:
        if model.predictor is not None:
            flow["seen", model.name] = model.predictor.seen(model.feed(columns.frame))
        elif model.prediction and model.risk and plan.threshold is not None:
            risk, said = rows.risks[model.name], rows.predictions[model.name]
            unlike = np.where(said == 1, risk < plan.threshold, risk >= plan.threshold)
            flow["unlike_risk", model.name] = int(unlike.sum())
    exact = plan.n_rows <= EXACT_ROWS
    wide = Sample(EXACT_ROWS, _hashed(found.positions, plan.seed + 1), rows, None)
    return found.flow, Scan(
        flow,
        _count(plan, columns, rows),
        Ranges.of(plan.protocol, columns),
        {name: RiskTally.of(rows, name, exact=exact) for name in rows.risks},
        replace(wide, size=SAMPLE_ROWS, frame=columns.frame).trimmed(),
        wide.trimmed(),
    )


def gather(parts: Iterable[tuple[Counter[Any], Scan | None]]) -> tuple[Counter[Any], Scan | None]:
    flow, total = Counter[Any](), None
    for left_out, scan in parts:
        flow += left_out
        if scan is not None:
            total = scan if total is None else total + scan
    return flow, total


def _fingerprints(found: Audited) -> Mapping[Any, int]:
    rows, hashes = found.rows, _hashed(found.positions, 0)
    codes = [(None, rows.truth), *rows.predictions.items()]
    return {("fingerprint", k): int(hashes @ (x + 1).astype(np.uint64)) for k, x in codes}


def _count(plan: Plan, columns: Columns, rows: Rows) -> Counts:
    keys = {"rule": rows.rule, "protocol": rows.protocol, "truth": rows.truth}
    keys |= {model_key(i): codes for i, codes in enumerate(rows.predictions.values())}
    ids = None
    if rows.patients is not None:
        units = rows.patients % np.uint64(LOTS) if plan.n_rows > SAMPLE_ROWS else rows.patients
        keys["patient"], ids = pd.factorize(units)

    def table(extra: dict[str, NDArray[Any]]) -> pd.DataFrame:
        counted = tabulate(keys | extra)
        return counted if ids is None else counted.assign(patient=ids[counted["patient"]])

    groups = {}
    for grouping in plan.groupings:
        codes, names = grouping.split(columns)
        counted = table({"group": codes})
        groups[grouping.name] = counted.assign(group=np.array(names, object)[counted["group"]])
    return Counts(table({}), groups)
