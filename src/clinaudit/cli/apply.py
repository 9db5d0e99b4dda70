"""``clinaudit apply``"""

import shutil
import sys
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Annotated

import typer

from clinaudit.cli.common import Data, Sheet, say
from clinaudit.cli.reading import Encoding, Map, Missing, parse_map
from clinaudit.files import naming

_HELD_IN_MEMORY = 32_000_000


def apply(
    data: Data,
    protocol: Annotated[Path, typer.Option(metavar="FILE", help="The protocol file.")],
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each row's reason, points and formulas' values.")
    ] = False,
    sheet: Sheet = None,
    encoding: Encoding = None,
    missing: Missing = None,
    outcome_map: Map = None,
) -> None:
    """Print a table as CSV, with the protocol's outcome and rule for each row."""
    from clinaudit.rules import load_protocol
    from clinaudit.rules.applying import applied_rows
    from clinaudit.tables import to_csv_text

    rules = load_protocol(protocol).mapped(parse_map(outcome_map))
    parts = applied_rows(
        data, rules, explained=explain, sheet=sheet, encoding=encoding, missing=missing
    )
    # Nothing is printed until the last row is decided, so bad input leaves no half table.
    with SpooledTemporaryFile(_HELD_IN_MEMORY) as spool:
        for position, part in enumerate(parts):
            with naming(gettempdir(), "write to"):
                spool.write(to_csv_text(part, header=position == 0).encode())
        spool.seek(0)
        if sys.stdout.isatty():
            for line in spool:
                say(line.decode().removesuffix("\n"))
        else:
            shutil.copyfileobj(spool, sys.stdout.buffer)
            sys.stdout.buffer.flush()
