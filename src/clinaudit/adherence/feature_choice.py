"""Chooses, on an audit's sample, the features that may explain its models."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from clinaudit.adherence.explanations.ordering import select_rows
from clinaudit.adherence.inputs.models import Model
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.features import Features, choose_features, leakage_cautions
from clinaudit.cohort.patients import identify_patients
from clinaudit.errors import listing, option, quoted
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.ruleset import RuleSet

_MIN_ROWS_FOR_COPY = 30


def audit_features(spec: AuditSpec, columns: Columns, rows: Rows) -> Features:
    """The features, with warnings about leaks and identifiers."""
    asked, labels = spec.options.features, spec.classes.names + spec.classes.merged
    chosen = choose_features(
        columns,
        spec.protocol,
        spec.left_out,
        features=asked,
        labels=labels,
        patients=rows.patients,
        inputs={name for model in spec.models for name in model.inputs},
    )
    copies = {} if asked or columns.n < _MIN_ROWS_FOR_COPY else _copies(spec, columns, rows, chosen)
    used = [name for name in chosen.used if name not in copies]
    cautions = chosen.cautions + [
        f"{quoted(name)} is not used as a feature: it {why}. "
        f"Name it in {option('features')} to use it."
        for name, why in sorted(copies.items())
    ]
    known = np.flatnonzero(rows.known)
    with_outcome = columns if len(known) == columns.n else select_rows(columns, known)
    cautions += leakage_cautions(with_outcome, used, rows.truth[known])
    for model in spec.models:
        if taken := [name for name in model.inputs if name in chosen.identifiers]:
            cautions.append(
                f"Model {quoted(model.name)} takes {listing(taken)} as input, which looks like an "
                "identifier. The rules extracted from it leave that out."
            )
    return replace(chosen, used=used, left_out=chosen.left_out | copies, cautions=cautions)


def by_likely_patient(columns: Columns, rows: Rows, chosen: Features) -> Rows:
    """The rows with the patients that they seem to come from, if the user named none.

    A trait of a few patients with many rows would otherwise pass for a reason of the model's.
    """
    if chosen.repeats is None:
        return rows
    return replace(rows, patients=identify_patients(columns.frame[chosen.repeats.column]).codes)


def model_features(model: Model, protocol: RuleSet, features: list[str]) -> list[str]:
    """A model whose inputs are known is explained by those alone, and what derives from them."""
    if not model.inputs:
        return features
    return [x for x in features if set(protocol.columns_behind([x])) <= set(model.inputs)]


def _copies(spec: AuditSpec, columns: Columns, rows: Rows, chosen: Features) -> dict[str, str]:
    """The columns that repeat the truth or recorded predictions under other labels."""
    recorded = [model.name for model in spec.models if model.predictor is None]
    originals = {"the truth": rows.truth}
    originals |= {f"the predictions of {quoted(x)}": rows.predictions[x] for x in recorded}
    trusted = {*spec.protocol.columns, *spec.protocol.formulas}
    copies: dict[str, str] = {}
    for name in (name for name in chosen.used if name not in trusted):
        codes = pd.factorize(columns.values(name), use_na_sentinel=False)[0]
        for what, original in originals.items():
            if codes.any() and np.array_equal(codes, pd.factorize(original)[0]):
                copies.setdefault(name, f"repeats {what}")
    return copies
