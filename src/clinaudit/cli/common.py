"""Options and output that the commands share. Imports nothing heavy."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from clinaudit.cli.output import write_run
from clinaudit.errors import InputError, quoted

if TYPE_CHECKING:
    from clinaudit.results import Result

Data = Annotated[
    Path, typer.Argument(help="The patient table: CSV, Excel, Parquet, SPSS, Stata or SAS.")
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", file_okay=False, help="Write report.html and results.json here."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of every random draw.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Jobs = Annotated[int, typer.Option(metavar="N", help="Local processes; -1 for one a core.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Truth = Annotated[str, typer.Option(metavar="COL", help="The column of true outcomes.")]
Positive = Annotated[
    str | None,
    typer.Option(metavar="LABEL", help="The positive label; optional for 0/1 and true/false."),
]
Patient = Annotated[
    str | None, typer.Option(metavar="COL", help="Identifies patients who have several rows.")
]
Features = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="Use only these columns as features.")
]
Exclude = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="Never use these columns as features.")
]

Item = TypeVar("Item")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str, *, err: bool = False) -> None:
    """Print text in which a user's control characters cannot drive the terminal."""
    typer.echo(_CONTROL.sub(lambda match: repr(match[0])[1:-1], text), err=err)


def emit(result: Result, out: Path | None, as_json: bool, cases: Path | None = None) -> None:
    """Save the result and its case list where asked to, then print it."""
    case_list = (cases, result.cases) if cases else None  # type: ignore[attr-defined]
    if earlier := write_run(result, out, case_list):
        say(f"Warning: An earlier case list was moved, with its report, to {earlier}.", err=True)
    say(result.to_json().rstrip() if as_json else result.summary())
    if out:
        say(f"Report: {out / 'report.html'}", err=as_json)


def comma_list(text: str | None, option: str, convert: Callable[[str], Item]) -> list[Item] | None:
    """The parts of an option such as ``--leaves 2,4,8``; None if it was not given."""
    if text is None:
        return None
    try:
        return [convert(part.strip()) for part in text.split(",") if part.strip()]
    except ValueError as error:
        raise InputError(
            f"{option} takes values separated by commas; cannot read {quoted(text)}."
        ) from error
