"""Strategies for using a model beside the protocol: their errors, and their decision curves."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clinaudit import text
from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.audit_decisions import Deployment, ModelDecisions
from clinaudit.results.audit_risks import ThresholdFigures

# Each strategy's label, and the colour, style and width of its curve. The third is thick, as the
# fourth often lies on it.
_STRATEGIES = {
    "protocol": ("Protocol alone", charts.INK, "-", 1.4),
    "model": ("Model alone", charts.BLUE, "-", 1.4),
    "model_where_silent": ("Model where the protocol is silent", charts.ORANGE, "-", 2.8),
    "either_positive": ("Either one positive", charts.GREEN, "--", 1.2),
    "refer_on_disagreement": ("Refer on disagreement", charts.PINK, "-.", 1.4),
}
_LABELS = {strategy: label for strategy, (label, *_) in _STRATEGIES.items()}
_ERRORS: dict[Literal["missed", "false_alarms", "referrals"], str]
_ERRORS = {"missed": "Missed cases", "false_alarms": "False alarms", "referrals": "Referrals"}


def section(
    models: Mapping[str, ModelDecisions],
    unit: str,
    thresholds: Mapping[str, list[ThresholdFigures]] | None = None,
) -> Markup:
    """The charts and tables of the strategies, which exist only for two classes."""
    deployments = {name: x["deployment"] for name, x in models.items() if x["deployment"]}
    if not deployments:
        return Markup()
    return render(
        "audit_deployment.html",
        deployment=deployments,
        errors=_errors_chart(deployments),
        curves=_net_benefit_chart(deployments, thresholds or {}),
        ways=_LABELS,
        risks=bool(thresholds),
        unit=unit,
    )


@charts.chart
def _errors_chart(deployments: Mapping[str, Deployment]) -> Figure:
    """Missed cases and false alarms share a scale, so that their bars can be compared."""
    figure = charts.canvas(1.0 + len(_STRATEGIES) * (0.14 + 0.15 * len(deployments)))
    panels = figure.subplots(1, len(_ERRORS), sharey=True)
    panels[1].sharex(panels[0])
    thickness = 0.8 / len(deployments)
    for axes, (error, title) in zip(panels, _ERRORS.items(), strict=True):
        for position, deployment in enumerate(deployments.values()):
            shares = [deployment["ways"][strategy][error] for strategy in _STRATEGIES]
            y = np.arange(len(shares)) - 0.4 + thickness * (position + 0.5)
            colour = charts.colour(position)
            bars = axes.barh(y, charts.arrays(shares)[0], 0.9 * thickness, color=colour)
            axes.bar_label(bars, list(map(text.per_100, shares)), padding=2, fontsize=8)
        axes.set(title=title, xticks=[], xmargin=0.25)
        axes.spines["bottom"].set_visible(False)
    for axes in panels:
        axes.set_xlim(left=0)
    charts.label_rows(panels[0], list(_LABELS.values()))
    charts.series_legend(figure, list(deployments))
    return figure


@charts.chart
def _net_benefit_chart(
    deployments: Mapping[str, Deployment], thresholds: Mapping[str, list[ThresholdFigures]]
) -> Figure:
    """A row for each model. The margins are fixed, as fitting them would double the time."""
    height = 1.0 + 2.5 * len(deployments)
    figure = charts.canvas(height)
    figure.set_layout_engine("none")
    margins = {"left": 0.08, "right": 0.97, "top": 1 - 0.3 / height, "bottom": 1.15 / height}
    grid = figure.subplots(
        len(deployments), 2, squeeze=False, gridspec_kw=margins | {"hspace": 0.3, "wspace": 0.14}
    )
    for (left, right), (name, deployment) in zip(grid, deployments.items(), strict=True):
        _decision_curves(left, deployment, "best", thresholds.get(name))
        _decision_curves(right, deployment, "worst", thresholds.get(name))
        for axes, how in ((left, "rightly"), (right, "wrongly")):
            title = f"{charts.short(name, 16)}: referrals all decided {how}"
            axes.set_title(title, fontsize=9, y=1)
        left.set_ylabel("Net benefit per 100")
    for axes in grid[-1]:
        axes.set_xlabel("Risk at which acting is worthwhile")
    lines = {line.get_label(): line for axes in grid[:, 0] for line in axes.lines}
    figure.legend(handles=list(lines.values()), loc="lower center", ncols=3)
    return figure


def _decision_curves(
    axes: Axes,
    deployment: Deployment,
    scenario: Literal["best", "worst"],
    thresholds: list[ThresholdFigures] | None,
) -> None:
    """Net benefit per 100 against the threshold probability (Vickers and Elkin 2006)."""
    x, strategies = deployment["thresholds"], deployment["ways"]
    treat_all = 100 * charts.arrays(deployment["treat_all"])[0]
    axes.plot(x, treat_all, color=charts.GREY, linewidth=1, label="Treat all")
    axes.axhline(0, color=charts.GREY, linewidth=1, linestyle="--", label="Treat none")
    for strategy, (label, colour, line, width) in _STRATEGIES.items():
        value = 100 * charts.arrays(strategies[strategy][scenario]["net_benefit"])[0]
        axes.plot(x, value, line, color=colour, linewidth=width, label=label)
    if thresholds:
        value = 100 * charts.arrays(row["net_benefit"] for row in thresholds)[0]
        axes.plot(x, value, ":", color=charts.RED, label="Model, with that risk as threshold")
    # No net benefit exceeds the share of cases, which treating all nearly reaches at 1%.
    missed = strategies["protocol"]["worst"]["missed"]["value"] or 0
    cases = max(100 * missed, treat_all[0] + 1, 0.01)
    axes.set(xlim=(0, 0.8), ylim=(-0.3 * cases, 1.08 * cases))
    axes.set_xticks([0, 0.2, 0.4, 0.6, 0.8], ["0%", "20%", "40%", "60%", "80%"])
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
