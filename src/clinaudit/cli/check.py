"""``clinaudit check``"""

from pathlib import Path
from typing import Annotated

import typer

from clinaudit.cli.common import AsJson, Out, Sheet, emit, say
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map


def check(
    protocol: Annotated[Path, typer.Argument(help="The protocol file.")],
    data: Annotated[
        Path | None, typer.Argument(help="A patient table, to count the rows in each finding.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    outcome_map: Map = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Put a protocol in plain language, and find its conflicts, unreachable rules and gaps.

    Exits 1 unless it is free of conflicts and unreachable rules.
    """
    from clinaudit.rules.checking.analysis import check_protocol

    result = check_protocol(
        protocol,
        data,
        sheet=sheet,
        encoding=encoding,
        missing=missing,
        outcome_map=parse_map(outcome_map),
    )
    if not as_json:
        say(result.data["protocol"]["text"] + "\n")
    emit(result, out, as_json)
    if not result.passed:
        raise typer.Exit(1)
