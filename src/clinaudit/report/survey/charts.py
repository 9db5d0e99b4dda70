"""Charts of questionnaire scores and answers."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from clinaudit.report import charts
from clinaudit.results.survey import ScaleFigures
from clinaudit.surveys.scales import CHOICES, Scale

_COLOURS = (charts.RED, charts.ORANGE, "#D5DBE0", charts.SKY, charts.BLUE)
_AVERAGE_SUS = 68


@charts.chart
def scores(scale: Scale, groups: Mapping[str, ScaleFigures]) -> Figure:
    """Each group's mean score with its interval, on the scale's whole range."""
    figure = charts.canvas(0.9 + 0.28 * len(groups))
    axes = figure.subplots()
    charts.forest(axes, [(name, group["score"]) for name, group in groups.items()])
    axes.set(xlim=scale.bounds, xlabel=f"Mean {scale.key.upper()} score")
    if scale.key == "sus":
        axes.axvline(_AVERAGE_SUS, color=charts.GREY, linestyle="--", linewidth=1)
        axes.text(_AVERAGE_SUS, -0.5, "average study", ha="center", va="bottom")
    return figure


@charts.chart
def items(scale: Scale, group: ScaleFigures) -> Figure:
    """Diverging bars, each under its statement: disagreement left of the line, agreement right."""
    counts = np.array([item["counts"] for item in group["items"]])
    shares = counts / counts.sum(axis=1, keepdims=True)
    starts = (
        shares.cumsum(axis=1) - shares - (shares[:, :2].sum(axis=1) + shares[:, 2] / 2)[:, None]
    )
    figure = charts.canvas(4.8)
    axes, rows = figure.subplots(), range(len(counts))
    for row, item in enumerate(scale.items):
        axes.text(-1, row - 0.27, f"{row + 1}. {item.label}{' (−)' if item.reversed else ''}")
    for column, (choice, colour) in enumerate(zip(CHOICES, _COLOURS, strict=True)):
        widths = shares[:, column]
        bars = axes.barh(rows, widths, 0.42, left=starts[:, column], color=colour, label=choice)
        fitting = [
            n if width >= 0.045 * len(str(n)) + 0.02 else ""
            for n, width in zip(counts[:, column], widths, strict=True)
        ]
        ink = "white" if column in (0, 4) else charts.INK
        axes.bar_label(bars, fitting, label_type="center", color=ink)
    axes.axvline(0, color=charts.GREY, linewidth=0.8, zorder=0)
    axes.set_xticks([-1, -0.5, 0, 0.5, 1], ["100%", "50%", "0", "50%", "100%"])
    axes.set(xlim=(-1, 1), ylim=(len(rows) - 0.6, -0.7), yticks=[])
    axes.spines["left"].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, handlelength=1, columnspacing=1)
    return figure
