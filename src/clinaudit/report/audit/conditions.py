"""Each model's response to each of the protocol's features, beside the protocol's cut."""

from collections.abc import Mapping
from typing import cast

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinaudit._typing import Floats
from clinaudit.findings.audit.wording import outcome
from clinaudit.report import charts
from clinaudit.report.charts import INK, PALE_GREY, short
from clinaudit.report.html import render
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_conditions import ConditionFigures, Curve

ByFeature = Mapping[str, Mapping[str, ConditionFigures]]  # by feature, then by model


def section(data: AuditData) -> Markup:
    """The panels and verdicts. Results from before they were worked out have no such section."""
    models = {name: x for name, x in data["models"].items() if "conditions" in x}
    if not models:
        return Markup()
    first = next(iter(models.values()))
    features = {
        feature: {name: x["conditions"][feature] for name, x in models.items()}
        for feature in first["conditions"]
    }
    drawn = {k: x for k, x in features.items() if any(map(_has_curve, x.values()))}
    return render(
        "audit_conditions.html",
        reason=first.get("conditions_reason"),
        features=features,
        chart=drawn and _panels(data, drawn),
        beyond=[(name, x) for name, model in models.items() for x in model["beyond_protocol"]],
        label=lambda name: outcome(data, name),
    )


def _has_curve(figures: ConditionFigures) -> bool:
    curve = figures["curve"]
    return curve is not None and sum(share is not None for share in curve["model"]) > 1


@charts.chart
def _panels(data: AuditData, features: ByFeature) -> list[Axes]:
    names = list(data["models"])
    panels = charts.panels(len(features), 2.3 + 0.19 * -(-len(names) // 2))
    for axes, (feature, models) in zip(panels, features.items(), strict=True):
        styles = charts.series_legend(cast(Figure, axes.figure), names)
        curves = {k: x["curve"] for k, x in models.items() if x["curve"] and _has_curve(x)}
        first = models[next(iter(curves))]
        _draw_protocol(axes, next(iter(curves.values())), first)
        for name, curve in curves.items():
            colour, marker = styles[name]
            shares = np.array(curve["model"], dtype=float)
            line = ":" if curve["labels"] else "-"
            axes.plot(_places(curve), shares, color=colour, marker=marker, ms=4, lw=1.3, ls=line)
        # With several classes, each model's curve is for the class that its verdict is about.
        words = {outcome(data, str(models[name]["outcome"])) for name in curves}
        axes.set(
            ylim=(-0.06, 1.06),
            xlabel=short(feature, 36) + (f" ({short(first['unit'], 12)})" if first["unit"] else ""),
            ylabel=f"Called {short(min(words), 16)}" if len(words) == 1 else "Given the class",
        )
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return panels


def _bounds(curve: Curve) -> Floats:
    """Where bins start and end. The outermost are open, and drawn as wide as their neighbours."""
    edges = np.array(curve["edges"])
    if len(edges) < 2:
        return np.asarray(np.arange(len(curve["model"]) + 1) - 0.5, dtype=float)
    start = 2 * edges[0] - edges[1]
    return np.r_[max(start, 0) if edges[0] > 0 else start, edges, 2 * edges[-1] - edges[-2]]


def _places(curve: Curve) -> Floats:
    bounds = _bounds(curve)
    return bounds[:-1] / 2 + bounds[1:] / 2


def _draw_protocol(axes: Axes, curve: Curve, figures: ConditionFigures) -> None:
    """The protocol's own answers as a shaded step, with its cuts."""
    bounds, edges = _bounds(curve), curve["edges"]
    axes.stairs(np.nan_to_num(np.array(curve["protocol"], float)), bounds, fill=True, fc=PALE_GREY)
    axes.set_xlim(bounds[0], bounds[-1])
    if len(edges) < 2:
        labels = curve["labels"] or [f"{side} {edges[0]:g}" for side in ("below", "above")]
        width = max(44 // len(labels), 4)
        axes.set_xticks(_places(curve), [short(label, width) for label in labels])
        return
    axes.xaxis.set_major_locator(MaxNLocator(5))
    for cut in figures["cuts"]:
        axes.axvline(cut["protocol"], color=INK, ls="--", lw=1)
    if figures["cuts"]:
        cuts = ", ".join(f"{x:g}" for x in sorted(cut["protocol"] for cut in figures["cuts"]))
        axes.set_title(f"The protocol cuts at {cuts}")
