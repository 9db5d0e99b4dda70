"""The report on how alike the explanations of rule sets are."""

from collections.abc import Mapping

from markupsafe import Markup
from matplotlib.figure import Figure

from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.similarity import SimilarityData
from clinaudit.stats import Estimate
from clinaudit.text import SIMILARITIES

_MOST_FEATURES = 25


def title(data: SimilarityData) -> str:
    """The page's heading."""
    return "Do these rules give the same reasons?"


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
    axes.set(xlim=(0, 1), xlabel="Share of cells that match")
    return figure
