"""An audit's pictures: who gains and who loses, the plane of two features, and similarity."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle

from clinaudit.report import charts
from clinaudit.report.charts import BLUE, GREEN, GREY, INK, ORANGE, RED, WIDTH, short

Json = Mapping[str, Any]

_PALE_BLUE, _PALE_GREY = "#BCDCEF", "#D9DDE1"
_TRADES = (
    ("The protocol is right", ("kept", "Kept", _PALE_BLUE), ("newly_wrong", "Newly wrong", RED)),
    (
        "The protocol is wrong",
        ("fixed", "Fixed", GREEN),
        ("still_wrong", "Still wrong", _PALE_GREY),
    ),
    (
        "The protocol is silent",
        ("uncovered_right", "Right", _PALE_BLUE),
        ("uncovered_wrong", "Wrong", _PALE_GREY),
    ),
)


def class_label(data: Json, name: str) -> str:
    """A class in words that stand alone: a bare 1 does not."""
    bare = name.isdigit() or name.casefold() in ("true", "false", "yes", "no")
    return f"{data['truth']} {name}" if bare else name


@charts.chart
def changes(models: Json) -> Figure:
    """Bars on one scale: the model is right to the right of the axis, and wrong to its left."""
    figure = Figure(figsize=(WIDTH, 1.3 + 0.95 * len(models)))
    panels = figure.subplots(len(_TRADES), sharex=True)
    counts = [model["changes"] for model in models.values()]
    most = [max(x[trade[side][0]] for x in counts for trade in _TRADES) for side in (1, 2)]
    room = 0.3 * max(sum(most), 1)
    for axes, (heading, *sides) in zip(panels, _TRADES, strict=True):
        for (key, label, colour), sign in zip(sides, (1, -1), strict=True):
            bars = axes.barh(range(len(counts)), [sign * x[key] for x in counts], 0.7, color=colour)
            strong = key in ("newly_wrong", "fixed")
            for y, (bar, x) in enumerate(zip(bars, counts, strict=True)):
                axes.annotate(
                    f"{x[key]:,} {label.lower()}",
                    (bar.get_width(), y),
                    (4 * sign, 0),
                    textcoords="offset points",
                    ha="left" if sign > 0 else "right",
                    va="center",
                    weight="bold" if strong else "normal",
                )
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set_yticks(range(len(counts)), [short(name, 22) for name in models])
        axes.set(ylim=(len(counts) - 0.5, -0.5), xlim=(-most[1] - room, most[0] + room), xticks=[])
        axes.set_title(f"{heading} ({sum(counts[0][side[0]] for side in sides):,})")
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.tick_params(length=0)
    return figure


@charts.chart
def planes(data: Json, names: Sequence[str], points: Json) -> Figure:
    plot, classes = data["plot"], data["classes"]
    columns = min(len(names), 2)
    rows = -(-len(names) // columns)
    figure = Figure(figsize=(WIDTH, 0.8 + (3.3 if columns == 2 else 4.2) * rows))
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    colours = [BLUE, ORANGE] if len(classes) == 2 else list(map(charts.colour, range(len(classes))))
    labels = [
        short(name) + (f" ({unit})" if unit else "")
        for name, unit in zip(plot["features"], plot["units"], strict=True)
    ]
    for axes, name in zip(panels, names, strict=False):
        for left, right, bottom, top, code in plot["regions"]:
            size = (right - left, top - bottom)
            axes.add_patch(Rectangle((left, bottom), *size, fc=colours[code], alpha=0.18, lw=0))
        _decisions(axes, data["models"][name]["plot"], points.get(name), colours)
        for axis, scale in zip("xy", plot["scales"], strict=True):
            if scale == "log":
                axes.set(**{f"{axis}scale": scale})
                getattr(axes, f"{axis}axis").set_major_formatter("{x:g}")
        axes.set(xlim=plot["limits"][0], ylim=plot["limits"][1], title=short(name))
        axes.set(xlabel=labels[0], ylabel=labels[1])
    for axes in panels[len(names) :]:
        axes.remove()
    drawn = {region[-1] for region in plot["regions"]}
    handles: list[Any] = []
    for code, name in enumerate(classes):
        label = short(class_label(data, name), 20)
        if code in drawn:
            handles.append(Patch(color=colours[code], alpha=0.25, label=f"Protocol: {label}"))
        handles.append(Line2D([], [], color=colours[code], label=f"Model: {label}"))
    mark: Json = {"marker": "x", "ls": ""} if points else {"ls": "--"}
    handles.append(Line2D([], [], color=INK, label="Newly wrong", **mark))
    figure.legend(handles=handles, loc="outside lower center", ncols=3)
    return figure


def _decisions(axes: Axes, found: Json, points: Json | None, colours: Sequence[str]) -> None:
    for colour, outlines in zip(colours, found["decisions"].values(), strict=True):
        for line in outlines["lines"]:
            axes.plot(line["x"], line["y"], color=colour, lw=2 if line["share"] <= 0.5 else 0.9)
    if points is None:
        for line in found["newly_wrong"]["lines"]:
            if line["share"] > 0.5:
                axes.plot(line["x"], line["y"], color=INK, ls="--", lw=1.2)
        return
    tints = [colours[code] for code in points["said"]]
    x, y = points["xy"]
    axes.scatter(x, y, s=7, c=tints, alpha=0.6, lw=0, rasterized=True)
    axes.plot(
        x[points["newly_wrong"]], y[points["newly_wrong"]], "x", color=INK, ms=4, rasterized=True
    )


@charts.chart
def likeness(explanations: Json) -> Figure:
    figure = Figure(figsize=(WIDTH, 1.0 + 0.36 * len(explanations)))
    axes = figure.subplots()
    for y, found in enumerate(explanations.values()):
        if (chance := found["chance"]["xnor"])["value"] is not None:
            axes.barh(y, chance["high"] - chance["low"], 0.6, chance["low"], color=_PALE_GREY)
            axes.plot(chance["value"], y, "|", color=GREY, ms=14, mew=2)
    charts.forest(axes, [(name, x["similarity"]["xnor"]) for name, x in explanations.items()])
    axes.set(xlim=(0, 1), xlabel="XNOR similarity to the protocol's reasons (1 is the same)")
    handles = [
        Line2D([], [], color=BLUE, marker="o", ms=5, label="The model"),
        Patch(color=_PALE_GREY, label="Its predictions shuffled"),
    ]
    figure.legend(handles=handles, loc="outside upper right", ncols=2)
    return figure
