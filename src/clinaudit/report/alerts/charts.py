"""Events caught against the burden of alerts, and against the time left to act."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from clinaudit.findings.alerts import wording
from clinaudit.report import charts
from clinaudit.results.alerts import AlertsData, LeadTime, OperatingPoint

# The axis of alerts ends this far beyond the highest marked point.
_MARGIN = 1.5


@charts.chart
def catch(data: AlertsData) -> list[Axes]:
    """Two panels with one scale of events caught."""
    panels = charts.panels(2, 3.1 + 0.17 * ((len(data["models"]) + 2) // 2))
    _against_burden(panels[0], data)
    _against_lead(panels[1], data)
    for axes in panels:
        axes.set_ylim(0, 1.02)
        axes.set_ylabel(f"Events caught, of {data['events']['scored']:,}")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    return panels


def _against_burden(axes: Axes, data: AlertsData) -> None:
    protocol, cohort = data["protocol"], data["cohort"]
    per_alert = 100 / (cohort["patient_days"] or cohort["stays"])
    marked = [protocol["burden"]["alerts"]]

    def mark(point: OperatingPoint, colour: str, fill: str) -> None:
        marked.append(point["burden"]["alerts"])
        share = point["events_caught"]["value"] or 0
        axes.plot(marked[-1] * per_alert, share, "o", color=colour, mfc=fill, clip_on=False)

    for position, model in enumerate(data["models"].values()):
        colour = charts.colour(position)
        alerts, caught = np.array([(x["alerts"], x["caught"]) for x in model["curve"]]).T
        axes.plot(alerts * per_alert, caught / data["events"]["scored"], color=colour)
        matches = model["matched"]
        for point in filter(None, (matches["burden"], matches["catch"], matches["stays"])):
            mark(point, colour, "white")
        mark(model, colour, colour)
    x, y = marked[0] * per_alert, protocol["events_caught"]["value"] or 0
    axes.axvline(x, color=charts.GREY, linestyle=":", linewidth=1, zorder=1)
    axes.axhline(y, color=charts.GREY, linestyle=":", linewidth=1, zorder=1)
    axes.plot(x, y, "D", color=charts.INK, clip_on=False)
    axes.set_xlim(0, _MARGIN * max(*marked, 1) * per_alert)
    axes.set_xlabel(f"Alerts per {wording.rate(data, protocol['burden'])[1]}")
    matched = Line2D([], [], color=charts.GREY, marker="o", mfc="white", linestyle="")
    _legend(axes, data, "o", {"Matched": matched})


def _against_lead(axes: Axes, data: AlertsData) -> None:
    factor, unit = wording.scale(data)

    def draw(lead_time: LeadTime, colour: str, style: str) -> None:
        leads = [x["lead"] * factor for x in lead_time["ahead"]]
        value, low, high = charts.arrays(x["events_caught"] for x in lead_time["ahead"])
        axes.fill_between(leads, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.plot(leads, value, style, color=colour)

    draw(data["protocol"]["lead_time"], charts.INK, "--")
    for position, model in enumerate(data["models"].values()):
        draw(model["lead_time"], charts.colour(position), "-")
    axes.set_xlim(data["window"] * factor, 0)
    axes.set_xlabel(f"{unit.capitalize()}s before the event")
    _legend(axes, data, "", {})


def _legend(axes: Axes, data: AlertsData, marker: str, more: dict[str, Line2D]) -> None:
    names = charts.distinct_labels(data["models"])
    protocol = Line2D([], [], color=charts.INK, marker=marker and "D", ls="" if marker else "--")
    models = [Line2D([], [], color=charts.colour(i), marker=marker) for i in range(len(names))]
    handles, labels = [protocol, *models, *more.values()], ["Protocol", *names, *more]
    columns = 3 if max(map(len, labels)) <= 12 else 2
    axes.figure.legend(handles, labels, loc="outside upper right", ncols=columns)
