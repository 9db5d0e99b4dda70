"""``clinaudit example``"""

import json
from importlib.resources import files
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
_NAMES = [*_FILES, "results-schema"]


def example(name: Annotated[str, typer.Argument(help=f"One of: {', '.join(_NAMES)}.")]) -> None:
    """Print an example protocol to start from, or the JSON Schema of protocols or of results."""
    if name.casefold() == "results-schema":
        from clinaudit.results.schema import json_schema

        typer.echo(json.dumps(json_schema(), indent=2))
        return
    file = _FILES.get(name.casefold().removesuffix(".yaml"))
    if file is None:
        raise InputError(f"There is no example {quoted(name)}. {suggestion(name, _NAMES)}")
    typer.echo((files("clinaudit") / "examples" / file).read_bytes(), nl=False)
