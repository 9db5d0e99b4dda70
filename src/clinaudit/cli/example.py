"""``clinaudit example``"""

import json
from importlib.resources import files
from pkgutil import resolve_name
from typing import Annotated

import typer

from clinaudit.errors import InputError, quoted, suggestion

_FILES = {
    "diabetes": "diabetes.yaml",
    "ast_alt": "ast_alt.yaml",
    "tsh": "tsh.yaml",
    "framingham": "framingham.yaml",
    "news2": "news2.yaml",
    "schema": "protocol.schema.json",
}
# Synthetic tables, each made by a function in `clinaudit.examples` that takes no arguments.
_TABLES = {
    "ward-scores": "ward:scores",
    "ward-observations": "ward:observations",
    "ward-events": "ward:events",
    "ten-years": "follow_up:followed_cohort",
    "screening-visits": "deployment:two_years",
}
_NAMES = [*_FILES, *_TABLES, "results-schema"]


def example(name: Annotated[str, typer.Argument(help=f"One of: {', '.join(_NAMES)}.")]) -> None:
    """Print an example protocol, a synthetic table, or the JSON Schema of protocols or results."""
    key = name.casefold().removesuffix(".yaml").removesuffix(".csv")
    if key == "results-schema":
        from clinaudit.results.schema import json_schema

        typer.echo(json.dumps(json_schema(), indent=2))
    elif key in _TABLES:
        table = resolve_name(f"clinaudit.examples.{_TABLES[key]}")()
        typer.echo(table.to_csv(index=False, lineterminator="\n"), nl=False)
    elif key in _FILES:
        typer.echo((files("clinaudit") / "examples" / _FILES[key]).read_bytes(), nl=False)
    else:
        raise InputError(f"There is no example {quoted(name)}. {suggestion(name, _NAMES)}")
