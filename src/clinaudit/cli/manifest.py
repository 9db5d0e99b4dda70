"""``clinaudit manifest``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from clinaudit.cli.common import Sheet, say
from clinaudit.cli.reading import Encoding
from clinaudit.errors import InputError


def manifest(
    images: Annotated[Path, typer.Argument(help="The folder of images.")],
    masks: Annotated[Path | None, typer.Argument(help="The folder of lesion masks.")] = None,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="folders|masks|TABLE",
            help="Take labels from subfolders, from whether a mask marks anything, or from a "
            "table with the columns image and label. Default: folders if several, else masks.",
        ),
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The manifest to write: .csv or .xlsx.")
    ] = Path("manifest.csv"),
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
) -> None:
    """Build a manifest from folders of images and masks, and list what could not be paired."""
    from clinaudit.imaging.pipeline.pairing import build_manifest

    if out.exists() and not force:
        raise InputError(f"{out} exists. Choose another --out, or add --force to replace it.")
    pairing = build_manifest(images, masks, labels=labels, sheet=sheet, encoding=encoding)
    pairing.save(out)
    say(pairing.summary())
    say(f"Manifest: {out}")
