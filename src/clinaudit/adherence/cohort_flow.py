"""Describes an audit's cohort and protocol, and words its cautions about them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

import numpy as np

from clinaudit.adherence.follow_up import followed_rows
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.coding import Totals
from clinaudit.adherence.streaming.counts import model_key
from clinaudit.adherence.streaming.scan import EXACT_ROWS, TableSummary
from clinaudit.cohort.patients import blank_cautions
from clinaudit.errors import quoted
from clinaudit.results.audit_decisions import AuditedProtocol, CohortFlow
from clinaudit.results.audit_follow_up import FollowedRows
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.mapping import ABSTAIN, meanings
from clinaudit.tables import label_key, name_key


def describe_protocol(spec: AuditSpec) -> AuditedProtocol:
    """What the protocol says, or which column records its decisions."""
    rules, column = spec.protocol, spec.roles.protocol
    if column is None:
        words = Wording(rules)
        return {
            "name": rules.name,
            "source": rules.source,
            "column": None,
            "hash": rules.hash,
            "definition": rules.to_dict(),
            "rules": [{**row} for row in words.rule_rows()],
            "notes": list(words.preamble()),
        }
    mapped = sorted((x or "", y or ABSTAIN) for x, y in meanings(spec.options.outcome_map).items())
    meaning = f"column {name_key(column)}" + "".join(f" {x}={label_key(y)}" for x, y in mapped)
    return {
        "name": f"Decisions recorded in {column}",
        "source": None,
        "column": column,
        "hash": hashlib.sha256(meaning.encode()).hexdigest(),
        "definition": None,
        "rules": [
            {"name": f"Recorded as {name}", "if": f"{column} is {name}", "then": name}
            for name in spec.classes.names
        ],
        "notes": [
            "A blank means that the protocol made no decision.",
            *(f"A recorded {x} means {'no decision' if y == ABSTAIN else y}." for x, y in mapped),
        ],
    }


def describe_cohort(spec: AuditSpec, totals: Totals, summary: TableSummary) -> CohortFlow:
    """How many rows were left out and audited, and how many patients those are."""
    by_class = summary.counts.table.groupby("truth")["n"].sum()
    audited, ids = int(by_class.sum()), summary.large_sample.rows.patients
    patients = audited if ids is None else len(np.unique(ids)) if audited <= EXACT_ROWS else None
    fates: FollowedRows = {} if summary.followed is None else followed_rows(summary.followed.rows)
    return {
        **fates,
        "rows": spec.n_rows,
        "missing_truth": totals["missing_truth"],
        "missing_prediction": totals["missing_prediction"],
        "audited": audited,
        "patients": patients,
        "classes": {name: int(by_class.get(i, 0)) for i, name in enumerate(spec.classes.names)},
    }


def cohort_cautions(spec: AuditSpec, totals: Totals, summary: TableSummary) -> Iterator[str]:
    """`row_cautions`, and warnings about a protocol or model that leaves little to compare."""
    yield from row_cautions(spec, totals)
    table, of = summary.counts.table, f"of {spec.n_rows:,} rows"
    if (table["protocol"] < 0).all():
        yield "The protocol decides nobody in this table, so there is nothing to compare with."
    for position, model in enumerate(spec.models):
        name, predicted = quoted(model.name), table[model_key(position)].unique()
        if missing := summary.missing_risks(model.name):
            yield f"{missing:,} {of} have no risk from {name}, so figures on risks omit them."
        if len(predicted) == 1:
            yield f"{name} gives {quoted(spec.classes.names[predicted[0]])} for every patient."


def row_cautions(spec: AuditSpec, totals: Totals) -> Iterator[str]:
    """Warnings about rows that were left out, and about models whose figures mislead."""
    of = f"of {spec.n_rows:,} rows"
    if totals["missing_truth"]:
        yield f"{totals['missing_truth']:,} {of} have no true outcome, and are left out."
    yield from blank_cautions(spec.roles.patient, totals["missing_patient"], spec.n_rows)
    for model in spec.models:
        name = quoted(model.name)
        yield from model.predictor.cautions if model.predictor else ()
        if missing := totals["missing", model.name]:
            everywhere = " for every model" if len(spec.models) > 1 else ""
            yield f"{missing:,} {of} have no prediction from {name}, and are left out{everywhere}."
        if seen := totals["trained_on", model.name]:
            yield (
                f"{name} was trained on {seen:,} of these {spec.n_rows:,} rows, so its figures "
                "are too good. Audit it on other patients."
            )
        if unlike := totals["unlike_risk", model.name]:
            yield (
                f"For {unlike:,} {of}, the prediction of {name} is not what its risk gives at the "
                f"threshold of {model.cut:g}. The recorded predictions are used."
            )
