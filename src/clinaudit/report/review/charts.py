"""The chart of a review."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clinaudit.report import charts

_OUTCOMES = {"on_right": "where it was right", "on_wrong": "where it was wrong"}


@charts.chart
def reliance(models: Mapping[str, Any]) -> Figure:
    """A panel for each model: reliance by whether it was right, then by stratum."""
    panels = {
        name: [
            ("all cases shown", model["reliance"]),
            *((label, model[key]) for key, label in _OUTCOMES.items() if model[key]["n"]),
            *((stratum, figures["reliance"]) for stratum, figures in model["strata"].items()),
        ]
        for name, model in models.items()
    }
    heights = [len(rows) for rows in panels.values()]
    figure = Figure(figsize=(charts.WIDTH, 0.5 + 0.35 * len(panels) + 0.24 * sum(heights)))
    column = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for index, (axes, (name, rows)) in enumerate(zip(column, panels.items(), strict=True)):
        charts.forest(axes, rows, charts.colour(index))
        axes.set_title(charts.short(name, 60))
    column[-1].set(xlim=(0, 1), xlabel="Answers that would rely on it")
    column[-1].xaxis.set_major_formatter(PercentFormatter(1))
    return figure
