"""Whether a model keeps the protocol's right decisions in every subgroup."""

from collections.abc import Iterator, Mapping

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from clinaudit import text
from clinaudit.adherence.decisions.figures import SMALL_GROUP
from clinaudit.cohort.groups import CROSS, MISSING
from clinaudit.metrics import Family, get_metric
from clinaudit.metrics.harms import Harm
from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.audit_decisions import ModelDecisions

MAX_PLOTTED = 30
MAX_NAMED = 3

_PANELS: dict[str, tuple[Family, str]] = {
    "Right decisions kept": ("relative", "accuracy"),
    "Cases found": ("performance", "sensitivity"),
}


def harm_findings(models: Mapping[str, ModelDecisions]) -> Iterator[str]:
    """The clearest harm to a subgroup in full; the next few are named."""
    harms = [(name, harm) for name, model in models.items() for harm in _harms(model)]
    if not harms:
        return
    (name, harm), *more = sorted(harms, key=lambda pair: pair[1]["p"])
    others = [f"where {_condition(x)} ({model})" for model, x in more]
    if len(others) > MAX_NAMED:
        others[MAX_NAMED:] = [f"in {text.count(len(others) - MAX_NAMED, 'more group')}"]
    yield (
        f"Where {_condition(harm)}, {name} keeps {text.share(harm['relative_accuracy'])} of the "
        f"protocol's right decisions, against {text.percent(harm['rest']['value'])} elsewhere: "
        "a wider gap than chance explains."
        + (f" New errors are also clearly commoner {text.joined(others)}." if others else "")
    )


def no_harm_findings(models: Mapping[str, ModelDecisions]) -> Iterator[str]:
    """A guarded reassurance, if subgroups were tested and none is harmed."""
    tested = any(x["harms"] and x["harms"]["tested"] for x in models.values())
    if tested and not any(map(_harms, models.values())):
        yield (
            "No subgroup has a clearly higher share of new errors than the rest; "
            "small groups can hide a harm."
        )


def section(models: Mapping[str, ModelDecisions], unit: str) -> Markup:
    """The chart and tables of subgroups. The chart has room for the harmed, then the largest."""
    first = next(iter(models.values()))
    sizes = {(k, value): x["n"] for k, xs in first["groups"].items() for value, x in xs.items()}
    if not sizes:
        return Markup()
    harmed = {name: {(x["group"], x["value"]) for x in _harms(models[name])} for name in models}
    flagged = set().union(*harmed.values())
    ranked = sorted(sizes, key=lambda group: (group not in flagged, -sizes[group]))
    plotted = [group for group in sizes if group in ranked[:MAX_PLOTTED]]
    return render(
        "audit_subgroups.html",
        chart=_chart(models, plotted, harmed),
        models=models,
        names={group: _group_name(*group) for group in sizes},
        harmed=harmed,
        shown=len(plotted),
        small=SMALL_GROUP,
        get_metric=get_metric,
        unit=unit,
    )


def _harms(model: ModelDecisions) -> list[Harm]:
    return model["harms"]["harmed"] if model["harms"] else []


def _group_name(column: str, value: str, link: str = ": ", between: str = ", ") -> str:
    """An intersection's values, each beside its own column.

    >>> _group_name("Sex × Age", "f × under 50")
    'Sex: f, Age: under 50'
    """
    columns, values = column.split(CROSS), value.split(CROSS)
    pairs = zip(columns, values, strict=True) if len(columns) == len(values) else [(column, value)]
    return between.join(map(link.join, pairs))


def _condition(harm: Harm) -> str:
    return _group_name(harm["group"], harm["value"], " is ", " and ").replace(MISSING, "missing")


@charts.chart
def _chart(
    models: Mapping[str, ModelDecisions],
    plotted: list[tuple[str, str]],
    harmed: Mapping[str, set[tuple[str, str]]],
) -> Figure:
    names = (_group_name(*group, between="\n").splitlines() for group in plotted)
    labels = [[charts.short(line, 36) for line in lines] for lines in names]
    row_height = max(0.14 + 0.11 * len(models), 0.16 * max(map(len, labels)))
    figure = charts.canvas(1.0 + len(plotted) * row_height)
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    styles = charts.series_legend(figure, list(models))
    for axes, (title, (family, metric)) in zip(panels, _PANELS.items(), strict=True):
        for position, (name, model) in enumerate(models.items()):
            groups = [model["groups"][column][value] for column, value in plotted]
            value, low, high = charts.arrays(group[family][metric] for group in groups)
            y = np.arange(len(groups)) + 0.7 * ((position + 0.5) / len(models) - 0.5)
            colour, marker = styles[name]
            axes.hlines(y, low, high, color=colour, linewidth=1.5)
            faces = ["white" if group["small"] else colour for group in groups]
            axes.scatter(value, y, 24, faces, marker=marker, edgecolors=colour, zorder=3)
            if (overall := model[family][metric]["value"]) is not None:
                axes.axvline(overall, color=colour, linewidth=1, linestyle=":")
            ringed = [family == "relative" and group in harmed[name] for group in plotted]
            axes.scatter(value[ringed], y[ringed], 130, "none", edgecolors=charts.RED, zorder=4)
        left = float(np.clip(axes.get_xlim()[0], -0.03, 0.9))
        axes.set(xlim=(left, 1 + 0.04 * (1 - left)), title=title)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        for band in range(0, len(plotted), 2):
            axes.axhspan(band - 0.5, band + 0.5, color=charts.GREY, alpha=0.08, linewidth=0)
    charts.label_rows(panels[0], ["\n".join(lines) for lines in labels], size=8)
    return figure
