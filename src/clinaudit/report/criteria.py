"""Verdicts on criteria, in words and as a section of any report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from clinaudit import text
from clinaudit.findings.figure_names import describe
from clinaudit.metrics import all_metrics
from clinaudit.report.html import render
from clinaudit.results import Finding
from clinaudit.results.criteria import CriterionVerdict, Judged, Verdicts
from clinaudit.results.dossier import DossierData

_DIFFERENCES_OF_SHARES = {"accuracy_difference", "caught_difference", "stays_alerted_difference"}
VERDICTS = {"not_met": "not met", "inconclusive": "inconclusive", "hidden": "hidden", "met": "met"}
_MOST_LISTED = 6


@dataclass(frozen=True)
class Row:
    """A criterion in words. ``plain`` stands in for an estimate that is exact or hidden."""

    item: CriterionVerdict
    label: str
    limit: str
    verdict: str
    style: str
    plain: str | None
    phrase: str
    outlook: str


def findings(data: Judged | DossierData) -> list[str]:
    """The tally, then each criterion that is not met; nothing if there are no criteria."""
    if not (verdicts := data.get("criteria")):
        return []
    unmet = [row for row in rows(verdicts) if row.verdict != "met"]
    lines = [
        f"{row.verdict.capitalize()}: {row.label}. It must be {row.limit} and is {row.phrase}. "
        f"{row.outlook}".strip()
        for row in unmet[:_MOST_LISTED]
    ]
    if len(unmet) > _MOST_LISTED:
        lines.append(f"The report lists {len(unmet) - _MOST_LISTED:,} more that are not met.")
    return [tally(verdicts, data["findings"]), *lines]


def section(data: Judged | DossierData, heading: str = "Criteria") -> Markup:
    """The table of criteria; empty if there are none."""
    if not (verdicts := data.get("criteria")):
        return Markup()
    context = {"rows": rows(verdicts), "tally": tally(verdicts, data["findings"])}
    return render("criteria.html", heading=heading, criteria=verdicts, **context)


def tally(verdicts: Verdicts, findings: Sequence[Finding]) -> str:
    """The criteria counted by verdict. Beside a high finding, "met" never stands alone."""
    counts = Counter[str](item["verdict"] for item in verdicts["items"])
    parts = [f"{counts[key]:,} {word}" for key, word in reversed(VERDICTS.items()) if counts[key]]
    line = f"Of {text.count(counts.total(), 'criterion', 'criteria')}: {text.joined(parts)}."
    if counts["met"] and (high := sum(finding["severity"] == "high" for finding in findings)):
        stand = "stands" if high == 1 else "stand"
        line += f" A met criterion is no approval: {text.count(high, 'high finding')} {stand}."
    return line


def rows(verdicts: Verdicts) -> list[Row]:
    """Each criterion in words, the worst verdicts first."""
    items = sorted(verdicts["items"], key=lambda item: list(VERDICTS).index(item["verdict"]))
    return [_row(item) for item in items]


def _row(item: CriterionVerdict) -> Row:
    estimate, path = item["estimate"], set(item["path"])
    style = "percent" if "k" in estimate else "fine"
    percentages = {metric.key for metric in all_metrics() if metric.style == "percent"}
    if path & _DIFFERENCES_OF_SHARES or ("difference" in path and path & percentages):
        style = "points"
    elif style == "fine" and abs(estimate["value"] or 0) >= 10:
        style = "coarse"
    scale, unit = {"percent": (100, "%"), "points": (100, " points")}.get(style, (1, ""))
    limit = " and ".join(
        f"{words} {value * scale:,.10g}{unit}".replace("-", "−")
        for words, value in (("at least", item["at_least"]), ("at most", item["at_most"]))
        if value is not None
    )
    label = item["name"] or describe(item["path"])
    if severity := item.get("no_finding"):
        barred = "high findings" if severity == "high" else "high or medium findings"
        counted = ", ".join([*item["path"][:-1], f"the number of {barred}"])
        label, limit = f"{item['name']} ({counted})" if item["name"] else counted, "0"
    if item["name"] and item["for"]:
        label += f" ({', '.join(item['for'])})"
    plain = f"{estimate['value']:,.10g}" if estimate.get("exact") else None
    if estimate.get("reason") == "hidden":
        plain = "hidden"
    phrase = plain or text.phrase(estimate, style)
    return Row(item, label, limit, VERDICTS[item["verdict"]], style, plain, phrase, _outlook(item))


def _outlook(item: CriterionVerdict) -> str:
    """How many patients would settle an inconclusive proportion."""
    estimate, least, most = item["estimate"], item["at_least"], item["at_most"]
    if item["needed"] and (value := estimate["value"]) is not None:
        fails = (least is not None and value < least) or (most is not None and value > most)
        noun = next((x for x in ("stays", "events") if x in item["path"][-1]), "patients")
        return (
            f"At this rate, about {item['needed']:,} {noun} in place of {estimate['n']:,} "
            f"would settle it as {'not met' if fails else 'met'}."
        )
    if item["verdict"] == "inconclusive" and estimate.get("n") and "k" in estimate:
        return "It lies on the limit, so no number of patients would settle it at this rate."
    return ""
