"""What a survey concludes. A review shares the findings on scores."""

from collections.abc import Iterator, Mapping, Sequence

from clinaudit import text
from clinaudit.findings.finding import low, medium
from clinaudit.results import Finding
from clinaudit.results.survey import LEFT_OUT, GroupComparison, ScaleFigures, SurveyData

STYLE = {"scs": "number", "sus": "coarse"}
_AVERAGE_SUS = 68
_MEANING = {
    "sus": "SUS scores run from 0 to 100 and are not percentages: 68 is average.",
    "scs": "The SCS rates the quality of explanations from 0.2 to 1. It has no norms, so no score "
    "is a pass or a fail.",
}


def findings(data: SurveyData) -> Iterator[Finding]:
    """Doubt about who answered, the scores and their order, then what was assumed or left out."""
    yield from _repeats(data)
    nouns = ("response", "responses") if data["respondent"] is None else ("person", "people")
    yield from score_findings(data["scale"], data["groups"], data["comparisons"], nouns)
    unpaired = any(not pair["paired"] for pair in data["comparisons"])
    if data["respondent"] is None and unpaired and not data.get("repeated_values"):
        yield low(
            "assumed_independent",
            "Each row was taken to be a different person. If the same people answered more than "
            "once, name the column that identifies them as the respondent.",
        )
    counts = [*(group["left_out"] for group in data["groups"].values()), data.get("ungrouped", {})]
    left_out = {why: sum(x.get(why, 0) for x in counts) for why in LEFT_OUT}
    if total := sum(left_out.values()):
        reasons = text.joined(f"{n:,} {LEFT_OUT[why]}" for why, n in left_out.items() if n)
        yield low("left_out", f"Left out: {text.count(total, 'response')} ({reasons}).")
    for coding in {part["assumed_coding"] for part in data["mapping"]} - {None}:
        yield low(
            "assumed_coding",
            f"Digits were taken to run {coding}, from strongly disagree to strongly agree.",
        )


def _repeats(data: SurveyData) -> Iterator[Finding]:
    if repeated := data.get("repeated_values"):
        columns = text.joined(
            f"{text.named(x['column'])} in {x['file']} has {x['values']:,} values on "
            f"{x['rows']:,} rows"
            for x in repeated
        )
        yield medium(
            "repeated_respondents",
            f"The same people may have answered several times: {columns}. Each row was counted as "
            "a person, so if they did, the intervals and tests are wrong. Name the column that "
            "identifies people as the respondent, and group by any that names the system.",
            column=repeated[0]["column"],
        )


def score_findings(
    scale: str,
    groups: Mapping[str, ScaleFigures],
    comparisons: Sequence[GroupComparison],
    nouns: tuple[str, str] = ("person", "people"),
) -> Iterator[Finding]:
    """The scores, highest first, and which differences are clear. `nouns` say what `n` counts."""
    by_score = sorted(groups.items(), key=lambda item: -(item[1]["score"]["value"] or 0))
    scored = {name: group for name, group in by_score if group["n"]}
    yield from _poor_usability(scored)
    if scored:
        yield low("scores", f"{_scores(scale, scored, nouns)} {_MEANING[scale]}")
    if len(comparisons) == 1:
        yield _difference(scale, comparisons[0], nouns)
    elif comparisons:
        yield _ranking(list(scored), comparisons)
    if any(group.get("responses", 0) > group["n"] for group in scored.values()):
        yield low(
            "averaged_responses",
            "Some people answered more than once in a group. Each counts once, with their mean "
            "score. If those answers are about different systems, group by the system.",
        )
    if empty := [name for name in groups if name not in scored]:
        yield low("no_responses", f"{text.named(*empty)}: no complete {scale.upper()} response.")


def _poor_usability(groups: Mapping[str, ScaleFigures]) -> Iterator[Finding]:
    poor = [
        name
        for name, group in groups.items()
        if group.get("grade") in ("D", "F") and text.side(group["score"], _AVERAGE_SUS) < 0
    ]
    if poor:
        whose = "" if poor == ["all"] else f" for {text.named(*poor)}"
        yield medium(
            "poor_usability",
            f"Usability is rated poor{whose}: grade D or F, and clearly below the average of "
            f"published studies, {_AVERAGE_SUS}.",
            group=poor[-1],
        )


