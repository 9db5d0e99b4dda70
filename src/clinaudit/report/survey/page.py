"""The survey report. A review's report shares its sections on the scale."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from clinaudit.report import text
from clinaudit.report.html import render
from clinaudit.surveys.scales import CHOICES, SCALES, Scale

Data = Mapping[str, Any]

_STYLE = {"scs": "number", "sus": "coarse"}
_LEFT_OUT = {
    "incomplete": "with an item skipped",
    "unfinished": "not marked as finished",
    "blank": "with no item answered",
    "preview": "from a preview or test",
}
_MOST_COMPARISONS = 6


def title(data: Data) -> str:
    return SCALES[data["scale"]].name


def findings(data: Data) -> list[str]:
    scale, groups = SCALES[data["scale"]], data["groups"]
    lines = scale_findings(scale, groups, data["comparisons"])
    if data["respondent"] is None and any(not pair["paired"] for pair in data["comparisons"]):
        lines.append(
            "Groups on different rows were taken to be different people. If the same people "
            "answered twice, pair them with --respondent."
        )
    left_out = {why: sum(g["left_out"][why] for g in groups.values()) for why in _LEFT_OUT}
    if total := sum(left_out.values()):
        reasons = text.joined(f"{n:,} {_LEFT_OUT[why]}" for why, n in left_out.items() if n)
        lines.append(f"Left out: {text.count(total, 'response')} ({reasons}).")
    for coding in {part["assumed_coding"] for part in data["mapping"]} - {None}:
        lines.append(
            f"Digits were taken to run {coding}, from strongly disagree to strongly agree."
        )
    return lines


def scale_findings(scale: Scale, groups: Data, comparisons: list[Data]) -> list[str]:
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


def _group_finding(scale: Scale, name: str, group: Data) -> str:
    lead, style = "" if name == "all" else f"{name}: ", _STYLE[scale.key]
    if not group["n"]:
        return f"{lead}no complete {scale.key.upper()} response."
    line = (
        f"{lead}{text.count(group['n'], 'person', 'people')} gave a mean {scale.key.upper()} "
        f"score of {text.phrase(group['score'], style)}; the median is "
        f"{text.figure(group['median']['value'], style)}."
    )
    if "grade" in group:
        rank = group["percentile"]["value"]
        share = text.percent(round(rank) / 100 if 1 <= rank <= 99 else rank / 100)
        line += f" That is grade {group['grade']}, above about {share} of published studies."
    return line


def _comparison_finding(scale: Scale, pair: Data) -> str:
    first, second, effect = pair["first"], pair["second"], pair["effect"]["value"]
    verdict = f"No clear difference between {first} and {second}"
    if pair["p_adjusted"] < 0.05:
        verdict = f"{first} was rated {'higher' if effect > 0 else 'lower'} than {second}"
    who = (
        f"{text.count(pair['n'][0], 'person', 'people')} who rated both"
        if pair["paired"]
        else f"{pair['n'][0]:,} and {pair['n'][1]:,} people"
    )
    p = text.p_value(pair["p_adjusted"])
    return (
        f"{verdict}, among {who} (rank test, p {p.replace('<', '< ') if '<' in p else '= ' + p}). "
        f"The means differ by {text.phrase(pair['difference'], _STYLE[scale.key])}."
    )


def scale_context(scale: Scale, groups: Data, comparisons: list[Data]) -> dict[str, Any]:
    """What the template ``survey_scale.html`` needs."""
    from clinaudit.report.survey import charts as survey_charts

    answered = {name: group for name, group in groups.items() if group["n"]}
    return {
        "scale": scale,
        "style": _STYLE[scale.key],
        "choices": CHOICES,
        "groups": groups,
        "answered": answered,
        "comparisons": comparisons,
        "score_chart": survey_charts.scores(scale, groups),
        "item_charts": {name: survey_charts.items(scale, g) for name, g in answered.items()},
    }


def body(data: Data, attachments: Data) -> Markup:
    context = scale_context(SCALES[data["scale"]], data["groups"], data["comparisons"])
    return render("survey.html", data=data, reasons=_LEFT_OUT, **context)
