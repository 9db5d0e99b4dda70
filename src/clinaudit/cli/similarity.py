"""``clinaudit similarity``"""

from pathlib import Path
from typing import Annotated

import typer

from clinaudit.cli.common import AsJson, Data, Out, Patient, Seed, Sheet, emit
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map


def similarity(
    data: Data,
    rules: Annotated[list[Path], typer.Argument(help="Two or more protocol or rule files.")],
    truth: Annotated[
        str | None,
        typer.Option(metavar="COL", help="True outcomes, to add the patients whom all get right."),
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Set this outcome against all others.")
    ] = None,
    patient: Patient = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    outcome_map: Map = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Measure how alike the reasons of two or more rule sets are."""
    from clinaudit.adherence import rule_similarity as analysis

    result = analysis.similarity(
        data,
        rules,
        truth=truth,
        positive=positive,
        patient=patient,
        sheet=sheet,
        encoding=encoding,
        missing=missing,
        outcome_map=parse_map(outcome_map),
        random_state=seed,
    )
    emit(result, out, as_json)
