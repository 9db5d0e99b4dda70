"""Charts of the lesion audit."""

from __future__ import annotations

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clinaudit.report import charts
from clinaudit.report.trust.wording import CONTROLS, MEASURES
from clinaudit.results.trust import ModelFigures
from clinaudit.stats import Estimate

_MARKERS = "osD^vPX*"


@charts.chart
def against_controls(models: Mapping[str, ModelFigures]) -> Figure:
    """For each model, its AUC beside the controls', and its lead over each of them."""
    heights = [len(model["controls"]) + 1 for model in models.values()]
    figure = charts.canvas(0.5 + sum(0.26 * rows + 0.4 for rows in heights))
    grid = figure.subplots(len(models), 2, squeeze=False, sharex="col", height_ratios=heights)
    for index, (name, model) in enumerate(models.items()):
        levels, leads = grid[index]
        controls, colour = model["controls"].values(), charts.colour(index)
        labels = ["Model", *(CONTROLS[key].label for key in model["controls"])]
        _points(levels, [model["auc"]], 0, colour)
        _points(levels, [control["auc"] for control in controls], 1, charts.GREY)
        _points(leads, [control["difference"]["auc"] for control in controls], 1, colour)
        levels.set(xlim=(0, 1), title=charts.short(name))
        for axes, rows, neutral in ((levels, labels, 0.5), (leads, [""] * len(labels), 0)):
            charts.label_rows(axes, rows)
            axes.axvline(neutral, color=charts.INK, linewidth=0.8, linestyle="--")
            axes.grid(axis="x", alpha=0.3)
    reach = max(*(abs(limit) for limit in leads.get_xlim()), 0.1)
    leads.set(xlim=(-reach, reach), xlabel="← control is better | model is better →")
    levels.set_xlabel("AUC (0.5 is chance)")
    grid[0][1].set_title("Model minus control")
    return figure


def _points(axes: Axes, estimates: list[Estimate], first_row: int, color: str) -> None:
    values, lows, highs = charts.arrays(estimates)
    rows = range(first_row, first_row + len(estimates))
    axes.hlines(rows, lows, highs, color=color, linewidth=1.6)
    axes.plot(values, rows, "o", color=color, markersize=5, clip_on=False)


@charts.chart
def accuracy_against_trust(models: Mapping[str, ModelFigures]) -> Figure:
    """Each model's accuracy against its calibrated score, and against the paper's."""
    figure = charts.canvas(3.2 + 0.2 * (len(models) // 3))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, score in zip(panels, ("calibrated", "paper"), strict=True):
        marks = []
        for index, model in enumerate(models.values()):
            x, y = charts.arrays([model["performance"]["accuracy"], model["trust"][score]]).T
            color, marker = charts.colour(index), _MARKERS[index % len(_MARKERS)]
            axes.plot(x[1:], [y[0]] * 2, [x[0]] * 2, y[1:], color=color, clip_on=False)
            marks += axes.plot(x[0], y[0], marker, color=color, markersize=7)
        axes.set(xlim=(0, 1.03), ylim=(-0.03, 1.03), xlabel="Accuracy", title=MEASURES[score].label)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    names = [" " + charts.short(name, 24) for name in models]
    figure.legend(marks, names, loc="outside lower center", ncols=3)
    return figure
