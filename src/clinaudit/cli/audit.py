"""``clinaudit audit``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from clinaudit.cli import audit_options as options
from clinaudit.cli import common
from clinaudit.cli.audit_options import parse_columns, parse_labels, parse_named, parse_thresholds
from clinaudit.cli.common import comma_list, emit, say
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map
from clinaudit.cli.remedy import Remedy
from clinaudit.cli.score_options import Bands, Score
from clinaudit.errors import InputError


def audit(
    data: common.Data,
    truth: options.Truth = None,
    time: options.Time = None,
    event: options.Event = None,
    horizon: options.Horizon = None,
    competing: options.Competing = None,
    time_unit: options.TimeUnit = None,
    date_order: options.DateOrder = None,
    protocol: options.Protocol = None,
    protocol_column: options.ProtocolColumn = None,
    positive: common.Positive = None,
    label: options.Label = None,
    prediction: options.Prediction = None,
    risk: options.Risk = None,
    threshold: options.Threshold = None,
    score: Score = None,
    bands: Bands = None,
    model: options.Model = None,
    remedy: Remedy = None,
    allow_pickle: options.AllowPickle = False,
    predictions_file: options.PredictionsFile = None,
    on: options.On = None,
    rules: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="Explain this model by these rules, in place of CART's."),
    ] = None,
    features: common.Features = None,
    exclude: common.Exclude = None,
    leaves: Annotated[int, Option(metavar="N", help="The most rules to extract a model.")] = 8,
    group: options.Group = None,
    patient: common.Patient = None,
    criteria: options.Criteria = None,
    cases: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the case list, with patient data, as .csv or .xlsx."),
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="A,B", help="The two features of the report's plot.")
    ] = None,
    points: Annotated[bool, Option("--points", help="Show single patients in that plot.")] = False,
    sheet: common.Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    outcome_map: Map = None,
    jobs: common.Jobs = 1,
    scheduler: common.Scheduler = None,
    seed: common.Seed = 0,
    out: common.Out = None,
    as_json: common.AsJson = False,
) -> None:
    """Audit models against a clinical protocol."""
    from clinaudit.adherence import auditing
    from clinaudit.dossier import small_cells
    from clinaudit.dossier.criteria import judge, load_criteria
    from clinaudit.tables import check_destination, open_table

    limits = criteria and load_criteria(criteria)
    if cases:
        check_destination(cases)
    inputs = [data, predictions_file, protocol, criteria, remedy]
    if cases and cases.resolve() in [path.resolve() for path in inputs if path]:
        raise InputError(
            f"--cases would overwrite {cases}, which is an input. Choose another name."
        )
    table = open_table(data, sheet=sheet, encoding=encoding, missing=missing)
    risks = parse_named(risk, "--risk", table.columns)
    result = auditing.audit(
        table,
        protocol=protocol,
        protocol_column=protocol_column,
        truth=truth,
        time=time or None,
        event=event,
        horizon=horizon,
        competing=competing,
        time_unit=time_unit,
        date_order=date_order,
        positive=positive,
        labels=parse_labels(label),
        predictions=prediction,
        risks=risks,
        models=model,
        threshold=parse_thresholds(threshold, [*risks, *(path.stem for path in model or ())]),
        score=score,
        bands=comma_list(bands, "--bands", float),
        remedy=remedy,
        explanations=parse_named(rules, "--rules", []),
        features=parse_columns(features, "--features", table.columns),
        exclude=parse_columns(exclude, "--exclude", table.columns),
        leaves=leaves,
        groups=group or (),
        patient=patient,
        predictions_table=predictions_file,
        on=on,
        encoding=encoding,
        missing=missing,
        outcome_map=parse_map(outcome_map),
        allow_pickle=allow_pickle,
        cases=cases is not None,
        points=points,
        plot=comma_list(plot, "--plot", str),
        jobs=jobs,
        scheduler=scheduler,
        random_state=seed,
    )
    if limits:
        result = judge(result, limits)
    if out and (caution := small_cells.caution(result.to_dict())):
        say(f"Warning: {caution}", err=True)
    emit(result, out, as_json, cases)
    if limits and not result["criteria"]["met"]:
        raise typer.Exit(1)
