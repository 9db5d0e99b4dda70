"""Charts of the lesion audit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clinaudit.report import charts
from clinaudit.report.trust.wording import CONTROLS, MEASURES

Json = Mapping[str, Any]

_MARKERS = "osD^vPX*"


@charts.chart
def against_controls(models: Mapping[str, Json]) -> Figure:
    """For each model, its AUC beside the controls', and its lead over each of them."""
    heights = [len(model["controls"]) + 1 for model in models.values()]
    figure = Figure(figsize=(charts.WIDTH, 0.5 + sum(0.26 * rows + 0.4 for rows in heights)))
    grid = figure.subplots(len(models), 2, squeeze=False, sharex="col", height_ratios=heights)
    for index, (name, model) in enumerate(models.items()):
        levels, leads = grid[index]
        controls = [(CONTROLS[key].label, control) for key, control in model["controls"].items()]
        rows = [("Model", model["auc"]), *((label, c["auc"]) for label, c in controls)]
        charts.forest(levels, rows[:1], charts.colour(index))
        for y, (_, control) in enumerate(controls, start=1):
            _point(levels, control["auc"], y, charts.GREY)
            _point(leads, control["difference"]["auc"], y, charts.colour(index))
        levels.set_yticks(range(len(rows)), [label for label, _ in rows])
        levels.set(xlim=(0, 1), title=charts.short(name))
        leads.set_yticks(range(len(rows)), [""] * len(rows))
        for axes, neutral in ((levels, 0.5), (leads, 0)):
            axes.set_ylim(len(rows) - 0.5, -0.5)
            axes.axvline(neutral, color=charts.INK, linewidth=0.8, linestyle="--")
            axes.grid(axis="x", alpha=0.3)
    reach = max(*(abs(limit) for limit in leads.get_xlim()), 0.1)
    leads.set(xlim=(-reach, reach), xlabel="← control is better | model is better →")
    levels.set_xlabel("AUC (0.5 is chance)")
    grid[0][1].set_title("Model minus control")
    return figure


def _point(axes: Axes, estimate: Json, y: int, color: str) -> None:
    if estimate["low"] is not None:
        axes.plot([estimate["low"], estimate["high"]], [y, y], color=color, linewidth=1.6)
        axes.plot(estimate["value"], y, "o", color=color, markersize=5, clip_on=False)


@charts.chart
def accuracy_against_trust(models: Mapping[str, Json]) -> Figure:
    figure = Figure(figsize=(charts.WIDTH, 3.2 + 0.2 * (len(models) // 3)))
    for axes, score in zip(
        figure.subplots(1, 2, sharey=True), ("calibrated", "paper"), strict=True
    ):
        marks = []
        for index, model in enumerate(models.values()):
            x, y = model["performance"]["accuracy"], model["trust"][score]
            color, marker = charts.colour(index), _MARKERS[index % len(_MARKERS)]
            if y["value"] is not None:
                axes.plot([x["low"], x["high"]], [y["value"]] * 2, color=color, clip_on=False)
                axes.plot([x["value"]] * 2, [y["low"], y["high"]], color=color, clip_on=False)
            point = ([], []) if y["value"] is None else (x["value"], y["value"])
            marks += axes.plot(*point, marker, color=color, markersize=7)
        axes.set(xlim=(0, 1.03), ylim=(-0.03, 1.03), xlabel="Accuracy", title=MEASURES[score].label)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    names = [" " + charts.short(name, 24) for name in models]
    figure.legend(marks, names, loc="outside lower center", ncols=3)
    return figure
