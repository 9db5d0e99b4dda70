"""The report on a protocol's conflicts, unreachable rules and gaps."""

from collections.abc import Mapping

from markupsafe import Markup

from clinaudit.report.html import render
from clinaudit.results.check import CheckData


def title(data: CheckData) -> str:
    """The page's heading."""
    return f"Check of “{data['protocol']['name']}”"


def body(data: CheckData, attachments: Mapping[str, object]) -> Markup:
    """The protocol in plain language, and the method."""
    return render("check.html", data=data)
