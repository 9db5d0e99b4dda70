"""Describes an audit's cohort and protocol, and words its cautions about them."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from clinaudit.adherence.inputs.specification import Plan
from clinaudit.adherence.streaming.counts import model_key
from clinaudit.adherence.streaming.scan import EXACT_ROWS, Scan
from clinaudit.errors import quoted
from clinaudit.results import Json
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.tables import name_key


def describe_protocol(plan: Plan) -> Json:
    rules, column = plan.protocol, plan.protocol_column
    if column is None:
        words = Wording(rules)
        own = {"hash": rules.hash, "definition": rules.to_dict(), "rules": words.rule_rows()}
        return {"name": rules.name, "source": rules.source, "column": None, **own} | {
            "notes": list(words.preamble())
        }
    return {
        "name": f"Decisions recorded in {column}",
        "source": None,
        "column": column,
        "hash": hashlib.sha256(f"column {name_key(column)}".encode()).hexdigest(),
        "definition": None,
        "rules": [
            {"name": f"Recorded as {name}", "if": f"{column} is {name}", "then": name}
            for name in plan.classes.names
        ],
        "notes": ["A blank means that the protocol made no decision."],
    }


def describe_cohort(plan: Plan, flow: Counter[Any], scan: Scan) -> Json:
    """``patients`` is None where identifiers repeat in a table too large to hold them."""
    by_class = scan.counts.table.groupby("truth")["n"].sum()
    audited, ids = int(by_class.sum()), scan.wide_sample.rows.patients
    patients = audited if ids is None else len(np.unique(ids)) if audited <= EXACT_ROWS else None
    return {
        "rows": plan.n_rows,
        "missing_truth": flow["missing_truth"],
        "missing_prediction": flow["missing_prediction"],
        "audited": audited,
        "patients": patients,
        "classes": {name: by_class.get(i, 0) for i, name in enumerate(plan.classes.names)},
        "fingerprint": scan.fingerprint(),
    }


def cohort_cautions(plan: Plan, flow: Counter[Any], scan: Scan) -> Iterator[str]:
    table, of = scan.counts.table, f"of {plan.n_rows:,} rows"
    if flow["missing_truth"]:
        yield f"{flow['missing_truth']:,} {of} have no true outcome, and are left out."
    if flow["missing_patient"]:
        lacking = f"{flow['missing_patient']:,} {of} have no {quoted(plan.patient)}"
        yield f"{lacking}, and count as one patient each."
    if (table["protocol"] < 0).all():
        yield "The protocol decides nobody in this table, so there is nothing to compare with."
    for position, model in enumerate(plan.models):
        name, said = quoted(model.name), table[model_key(position)].unique()
        if missing := flow["missing", model.name]:
            everywhere = " for every model" if len(plan.models) > 1 else ""
            yield f"{missing:,} {of} have no prediction from {name}, and are left out{everywhere}."
        if model.name in scan.risks and (missing := scan.risks[model.name].missing):
            yield f"{missing:,} {of} have no risk from {name}, so figures on risks omit them."
        if seen := scan.flow["seen", model.name]:
            yield (
                f"{name} was trained on {seen:,} of these {plan.n_rows:,} rows, so its figures "
                "are too good. Audit it on other patients."
            )
        if unlike := scan.flow["unlike_risk", model.name]:
            yield (
                f"For {unlike:,} {of}, the prediction of {name} is not what its risk gives at the "
                f"threshold of {plan.threshold:g}. The recorded predictions are used."
            )
        if len(said) == 1:
            yield f"{name} gives {quoted(plan.classes.names[said[0]])} for every patient."
