"""The options of every command that reads a patient table. Imports nothing heavy."""

from typing import Annotated

import typer

from clinaudit.errors import InputError, quoted

Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The table's encoding, such as cp1252, if it is not UTF-8."),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(metavar="TEXT", help="Read this as missing, in every column. Repeatable."),
]
Map = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="OUTCOME=LABEL",
        help="What a protocol's outcome means in the truth's labels, or 'abstain'. Repeatable.",
    ),
]


def parse_map(pairs: list[str] | None) -> dict[str, str] | None:
    """The values of ``--map`` as an ``outcome_map``.

    >>> parse_map(["poor=1", ">=30=abstain"])
    {'poor': '1', '>=30': 'abstain'}
    """
    meanings: dict[str, str] = {}
    for pair in pairs or ():
        outcome, _, label = (part.strip() for part in pair.rpartition("="))
        if not outcome or not label:
            raise InputError(
                f"--map takes OUTCOME=LABEL, as in --map poor=1; cannot read {quoted(pair)}."
            )
        if meanings.setdefault(outcome, label) != label:
            raise InputError(f"--map gives {quoted(outcome)} two meanings. Give it one.")
    return meanings or None
