"""Checks an audit's arguments against its table, and settles its specification."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from clinaudit.adherence.inputs.arguments import AuditOptions, ColumnRoles
from clinaudit.adherence.inputs.models import Model
from clinaudit.adherence.inputs.specification import RECORDED, AuditSpec
from clinaudit.cohort.checks import refuse_truth_as, refuse_truth_leak
from clinaudit.cohort.features import choose_features, screen_columns
from clinaudit.cohort.follow_up import FollowUp
from clinaudit.cohort.groups import Grouping, parse_groups, pool_rare_values, rare_cautions
from clinaudit.cohort.labels import MAX_CLASSES, Classes, match_labels, restated
from clinaudit.cohort.patients import ROLE
from clinaudit.cohort.repeats import find_repeats
from clinaudit.errors import InputError, listing, option, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.rules.language.mapping import check_outcomes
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
    follow_up: FollowUp | None = None,
) -> tuple[AuditSpec, list[str]]:
    """The specification of an audit of ``table``, and warnings about what had to be assumed."""
    if (protocol is None) == (roles.protocol is None):
        raise InputError(f"Give either {option('protocol')} or {option('protocol_column')}.")
    names = [model.name for model in models]
    for name in explanations.keys() - names:
        raise InputError(f"There is no model {quoted(name)} to explain. {suggestion(name, names)}")
    protocol = RECORDED if protocol is None else protocol
    loaded = [load_protocol(x) for x in (protocol, *explanations.values())]
    if roles.protocol is None:
        loaded[0] = loaded[0].mapped(options.outcome_map)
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
    readers = [(f"The protocol {quoted(x.name)}", x.columns) for x in (rules, *supplied)]
    for reader, columns in [*readers, *((f"Model {quoted(x.name)}", x.inputs) for x in models)]:
        if follow_up:
            follow_up.refuse_leak(reader, columns)
        refuse_truth_leak(reader, columns, roles.truth)
    groupings = _settle_groups(table, roles, rules, options.groups, reserved)
    if follow_up:
        grouped_by = [part.feature for grouping in groupings for part in grouping.parts]
        follow_up.refuse_leak("A group", rules.columns_behind(grouped_by))
    cautions += rare_cautions(groupings)
    spec = AuditSpec(
        table.name,
        table.n_rows,
        options,
        roles,
        rules,
        dict(zip(explanations, supplied, strict=True)),
        models,
        _settle_classes(table, roles, rules, models, options, follow_up),
        groupings,
        left_out,
        follow_up,
    )
    return spec, cautions


def _reserve(roles: ColumnRoles, models: Sequence[Model]) -> dict[str, str]:
    """The columns that may never be features, with their roles."""
    refuse_truth_as(ROLE, roles.patient, roles.truth)
    outputs = [(roles.protocol, "the protocol's decision")]
    outputs += [(model.prediction, "a prediction") for model in models]
    outputs += [(model.risk, "a risk") for model in models]
    reserved = {roles.truth: "the event" if roles.time else "the truth"}
    reserved |= dict.fromkeys(roles.time, "the time of follow-up")
    for column, role in outputs:
        if column in roles.time:
            raise InputError(f"{quoted(column)} is the time, so it cannot also be {role}.")
        refuse_truth_as(role, column, roles.truth)
        if column is not None:
            reserved.setdefault(column, role)
    reserved |= dict.fromkeys(roles.groups, "a group that was given as values")
    # One of several keys, such as a visit's day, identifies nobody, so it may still make groups.
    joined_on = [roles.join_keys] if isinstance(roles.join_keys, str) else roles.join_keys or []
    keys = dict.fromkeys(joined_on, _IDENTIFIER if len(joined_on) == 1 else "a key of the join")
    return keys | ({roles.patient: _IDENTIFIER} if roles.patient else {}) | reserved


def _settle_groups(
    table: Table,
    roles: ColumnRoles,
    protocol: RuleSet,
    specs: Sequence[str],
    reserved: Mapping[str, str],
) -> list[Grouping]:
    """A group's name is printed, so identifiers make no groups, and rare values share one."""
    names = [x for x in (*table.columns, *protocol.formulas) if reserved.get(x) != _IDENTIFIER]
    groupings = parse_groups(specs, list(dict.fromkeys(names)), table.name)
    valued = [part.feature for x in groupings for part in x.parts if not part.cuts]
    if not valued:
        return groupings
    patient = roles.patient or _likely_patient(table, roles, protocol)
    read = [*protocol.columns_behind(valued), *filter(None, [patient])]
    views = (protocol.view(part.read(), table.name) for part in table.partitions(read))
    return pool_rare_values(groupings, views, patient)


def _likely_patient(table: Table, roles: ColumnRoles, protocol: RuleSet) -> str | None:
    """The column that the first rows show to identify repeated patients, if there is one."""
    first_rows = next(table.partitions(table.readable)).read()[: 2 * _PEEK]
    outputs = {roles.truth, roles.protocol, *roles.predictions.values(), *roles.risks.values()}
    others = [name for name in first_rows if name not in outputs]
    candidates = [name for name in others if name not in protocol.columns]
    repeats = find_repeats(first_rows, candidates, [*others, roles.truth], roles.truth)
    return repeats.column if repeats else None


def _settle_classes(
    table: Table,
    roles: ColumnRoles,
    protocol: RuleSet,
    models: Sequence[Model],
    options: AuditOptions,
    follow_up: FollowUp | None,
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
    recorded = f"{table.name}, column {quoted(roles.protocol)},"
    if roles.protocol is not None:
        outcomes = list(seen[roles.protocol])
        # An extract may lack an outcome that the map names, so only a map that misses all is wrong.
        if len(outcomes) <= MAX_CLASSES and restated(outcomes, options.outcome_map) == outcomes:
            check_outcomes(options.outcome_map, outcomes)
        sides[recorded] = restated(outcomes, options.outcome_map)
    truth: Iterable[object] = seen[roles.truth]
    positive = options.positive
    if follow_up:
        truth = ends = follow_up.outcome_labels(x for labels in sides.values() for x in labels)
        positive = ends[1]
    if not (truth or options.needs_truth):
        truth = [x for labels in sides.values() for x in labels if x is not None]
    classes = match_labels(truth, sides, positive, protocols=[recorded])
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
