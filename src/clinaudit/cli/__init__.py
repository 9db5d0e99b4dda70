"""The command line. Each command is a thin call of the Python API, imported when it runs."""

from __future__ import annotations

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from clinaudit._version import __version__
from clinaudit.cli import (
    alerts,
    amend,
    apply,
    audit,
    check,
    compare,
    demo,
    dossier,
    example,
    form,
    manifest,
    mend,
    monitor,
    pool,
    review,
    similarity,
    study,
    survey,
    train,
    trust,
)
from clinaudit.cli.command import Command

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A rich traceback can print local variables, and those may hold patient rows.
    pretty_exceptions_enable=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"clinaudit {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Show whether a clinical ML model agrees with what clinicians already know."""
    # Windows would write redirected output in a code page that has no ≤.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    # Searching the libraries' objects for cycles, as they load and again at the exit, would take
    # a sixth of a small audit's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


for _command in (
    demo.demo,
    audit.audit,
    alerts.alerts,
    monitor.monitor,
    mend.mend,
    amend.amend,
    apply.apply,
    check.check,
    example.example,
    similarity.similarity,
    study.study,
    trust.trust,
    train.train,
    manifest.manifest,
    survey.survey,
    form.form,
    dossier.dossier,
    compare.compare,
    pool.pool,
):
    app.command(cls=Command)(_command)
app.add_typer(review.app, name="review")
