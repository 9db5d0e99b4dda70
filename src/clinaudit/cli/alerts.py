"""``clinaudit alerts``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from clinaudit.cli import audit_options as options
from clinaudit.cli import common
from clinaudit.cli.audit_options import parse_named, parse_thresholds
from clinaudit.cli.common import emit
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map
from clinaudit.errors import InputError


def alerts(
    scores: Annotated[Path, Argument(help="The scores: a row for each encounter and time.")],
    events: Annotated[Path, Option(metavar="FILE", help="The events: a row for each.")],
    encounter: Annotated[str, Option(metavar="COL", help="Identifies a stay, in every table.")],
    time: Annotated[str, Option(metavar="COL", help="Numbers or dates, in every table.")],
    risk: Annotated[
        list[str], Option(metavar="[NAME=]COL", help="A model's risks or scores. Repeatable.")
    ],
    threshold: Annotated[
        list[str],
        Option(
            metavar="[NAME=]T",
            help="A risk at or above T is flagged; NAME= sets it for that model. Repeatable.",
        ),
    ],
    window: Annotated[
        str, Option(metavar="LENGTH", help="How long before an event a flag counts, as in 12h.")
    ],
    protocol: options.Protocol = None,
    protocol_column: options.ProtocolColumn = None,
    positive: Annotated[
        list[str] | None,
        Option(
            metavar="OUTCOME",
            help="An outcome of the protocol that raises an alert; optional for 0/1. Repeatable.",
        ),
    ] = None,
    observations: Annotated[
        Path | None,
        Option(metavar="FILE", help="What the protocol reads, if it is not beside the scores."),
    ] = None,
    parameter: Annotated[
        str | None,
        Option(metavar="COL", help="Names what an observation measures.  [default: parameter]"),
    ] = None,
    value: Annotated[
        str | None, Option(metavar="COL", help="Holds an observation's value.  [default: value]")
    ] = None,
    carry: Annotated[
        str | None, Option(metavar="LENGTH", help="How long an observation stays valid.")
    ] = None,
    snooze: Annotated[
        str | None, Option(metavar="LENGTH", help="How long an alert silences the next ones.")
    ] = None,
    time_unit: Annotated[
        str | None, Option(metavar="UNIT", help="What plain numbers count: s, min, h or d.")
    ] = None,
    date_order: Annotated[
        str | None, Option(metavar="ORDER", help="For dates such as 03/04/2024: dmy, mdy or ymd.")
    ] = None,
    group: options.Group = None,
    patient: Annotated[
        str | None, Option(metavar="COL", help="Identifies patients who have several encounters.")
    ] = None,
    criteria: options.Criteria = None,
    cases: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Write the newly missed events, with patient data: .csv or .xlsx."
        ),
    ] = None,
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
    """Audit an early-warning model by the events that it warns of in time."""
    from clinaudit.alerting import analysis
    from clinaudit.dossier.criteria import judge, load_criteria
    from clinaudit.tables import check_destination, open_table

    limits = criteria and load_criteria(criteria)
    if cases:
        check_destination(cases)
        inputs = [scores, events, observations, protocol, criteria]
        if cases.resolve() in [path.resolve() for path in inputs if path]:
            raise InputError(f"--cases names {cases}, which is an input. Choose another name.")
    table = open_table(scores, sheet=sheet, encoding=encoding, missing=missing)
    risks = parse_named(risk, "--risk", table.columns)
    result = analysis.alerts(
        table,
        events=events,
        encounter=encounter,
        time=time,
        risks=risks,
        threshold=parse_thresholds(threshold, list(risks)) or 0.0,
        window=window,
        protocol=protocol,
        protocol_column=protocol_column,
        positive=positive,
        outcome_map=parse_map(outcome_map),
        observations=observations,
        parameter=parameter,
        value=value,
        carry=carry,
        snooze=snooze,
        time_unit=time_unit,
        date_order=date_order,
        groups=group or (),
        patient=patient,
        cases=cases is not None,
        encoding=encoding,
        missing=missing,
        jobs=jobs,
        scheduler=scheduler,
        random_state=seed,
    )
    if limits:
        result = judge(result, limits)
    emit(result, out, as_json, cases)
    if limits and not result["criteria"]["met"]:
        raise typer.Exit(1)
