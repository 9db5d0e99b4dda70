"""The report of a clinicians' review."""

from collections.abc import Mapping

from markupsafe import Markup

from clinaudit.findings.review import SCORES
from clinaudit.report.html import render
from clinaudit.report.survey import page as survey
from clinaudit.results.review import ReviewData
from clinaudit.results.survey import ScaleFigures
from clinaudit.surveys.scales import SCS


def title(data: ReviewData) -> str:
    """The page's title."""
    return "Clinicians' review of explanations"


def _scs(data: ReviewData) -> dict[str, ScaleFigures]:
    return {name: model["scs"] for name, model in data["models"].items()}


def body(data: ReviewData, attachments: Mapping[str, object]) -> Markup:
    """The chart, the tables and the method."""
    from clinaudit.report.review import charts as review_charts

    return render(
        "review.html",
        data=data,
        score_names=SCORES,
        reliance_chart=review_charts.reliance(data["models"]),
        **survey.scale_context(SCS, _scs(data), data["comparisons"]),
    )
