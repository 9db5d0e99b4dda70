"""Opens an audit's tables and settles its arguments, for every command that takes them."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from clinaudit.adherence.inputs.arguments import (
    AuditOptions,
    Column,
    ColumnResolver,
    ColumnRoles,
    Groups,
)
from clinaudit.adherence.inputs.models import collect_models, model_files, with_thresholds
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.inputs.validation import specify_audit
from clinaudit.cohort.follow_up import settle_follow_up, wants_follow_up
from clinaudit.cohort.outcome_words import Label, outcome_words
from clinaudit.errors import ClinauditWarning, InputError, option
from clinaudit.files import StrPath, sha256
from clinaudit.rules.extraction.trees import DEFAULT_LEAVES
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.rules.loading import distinct_names
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats.seeds import check_seed
from clinaudit.tables import MissingValues, Table, join_tables, open_table
from clinaudit.tables.durations import Duration


@dataclass(frozen=True)
class PreparedAudit:
    """A table, joined to any predictions, and what is to be read from it.

    ``labels`` holds the words for the classes, ``join`` the counts of a join, and ``files`` the
    protocols and models that were given as files.
    """

    table: Table
    spec: AuditSpec
    labels: dict[str, str]
    join: dict[str, int] | None
    files: list[Path]
    cautions: list[str]

    def hashes(self) -> dict[str, str]:
        """The SHA-256 of every input that is a file, by its name."""
        names = distinct_names([path.name for path in self.files])
        return self.table.sha256 | dict(zip(names, map(sha256, self.files), strict=True))


def prepare_audit(
    data: object,
    *,
    protocol: StrPath | RuleSet | None = None,
    protocol_column: Column | None = None,
    truth: Column | None = None,
    time: Column | None = None,
    event: Column | None = None,
    horizon: Duration | None = None,
    competing: object = (),
    time_unit: str | None = None,
    date_order: str | None = None,
    positive: object = None,
    labels: Mapping[Label, str] | None = None,
    predictions: Column | Mapping[str, Column] | None = None,
    risks: Column | Mapping[str, Column] | None = None,
    models: object = None,
    threshold: float | Mapping[str, float] | None = None,
    explanations: Mapping[str, StrPath | RuleSet] | None = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    leaves: int = DEFAULT_LEAVES,
    groups: Groups = (),
    patient: str | None = None,
    predictions_table: object = None,
    on: str | Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: MissingValues = None,
    outcome_map: OutcomeMap | None = None,
    allow_pickle: bool = False,
    random_state: int = 0,
    needs_model: bool = True,
    needs_truth: bool = True,
) -> PreparedAudit:
    """Check the arguments of `audit` against the table. No model is run yet."""
    seed = check_seed(random_state)
    timed = wants_follow_up(truth, time, event, horizon, competing)
    if time_unit and not timed:
        raise InputError(f"{option('time_unit')} goes with {option('time')}. Leave it out.")
    outcome = event if timed else truth
    assert outcome is not None
    opened = partial(open_table, encoding=encoding, missing=missing)
    table, join = opened(data, sheet=sheet).with_identifiers(patient), None
    if predictions_table is not None:
        if (on := on or patient) is None:
            raise InputError(
                f"Say with {option('on')} which identifier joins the predictions to the table."
            )
        table, join = join_tables(table, opened(predictions_table).with_identifiers(patient), on)
        if join.warning:
            warnings.warn(join.warning, ClinauditWarning, stacklevel=3)
    resolver = ColumnResolver(table, data)
    specs = resolver.groups(groups)
    options = AuditOptions(
        positive, features, exclude, specs, leaves, seed, outcome_map, needs_truth
    )
    roles = ColumnRoles(
        resolver.column(outcome, "event" if timed else "truth"),
        None if protocol_column is None else resolver.column(protocol_column, "protocol_column"),
        patient and resolver.column(patient, "patient"),
        [resolver.column(key, "on") for key in ([on] if isinstance(on, str) else on or ())],
        resolver.by_model(predictions, "predictions"),
        resolver.by_model(risks, "risks"),
        resolver.added_groups,
        () if time is None else resolver.times(time),
    )
    table, explanations = resolver.completed(), explanations or {}
    follow_up, doubts = None, list[str]()
    if horizon is not None:
        follow_up, doubts = settle_follow_up(
            table, roles.time, roles.truth, horizon, competing, positive, date_order, time_unit
        )
    collected = collect_models(table, roles, models, allow_pickle, follow_up)
    if needs_model and not collected:
        ways = f"{option('predictions')}, {option('risks')} or {option('models')}"
        raise InputError(f"Give a model to audit, with {ways}.")
    collected = with_thresholds(collected, threshold)
    spec, cautions = specify_audit(
        table, roles, protocol, explanations, collected, options, follow_up
    )
    sources = [protocol, *explanations.values(), *model_files(models)]
    return PreparedAudit(
        table,
        spec,
        outcome_words(spec.classes, spec.protocol.labels, labels or {}),
        join.counts() if join else None,
        [Path(x) for x in sources if x is not None and not isinstance(x, RuleSet)],
        [*doubts, *cautions, *spec.classes.cautions],
    )
