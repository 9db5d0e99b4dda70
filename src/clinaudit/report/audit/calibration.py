"""Whether a model's risks mean what they say, and what other thresholds would do."""

from collections.abc import Mapping
from typing import cast

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.audit_risks import Calibration, RiskFigures, ThresholdFigures


def section(
    models: Mapping[str, RiskFigures], thresholds: Mapping[str, list[ThresholdFigures]]
) -> Markup:
    """The calibration curves and tables of the models that give risks."""
    if not (calibrations := _calibrations(models)):
        return Markup()
    chart = _chart(calibrations, thresholds, list(models))
    return render(
        "audit_calibration.html", chart=chart, calibration=calibrations, thresholds=thresholds
    )


def _calibrations(models: Mapping[str, RiskFigures]) -> dict[str, Calibration]:
    return {name: x["calibration"] for name, x in models.items() if "calibration" in x}


@charts.chart
def _chart(
    calibrations: Mapping[str, Calibration],
    thresholds: Mapping[str, list[ThresholdFigures]],
    models: list[str],
) -> list[Axes]:
    left, right = charts.panels(2, 3.4 + 0.2 * -(-len(calibrations) // 2))
    for axes in (left, right):
        styles = charts.series_legend(cast(Figure, axes.figure), models, calibrations)
    top = 0.01
    for name, (colour, marker) in styles.items():
        curve, rows = calibrations[name]["curve"], thresholds.get(name, [])
        risk = [point["risk"] for point in curve]
        value, low, high = charts.arrays(point["observed"] for point in curve)
        left.plot(risk, value, color=colour, marker=marker, markersize=4, linewidth=1)
        left.vlines(risk, low, high, color=colour, linewidth=1, alpha=0.6)
        top = float(np.nanmax([top, *risk, *high]))
        x = [row["threshold"] for row in rows]
        kept, fixed = [row["relative_accuracy"] for row in rows], [row["fixed"] for row in rows]
        for estimates, line in ((kept, "-"), (fixed, "--")):
            value, low, high = charts.arrays(estimates)
            right.plot(x, value, line, color=colour)
            right.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
    left.plot([0, top], [0, top], ":", color=charts.GREY)
    left.set(title="Calibration", xlabel="Risk given", ylabel="Had the outcome")
    right.set(title="Kept (solid) and fixed (dashed)", xlabel="Threshold")
    right.set(xlim=(0, 1), ylim=(-0.02, 1.02), ylabel="Of the protocol's decisions")
    for axis in (left.xaxis, left.yaxis, right.xaxis, right.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return [left, right]
