"""The survey report. A review's report shares its sections on the scale."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from clinaudit.findings.survey import STYLE
from clinaudit.report.html import render
from clinaudit.results.survey import LEFT_OUT, GroupComparison, ScaleFigures, SurveyData
from clinaudit.surveys.scales import CHOICES, SCALES, Scale


def title(data: SurveyData) -> str:
    """The questionnaire's name."""
    return SCALES[data["scale"]].name


def scale_context(
    scale: Scale, groups: Mapping[str, ScaleFigures], comparisons: Sequence[GroupComparison]
) -> dict[str, object]:
    """What the template ``survey_scale.html`` needs."""
    # Matplotlib is slow to import, and the terminal summary draws nothing.
    from clinaudit.report.survey import charts

    groups = dict(sorted(groups.items(), key=lambda item: -(item[1]["score"]["value"] or 0)))
    answered = {name: group for name, group in groups.items() if group["n"]}
    return {
        "scale": scale,
        "style": STYLE[scale.key],
        "choices": CHOICES,
        "groups": groups,
        "answered": answered,
        "comparisons": sorted(comparisons, key=lambda pair: pair["p"]),
        "score_chart": charts.scores(scale, groups),
        "item_charts": {name: charts.items(scale, g) for name, g in answered.items()},
    }


def body(data: SurveyData, attachments: Mapping[str, object]) -> Markup:
    """The scores, the answers to each statement, and how the files were read."""
    context = scale_context(SCALES[data["scale"]], data["groups"], data["comparisons"])
    ranks = {place["group"]: place for place in data.get("ranking", [])}
    return render("survey.html", data=data, reasons=LEFT_OUT, ranks=ranks, **context)
