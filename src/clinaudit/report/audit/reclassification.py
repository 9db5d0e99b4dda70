"""The protocol's tiers against each model's risk bands, and how the patients in dispute fared."""

from collections.abc import Mapping

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from clinaudit import text
from clinaudit.findings.audit.scores import band_names
from clinaudit.findings.audit.wording import unit
from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_follow_up import TimeToEvent
from clinaudit.results.audit_scores import Disagreement, Reclassification

# Each group's words, and the colour and style of its curve.
_GROUPS: dict[Disagreement, tuple[str, str, str]] = {
    "both_flag": ("Both flag", charts.INK, ":"),
    "lost": ("Only the protocol flags", charts.RED, "-"),
    "gained": ("Only the model flags", charts.BLUE, "-"),
    "both_clear": ("Both clear", charts.GREY, ":"),
    "undecided_flagged": ("Undecided; model flags", charts.ORANGE, "--"),
    "undecided_cleared": ("Undecided; model clears", charts.GREEN, "--"),
}


def section(data: AuditData) -> Markup:
    """Without risks, follow-up or a third tier, it would only repeat the section on changes."""
    if "protocol_ranking" not in data:
        return Markup()
    ranking = data["protocol_ranking"]
    timed = any("censored" in tier for tier in ranking["tiers"])
    tiered = sum(tier["name"] is not None for tier in ranking["tiers"]) > 2
    tables = {name: x["reclassification"] for name, x in data["models"].items()}
    tables = {name: x for name, x in tables.items() if x["edges"] or timed or tiered}
    if not tables:
        return Markup()
    drawn = {k: x for k, x in tables.items() if any("curve" in g for g in x["groups"].values())}
    return render(
        "audit_reclassification.html",
        ranking=ranking,
        tables=tables,
        bands=_band_names,
        groups={key: words for key, (words, *_) in _GROUPS.items()},
        curves=drawn and _curves(drawn, data["time_to_event"]),
        timed=timed,
        positive=data["positive"],
        unit=unit(data["cohort"]),
    )


def _band_names(edges: list[float] | None) -> list[str]:
    return [f"{'Risk' if edges else 'Model'} {words}" for words in band_names(edges)]


@charts.chart
def _curves(tables: Mapping[str, Reclassification], outcome: TimeToEvent) -> list[Axes]:
    """A panel for each model, all on one scale."""
    panels = charts.panels(len(tables), 4.6)
    clock = f"{outcome['unit']}s" if outcome["unit"] else " to ".join(outcome["time"])
    labels = charts.distinct_labels(tables, 36)
    for axes, label, table in zip(panels, labels, tables.values(), strict=True):
        for key, (words, colour, line) in _GROUPS.items():
            if key not in table["groups"] or not (curve := table["groups"][key].get("curve")):
                continue
            times = [0, *(point["time"] for point in curve)]
            value, low, high = ([0, *x] for x in charts.arrays(x["incidence"] for x in curve))
            words = f"{words} ({table['groups'][key]['n']:,})"
            axes.plot(times, value, line, color=colour, marker="o", markersize=3, label=words)
            if line == "-":
                axes.fill_between(times, low, high, color=colour, alpha=0.14, linewidth=0)
        axes.set(title=text.named(label), xlabel=f"Follow-up ({clock})", ylabel="Had the event")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.figure.legend(loc="outside lower center", ncols=1)
    top = max(axes.get_ylim()[1] for axes in panels)
    for axes in panels:
        axes.set(ylim=(0, min(top, 1.02)), xlim=(0, None))
    return panels
