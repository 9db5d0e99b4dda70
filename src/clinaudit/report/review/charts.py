"""The chart of a review."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clinaudit.report import charts
from clinaudit.results.review import ReviewedModel


@charts.chart
def reliance(models: Mapping[str, ReviewedModel]) -> Figure:
    """A panel for each model: reliance by whether it was right, then by stratum."""
    panels = {
        name: [
            ("all cases shown", model["reliance"]),
            *([("where it was right", model["on_right"])] if model["on_right"]["n"] else []),
            *([("where it was wrong", model["on_wrong"])] if model["on_wrong"]["n"] else []),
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
