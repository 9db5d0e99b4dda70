"""A questionnaire on one sheet of paper."""

from clinaudit.report.html import render
from clinaudit.surveys.scales import CHOICES, Scale


def printable(scale: Scale, system: str) -> str:
    """The form as an HTML page, with the name of the ``system`` filled in."""
    return str(render("form.html", scale=scale, system=system, choices=CHOICES))
