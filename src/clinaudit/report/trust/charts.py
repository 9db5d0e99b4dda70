"""Charts of the lesion audit."""

from __future__ import annotations

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clinaudit.findings.trust.wording import CONTROLS
from clinaudit.report import charts
from clinaudit.report.trust.wording import MEASURES
from clinaudit.results.trust import Erasure, ModelFigures
from clinaudit.stats import Estimate

_TITLE = 34


@charts.chart
def calls_erased(tests: Mapping[str, Erasure]) -> list[Axes]:
    """For each model, the share of its right calls that each erasure turns negative."""
    panels = charts.panels(len(tests), 2.1)
    titles = charts.distinct_labels(tests, _TITLE)
    for axes, title, test in zip(panels, titles, tests.values(), strict=True):
        rows = {"Lesion": test["flips"], "Shams": test["sham_flips"]}
        rows |= {name.capitalize(): flips for name, flips in test["regions"].items()}
        _first_against_rest(axes, rows)
        axes.set(title=title, xlabel="Right calls that turn negative", ylabel="Erased")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return panels


@charts.chart
def against_controls(models: Mapping[str, ModelFigures]) -> list[Axes]:
    """For each model, the AUC of its maps beside the controls'."""
    panels = charts.panels(len(models), 2.1)
    titles = charts.distinct_labels(models, _TITLE)
    for axes, title, model in zip(panels, titles, models.values(), strict=True):
        controls = {CONTROLS[key].label: own["auc"] for key, own in model["controls"].items()}
        _first_against_rest(axes, {"Model": model["auc"], **controls})
        axes.axvline(0.5, color=charts.INK, linewidth=0.8, linestyle="--")
        axes.set(title=title, xlabel="AUC (0.5 is chance)")
    return panels


def _first_against_rest(axes: Axes, rows: Mapping[str, Estimate]) -> None:
    for row, (value, *ends) in enumerate(charts.arrays(rows.values()).T):
        color = charts.GREY if row else charts.BLUE
        axes.plot(ends, [row, row], color=color, linewidth=1.6)
        axes.plot(value, row, "o", color=color, markersize=6, clip_on=False)
    charts.label_rows(axes, list(rows))
    axes.set_xlim(-0.03, 1.03)
    axes.grid(axis="x", alpha=0.3)


@charts.chart
def accuracy_against_trust(models: Mapping[str, ModelFigures]) -> list[Figure]:
    """Each model's accuracy against its calibrated score, and against the paper's."""
    figures = []
    for score in ("calibrated", "paper"):
        figures.append(figure := charts.canvas(2.9 + 0.2 * ((len(models) + 1) // 2)))
        axes, styles = figure.subplots(), charts.series_legend(figure, list(models))
        for name, model in models.items():
            x, y = charts.arrays([model["performance"]["accuracy"], model["trust"][score]]).T
            color, marker = styles[name]
            axes.plot(x[1:], [y[0]] * 2, [x[0]] * 2, y[1:], color=color)
            axes.plot(x[0], y[0], marker, color=color, markersize=7)
        axes.set(xlim=(0, 1.03), ylim=(-0.03, 1.03), xlabel="Accuracy")
        axes.set_ylabel(MEASURES[score].label)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    return figures
