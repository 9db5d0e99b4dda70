"""Reads a study's table: who is in it, what the protocol says, and what a model may use."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.cohort.checks import refuse_truth_as, refuse_truth_leak
from clinaudit.cohort.features import Features, choose_features, leakage_cautions
from clinaudit.cohort.follow_up import UNKNOWN, FollowUp, Outcomes
from clinaudit.cohort.labels import Classes, match_labels
from clinaudit.cohort.patients import ROLE, identify_patients
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.learning.censoring import weights_of
from clinaudit.results.audit_follow_up import FollowedRows
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import decide
from clinaudit.rules.evaluation.disclosure import without_rare_values
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.extraction.trees import in_name_order
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import Table, find_column, to_labels


class Cohort:
    """The rows of a table that have a true outcome.

    Attributes
    ----------
    truth, protocol : each row's true class and the protocol's, in ``classes``; -1 abstains.
    right : where the two agree. These rows get the extra weight.
    labels : the classes as the truth's column holds them.
    clean : the model's inputs. Extracted rules may use all of ``features.used``, which adds the
        protocol's derived features.
    patients : each row's patient, or None when every row is a patient.
    weights : with a time to an event, what lets each row stand in for the censored, who are left
        out; otherwise None. ``followed`` then counts the table's rows.
    """

    def __init__(
        self,
        table: Table,
        protocol: RuleSet,
        *,
        truth: str | FollowUp,
        positive: object,
        patient: str | None,
        features: Sequence[str] | None,
        exclude: Sequence[str] | None,
    ) -> None:
        table = table.with_identifiers(patient)
        self.rules = rules = protocol.bind(table.columns, table.name)
        reader = f"The protocol {quoted(rules.name)}"
        if isinstance(truth, FollowUp):
            follow_up, truth = truth, truth.event
            reserved = dict.fromkeys([truth, *follow_up.time_columns], "the follow-up")
            follow_up.refuse_leak(reader, rules.columns)
        else:
            follow_up = None
            truth = find_column(table.columns, truth, role=option("truth"), source=table.name)
            reserved = {truth: "the truth"}
            refuse_truth_leak(reader, rules.columns, truth)
        if patient is not None:
            patient = find_column(table.columns, patient, role=option("patient"), source=table.name)
            refuse_truth_as(ROLE, patient, truth)
            reserved[patient] = ROLE
        self.truth_column, self.patient_column = truth, patient

        needed = [*reserved, *rules.columns]
        frame = table.read([x for x in table.columns if x in needed or x not in table.faults])
        self.weights: Floats | None = None
        self.followed: FollowedRows = {}
        if follow_up is not None:
            ends = follow_up.read(frame)
            known, positive = ends.truth != UNKNOWN, follow_up.labels[1]
            self.weights, self.followed = weights_of(ends)[known], _count(ends)
            # In the event column's own labels, and as numbers if those are.
            numeric = all(x.isdecimal() for x in follow_up.labels)
            labels = np.array(follow_up.labels).astype(int if numeric else object)
            frame = frame[known].assign(**{truth: labels[ends.truth[known]]})
        frame = frame[to_labels(frame[truth]).codes >= 0]
        if len(frame) == 0:
            raise InputError(f"{table.name}, column {quoted(truth)}: no row has a true outcome.")
        columns, outcomes = rules.view(frame, table.name), to_labels(frame[truth])
        self.classes, self.truth, self.protocol, self.cautions = apply_protocol(
            rules, columns, outcomes, positive, table.columns
        )
        self.right: Mask = self.protocol == self.truth
        self.labels = _as_written(frame[truth], self.truth, self.classes)

        chosen = choose_features(
            columns, rules, reserved, features=features, exclude=exclude, labels=outcomes.categories
        )
        self.columns, self.features = columns, chosen
        self.clean = pd.DataFrame(
            {name: without_rare_values(columns, name) for name in _inputs(chosen, rules)}
        )
        self.cautions += [*chosen.cautions, *table.faults.values()]
        self.cautions += leakage_cautions(columns, chosen.used, self.truth)

        patients = None if patient is None else identify_patients(frame[patient])
        self.patients = patients.codes if patients else None
        self.cautions += patients.cautions if patients else []

    def count_patients(self, rows: Mask | slice = slice(None)) -> int:
        """How many different patients these rows belong to."""
        units = np.arange(self.columns.n) if self.patients is None else self.patients
        return int(np.count_nonzero(np.bincount(units[rows])))


def apply_protocol(
    rules: RuleSet,
    columns: Columns,
    outcomes: pd.Categorical,
    positive: object,
    table_columns: Iterable[str],
) -> tuple[Classes, Codes, Codes, list[str]]:
    """The classes, each row's true class, the bound protocol's class for it, and any cautions.

    A protocol that is right for no row would give none any weight, and is an error.
    """
    name = f"The protocol {quoted(rules.name)}"
    classes = match_labels(outcomes.categories, {name: rules.outcomes}, positive)
    truth = classes.encode(outcomes).astype(np.intp)
    protocol = classes.lookup(rules.outcomes)[decide(rules, columns).outcome].astype(np.intp)
    cautions = [*Ranges.of(rules, columns).cautions(rules, list(table_columns)), *classes.cautions]
    if not (protocol == truth).any():
        fault = "covers nobody" if (protocol < 0).all() else "is right for nobody"
        advice = " ".join(cautions) or "Check its units, thresholds and outcomes."
        raise InputError(
            f"{name} {fault} in these {columns.n:,} rows, so there is nothing to weight. {advice}"
        )
    return classes, truth, protocol, cautions


def _count(ends: Outcomes) -> FollowedRows:
    cases, non_cases, censored = (int((ends.truth == code).sum()) for code in (1, 0, UNKNOWN))
    competing = int(ends.competing.sum())
    return {
        "cases": cases,
        "non_cases": non_cases,
        "censored": censored,
        "followed": non_cases - competing,
        "competing": competing,
    }


def _inputs(chosen: Features, rules: RuleSet) -> list[str]:
    """The features that are the table's own columns."""
    if absent := [x for x in rules.columns_behind(chosen.used) if x not in chosen.used]:
        raise InputError(
            "A model is trained on the table's own columns, so a derived feature needs those "
            f"that its formula reads. Add {listing(absent)} to {option('features')}."
        )
    if not chosen.used:
        reasons = "; ".join(f"{quoted(k)}: {why}" for k, why in list(chosen.left_out.items())[:12])
        raise InputError(
            f"No column is left to train on ({reasons}). Name some in {option('features')}."
        )
    return in_name_order(name for name in chosen.used if name not in rules.formulas)


def _as_written(column: pd.Series, truth: Codes, classes: Classes) -> list[object]:
    """Numbers and booleans stay so, for a saved model's answers to compare equal with them."""
    present, first = np.unique(truth, return_index=True)
    if column.dtype.kind not in "iufb" or classes.merged or len(present) < len(classes.names):
        return list(classes.names)
    return column.iloc[first].tolist()
