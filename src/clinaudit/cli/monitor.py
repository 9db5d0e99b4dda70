"""``clinaudit monitor``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from clinaudit.cli import audit_options as options
from clinaudit.cli import common
from clinaudit.cli.audit_options import parse_columns, parse_labels, parse_named, parse_thresholds
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map
from clinaudit.cli.remedy import Remedy
from clinaudit.errors import InputError

# An audit's options for a time to an event are taken only to say why they cannot be used.
Refused = Annotated[str | None, Option(hidden=True)]


def monitor(
    data: common.Data,
    date: Annotated[str, Option(metavar="COL", help="The column of dates.")],
    every: Annotated[str, Option(metavar="PERIOD", help="week, month or quarter.")] = "month",
    reference_until: Annotated[
        str | None, Option(metavar="DATE", help="The last day of the reference, as YYYY-MM-DD.")
    ] = None,
    reference: Annotated[
        Path | None, Option(metavar="PATH", help="Or a stored audit: its folder or results.json.")
    ] = None,
    until: Annotated[
        str | None, Option(metavar="DATE", help="Leave out the rows after this day.")
    ] = None,
    date_order: options.DateOrder = None,
    truth: Annotated[
        str | None, Option(metavar="COL", help="The true outcomes, blank until they arrive.")
    ] = None,
    outcome_delay: Annotated[
        str | None, Option(metavar="TIME", help="How long outcomes take to be final, such as 30d.")
    ] = None,
    complete: Annotated[
        float,
        Option(metavar="SHARE", help="Judge outcomes at this part of the reference's share known."),
    ] = 0.95,
    false_alarm_rate: Annotated[
        float, Option(metavar="SHARE", help="The chance of any false flag in the whole run.")
    ] = 0.05,
    protocol: options.Protocol = None,
    protocol_column: options.ProtocolColumn = None,
    positive: common.Positive = None,
    label: options.Label = None,
    prediction: options.Prediction = None,
    risk: options.Risk = None,
    threshold: options.Threshold = None,
    model: options.Model = None,
    remedy: Remedy = None,
    allow_pickle: options.AllowPickle = False,
    predictions_file: options.PredictionsFile = None,
    on: options.On = None,
    features: Annotated[
        str | None, Option(metavar="A,B,...", help="Watch these beside the protocol's and models'.")
    ] = None,
    exclude: Annotated[str | None, Option(metavar="A,B,...", help="Do not watch these.")] = None,
    group: options.Group = None,
    patient: common.Patient = None,
    criteria: options.Criteria = None,
    sheet: common.Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    outcome_map: Map = None,
    jobs: common.Jobs = 1,
    scheduler: common.Scheduler = None,
    seed: common.Seed = 0,
    out: common.Out = None,
    as_json: common.AsJson = False,
    time: Refused = None,
    event: Refused = None,
    horizon: Refused = None,
    competing: Refused = None,
) -> None:
    """Watch a model's inputs and figures, period by period."""
    if any(x is not None for x in (time, event, horizon, competing)):
        raise InputError(
            "monitor takes no time to an event (--time, --event, --horizon, --competing): recent "
            "periods have had less follow-up, so they would differ for that reason alone. Give "
            "--truth a column with the outcome by the horizon, blank until it is known, and give "
            "the horizon as --outcome-delay. The column of dates is --date."
        )
    from clinaudit.dossier.criteria import judge, load_criteria
    from clinaudit.monitoring import analysis
    from clinaudit.tables import open_table

    if out and reference and reference.resolve() in (out.resolve(), out.resolve() / "results.json"):
        raise InputError(f"--out would overwrite the reference audit in {out}. Choose another.")
    limits = criteria and load_criteria(criteria)
    table = open_table(data, sheet=sheet, encoding=encoding, missing=missing)
    risks = parse_named(risk, "--risk", table.columns)
    result = analysis.monitor(
        table,
        date=date,
        every=every,
        reference_until=reference_until,
        reference=reference,
        until=until,
        date_order=date_order,
        outcome_delay=outcome_delay,
        complete=complete,
        false_alarm_rate=false_alarm_rate,
        protocol=protocol,
        protocol_column=protocol_column,
        truth=truth,
        positive=positive,
        labels=parse_labels(label),
        predictions=prediction,
        risks=risks,
        models=model,
        threshold=parse_thresholds(threshold, [*risks, *(path.stem for path in model or ())]),
        remedy=remedy,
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
        jobs=jobs,
        scheduler=scheduler,
        random_state=seed,
    )
    if limits:
        result = judge(result, limits)
    common.emit(result, out, as_json)
    if limits and not result["criteria"]["met"]:
        raise typer.Exit(1)