def _scores(scale: str, groups: Mapping[str, ScaleFigures], nouns: tuple[str, str]) -> str:
    style, name = STYLE[scale], scale.upper()
    if len(groups) > 2:
        sizes = sorted({group["n"] for group in groups.values()})
        span = f"{sizes[0]:,} to " * (len(sizes) > 1) + text.count(sizes[-1], *nouns)
        means = (
            f"{text.named(x)} {text.figure(group['score']['value'], style)}"
            for x, group in groups.items()
        )
        return f"Mean {name} scores, highest first, each from {span}: {text.joined(means)}."
    sentences = []
    for label, group in groups.items():
        who = text.count(group["n"], *nouns)
        if (responses := group.get("responses", 0)) > group["n"]:
            who += f", in {responses:,} responses,"
        what = "" if label == "all" else f" {text.named(label)}"
        grade = f", which is grade {group['grade']}" if "grade" in group else ""
        score = text.phrase(group["score"], style)
        sentences.append(f"{who} gave{what} a mean {name} score of {score}{grade}.")
    return " ".join(sentences)


def _winner(pair: GroupComparison) -> tuple[str, str] | None:
    """The higher and the lower, if test and interval both say so, as stored ones may not."""
    side = text.side(pair.get("difference_adjusted", pair["difference"]))
    if pair["p_adjusted"] >= 0.05 or side == 0:
        return None
    return (pair["first"], pair["second"]) if side > 0 else (pair["second"], pair["first"])


def _difference(scale: str, pair: GroupComparison, nouns: tuple[str, str]) -> Finding:
    first, second, p = pair["first"], pair["second"], pair["p_adjusted"]
    who = f"{pair['n'][0]:,} and {pair['n'][1]:,} {nouns[1]}"
    if pair["paired"]:
        who = f"{text.count(pair['n'][0], *nouns)} that rated both".replace(
            "people that", "people who"
        )
    style = "signed" if scale == "scs" else STYLE[scale]
    figures = (
        f"Among {who}, the first minus the second is {text.phrase(pair['difference'], style)}, "
        f"p {'< 0.001' if p < 0.001 else f'= {text.p_value(p)}'}."
    )
    if order := _winner(pair):
        verb = "higher" if order[0] == first else "lower"
        sentence = f"{text.named(first)} was rated {verb} than {text.named(second)}. {figures}"
        return low("systems_differ", sentence, higher=order[0], lower=order[1])
    if (p < 0.05) != (text.side(pair["difference"]) != 0):
        figures = "The stored test and interval disagree; run the analysis again to settle it."
    sentence = f"These answers do not show whether {text.named(first, second)} differ. {figures}"
    return low("no_clear_difference", sentence)


def _ranking(names: Sequence[str], comparisons: Sequence[GroupComparison]) -> Finding:
    """`names` are in order of mean score, highest first."""
    wins = set(filter(None, map(_winner, comparisons)))
    pairs = f"{len(comparisons):,} pairs"
    if not wins:
        return low(
            "no_clear_difference",
            f"These answers do not settle that order: none of the {pairs} differs clearly, once "
            "the number of comparisons is allowed for.",
        )
    beaten = {lower for _, lower in wins}
    leaders = [name for name in names if name not in beaten]
    lead = f"{text.named(*leaders)} could each be first"
    if len(leaders) == 1:
        below = sum(higher == leaders[0] for higher, _ in wins)
        others = "every other" if below == len(names) - 1 else f"{below} of the others"
        lead = f"Only {text.named(*leaders)} could be first: it is clearly above {others}"
    elif not leaders:
        lead = "Each is clearly below another, among the people who rated both"
    return low(
        "systems_differ",
        f"{lead}. Of the {pairs}, {len(wins):,} differ{'s' * (len(wins) == 1)} clearly, once the "
        "number of comparisons is allowed for.",
    )
