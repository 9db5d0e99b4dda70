"""Checks an audit's arguments against its table, and turns them into a plan."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from clinaudit.adherence.inputs.arguments import Given
from clinaudit.adherence.inputs.models import Model, collect_models
from clinaudit.adherence.inputs.specification import RECORDED, Plan
from clinaudit.cohort.features import choose_features
from clinaudit.cohort.groups import parse_groups
from clinaudit.cohort.labels import MAX_CLASSES, Classes, match_labels
from clinaudit.errors import InputError, listing, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.rules.loading import load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.rules.similarity.alignment import bind_together
from clinaudit.tables import Table, find_column, to_labels

_MOST_SPELLINGS = 10 * MAX_CLASSES
_PEEK = 5000


def make_plan(
    table: Table,
    data: Any,
    *,
    protocol: StrPath | RuleSet | None,
    protocol_column: Any,
    truth: Any,
    positive: Any,
    predictions: Any,
    risks: Any,
    models: Any,
    allow_pickle: bool,
    explanations: Mapping[str, StrPath | RuleSet],
    features: Sequence[str] | None,
    exclude: Sequence[str] | None,
    groups: Sequence[str],
    patient: str | None,
    on: str | None,
    joined: Mapping[str, str],
    cautions: list[str],
) -> tuple[Table, Plan, dict[str, str]]:
    """The table with any values given added, the plan, and the columns that are no features."""
    if (protocol is None) == (protocol_column is None):
        raise InputError("Give either --protocol or --protocol-column.")
    loaded = [RECORDED if protocol is None else load_protocol(protocol)]
    loaded += map(load_protocol, explanations.values())
    given = Given(table, data)
    truth = given.column(truth, "--truth")
    if protocol_column is not None:
        protocol_column = given.column(protocol_column, "--protocol-column")
    patient, on = (
        x and given.column(x, role) for x, role in ((patient, "--patient"), (on, "--on"))
    )
    labelled, scored = given.by_model(predictions, "--prediction"), given.by_model(risks, "--risk")
    table = given.completed()
    rules, *supplied = bind_together(loaded, table.columns, table.name)
    found = collect_models(table, labelled, scored, models, allow_pickle)
    reserved = {**joined, **_reserve(truth, protocol_column, found, (patient, on))}
    found = list(_with_inputs(found, table, reserved, features, exclude, cautions))
    names = [model.name for model in found]
    for name in explanations:
        if name not in names:
            raise InputError(
                f"There is no model {quoted(name)} to explain. {suggestion(name, names)}"
            )
    for rule_set in (rules, *supplied):
        _refuse_leak(quoted(rule_set.name), rule_set.columns, truth)
    for model in found:
        _refuse_leak(f"Model {quoted(model.name)}", model.inputs, truth)
    offered = [x for x in (*table.columns, *rules.formulas) if reserved.get(x) != "an identifier"]
    plan = Plan(
        table.name,
        table.n_rows,
        truth,
        rules,
        protocol_column,
        found,
        _settle_classes(table, truth, rules, protocol_column, found, positive),
        parse_groups(groups, list(dict.fromkeys(offered)), table.name),
        patient,
        dict(zip(explanations, supplied, strict=True)),
    )
    return table, plan, reserved


def feature_columns(
    table: Table,
    plan: Plan,
    reserved: Mapping[str, str],
    features: Sequence[str] | None,
    exclude: Sequence[str] | None,
    cautions: list[str],
) -> tuple[list[str], dict[str, str]]:
    """The columns to read as possible features, and why the others are not read."""
    names = list(dict.fromkeys([*table.columns, *plan.protocol.formulas]))

    def find(given: Sequence[str] | None, role: str) -> list[str]:
        return [find_column(names, x, role=role, source=table.name) for x in given or ()]

    asked, excluded = find(features, "--features"), find(exclude, "--exclude")
    for name in asked:
        if why := reserved.get(name, "also excluded" if name in excluded else None):
            raise InputError(f"{quoted(name)} is {why}, so it cannot be a feature.")
    unread = {name: "excluded on request" for name in excluded if name not in reserved}
    for name in table.columns:
        if name in reserved or name in unread or name in asked:
            continue
        if asked:
            unread[name] = "not among the features asked for"
        elif name in table.faults:
            unread[name] = "cannot be read"
            cautions.append(f"{quoted(name)} cannot be read, and is not used as a feature.")
    return [name for name in table.columns if name not in {*reserved, *unread}], unread


def _reserve(
    truth: str, protocol_column: str | None, models: Sequence[Model], identifiers: Sequence[Any]
) -> dict[str, str]:
    """The columns that may never be features, with their roles."""
    roles = [(truth, "the truth"), (protocol_column, "the protocol's decision")]
    roles += [(model.prediction, "a prediction") for model in models]
    roles += [(model.risk, "a risk") for model in models]
    reserved: dict[str, str] = {}
    for column, role in roles:
        if column == truth and role != "the truth":
            raise InputError(f"{quoted(truth)} is the truth, so it cannot also be {role}.")
        if column is not None:
            reserved.setdefault(column, role)
    return {column: "an identifier" for column in identifiers if column} | reserved


def _refuse_leak(reader: str, columns: Sequence[str], truth: str) -> None:
    if truth in columns:
        raise InputError(
            f"{reader} reads {quoted(truth)}, which is the truth, so it would be right by "
            "construction. Check --truth."
        )


def _settle_classes(
    table: Table,
    truth: str,
    protocol: RuleSet,
    protocol_column: str | None,
    models: Sequence[Model],
    positive: Any,
) -> Classes:
    """Read every label in the table, and match them."""
    others = [x for x in (protocol_column, *(model.prediction for model in models)) if x]
    seen: dict[str, dict[str, None]] = {column: {} for column in (truth, *others)}
    for partition in table.partitions(list(seen)):
        for name, column in partition.read().items():
            # A column with this many values is refused below; a few are enough to show it.
            if len(values := column.unique()) > _MOST_SPELLINGS:
                column = column[column.isin(values[:_MOST_SPELLINGS])]
            seen[str(name)] |= dict.fromkeys(to_labels(column).categories)
        if max(map(len, seen.values())) > _MOST_SPELLINGS // 2:
            break
    if not seen[truth]:
        raise InputError(f"{table.name}: the truth, {quoted(truth)}, is blank in every row.")
    sides: dict[str, Any] = {f"The protocol {quoted(protocol.name)}": protocol.outcomes}
    sides |= {f"{table.name}, column {quoted(name)},": seen[name] for name in others}
    sides |= {f"Model {quoted(x.name)}": x.predictor.classes for x in models if x.predictor}
    classes = match_labels(seen[truth], sides, positive)
    if classes.positive is None and (risk := next((x.risk for x in models if x.risk), None)):
        raise InputError(
            f"Say with --positive which label {quoted(risk)} is the risk of: "
            f"{listing(classes.names)}."
        )
    return classes


def _with_inputs(
    models: Sequence[Model],
    table: Table,
    reserved: dict[str, str],
    features: Sequence[str] | None,
    exclude: Sequence[str] | None,
    cautions: list[str],
) -> Iterator[Model]:
    """Give ``features`` in their order, or the table's, to models that know no column names."""
    for model in models:
        if model.predictor is None or model.inputs:
            yield model
            continue
        if features:
            role, source = "--features", table.name
            inputs = [find_column(table.columns, x, role=role, source=source) for x in features]
        else:
            readable = [name for name in table.columns if name not in table.faults]
            view = RECORDED.view(next(table.partitions(readable)).read()[:_PEEK], table.name)
            inputs = choose_features(view, None, reserved, exclude=exclude).used
            cautions.append(
                f"Model {quoted(model.name)} does not know its inputs' names, so it was given "
                f"{listing(inputs)}, in that order. If that is wrong, list them with --features."
            )
        yield replace(model, inputs=tuple(inputs))
