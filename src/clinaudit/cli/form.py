"""``clinaudit form``"""

from pathlib import Path
from typing import Annotated

import typer

from clinaudit.cli.common import say
from clinaudit.files import write_together


def form(
    scale: Annotated[str, typer.Argument(metavar="scs|sus", help="The questionnaire.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the two files here.")] = Path(),
    system: Annotated[
        str, typer.Option(metavar="NAME", help="What is being rated, for the printed form.")
    ] = "",
) -> None:
    """Write the SCS or the SUS as a printable form and as a REDCap data dictionary."""
    from clinaudit.report.survey.form import printable
    from clinaudit.surveys.redcap import data_dictionary
    from clinaudit.surveys.scales import scale_named

    chosen = scale_named(scale)
    page, dictionary = f"{chosen.key}_form.html", f"{chosen.key}_redcap_dictionary.csv"
    write_together(out, {page: printable(chosen, system), dictionary: data_dictionary(chosen)})
    say(f"Form to print: {out / page}\nREDCap data dictionary: {out / dictionary}")
