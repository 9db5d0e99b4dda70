"""Applies the protocol and the models to one partition of the table."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from clinaudit._typing import Codes, Mask
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.rows import UNKNOWN, Rows
from clinaudit.cohort.labels import restated
from clinaudit.cohort.patients import patient_hashes
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import NO_RULE, decide
from clinaudit.tables import Partition, to_labels

# Sums over partitions, keyed by what is counted and, where it is one model's, by that model.
Totals = Counter[str | tuple[str, str]]


@dataclass(frozen=True)
class CodedPartition:
    """A partition's rows that have a truth and every prediction; ``totals`` counts the others.

    ``positions`` are the rows' places in the whole table.
    """

    columns: Columns
    rows: Rows
    positions: Codes
    totals: Totals


def code_partition(
    spec: AuditSpec, partition: Partition, *, keep_incomplete: bool = False
) -> CodedPartition:
    """Read a partition, and turn its truths, decisions and predictions into class codes.

    With ``keep_incomplete``, rows without a truth or a prediction stay, and are not counted.
    Censored rows always stay.
    """
    frame, roles = partition.read(), spec.roles
    positions = np.arange(partition.start, partition.start + len(frame))
    outcomes = spec.follow_up.read(frame) if spec.follow_up else None
    truth = outcomes.truth if outcomes else spec.classes.encode(to_labels(frame[roles.truth]))
    totals = Totals()
    if keep_incomplete or outcomes:
        truth[truth < 0] = UNKNOWN
    elif (truth < 0).any():
        totals["missing_truth"] = int((truth < 0).sum())
        frame, positions, truth = frame[truth >= 0], positions[truth >= 0], truth[truth >= 0]
    outputs = {model.name: model.predict(frame, spec.classes, spec.source) for model in spec.models}
    predicted = np.all([output.codes >= 0 for output in outputs.values()], axis=0)
    kept: Mask | slice = slice(None)
    if not (keep_incomplete or predicted.all()):
        totals["missing_prediction"] = int((~predicted).sum())
        for name, output in outputs.items():
            totals["missing", name] = int((output.codes < 0).sum())
        frame, positions, kept = frame[predicted], positions[predicted], predicted
    columns = spec.protocol.view(frame, spec.source)
    decisions = None
    if roles.protocol is None:
        decisions = decide(spec.protocol, columns)
        protocol, rule = (
            spec.classes.lookup(spec.protocol.outcomes)[decisions.outcome],
            decisions.rule,
        )
    else:
        recorded = to_labels(frame[roles.protocol])
        protocol = spec.classes.lookup(restated(recorded.categories, spec.options.outcome_map))
        protocol = protocol[recorded.codes]
        rule = np.where(protocol < 0, NO_RULE, protocol)
    patients = None
    if roles.patient is not None:
        patients, totals["missing_patient"] = patient_hashes(frame[roles.patient], positions)
    rows = Rows(
        truth[kept],
        protocol,
        rule.astype(np.int16),
        {name: x.codes[kept] for name, x in outputs.items()},
        {name: x.risk[kept] for name, x in outputs.items() if x.risk is not None},
        patients,
        {name: x.probabilities[kept] for name, x in outputs.items() if x.probabilities is not None},
    )
    if outcomes:
        rows = replace(rows, time=outcomes.time[kept], competing=outcomes.competing[kept])
        totals["later_events"] = int(outcomes.later[kept].sum())
    if spec.tiers is not None:
        tier, score = spec.tiers.read(spec.protocol, columns, decisions)
        rows = replace(rows, tier=tier, score=score)
    if spec.remedy is not None:
        decided, risks, changes = spec.remedy.apply(
            rows.truth, rows.protocol, rows.rule, rows.predictions, rows.risks
        )
        rows, totals = replace(rows, predictions=decided, risks=risks), totals + changes
    return CodedPartition(columns, rows, positions, totals)
