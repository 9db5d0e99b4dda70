"""The patients, split into those who find the edits and those who confirm them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.feature_choice import audit_features
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.adherence.streaming.scan import SAMPLE_ROWS
from clinaudit.adherence.whole_table import WholeTable
from clinaudit.amending.evidence import p_no_gain
from clinaudit.amending.worth import Worth
from clinaudit.cohort.features import Features
from clinaudit.cohort.patients import identifier_hashes
from clinaudit.errors import InputError, quoted
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import CONFLICT, decide
from clinaudit.rules.language.mapping import mapped
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import name_key

FEWEST_PATIENTS = 20


@dataclass(frozen=True)
class Decided:
    """Each row's ``rule`` as the file numbers it, and its ``decision``: a class, or -1."""

    rule: Codes
    decision: Codes

    def take(self, rows: Codes) -> Decided:
        """Those of some rows."""
        return Decided(self.rule[rows], self.decision[rows])


@dataclass(frozen=True)
class AmendCohort:
    """The rows with a known outcome. ``finding`` and ``confirming`` are positions among them.

    ``patients`` numbers each row's patient, going by the column ``patient``. ``screened`` is the
    view on which the ``features`` were chosen, which knows their kinds and rare categories.
    """

    spec: AuditSpec
    frame: pd.DataFrame
    rows: Rows
    patient: str | None
    patients: Codes
    groups: dict[str, tuple[Codes, list[str]]]
    features: Features
    screened: Columns
    finding: Codes
    confirming: Codes
    worth: Worth

    @classmethod
    def of(cls, whole: WholeTable, worth: float | None) -> AmendCohort:
        """Split an audit's rows."""
        spec, rows, frame = whole.spec, whole.rows, whole.columns.frame
        rng = np.random.default_rng(spec.options.seed)
        sample = np.sort(rng.permutation(len(frame))[:SAMPLE_ROWS])
        screened = spec.protocol.view(frame.iloc[sample], spec.source)
        features, patient = audit_features(spec, screened, rows.take(sample)), spec.roles.patient
        # A patient on both sides would confirm what they themselves suggested.
        if patient is None and features.repeats:
            patient = features.repeats.column
            rows = replace(rows, patients=identifier_hashes(frame[patient], whole.positions)[0])
        patients = _number_patients(rows, whole.columns, spec.protocol.columns, features.used)
        _refuse_too_few(spec, rows.truth, patients)
        finds = _split(rows.truth, patients, rng)
        rates = Worth.of(rows.truth[finds], rows.protocol[finds], len(spec.classes.names), worth)
        parts = np.flatnonzero(finds), np.flatnonzero(~finds)
        return cls(
            spec, frame, rows, patient, patients, whole.groups, features, screened,
            *parts, rates,
        )  # fmt: skip

    @property
    def caught(self) -> Mask:
        """The cases that the protocol gets right as it stands."""
        truth = self.rows.truth
        return (truth != self.worth.non_case) & (self.rows.protocol == truth)

    def view(self, rules: RuleSet, rows: Codes) -> Columns:
        """Some rows, with every feature, as a bound rule set reads them."""
        columns = rules.view(self.frame.iloc[rows], self.spec.source)
        columns.categorical = self.screened.categorical | columns.categorical
        return columns

    def decide(self, rules: RuleSet, rows: Codes | slice = slice(None)) -> Decided:
        """Apply a bound rule set whose outcomes are the file's own. Conflicts are marked."""
        columns = rules.view(self.frame[rules.columns].iloc[rows], self.spec.source)
        own = decide(rules, columns, mark_conflicts=True)
        restated = mapped(rules, self.spec.options.outcome_map)
        final = own if restated is rules else decide(restated, columns, mark_conflicts=True)
        rule = np.where(final.rule == CONFLICT, CONFLICT, own.rule)
        return Decided(rule, self.spec.classes.lookup(restated.outcomes)[final.outcome])

    def gains(self, rows: Codes, before: Codes, after: Codes) -> Floats:
        """What each of these rows gains when its decision changes so."""
        return self.worth.gains[self.rows.truth[rows], before, after]

    def p_value(self, rows: Codes, before: Codes, after: Codes) -> float:
        """The evidence of these rows that a change gains. The decisions are the whole cohort's."""
        rows = rows[before[rows] != after[rows]]
        before, after = before[rows], after[rows]
        worst = self.worth.worst(before, after)
        return p_no_gain(self.gains(rows, before, after), worst, self.patients[rows])

    def lost(self, rows: Codes, after: Codes | None = None) -> Codes:
        """By class, the protocol's cases that these rows lose; or all that they have to lose."""
        rows, truth = rows[self.caught[rows]], self.rows.truth
        rows = rows if after is None else rows[after[rows] != truth[rows]]
        return np.bincount(truth[rows], minlength=len(self.worth.lost))


def _number_patients(rows: Rows, columns: Columns, read: list[str], features: list[str]) -> Codes:
    """Patients from 0, in an order that follows from their values and not from the table's.

    The protocol's own columns lead, so that one more feature or model hardly changes the split.
    """
    if rows.patients is not None:
        return np.unique(rows.patients, return_inverse=True)[1]

    def hashes(names: list[str]) -> Codes:
        values = pd.DataFrame({x: columns.series(x) for x in sorted(names, key=name_key)})
        return pd.util.hash_pandas_object(values, index=False).to_numpy()

    last_first = [*rows.risks.values(), *rows.predictions.values(), hashes([*read, *features])]
    return np.argsort(np.lexsort((*last_first, rows.truth, hashes(read))))


def _split(truth: Codes, patients: Codes, rng: np.random.Generator) -> Mask:
    """The rows of half the patients of each outcome. A patient goes by their rarest outcome."""
    rarity = np.argsort(np.argsort(-np.bincount(truth), kind="stable"))
    stratum = np.zeros(patients.max() + 1, dtype=np.intp)
    np.maximum.at(stratum, patients, rarity[truth])
    order = np.lexsort((rng.permutation(len(stratum)), stratum))
    return (np.argsort(order) % 2 == 0)[patients]


def _refuse_too_few(spec: AuditSpec, truth: Codes, patients: Codes) -> None:
    if (count := patients.max() + 1) < FEWEST_PATIENTS:
        raise InputError(
            f"Edits are found on one half of the patients and confirmed on the other, which takes "
            f"at least {FEWEST_PATIENTS} with a known outcome; {spec.source} has {count}."
        )
    if (truth == truth[0]).all():
        raise InputError(
            f"Every patient in {spec.source} has the outcome "
            f"{quoted(spec.classes.names[truth[0]])}, so no edit can be weighed."
        )
