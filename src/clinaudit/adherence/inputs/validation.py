"""Checks an audit's arguments against its table, and settles its specification."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from clinaudit.adherence.inputs.arguments import AuditOptions, ColumnRoles
from clinaudit.adherence.inputs.models import Model
from clinaudit.adherence.inputs.specification import RECORDED, AuditSpec
from clinaudit.cohort.checks import refuse_truth_as, refuse_truth_leak
from clinaudit.cohort.features import choose_features, screen_columns
from clinaudit.cohort.groups import parse_groups
from clinaudit.cohort.labels import MAX_CLASSES, Classes, match_labels
from clinaudit.cohort.patients import ROLE
from clinaudit.errors import InputError, listing, option, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.rules.loading import load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.rules.similarity.alignment import bind_together
from clinaudit.tables import Table, find_column, to_labels

_MOST_SPELLINGS = 10 * MAX_CLASSES
_PEEK = 5000
_IDENTIFIER = "an identifier"


def specify_audit(
    table: Table,
    roles: ColumnRoles,
    protocol: StrPath | RuleSet | None,
    explanations: Mapping[str, StrPath | RuleSet],
    models: list[Model],
    options: AuditOptions,
) -> tuple[AuditSpec, list[str]]:
    """The specification of an audit of ``table``, and warnings about what had to be assumed."""
    if (protocol is None) == (roles.protocol is None):
        raise InputError(f"Give either {option('protocol')} or {option('protocol_column')}.")
    names = [model.name for model in models]
    for name in explanations.keys() - names:
        raise InputError(f"There is no model {quoted(name)} to explain. {suggestion(name, names)}")
    protocol = RECORDED if protocol is None else protocol
    loaded = [load_protocol(x) for x in (protocol, *explanations.values())]
    rules, *supplied = bind_together(loaded, table.columns, table.name)
    reserved = dict.fromkeys(table.joined, "from the predictions file") | _reserve(roles, models)
    asked, left_out = screen_columns(
        table.columns, table.name, rules, reserved, options.features, options.exclude
    )
    if both := next((name for name in asked if name in left_out), None):
        raise InputError(f"{quoted(both)} is also excluded, so it cannot be a feature.")
    unreadable = [name for name in table.faults if name not in {*left_out, *asked}]
    left_out |= dict.fromkeys(unreadable, "cannot be read")
    models, cautions = _with_inputs(models, table, asked, left_out)
    cautions += [f"{quoted(x)} cannot be read, and is not used as a feature." for x in unreadable]
    for rule_set in (rules, *supplied):
        refuse_truth_leak(f"The protocol {quoted(rule_set.name)}", rule_set.columns, roles.truth)
    for model in models:
        refuse_truth_leak(f"Model {quoted(model.name)}", model.inputs, roles.truth)
    # A group's name is printed, so an identifier cannot make groups.
    groupable = [x for x in (*table.columns, *rules.formulas) if reserved.get(x) != _IDENTIFIER]
    spec = AuditSpec(
        table.name,
        table.n_rows,
        options,
        roles,
        rules,
        dict(zip(explanations, supplied, strict=True)),
        models,
        _settle_classes(table, roles, rules, models, options.positive),
        parse_groups(options.groups, list(dict.fromkeys(groupable)), table.name),
        left_out,
    )
    return spec, cautions


def _reserve(roles: ColumnRoles, models: Sequence[Model]) -> dict[str, str]:
    """The columns that may never be features, with their roles."""
    refuse_truth_as(ROLE, roles.patient, roles.truth)
    outputs = [(roles.protocol, "the protocol's decision")]
    outputs += [(model.prediction, "a prediction") for model in models]
    outputs += [(model.risk, "a risk") for model in models]
    reserved = {roles.truth: "the truth"}
    for column, role in outputs:
        refuse_truth_as(role, column, roles.truth)
        if column is not None:
            reserved.setdefault(column, role)
    return {column: _IDENTIFIER for column in (roles.patient, roles.join_key) if column} | reserved


def _settle_classes(
    table: Table, roles: ColumnRoles, protocol: RuleSet, models: Sequence[Model], positive: object
) -> Classes:
    """Read every label in the table, and match them."""
    others = [x for x in (roles.protocol, *(model.prediction for model in models)) if x]
    seen: dict[str, dict[str, None]] = {column: {} for column in (roles.truth, *others)}
    for partition in table.partitions(list(seen)):
        for name, column in partition.read().items():
            # A column with this many values is refused below; a few are enough to show it.
            if len(values := column.unique()) > _MOST_SPELLINGS:
                column = column[column.isin(values[:_MOST_SPELLINGS])]
            seen[str(name)] |= dict.fromkeys(to_labels(column).categories)
        if max(map(len, seen.values())) > _MOST_SPELLINGS // 2:
            break
    sides: dict[str, Iterable[object]] = {
        f"The protocol {quoted(protocol.name)}": protocol.outcomes,
        **{f"{table.name}, column {quoted(name)},": seen[name] for name in others},
        **{f"Model {quoted(x.name)}": x.predictor.classes for x in models if x.predictor},
    }
    classes = match_labels(seen[roles.truth], sides, positive)
    if classes.positive is None and (risk := next((x.risk for x in models if x.risk), None)):
        raise InputError(
            f"Say with {option('positive')} which label {quoted(risk)} is the risk of: "
            f"{listing(classes.names)}."
        )
    return classes


def _with_inputs(
    models: list[Model], table: Table, asked: list[str], left_out: Mapping[str, str]
) -> tuple[list[Model], list[str]]:
    """Give the features ``asked`` for, or else the table's, to models that know no column names."""
    nameless = [model.name for model in models if model.predictor and not model.inputs]
    if not nameless:
        return models, []
    role, cautions = option("features"), []
    inputs = [find_column(table.columns, x, role=role, source=table.name) for x in asked]
    if not asked:
        first_rows = next(table.partitions(table.readable)).read()[:_PEEK]
        inputs = choose_features(RECORDED.view(first_rows, table.name), None, left_out).used
        cautions = [
            f"Model {quoted(name)} does not know its inputs' names, so it was given "
            f"{listing(inputs)}, in that order. If that is wrong, list them with {role}."
            for name in nameless
        ]
    return [replace(x, inputs=tuple(inputs)) if x.name in nameless else x for x in models], cautions
