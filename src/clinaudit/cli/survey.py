"""``clinaudit survey``"""

from pathlib import Path
from typing import Annotated

import typer

from clinaudit.cli.common import AsJson, Out, Seed, Sheet, comma_list, emit
from clinaudit.cli.reading import Encoding, Missing
from clinaudit.errors import InputError, quoted


def survey(
    files: Annotated[list[Path], typer.Argument(help="Survey exports: CSV, TSV or Excel.")],
    scale: Annotated[str, typer.Option(metavar="scs|sus", help="The questionnaire.")],
    items: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="The ten item columns, or how each one starts."),
    ] = None,
    system: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PREFIX", help="A system and its columns' prefix; repeatable."),
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="COL", help="Group by this column.")] = None,
    respondent: Annotated[
        str | None, typer.Option(metavar="COL", help="Identifies people who answer more than once.")
    ] = None,
    coding: Annotated[
        str, typer.Option(metavar="1-5", help="The digits of strongly disagree and strongly agree.")
    ] = "1-5",
    dictionary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The export's REDCap data dictionary.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each person's score: .csv or .xlsx.")
    ] = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Score and compare SCS or SUS questionnaires from a survey tool's export."""
    from clinaudit import surveys

    if cases and cases.resolve() in {file.resolve() for file in files}:
        raise InputError(f"--cases would overwrite the responses in {cases}. Give another name.")
    result = surveys.survey(
        files,
        scale=scale,
        items=comma_list(items, "--items", str),
        systems=_prefixes(system or []),
        by=by,
        respondent=respondent,
        coding=coding,
        dictionary=dictionary,
        sheet=sheet,
        encoding=encoding,
        missing=missing,
        random_state=seed,
    )
    emit(result, out, as_json, cases)


def _prefixes(systems: list[str]) -> dict[str, str]:
    prefixes = {}
    for system in systems:
        name, _, prefix = (part.strip() for part in system.partition("="))
        if not (name and prefix) or name in prefixes:
            raise InputError(
                f"--system takes NAME=PREFIX, with each name once; cannot use {quoted(system)}."
            )
        prefixes[name] = prefix
    return prefixes
