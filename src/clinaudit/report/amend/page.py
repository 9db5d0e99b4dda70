"""The proposed edits: one picture, then each as the rule before and after."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from clinaudit import text
from clinaudit.findings.amend import WHY_NOT, case_words, exchange_rates
from clinaudit.findings.audit.wording import group_name, outcome, unit
from clinaudit.report import charts, criteria
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render
from clinaudit.results.amend import AmendData, Performance
from clinaudit.stats import Estimate


def title(data: AmendData) -> str:
    """The page's heading."""
    lead = "Proposed amendments" if data["amended"]["edits"] else "No amendment"
    return f"{lead} to “{data['protocol']['name']}”"


def body(data: AmendData, attachments: Mapping[str, object]) -> Markup:
    """The sections after the findings, and the glossary."""
    return with_glossary(sections(data))


def sections(data: AmendData) -> Markup:
    """The sections alone, as a dossier takes them."""
    ways = [("Protocol as it is", data["protocol"]["performance"])]
    if data["amended"]["edits"]:
        ways.append(("Amended protocol", data["amended"]["performance"]))
    ways += [(text.named(name), x["performance"]) for name, x in data["models"].items()]
    return criteria.section(data) + render(
        "amend.html",
        data=data,
        ways=ways,
        picture=_picture(data, ways),
        why_not=WHY_NOT,
        rates=exchange_rates(data),
        non_case=outcome(data, data["non_case"]),
        group_name=group_name,
        unit=unit(data["cohort"]),
    )


@charts.chart
def _picture(data: AmendData, ways: list[tuple[str, Performance]]) -> list[Axes]:
    """A bar for each way to decide: what becomes of the cases, and of the non-cases."""
    figures = [x for _, x in ways]
    cases = {
        "Found": [x["found"] for x in figures],
        "Undecided": [x["cases_undecided"] for x in figures],
        "Missed": [x["missed"] for x in figures],
    }
    others = {
        "Cleared": [x["cleared"] for x in figures],
        "Undecided": [x["non_cases_undecided"] for x in figures],
        "False alarm": [x["false_alarms"] for x in figures],
    }
    headings = [
        case_words(data, round(figures[0]["found"]["n"])),
        text.count(round(figures[0]["cleared"]["n"]), "non-case"),
    ]
    panels = charts.panels(2, 0.3 * len(ways) + 0.95)
    for axes, bars, heading in zip(panels, (cases, others), headings, strict=True):
        _stack(axes, bars)
        charts.label_rows(axes, charts.distinct_labels(name for name, _ in ways))
        axes.figure.suptitle(charts.short(heading, 48), x=0.02, ha="left")
    return panels


def _stack(axes: Axes, bars: Mapping[str, list[Estimate]]) -> None:
    counts = np.array([[x["k"] for x in estimates] for estimates in bars.values()])
    total, lefts = counts[:, 0].sum(), counts.cumsum(axis=0) - counts
    colours = (charts.BLUE, "white"), (charts.PALE_GREY, charts.INK), (charts.RED, "white")
    for label, widths, left, (colour, ink) in zip(bars, counts, lefts, colours, strict=True):
        drawn = axes.barh(range(len(left)), widths, 0.72, left, color=colour, label=label)
        shown = [f"{round(x):,}" for x in widths]
        fits = [x * bool(w > 0.036 * total * len(x)) for x, w in zip(shown, widths, strict=True)]
        axes.bar_label(drawn, fits, label_type="center", color=ink)
    axes.set(xlim=(0, total or 1), xticks=[])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.tick_params(length=0)
    axes.figure.legend(loc="outside lower right", ncols=3, handlelength=1, columnspacing=1)
