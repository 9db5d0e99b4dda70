"""The options that set a protocol's own score and tiers beside the models."""

from typing import Annotated

from typer import Option

Score = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The protocol's score, formula or column to compare risks with; by default the one "
        "that its rules divide into tiers.",
    ),
]
Bands = Annotated[
    str | None,
    Option(metavar="R,R", help="The risks at which the reclassification table's bands start."),
]
