"""The report on how alike the explanations of rule sets are."""

from collections.abc import Mapping

from markupsafe import Markup
from matplotlib.figure import Figure

from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.similarity import SimilarityData
from clinaudit.stats import Estimate
from clinaudit.text import SIMILARITIES, count, joined, number, phrase

_MOST_FEATURES = 25


def title(data: SimilarityData) -> str:
    """The page's heading."""
    return "Do these rules give the same reasons?"


def findings(data: SimilarityData) -> list[str]:
    """Whom all the sets decide, how often they agree, and how alike their reasons are."""
    names = [f"“{rules['name']}”" for rules in data["rule_sets"]]
    subject = joined(names) if len(names) <= 4 else f"The {len(names)} rule sets"
    every = "both" if len(names) == 2 else "all"
    covered, scores = data["coverage"], data["similarity"]
    rows = count(covered["n"], "row" if data["patient"] else "patient")
    if covered["k"] == 0:
        return [f"{subject} never {every} decide one of the {rows}, so they cannot be compared."]
    sentences = [
        f"{subject} {every} decide {covered['k']:,} of {rows}. Among those, they {every} give the "
        f"same outcome for {phrase(data['outcome_agreement'])}."
    ]
    if scores["xnor"]["value"] is None:
        return [*sentences, f"The similarity of their reasons is {phrase(scores['xnor'])}."]
    others = [
        f"{SIMILARITIES[k]} {number(scores[k]['value'])}" for k in ("jaccard", "dice", "cosine")
    ]
    sentences.append(
        f"On a scale where 1 means the same reasons, their XNOR similarity is "
        f"{phrase(scores['xnor'])}; pairing patients at random gives "
        f"{number(data['chance']['xnor'])}. The other measures are {joined(others)}."
    )
    if right := data["similarity_all_right"]:
        whom = f"Among the {right['xnor']['n']:,} whom {every} get right"
        sentences.append(f"{whom}, XNOR is {phrase(right['xnor'])}.")
    ranked = _ranked(data["by_feature"])
    low, high = (f"{name} ({number(x['value'])})" for name, x in (ranked[0], ranked[-1]))
    if number(ranked[0][1]["value"]) != number(ranked[-1][1]["value"]):
        sentences.append(f"Their reasons are least alike on {low} and most alike on {high}.")
    return sentences


def body(data: SimilarityData, attachments: Mapping[str, object]) -> Markup:
    """The measures by pair, rule and feature, the rules themselves, and the method."""
    defined = data["similarity"]["xnor"]["value"] is not None
    return render(
        "similarity.html",
        data=data,
        measures=SIMILARITIES,
        overview=_overview(data) if defined else None,
        features=_features(data["by_feature"]) if defined else None,
    )


def _ranked(by_feature: Mapping[str, Estimate]) -> list[tuple[str, Estimate]]:
    return sorted(by_feature.items(), key=lambda entry: entry[1]["value"] or 0)


@charts.chart
def _overview(data: SimilarityData) -> Figure:
    figure = charts.canvas(2.2)
    axes = figure.subplots()
    charts.forest(axes, [(label, data["similarity"][key]) for key, label in SIMILARITIES.items()])
    chance = [data["chance"][key] or 0 for key in SIMILARITIES]
    axes.plot([], [], "o-", color=charts.BLUE, markersize=5, label="These rules")
    axes.plot(chance, range(len(chance)), "|", color=charts.RED, ms=14, mew=2, label="By chance")
    axes.set(xlim=(0, 1), xlabel="Similarity (1 is the same reasons)")
    figure.legend(loc="outside upper right", ncols=2)
    return figure


@charts.chart
def _features(by_feature: Mapping[str, Estimate]) -> Figure:
    rows = _ranked(by_feature)[:_MOST_FEATURES]
    figure = charts.canvas(0.8 + 0.28 * len(rows))
    axes = figure.subplots()
    charts.forest(axes, rows)
    axes.set(xlim=(0, 1), xlabel="Share of the feature's cells on which the reasons match")
    return figure
