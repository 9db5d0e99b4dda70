"""``clinaudit mend``"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, cast

import typer
from typer import Option

from clinaudit.cli import audit_options as options
from clinaudit.cli import common
from clinaudit.cli.audit_options import parse_columns, parse_labels, parse_named, parse_thresholds
from clinaudit.cli.common import emit, say
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map

if TYPE_CHECKING:
    from clinaudit.results.remedy import RemedyKind


def mend(
    data: common.Data,
    truth: options.Truth = None,
    time: options.Time = None,
    event: options.Event = None,
    horizon: options.Horizon = None,
    competing: options.Competing = None,
    date_order: options.DateOrder = None,
    time_unit: options.TimeUnit = None,
    protocol: options.Protocol = None,
    protocol_column: options.ProtocolColumn = None,
    positive: common.Positive = None,
    label: options.Label = None,
    prediction: options.Prediction = None,
    risk: options.Risk = None,
    threshold: options.Threshold = None,
    model: options.Model = None,
    keep: Annotated[
        float, Option(metavar="SHARE", help="The share of the protocol's cases to keep.")
    ] = 0.95,
    confidence: Annotated[
        float, Option(metavar="SHARE", help="The chance that the guarantee holds.")
    ] = 0.95,
    every_group: Annotated[
        bool, Option("--every-group", help="Keep that share in each --group too.")
    ] = False,
    worth: Annotated[
        float | None,
        Option(
            metavar="N",
            help="The false alarms that a case found is worth.  [default: from the threshold]",
        ),
    ] = None,
    choose: Annotated[
        str | None,
        Option(
            metavar="REMEDY",
            help="Save this one, whatever is recommended: threshold, recalibration, overrule, "
            "overrule_undone or referral.",
        ),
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
    """Find how a model can keep the protocol's cases, without retraining."""
    from clinaudit.dossier.criteria import judge, load_criteria
    from clinaudit.mending import analysis
    from clinaudit.remedies.remedy_file import FILE_NAME
    from clinaudit.tables import open_table

    limits = criteria and load_criteria(criteria)
    table = open_table(data, sheet=sheet, encoding=encoding, missing=missing)
    risks = parse_named(risk, "--risk", table.columns)
    result = analysis.mend(
        table,
        protocol=protocol,
        protocol_column=protocol_column,
        truth=truth,
        time=time or None,
        event=event,
        horizon=horizon,
        competing=competing,
        date_order=date_order,
        time_unit=time_unit,
        positive=positive,
        labels=parse_labels(label),
        predictions=prediction,
        risks=risks,
        models=model,
        threshold=parse_thresholds(threshold, [*risks, *(path.stem for path in model or ())]),
        keep=keep,
        confidence=confidence,
        every_group=every_group,
        worth=worth,
        choose=cast("RemedyKind | None", choose),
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
    if out and any(x["saved"] for x in result.data["models"].values()):
        say(f"Remedy: {out / FILE_NAME}", err=as_json)
    if limits and not result["criteria"]["met"]:
        raise typer.Exit(1)
