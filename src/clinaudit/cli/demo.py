"""``clinaudit demo``"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from clinaudit.cli.common import AsJson, Seed, say


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Write the inputs and reports here.")
    ] = Path("clinaudit-demo"),
    images: Annotated[
        bool, typer.Option(help="Also audit two networks on synthetic images, given PyTorch.")
    ] = True,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Audit a model and a copy with a planted fault on a public cohort, and gather a dossier."""
    from clinaudit.examples.demo import run

    say(
        "The demo audits a diabetes model, “intact”, beside a copy with a planted fault: the "
        "copy is fed each BMI mirrored, so high reads as low.\n",
        err=as_json,
    )
    for result, report in run(out, seed, images):
        if not as_json:
            # After its tally of criteria, the dossier's summary repeats what was just printed.
            say(result.summary().splitlines()[0] if result.KIND == "dossier" else result.summary())
        elif result["kind"] == "audit":
            say(result.to_json().rstrip())
        say(f"Report: {report}\n", err=as_json)
