"""The option of the commands that apply a saved remedy. Imports nothing heavy."""

from pathlib import Path
from typing import Annotated

import typer

Remedy = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Apply the remedy.yaml that mend wrote.")
]
