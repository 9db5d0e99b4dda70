"""Reads a study's table: who is in it, what the protocol says, and what a model may use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.cohort.features import Features, choose_features, giveaways
from clinaudit.errors import InputError, listing, quoted
from clinaudit.learning.verdicts import Verdicts, judge_protocol
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.extraction.trees import in_name_order
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import Table, find_column, to_labels


@dataclass(frozen=True)
class Cohort:
    """The rows that have a truth. ``labels`` are the classes as the truth's column holds them.

    ``clean`` holds the model's inputs. Extracted rules may use all of ``features.used``, which
    adds the protocol's derived features. ``patients`` is None when every row is a patient.
    """

    rules: RuleSet
    columns: Columns
    verdicts: Verdicts
    labels: list[Any]
    features: Features
    clean: pd.DataFrame
    truth_column: str
    patient_column: str | None
    patients: NDArray[np.intp] | None
    cautions: list[str]

    def count_patients(self, rows: NDArray[np.bool_] | slice = slice(None)) -> int:
        units = np.arange(self.columns.n) if self.patients is None else self.patients
        return len(np.unique(units[rows]))


def read_cohort(
    table: Table,
    protocol: RuleSet,
    *,
    truth: str,
    positive: Any,
    patient: str | None,
    features: Sequence[str] | None,
    exclude: Sequence[str] | None,
) -> Cohort:
    rules = protocol.bind(table.columns, table.name)
    truth = find_column(table.columns, truth, role="--truth", source=table.name)
    reserved = {truth: "the truth"}
    if patient is not None:
        patient = find_column(table.columns, patient, role="--patient", source=table.name)
        if patient == truth:
            raise InputError(f"{quoted(truth)} cannot be both the truth and --patient.")
        reserved[patient] = "the patient's identifier"
    needed = [*reserved, *rules.columns]
    frame = table.read([x for x in table.columns if x in needed or x not in table.faults])
    frame = frame[to_labels(frame[truth]).codes >= 0]
    if len(frame) == 0:
        raise InputError(f"{table.name}, column {quoted(truth)}: no row has a true outcome.")
    columns, outcomes = rules.view(frame, table.name), to_labels(frame[truth])
    verdicts = judge_protocol(rules, columns, outcomes, positive, table.columns)
    chosen = choose_features(
        columns, rules, reserved, features=features, exclude=exclude, labels=outcomes.categories
    )
    clean = pd.DataFrame({name: columns.series(name) for name in _inputs(chosen, rules)})
    cautions = [*verdicts.cautions, *chosen.cautions, *table.faults.values()]
    cautions += giveaways(columns, chosen.used, verdicts.truth)
    if truth in rules.columns:
        cautions.append(f"The truth, {quoted(truth)}, is also read by the protocol.")
    if patient is None:
        cautions += _repeats(frame, chosen)
    patients = None if patient is None else _patient_numbers(frame[patient], cautions)
    labels = _as_written(frame[truth], verdicts)
    return Cohort(
        rules, columns, verdicts, labels, chosen, clean, truth, patient, patients, cautions
    )


def _inputs(chosen: Features, rules: RuleSet) -> list[str]:
    """The features that are the table's own columns."""
    if absent := [x for x in rules.columns_behind(chosen.used) if x not in chosen.used]:
        raise InputError(
            "A model is trained on the table's own columns, so a derived feature needs those "
            f"that its formula reads. Add {listing(absent)} to --features."
        )
    if not chosen.used:
        reasons = "; ".join(f"{quoted(k)}: {why}" for k, why in list(chosen.left_out.items())[:12])
        raise InputError(f"No column is left to train on ({reasons}). Name some in --features.")
    return in_name_order(name for name in chosen.used if name not in rules.formulas)


def _repeats(frame: pd.DataFrame, chosen: Features) -> Iterator[str]:
    for name, why in chosen.left_out.items():
        if why == "looks like an identifier" and frame[name].dropna().duplicated().any():
            yield (
                f"{quoted(name)} looks like an identifier, and some of its values repeat. If "
                "patients have several rows, name it in --patient, or the figures will be too good."
            )


def _patient_numbers(column: pd.Series, cautions: list[str]) -> NDArray[np.intp]:
    """Patients numbered as they appear. A row without an identifier is a patient of its own."""
    codes = to_labels(column).codes.astype(np.intp)
    if blank := int((codes < 0).sum()):
        cautions.append(
            f"{quoted(column.name)} is missing in {blank:,} of {len(codes):,} rows. "
            "Each of them counts as a patient of its own."
        )
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def _as_written(truth: pd.Series, verdicts: Verdicts) -> list[Any]:
    """Numbers and booleans stay so, for a saved model's answers to compare equal with them."""
    present, first = np.unique(verdicts.truth, return_index=True)
    names = verdicts.classes.names
    if truth.dtype.kind not in "iufb" or verdicts.classes.merged or len(present) < len(names):
        return list(names)
    return truth.iloc[first].tolist()
