"""The protocol's own score beside each model's risks."""

from collections.abc import Mapping
from typing import Final

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from clinaudit import text
from clinaudit.findings.audit.scores import score_name
from clinaudit.findings.audit.wording import unit
from clinaudit.report import charts
from clinaudit.report.html import render
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_scores import VersusScore

TABLED = (0.05, 0.1, 0.2, 0.3, 0.5)
_SIDES: Final = ("protocol", "model")


def section(data: AuditData) -> Markup:
    """It needs a protocol that has a score, and a model that gives risks."""
    paired = {k: x["versus_score"] for k, x in data["models"].items() if "versus_score" in x}
    if not paired or (score := data["protocol_ranking"]["score"]) is None:
        return Markup()
    risks = {name: x for name, x in paired.items() if x.get("net_benefit")}
    return render(
        "audit_scores.html",
        ranking=data["protocol_ranking"],
        score=score,
        score_name=score_name(score),
        paired=paired,
        risks=risks,
        chart=risks and _chart(risks, list(data["models"])),
        tabled=TABLED,
        unit=unit(data["cohort"]),
    )


@charts.chart
def _chart(risks: Mapping[str, VersusScore], models: list[str]) -> list[Axes]:
    """Calibration and decision curves. Each model has its own, as each may have other rows."""
    panels = []
    for label, (name, x) in zip(charts.distinct_labels(risks, 24), risks.items(), strict=True):
        left, right = charts.panels(2, 3.2)
        top = 0.01
        for side in _SIDES:
            colour = charts.INK if side == "protocol" else charts.colour(models.index(name))
            words = side.capitalize()
            curve = x["calibration"][side]["curve"]
            risk = [point["risk"] for point in curve]
            value, low, high = charts.arrays(point["observed"] for point in curve)
            left.plot(risk, value, "o-", color=colour, markersize=4, linewidth=1, label=words)
            left.vlines(risk, low, high, color=colour, linewidth=1, alpha=0.6)
            top = max([top, *risk, *high])
            benefit = 100 * charts.arrays(row[side] for row in x["net_benefit"])[0]
            at = [row["threshold"] for row in x["net_benefit"]]
            right.plot(at, benefit, color=colour, label=words)
        left.plot([0, top], [0, top], ":", color=charts.GREY)
        left.set(title=f"Calibration: {text.named(label)}", xlabel="Risk given")
        left.set(ylabel="Observed risk")
        right.axhline(0, color=charts.GREY, linewidth=1, linestyle="--")
        right.set(title=f"Net benefit: {text.named(label)}", ylabel="Net benefit per 100")
        right.set(xlabel="Risk at which acting is worthwhile", xlim=(0, 0.8))
        right.set_ylim(bottom=max(right.get_ylim()[0], -0.3 * right.get_ylim()[1]))
        for axis in (left.xaxis, left.yaxis, right.xaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=0 if top > 0.1 else None))
        left.legend(loc="lower right")
        right.legend(loc="upper right")
        panels += [left, right]
    return panels
