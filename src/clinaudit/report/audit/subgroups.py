"""Whether a model serves every subgroup as it serves like patients elsewhere."""

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from clinaudit import text
from clinaudit.adherence.decisions.figures import SMALL_GROUP
from clinaudit.findings.audit.groups import harms_of
from clinaudit.findings.audit.wording import Counted, cases, group_name, unit
from clinaudit.metrics import Family, get_metric
from clinaudit.metrics.harms import Harm
from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.audit_decisions import ModelDecisions

MAX_PLOTTED = 30

Group = tuple[str, str]

# Each series has a label and a metric, and is keyed by the test whose harms it rings.
_SERIES: dict[tuple[str, str], tuple[str, Family, str]] = {
    ("cases", "right"): ("Protocol's cases kept", "relative", "sensitivity"),
    ("cases", "silent"): ("All cases found", "performance", "sensitivity"),
    ("non_cases", "right"): ("Its non-cases kept", "relative", "specificity"),
}


def section(data: Counted) -> Markup:
    """The chart and tables of subgroups. The chart has room for the harmed, then the largest."""
    models: Mapping[str, ModelDecisions] = data["models"]
    first = next(iter(models.values()))
    sizes = {(k, value): x["n"] for k, xs in first["groups"].items() for value, x in xs.items()}
    if not sizes:
        return Markup()
    tests = {name: harms_of(data, name) for name in models}
    harms = {name: x["harmed"] if x else [] for name, x in tests.items()}
    harmed = {name: {(x["group"], x["value"]) for x in harms[name]} for name in models}
    flagged = set().union(*harmed.values())
    ranked = sorted(sizes, key=lambda group: (group not in flagged, -sizes[group]))
    plotted = [group for group in sizes if group in ranked[:MAX_PLOTTED]]
    return render(
        "audit_subgroups.html",
        chart=_chart(models, plotted, harms),
        models=models,
        names={group: group_name(*group) for group in sizes},
        harms=harms,
        harmed=harmed,
        tests=next(iter(tests.values())),
        among=lambda harm: _among(data, harm),
        shown=len(plotted),
        small=SMALL_GROUP,
        get_metric=get_metric,
        unit=unit(data["cohort"]),
    )


def _among(data: Counted, harm: Harm) -> str:
    if harm["among"] == "non_cases":
        return "non-cases that the protocol clears"
    fate = "finds" if harm["protocol"] == "right" else "leaves undecided"
    return f"{cases(data, None, harm['outcome'])} that the protocol {fate}"


@charts.chart
def _chart(
    models: Mapping[str, ModelDecisions], plotted: list[Group], harms: Mapping[str, list[Harm]]
) -> list[Axes]:
    """A panel for each model, all on one scale."""
    labels = charts.distinct_labels((group_name(*group) for group in plotted), 24)
    row_height = max(0.3, 0.16 * max(label.count("\n") + 1 for label in labels))
    panels = charts.panels(len(models), 1.1 + row_height * len(plotted))
    titles = charts.distinct_labels(models, 36)
    for axes, title, (name, model) in zip(panels, titles, models.items(), strict=True):
        handles = [_draw_series(axes, i, model, plotted, harms[name]) for i in range(len(_SERIES))]
        for band in range(0, len(plotted), 2):
            axes.axhspan(band - 0.5, band + 0.5, color=charts.GREY, alpha=0.08, linewidth=0)
        axes.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1])
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        charts.label_rows(axes, labels)
        axes.figure.suptitle(text.named(title), x=0.02, ha="left", size=9.5, weight="bold")
        axes.figure.legend(handles=handles, loc="outside lower center", ncols=2)
    return panels


def _draw_series(
    axes: Axes, position: int, model: ModelDecisions, plotted: list[Group], harms: list[Harm]
) -> Line2D:
    test, (label, family, metric) = list(_SERIES.items())[position]
    colour, marker = charts.colour(position), "osD"[position]
    groups = [model["groups"][column][value] for column, value in plotted]
    value, low, high = charts.arrays(group[family][metric] for group in groups)
    y = np.arange(len(groups)) + 0.27 * (position - 1)
    axes.hlines(y, low, high, color=colour, linewidth=1.2)
    faces = ["white" if group["small"] else colour for group in groups]
    axes.scatter(value, y, 16, faces, marker=marker, edgecolors=colour, zorder=3)
    if (overall := model[family][metric]["value"]) is not None:
        axes.axvline(overall, color=colour, linewidth=1, linestyle=":")
    named = {(x["group"], x["value"]) for x in harms if (x["among"], x["protocol"]) == test}
    ringed = [group in named for group in plotted]
    axes.scatter(value[ringed], y[ringed], 120, "none", edgecolors=charts.RED, zorder=4)
    return Line2D([], [], color=colour, marker=marker, markersize=4, label=label)
