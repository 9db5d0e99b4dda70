"""``clinaudit dossier``, and the ending that it shares with ``compare`` and ``pool``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clinaudit.cli.common import AsJson, Jobs, Out, emit, say
from clinaudit.errors import InputError

if TYPE_CHECKING:
    from clinaudit.results import Result

CriteriaFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Limits on figures; exit 1 unless all are met.")
]
HideBelow = Annotated[
    int | None,
    typer.Option(metavar="N", help="Show nothing that gives away a count of patients under N."),
]


def dossier(
    file: Annotated[Path, typer.Argument(help="The dossier's YAML file.")],
    hide_below: HideBelow = None,
    allow_pickle: Annotated[
        bool, typer.Option("--allow-pickle", help="Load pickled models, which can run code.")
    ] = False,
    allow_code: Annotated[
        bool, typer.Option("--allow-code", help="Load image models whose formats run code.")
    ] = False,
    jobs: Jobs = 1,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Run or gather the evidence on a model into one report for a committee."""
    from clinaudit.dossier import assembly

    result = assembly.dossier(
        file, hide_below=hide_below, allow_pickle=allow_pickle, allow_code=allow_code, jobs=jobs
    )
    gathered = [source.get("gathered") for source in result.data["sources"].values()]
    conclude(result, out, as_json, [file.parent / path for path in gathered if path])


def conclude(result: Result, out: Path | None, as_json: bool, read: list[Path]) -> None:
    """Save and print a result made from the results in ``read``; exit 1 on an unmet criterion."""
    from clinaudit.dossier import small_cells, stored_audits

    for path in read:
        if out and stored_audits.results_file(path).resolve() == (out / "results.json").resolve():
            raise InputError(f"--out would overwrite the results in {path}. Give another folder.")
    emit(result, out, as_json)
    if (out or as_json) and (caution := small_cells.caution(result)):
        say(f"Warning: {caution}", err=True)
    if result.get("criteria") and not result["criteria"]["met"]:
        raise typer.Exit(1)
