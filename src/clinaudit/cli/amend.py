"""``clinaudit amend``"""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

from clinaudit.cli import audit_options as options
from clinaudit.cli import common
from clinaudit.cli.audit_options import parse_columns, parse_labels, parse_named, parse_thresholds
from clinaudit.cli.common import emit, say
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map
from clinaudit.errors import InputError

# Taken only so that an audit's command line gets a message that says what to do.
_Refused = Annotated[str | None, Option(hidden=True)]


def amend(
    data: common.Data,
    truth: Annotated[str | None, Option(metavar="COL", help="The column of true outcomes.")] = None,
    protocol: options.Protocol = None,
    protocol_column: _Refused = None,
    time: Annotated[list[str] | None, Option(hidden=True)] = None,
    event: _Refused = None,
    horizon: _Refused = None,
    competing: Annotated[list[str] | None, Option(hidden=True)] = None,
    positive: common.Positive = None,
    label: options.Label = None,
    prediction: options.Prediction = None,
    risk: options.Risk = None,
    threshold: options.Threshold = None,
    model: options.Model = None,
    keep: Annotated[
        float, Option(metavar="SHARE", help="The share of the protocol's cases to keep.")
    ] = 0.95,
    worth: Annotated[
        float | None,
        Option(
            metavar="N", help="The false alarms that a case is worth.  [default: from the data]"
        ),
    ] = None,
    lock: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A rule or a score that no edit may touch. Repeatable."),
    ] = None,
    bar: Annotated[
        list[str] | None,
        Option(metavar="A,B,...", help="Features that no edit may use. Repeatable."),
    ] = None,
    allow_pickle: options.AllowPickle = False,
    predictions_file: options.PredictionsFile = None,
    on: options.On = None,
    features: common.Features = None,
    exclude: common.Exclude = None,
    group: options.Group = None,
    patient: common.Patient = None,
    criteria: options.Criteria = None,
    sheet: common.Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    outcome_map: Map = None,
    seed: common.Seed = 0,
    out: common.Out = None,
    as_json: common.AsJson = False,
) -> None:
    """Propose up to three small edits to a protocol, for clinicians to judge."""
    from clinaudit.amending import analysis
    from clinaudit.amending.result import FILE_NAME
    from clinaudit.dossier.criteria import judge, load_criteria
    from clinaudit.tables import open_table

    if out and protocol and (out / FILE_NAME).resolve() == protocol.resolve():
        raise InputError(f"--out would overwrite the protocol, {protocol}. Give another folder.")
    limits = criteria and load_criteria(criteria)
    table = open_table(data, sheet=sheet, encoding=encoding, missing=missing)
    risks = parse_named(risk, "--risk", table.columns)
    result = analysis.amend(
        table,
        protocol=protocol,
        protocol_column=protocol_column,
        truth=truth,
        time=time or None,
        event=event,
        horizon=horizon,
        competing=competing or None,
        positive=positive,
        labels=parse_labels(label),
        predictions=prediction,
        risks=risks,
        models=model,
        threshold=parse_thresholds(threshold, [*risks, *(path.stem for path in model or ())]),
        keep=keep,
        worth=worth,
        lock=lock or (),
        bar=[x for names in bar or () for x in parse_columns(names, "--bar", table.columns) or ()],
        features=parse_columns(features, "--features", table.columns),
        exclude=parse_columns(exclude, "--exclude", table.columns),
        groups=group or (),
        patient=patient,
        predictions_table=predictions_file,
        on=on,
        encoding=encoding,
        missing=missing,
        outcome_map=parse_map(outcome_map),
        allow_pickle=allow_pickle,
        random_state=seed,
    )
    if limits:
        result = judge(result, limits)
    emit(result, out, as_json)
    if out and result.data["amended"]["edits"]:
        say(f"Proposed protocol: {out / FILE_NAME}", err=as_json)
    if limits and not result["criteria"]["met"]:
        raise typer.Exit(1)
