"""The chart of a review."""

from collections.abc import Mapping
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from clinaudit.report import charts
from clinaudit.results.review import ReviewedModel


@charts.chart
def reliance(models: Mapping[str, ReviewedModel]) -> list[Axes]:
    """A panel for each model: reliance by whether it was right, then by stratum."""
    rows_of = {
        name: [
            ("all cases shown", model["reliance"]),
            *([("where it was right", model["on_right"])] if model["on_right"]["n"] else []),
            *([("where it was wrong", model["on_wrong"])] if model["on_wrong"]["n"] else []),
            *((stratum, figures["reliance"]) for stratum, figures in model["strata"].items()),
        ]
        for name, model in models.items()
    }
    panels = charts.panels(len(models), 0.85 + 0.32 * max(map(len, rows_of.values())))
    titles = charts.distinct_labels(models, 28)
    for index, (axes, rows) in enumerate(zip(panels, rows_of.values(), strict=True)):
        charts.forest(axes, rows, charts.colour(index))
        axes.set_yticklabels([fill(label, 20, max_lines=2, placeholder="…") for label, _ in rows])
        axes.set(title=titles[index], xlim=(0, 1), xlabel="Answers that would rely on it")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return panels
