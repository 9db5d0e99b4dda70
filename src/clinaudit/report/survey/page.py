"""The survey report. A review's report shares its sections on the scale."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from clinaudit import text
from clinaudit.report.html import render
from clinaudit.results.survey import GroupComparison, ScaleFigures, SurveyData
from clinaudit.surveys.responses import LEFT_OUT
from clinaudit.surveys.scales import CHOICES, SCALES, Scale

_STYLE = {"scs": "number", "sus": "coarse"}
_MOST_COMPARISONS = 6


def title(data: SurveyData) -> str:
    """The questionnaire's name."""
    return SCALES[data["scale"]].name


def findings(data: SurveyData) -> list[str]:
    """The scores and comparisons, then what was assumed or left out."""
    scale, groups = SCALES[data["scale"]], data["groups"]
    lines = scale_findings(scale, groups, data["comparisons"])
    if data["respondent"] is None and any(not pair["paired"] for pair in data["comparisons"]):
        lines.append(
            "Groups on different rows were taken to be different people. If the same people "
            "answered twice, pair them with --respondent."
        )
    left_out = {why: sum(g["left_out"][why] for g in groups.values()) for why in LEFT_OUT}
    if total := sum(left_out.values()):
        reasons = text.joined(f"{n:,} {LEFT_OUT[why]}" for why, n in left_out.items() if n)
        lines.append(f"Left out: {text.count(total, 'response')} ({reasons}).")
    for coding in {part["assumed_coding"] for part in data["mapping"]} - {None}:
        lines.append(
            f"Digits were taken to run {coding}, from strongly disagree to strongly agree."
        )
    return lines


def scale_findings(
    scale: Scale, groups: Mapping[str, ScaleFigures], comparisons: Sequence[GroupComparison]
) -> list[str]:
    """Each group's score, what the scale means, and the clearest comparisons."""
    lines = [_group_finding(scale, name, group) for name, group in groups.items()]
    clearest = sorted(comparisons, key=lambda pair: pair["p"])[:_MOST_COMPARISONS]
    lines += [_comparison_finding(scale, pair) for pair in clearest]
    if scale.key == "sus":
        return [*lines, "SUS scores run from 0 to 100 and are not percentages: 68 is average."]
    return [
        *lines,
        "The SCS rates the quality of explanations from 0.2 to 1. It has no norms, so no score "
        "is a pass or a fail.",
    ]


def _group_finding(scale: Scale, name: str, group: ScaleFigures) -> str:
    lead, style = "" if name == "all" else f"{name}: ", _STYLE[scale.key]
    if not group["n"]:
        return f"{lead}no complete {scale.key.upper()} response."
    line = (
        f"{lead}{text.count(group['n'], 'person', 'people')} gave a mean {scale.key.upper()} "
        f"score of {text.phrase(group['score'], style)}; the median is "
        f"{text.figure(group['median']['value'], style)}."
    )
    if "grade" in group and (rank := group["percentile"]["value"]) is not None:
        share = text.percent(round(rank) / 100 if 1 <= rank <= 99 else rank / 100)
        line += f" That is grade {group['grade']}, above about {share} of published studies."
    return line


def _comparison_finding(scale: Scale, pair: GroupComparison) -> str:
    first, second, effect = pair["first"], pair["second"], pair["effect"]["value"]
    conclusion = f"No clear difference between {first} and {second}"
    if effect is not None and pair["p_adjusted"] < 0.05:
        conclusion = f"{first} was rated {'higher' if effect > 0 else 'lower'} than {second}"
    who = (
        f"{text.count(pair['n'][0], 'person', 'people')} who rated both"
        if pair["paired"]
        else f"{pair['n'][0]:,} and {pair['n'][1]:,} people"
    )
    p = "< 0.001" if pair["p_adjusted"] < 0.001 else f"= {text.p_value(pair['p_adjusted'])}"
    return (
        f"{conclusion}, among {who} (rank test, p {p}). "
        f"The means differ by {text.phrase(pair['difference'], _STYLE[scale.key])}."
    )


def scale_context(
    scale: Scale, groups: Mapping[str, ScaleFigures], comparisons: Sequence[GroupComparison]
) -> dict[str, object]:
    """What the template ``survey_scale.html`` needs."""
    # Matplotlib is slow to import, and the terminal summary draws nothing.
    from clinaudit.report.survey import charts

    answered = {name: group for name, group in groups.items() if group["n"]}
    return {
        "scale": scale,
        "style": _STYLE[scale.key],
        "choices": CHOICES,
        "groups": groups,
        "answered": answered,
        "comparisons": comparisons,
        "score_chart": charts.scores(scale, groups),
        "item_charts": {name: charts.items(scale, g) for name, g in answered.items()},
    }


def body(data: SurveyData, attachments: Mapping[str, object]) -> Markup:
    """The scores, the answers to each statement, and how the files were read."""
    context = scale_context(SCALES[data["scale"]], data["groups"], data["comparisons"])
    return render("survey.html", data=data, reasons=LEFT_OUT, **context)
