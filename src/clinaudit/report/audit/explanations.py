"""Where a model's decisions gather, and how like the protocol's its reasons are."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from clinaudit.findings.audit.wording import outcome
from clinaudit.report import charts
from clinaudit.report.charts import BLUE, GREY, INK, PALE_GREY, short
from clinaudit.results.audit import AuditData, PatientPoints
from clinaudit.results.audit_explanations import DecisionRegions, Explanation, ModelDensities


@charts.chart
def regions_chart(
    data: AuditData, plot: DecisionRegions, points: Mapping[str, PatientPoints]
) -> list[Axes]:
    """The protocol's decision regions over two features, under each model's decisions."""
    models = {name: x["plot"] for name, x in data["models"].items() if x["plot"]}
    colours = [charts.colour(code) for code in range(len(data["classes"]))]
    handles = _legend(data, plot, colours, points=bool(points))
    panels = charts.panels(len(models), 2.9 + 0.19 * -(-len(handles) // 2))
    xlabel, ylabel = (
        short(name, 24) + (f" ({short(unit, 12)})" if unit else "")
        for name, unit in zip(plot["features"], plot["units"], strict=True)
    )
    titles = charts.distinct_labels(models, 36)
    for axes, title, (name, densities) in zip(panels, titles, models.items(), strict=True):
        for left, right, bottom, top, code in plot["regions"]:
            size, colour = (right - left, top - bottom), colours[int(code)]
            axes.add_patch(Rectangle((left, bottom), *size, fc=colour, alpha=0.18, lw=0))
        _draw_decisions(axes, densities, points.get(name), colours)
        axes.set(xscale=plot["scales"][0], yscale=plot["scales"][1], xlabel=xlabel, ylabel=ylabel)
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "log":
                axis.set_major_formatter("{x:g}")
        axes.set(xlim=plot["limits"][0], ylim=plot["limits"][1], title=title)
        axes.figure.legend(handles=handles, loc="outside lower center", ncols=2, columnspacing=1)
    return panels


def _legend(
    data: AuditData, plot: DecisionRegions, colours: Sequence[str], *, points: bool
) -> list[Patch | Line2D]:
    handles: list[Patch | Line2D] = []
    labels = charts.distinct_labels((outcome(data, name) for name in data["classes"]), 13)
    for code, label in enumerate(labels):
        if any(region[-1] == code for region in plot["regions"]):
            handles.append(Patch(color=colours[code], alpha=0.25, label=f"Protocol: {label}"))
        handles.append(Line2D([], [], color=colours[code], label=f"Model: {label}"))
    marker, line = ("x", "") if points else ("", "--")
    return [*handles, Line2D([], [], color=INK, label="Newly wrong", marker=marker, ls=line)]


def _draw_decisions(
    axes: Axes, densities: ModelDensities, points: PatientPoints | None, colours: Sequence[str]
) -> None:
    for colour, density in zip(colours, densities["decisions"].values(), strict=True):
        for line in density["lines"]:
            axes.plot(line["x"], line["y"], color=colour, lw=2 if line["share"] <= 0.5 else 0.9)
    if points is None:
        for line in densities["newly_wrong"]["lines"]:
            if line["share"] > 0.5:
                axes.plot(line["x"], line["y"], color=INK, ls="--", lw=1.2)
        return
    (x, y), wrong = points["xy"], points["newly_wrong"]
    tints = [colours[code] for code in points["predicted"]]
    axes.scatter(x, y, s=7, c=tints, alpha=0.6, lw=0, rasterized=True)
    axes.plot(x[wrong], y[wrong], "x", color=INK, ms=4, rasterized=True)


@charts.chart
def similarity_chart(explanations: Mapping[str, Explanation]) -> Figure:
    """Each model's XNOR similarity, over the range that its shuffled predictions score."""
    figure = charts.canvas(1.0 + 0.36 * len(explanations))
    axes, y = figure.subplots(), range(len(explanations))
    chance, low, high = charts.arrays(x["chance"]["xnor"] for x in explanations.values())
    axes.barh(y, high - low, 0.6, low, color=PALE_GREY)
    axes.plot(chance, y, "|", color=GREY, ms=14, mew=2)
    charts.forest(axes, [(name, x["similarity"]["xnor"]) for name, x in explanations.items()])
    axes.set(xlim=(0, 1), xlabel="XNOR similarity")
    handles = [
        Line2D([], [], color=BLUE, marker="o", ms=5, label="The model"),
        Patch(color=PALE_GREY, label="Shuffled predictions"),
    ]
    figure.legend(handles=handles, loc="outside upper right", ncols=2)
    return figure
