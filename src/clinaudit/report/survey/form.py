"""A questionnaire on one sheet of paper."""

from __future__ import annotations

from clinaudit.report.html import render
from clinaudit.surveys.scales import CHOICES, Scale


def printable(scale: Scale, system: str) -> str:
    return str(render("form.html", scale=scale, system=system, choices=CHOICES))
