"""Strategies for using a model beside the protocol: their errors, and their decision curves."""

from collections.abc import Mapping
from typing import Literal

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from clinaudit import text
from clinaudit.adherence.decisions.deployment import JUDGED_AT
from clinaudit.findings.audit.wording import Counted, unit
from clinaudit.report import charts
from clinaudit.report.audit.bars import Bar, stacked
from clinaudit.report.html import render
from clinaudit.results.audit_decisions import Deployment, Strategy
from clinaudit.results.audit_risks import ThresholdFigures

# Each strategy's label, and the colour, style and width of its curve. The third is thick, as the
# fourth often lies on it.
_STRATEGIES = {
    "protocol": ("Protocol alone", charts.INK, "-", 1.4),
    "model": ("Model alone", charts.BLUE, "-", 1.4),
    "model_where_silent": ("Model where silent", charts.ORANGE, "-", 2.8),
    "either_positive": ("Either one positive", charts.GREEN, "--", 1.2),
    "refer_on_disagreement": ("Refer on disagreement", charts.PINK, "-.", 1.4),
}
_LABELS = {strategy: label for strategy, (label, *_) in _STRATEGIES.items()}
_SCENARIOS: dict[Literal["best", "worst"], str] = {"best": "rightly", "worst": "wrongly"}
_ERRORS = {
    "Missed cases": charts.RED,
    "Referred cases": charts.ORANGE,
    "False alarms": charts.BLUE,
    "Referred non-cases": charts.PALE_BLUE,
}


def section(
    data: Counted, thresholds: Mapping[str, list[ThresholdFigures]] | None = None
) -> Markup:
    """The charts and tables of the strategies, which exist only for two classes."""
    deployments = {name: x["deployment"] for name, x in data["models"].items() if x["deployment"]}
    if not deployments:
        return Markup()
    return render(
        "audit_deployment.html",
        deployment=deployments,
        errors=_errors_chart(deployments),
        curves=_net_benefit_chart(deployments, thresholds or {}),
        ways=_LABELS,
        tabled=JUDGED_AT,
        risks=bool(thresholds),
        unit=unit(data["cohort"]),
    )


@charts.chart
def _errors_chart(deployments: Mapping[str, Deployment]) -> list[Axes]:
    """A panel for each model, all on one scale."""
    panels = {
        label: [_errors_bar(_LABELS[name], x["ways"][name]) for name in _LABELS]
        for label, x in zip(
            charts.distinct_labels(deployments, 36), deployments.values(), strict=True
        )
    }
    longest = max(sum(bar.parts.values()) for bars in panels.values() for bar in bars)
    return [stacked(text.named(label), bars, _ERRORS, longest) for label, bars in panels.items()]


def _errors_bar(label: str, way: Strategy) -> Bar:
    """Were every referral decided wrongly, its cases would be missed and its others flagged."""
    not_found, not_cleared = way["worst"]["missed"], way["worst"]["false_alarms"]
    missed, alarms, cases, others = (
        (x["value"] or 0) * x["n"] if x.get("weighted") else x["k"]
        for x in (way["missed"], way["false_alarms"], not_found, not_cleared)
    )
    counts = missed, cases - missed, alarms, others - alarms
    note = f"{text.per_100(not_found)} cases not found"
    return Bar(label, note, dict(zip(_ERRORS, counts, strict=True)))


@charts.chart
def _net_benefit_chart(
    deployments: Mapping[str, Deployment], thresholds: Mapping[str, list[ThresholdFigures]]
) -> list[Axes]:
    """Two panels for each model. The margins are fixed, as fitting them would double the time."""
    panels = []
    for label, name in zip(charts.distinct_labels(deployments, 36), deployments, strict=True):
        for scenario, how in _SCENARIOS.items():
            figure = charts.canvas(3.9)
            figure.set_layout_engine("none")
            axes = figure.add_axes((0.15, 0.35, 0.8, 0.53))
            _decision_curves(axes, deployments[name], scenario, thresholds.get(name))
            axes.set_title(f"{text.named(label)}\nReferrals all decided {how}", y=1)
            axes.set(xlabel="Risk at which acting is worthwhile", ylabel="Net benefit per 100")
            figure.legend(loc="lower center", ncols=2, columnspacing=1, borderaxespad=0)
            panels.append(axes)
    return panels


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
        axes.plot(x, value, ":", color=charts.RED, label="Model at that threshold")
    # No net benefit exceeds the share of cases, which treating all nearly reaches at 1%.
    missed = strategies["protocol"]["worst"]["missed"]["value"] or 0
    cases = max(100 * missed, treat_all[0] + 1, 0.01)
    axes.set(xlim=(0, 0.8), ylim=(-0.3 * cases, 1.08 * cases))
    axes.set_xticks([0, 0.2, 0.4, 0.6, 0.8], ["0%", "20%", "40%", "60%", "80%"])
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
