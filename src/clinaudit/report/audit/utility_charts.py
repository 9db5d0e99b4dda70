"""Charts of subgroups, calibration, thresholds and net benefit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import NDArray

from clinaudit.report import charts, text

Json = Mapping[str, Any]

WAYS = {
    "protocol": "Protocol alone",
    "model": "Model alone",
    "model_where_silent": "Model where the protocol is silent",
    "either_positive": "Either one positive",
    "refer_on_disagreement": "Refer on disagreement",
}
_WAY_STYLES = (
    (charts.INK, "-", 1.4),
    (charts.BLUE, "-", 1.4),
    (charts.ORANGE, "-", 2.8),  # thick, as the next often lies on it
    (charts.GREEN, "--", 1.2),
    (charts.PINK, "-.", 1.4),
)
_ASSUMPTIONS = {"best": "referrals all decided rightly", "worst": "referrals all decided wrongly"}
_GROUP_PANELS = {
    "Right decisions kept": ("relative", "accuracy"),
    "Cases found": ("performance", "sensitivity"),
}
_ERRORS = {"missed": "Missed cases", "false_alarms": "False alarms", "referrals": "Referrals"}
_MARKERS = "osD^vP"


@charts.chart
def subgroups(
    models: Json, plotted: Mapping[tuple[str, str], str], harmed: Mapping[str, set[tuple[str, str]]]
) -> Figure:
    labels = [[charts.short(line, 36) for line in x.splitlines()] for x in plotted.values()]
    height = 1.0 + len(plotted) * max(0.14 + 0.11 * len(models), 0.16 * max(map(len, labels)))
    figure = Figure(figsize=(charts.WIDTH, height))
    panels = figure.subplots(1, len(_GROUP_PANELS), sharey=True)
    for axes, (title, (kind, metric)) in zip(panels, _GROUP_PANELS.items(), strict=True):
        for position, (name, model) in enumerate(models.items()):
            rows = [model["groups"][column][value] for column, value in plotted]
            value, low, high = _arrays(row[kind][metric] for row in rows)
            y = np.arange(len(rows)) + 0.7 * ((position + 0.5) / len(models) - 0.5)
            colour, marker = _look(name, list(models))
            axes.hlines(y, low, high, color=colour, linewidth=1.5)
            faces = ["white" if row["small"] else colour for row in rows]
            axes.scatter(value, y, 24, faces, marker=marker, edgecolors=colour, zorder=3)
            if (overall := model[kind][metric]["value"]) is not None:
                axes.axvline(overall, color=colour, linewidth=1, linestyle=":")
            ringed = [kind == "relative" and key in harmed.get(name, ()) for key in plotted]
            axes.scatter(value[ringed], y[ringed], 130, "none", edgecolors=charts.RED, zorder=4)
        left = float(np.clip(axes.get_xlim()[0], -0.03, 0.9))
        axes.set(xlim=(left, 1 + 0.04 * (1 - left)), title=title)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        for band in range(0, len(plotted), 2):
            axes.axhspan(band - 0.5, band + 0.5, color=charts.GREY, alpha=0.08, linewidth=0)
    panels[0].set_yticks(range(len(plotted)), ["\n".join(x) for x in labels], fontsize=8)
    panels[0].set_ylim(len(plotted) - 0.5, -0.5)
    _model_legend(figure, models, list(models))
    return figure


@charts.chart
def risks(calibration: Json, thresholds: Json, order: list[str]) -> Figure:
    figure = Figure(figsize=(charts.WIDTH, 3.7))
    left, right = figure.subplots(1, 2)
    top = 0.01
    for name, figures in calibration.items():
        colour, marker = _look(name, order)
        risk = [band["risk"] for band in figures["curve"]]
        value, low, high = _arrays(band["observed"] for band in figures["curve"])
        left.plot(risk, value, color=colour, marker=marker, markersize=4, linewidth=1)
        left.vlines(risk, low, high, color=colour, linewidth=1, alpha=0.6)
        top = max([top, *risk, *high])
    left.plot([0, top], [0, top], ":", color=charts.GREY)
    left.set(title="Calibration", xlabel="Risk given", ylabel="Had the outcome")
    for name, rows in thresholds.items():
        x = [row["threshold"] for row in rows]
        for key, line in (("relative_accuracy", "-"), ("fixed", "--")):
            value, low, high = _arrays(row[key] for row in rows)
            colour, _ = _look(name, order)
            right.plot(x, value, line, color=colour)
            right.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
    right.set(title="Kept (solid) and fixed (dashed)", xlabel="Threshold")
    right.set(xlim=(0, 1), ylim=(-0.02, 1.02), ylabel="Of the protocol's decisions")
    for axis in (left.xaxis, left.yaxis, right.xaxis, right.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    _model_legend(figure, calibration, order)
    return figure


@charts.chart
def errors(deployment: Json, order: list[str]) -> Figure:
    """Missed cases and false alarms share a scale, so that their bars can be compared."""
    figure = Figure(figsize=(charts.WIDTH, 1.0 + len(WAYS) * (0.14 + 0.15 * len(deployment))))
    panels = figure.subplots(1, len(_ERRORS), sharey=True)
    panels[1].sharex(panels[0])
    thickness = 0.8 / len(deployment)
    for axes, (key, title) in zip(panels, _ERRORS.items(), strict=True):
        for position, (name, figures) in enumerate(deployment.items()):
            shares = [figures["ways"][way][key]["value"] for way in WAYS]
            y = np.arange(len(WAYS)) - 0.4 + thickness * (position + 0.5)
            bars = axes.barh(y, shares, 0.9 * thickness, color=_look(name, order)[0])
            labels = [text.percent(share).removesuffix("%") for share in shares]
            axes.bar_label(bars, labels, padding=2, fontsize=8)
        axes.set(title=title, xticks=[], xmargin=0.25)
        axes.spines["bottom"].set_visible(False)
    for axes in panels:
        axes.set_xlim(left=0)
    panels[0].set_yticks(range(len(WAYS)), list(WAYS.values()))
    panels[0].set_ylim(len(WAYS) - 0.5, -0.5)
    _model_legend(figure, deployment, order)
    return figure


@charts.chart
def net_benefit(deployment: Json, thresholds: Json) -> Figure:
    """A row for each model. The margins are fixed, as fitting them would double the time."""
    height = 1.0 + 2.5 * len(deployment)
    figure = Figure(figsize=(charts.WIDTH, height), layout="none")  # type: ignore[arg-type]
    margins = {"left": 0.08, "right": 0.97, "top": 1 - 0.3 / height, "bottom": 1.15 / height}
    grid = figure.subplots(
        len(deployment), 2, squeeze=False, gridspec_kw=margins | {"hspace": 0.3, "wspace": 0.14}
    )
    for row, (name, figures) in zip(grid, deployment.items(), strict=True):
        for axes, (assumption, words) in zip(row, _ASSUMPTIONS.items(), strict=True):
            _decision_curves(axes, figures, assumption, thresholds.get(name))
            axes.set_title(f"{charts.short(name, 16)}: {words}", fontsize=9, y=1)
        row[0].set_ylabel("Net benefit per 100")
    for axes in grid[-1]:
        axes.set_xlabel("Risk at which acting is worthwhile")
    lines = {line.get_label(): line for axes in grid[:, 0] for line in axes.lines}
    figure.legend(handles=list(lines.values()), loc="lower center", ncols=3)
    return figure


def _decision_curves(axes: Axes, figures: Json, assumption: str, own: list[Json] | None) -> None:
    x = figures["thresholds"]
    everyone = 100 * _arrays(figures["treat_all"])[0]
    axes.plot(x, everyone, color=charts.GREY, linewidth=1, label="Treat all")
    axes.axhline(0, color=charts.GREY, linewidth=1, linestyle="--", label="Treat none")
    for (way, label), (colour, line, width) in zip(WAYS.items(), _WAY_STYLES, strict=True):
        value = 100 * _arrays(figures["ways"][way][assumption]["net_benefit"])[0]
        axes.plot(x, value, line, color=colour, linewidth=width, label=label)
    if own:
        value = 100 * _arrays(row["net_benefit"] for row in own)[0]
        axes.plot(x, value, ":", color=charts.RED, label="Model, with that risk as threshold")
    cases = max(
        100 * figures["ways"]["protocol"]["worst"]["missed"]["value"], everyone[0] + 1, 0.01
    )
    axes.set(xlim=(0, 0.8), ylim=(-0.3 * cases, 1.08 * cases))
    axes.set_xticks([0, 0.2, 0.4, 0.6, 0.8], ["0%", "20%", "40%", "60%", "80%"])
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _arrays(estimates: Iterable[Json]) -> NDArray[np.float64]:
    """Values, lower limits and upper limits; NaN where undefined."""
    rows = [(x["value"], x["low"], x["high"]) for x in estimates]
    return np.array(rows, dtype=float).reshape(-1, 3).T


def _look(name: str, order: list[str]) -> tuple[str, str]:
    position = order.index(name)
    return charts.colour(position), _MARKERS[position % len(_MARKERS)]


def _model_legend(figure: Figure, names: Iterable[str], order: list[str]) -> None:
    looks = {name: _look(name, order) for name in names}
    handles = [Line2D([], [], color=colour, marker=marker) for colour, marker in looks.values()]
    labels = [charts.short(name, 24) for name in looks]
    figure.legend(handles, labels, loc="outside upper right", ncols=min(len(labels), 3))
