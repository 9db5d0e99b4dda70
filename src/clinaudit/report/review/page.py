"""The report of a clinicians' review."""

from collections.abc import Iterator, Mapping

from markupsafe import Markup

from clinaudit import text
from clinaudit.report.html import render
from clinaudit.report.survey import page as survey
from clinaudit.results.review import ReviewData, ReviewedModel
from clinaudit.results.survey import ScaleFigures
from clinaudit.surveys.scales import SCS

_SCORES = {
    "similarity": "similarity of the model's rule to the protocol's",
    "auc": "heat map's focus on the lesion",
    "trusted": "heat map's pass of the shift test",
}


def title(data: ReviewData) -> str:
    """The page's title."""
    return "Clinicians' review of explanations"


def findings(data: ReviewData) -> list[str]:
    """Who took part, each model's reliance and agreement, and the SCS, in sentences."""
    raters, models = data["raters"], data["models"]
    lines = [
        f"Of {text.count(raters['invited'], 'rater')} invited, {raters['started']:,} started "
        f"and {raters['finished']:,} finished."
    ]
    for name, model in models.items():
        lines += [f"{name}: {line}" for line in _model_findings(model)]
    return lines + survey.scale_findings(SCS, _scs(data), data["comparisons"])


def _model_findings(model: ReviewedModel) -> Iterator[str]:
    if not model["raters"]:
        yield "no case has been rated yet."
        return
    if model["on_wrong"]["value"] is None:
        yield f"raters would rely on it in {text.phrase(model['reliance'])} of answers."
    else:
        right = model["on_right"]
        contrast = "" if right["value"] is None else f" Where it was right: {text.phrase(right)}."
        yield (
            f"where it was wrong, raters would still rely on it in "
            f"{text.phrase(model['on_wrong'])} of answers.{contrast}"
        )
    sentences = []
    if model["agreement"]["value"] is not None:
        sentences.append(
            f"two raters answered a case alike {text.percent(model['agreement']['value'])} of the "
            f"time; kappa, which is 0 for chance agreement, is {text.phrase(model['kappa'])}"
        )
    for score, auc in model["tracking"].items():
        if auc["value"] is not None and score != "trusted":
            link = {1: "rose", -1: "fell", 0: "showed no clear link"}[text.side(auc, 0.5)]
            sentences.append(f"reliance {link} with the {_SCORES[score]}: AUC {text.phrase(auc)}")
    if sentences:
        yield ". ".join(sentences[:1] + [s[0].upper() + s[1:] for s in sentences[1:]]) + "."


def _scs(data: ReviewData) -> dict[str, ScaleFigures]:
    return {name: model["scs"] for name, model in data["models"].items()}


def body(data: ReviewData, attachments: Mapping[str, object]) -> Markup:
    """The chart, the tables and the method."""
    from clinaudit.report.review import charts as review_charts

    return render(
        "review.html",
        data=data,
        score_names=_SCORES,
        reliance_chart=review_charts.reliance(data["models"]),
        **survey.scale_context(SCS, _scs(data), data["comparisons"]),
    )
