"""A monitor's pictures: when each thing was flagged, and its control charts."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinaudit.findings.monitor.wording import period_name, share_name
from clinaudit.report import charts
from clinaudit.results.monitor import Chart, MonitorData

_STATES = {
    "Reference": charts.PALE_GREY,
    "No flag": charts.PALE_BLUE,
    "In a group": charts.ORANGE,
    "Flagged": charts.RED,
    "Not judged": "white",
}
_REFERENCE, _QUIET, _IN_GROUP, _FLAGGED, _NOT_JUDGED = range(len(_STATES))
_ROWS = {
    "Rows": ("rows_missing",),
    "Flag rates": ("flag_rate_changed", "coverage_changed", "predictions_missing"),
    "Disagreement": ("disagreement_rose",),
    "Outcome rate": ("outcome_rate_changed",),
    "Missed cases": ("misses_cases",),
    "False alarms": ("more_false_alarms",),
}
_ON_OUTCOMES = list(_ROWS)[3:]
_MOST_INPUTS = 8


@charts.chart
def overview(data: MonitorData) -> Figure:
    """A row for each kind of change and each flagged input, and a column for each period."""
    places = {x["start"]: i for i, x in enumerate(data["periods"])}
    flagged = [x["subject"]["feature"] for x in data["flags"] if "feature" in x["subject"]]
    inputs = list(dict.fromkeys(flagged))[:_MOST_INPUTS]
    others = ["Other inputs" if inputs else "Inputs"] * (len(data["watched"]) > len(inputs))
    labels = [*charts.distinct_labels(inputs, 16), *others, *_ROWS]
    first = len(labels) - len(_ROWS)
    states = np.full((len(labels), len(places)), _QUIET)
    for column, period in enumerate(data["periods"]):
        if period["role"] == "reference":
            states[:, column] = _REFERENCE
        elif "models" not in period:
            states[:, column] = _NOT_JUDGED
        elif "outcome_rate" not in period or "outcome_rate" not in data["reference"]:
            states[-len(_ON_OUTCOMES) :, column] = _NOT_JUDGED
    if stand_in := data["reference"]["inputs_from"]:
        states[:first, places[stand_in]] = _REFERENCE
    rows = {code: first + i for i, codes in enumerate(_ROWS.values()) for code in codes}
    for flag in sorted(data["flags"], key=lambda x: "group" not in x["subject"]):
        feature = flag["subject"].get("feature")
        row = inputs.index(feature) if feature in inputs else rows.get(flag["code"], first - 1)
        states[row, places[flag["period"]]] = _IN_GROUP if "group" in flag["subject"] else _FLAGGED
    figure = charts.canvas(0.2 * len(labels) + 0.85)
    axes = figure.subplots()
    edges = np.arange(len(places) + 1) - 0.5, np.arange(len(labels) + 1) - 0.5
    colours = ListedColormap(list(_STATES.values()))
    gap = 0.8 if len(places) <= 60 else 0
    axes.pcolormesh(*edges, states, cmap=colours, vmin=0, vmax=4, edgecolors="white", linewidth=gap)
    charts.label_rows(axes, labels)
    _label_periods(axes, data, 3)
    axes.spines[:].set_visible(False)
    axes.tick_params(axis="y", length=0)
    keys = [
        Patch(facecolor=colour, edgecolor=charts.GREY, linewidth=0.5, label=label)
        for state, (label, colour) in enumerate(_STATES.items())
        if state in states
    ]
    figure.legend(handles=keys, loc="outside lower right", ncols=3, handlelength=1)
    return figure


@charts.chart
def control_charts(data: MonitorData, chosen: Sequence[Chart]) -> list[Axes]:
    """Each share by period, with the reference's as a line and the limits as shaded zones."""
    places = {x["start"]: i for i, x in enumerate(data["periods"])}
    n_reference = sum(x["role"] == "reference" for x in data["periods"])
    panels = charts.panels(len(chosen), 2.05)
    for axes, chart in zip(panels, chosen, strict=True):
        values, lower, upper, flagged = np.full((4, len(places)), np.nan)
        for point in chart["points"]:
            at = places[point["period"]]
            values[at], flagged[at] = point["value"], point["flagged"]
            lower[at], upper[at] = np.array([point["lower"], point["upper"]], float)
        x, centre = np.arange(len(places)), chart["reference"]["value"] or 0
        seen = np.concatenate([values, lower, upper, [centre]])
        low, high = np.nanmin(seen), np.nanmax(seen)
        room = 0.1 * (high - low) or 0.01
        steps = np.repeat(x, 2) + np.tile([-0.5, 0.5], len(x))
        for limit, edge in ((lower, low - room), (upper, high + room)):
            axes.fill_between(steps, np.repeat(limit, 2), edge, color=charts.RED, alpha=0.13, lw=0)
        axes.axvspan(-0.5, n_reference - 0.5, color=charts.PALE_GREY, alpha=0.5, lw=0)
        axes.axhline(centre, color=charts.GREY, linewidth=1, linestyle="--")
        axes.plot(x, values, "o-", color=charts.BLUE, markersize=2.5, linewidth=1)
        axes.plot(x[flagged == 1], values[flagged == 1], "D", color=charts.RED, markersize=4)
        axes.set_ylim(max(low - room, -room / 2), min(high + room, 1 + room / 2))
        ticks = np.array(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(*axes.get_ylim()))
        bottom, top = axes.get_ylim()
        axes.set_yticks(ticks[(ticks >= max(bottom, 0)) & (ticks <= min(top, 1 + 1e-9))])
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        _label_periods(axes, data, 4)
        name = charts.short(share_name(data, chart), 92)
        axes.figure.suptitle(fill(name[0].upper() + name[1:], 48), x=0.02, ha="left", size=9.5)
    return panels


def _label_periods(axes: Axes, data: MonitorData, most: int) -> None:
    periods = data["periods"]
    most -= data["every"] == "week"
    ticks = range(0, len(periods), -(-len(periods) // most))
    axes.set_xticks(ticks, [period_name(data, periods[i]["start"], short=True) for i in ticks])
    axes.set_xlim(-0.5, len(periods) - 0.5)
