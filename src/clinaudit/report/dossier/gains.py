"""The first page's picture: who gains and who loses when a model replaces the protocol."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from clinaudit import text
from clinaudit.findings.audit.wording import cases
from clinaudit.report import charts
from clinaudit.results import Finding
from clinaudit.results.alerts import AlertsData
from clinaudit.results.audit import AuditData
from clinaudit.results.dossier import DossierData, is_alerts, is_audit_or_pool, is_suppressed
from clinaudit.results.pool import ExactPool

_MOST_MODELS, _MOST_GROUPS = 8, 3
# Inches: for a panel's title and margins, and for each of its rows.
_FRAME, _ROW = 0.35, 0.185


@dataclass(frozen=True)
class Picture:
    """The chart, its caption and its height in inches."""

    svg: Markup
    caption: str
    height: float


@dataclass(frozen=True)
class _Bar:
    """The patients who lose and who gain in each panel, with a model or in one of its groups."""

    model: str
    group: str | None
    counts: list[tuple[int, int]]


@dataclass(frozen=True)
class _Panels:
    """What a picture counts, for a model overall or in the group that a column and value name."""

    models: list[str]
    counts: Callable[[str, tuple[str, str] | None], list[tuple[int, int]]]
    titles: list[str]
    caption: str


def picture(data: DossierData) -> Picture | None:
    """For the audit, by patient or by event, whose finding ranks first; None without counts."""
    order = [*(x["subject"]["evidence"] for x in data["findings"]), *data["evidence"]]
    for name in dict.fromkeys(order):
        part = data["evidence"][name]
        if "withheld" in part:
            continue
        findings = [x for x in data["findings"] if x["subject"]["evidence"] == name]
        source = f" in {text.named(name)}" * (len(data["evidence"]) > 1)
        if is_audit_or_pool(part) and not is_suppressed(part):
            return _picture(_by_patient(part), findings, source)
        if is_alerts(part) and part["events"]["scored"]:
            return _picture(_by_event(part), findings, source)
    return None


def gains_and_losses(
    data: AuditData | ExactPool, model: str, rows: list[list[int]]
) -> list[tuple[int, int]]:
    """Those who lose and who gain: among cases and among non-cases, or among all of many classes.

    Of two classes, a patient whom the protocol leaves undecided is one whom it does not flag.
    """
    table, columns = np.array(rows), data["counts"]["columns"]
    (_, protocol, truth), n = table.T[:3], table[:, -1]
    right = table[:, columns.index(model, 3)] == truth
    if data["positive"] is None:
        was_right, panels = protocol == truth, [protocol >= 0]
    else:
        was_right, panels = (protocol == 1) == truth, [truth == 1, truth == 0]
    return [(n[x & was_right & ~right].sum(), n[x & ~was_right & right].sum()) for x in panels]


def _by_patient(data: AuditData | ExactPool) -> _Panels:
    def counts(model: str, group: tuple[str, str] | None) -> list[tuple[int, int]]:
        table = data["counts"]
        rows = table["groups"][group[0]][group[1]] if group else table["rows"]
        return gains_and_losses(data, model, rows)

    if data["positive"] is None:
        titles = ["Patients whom the protocol decides"]
        caption = "Left: the protocol is right and the model wrong. Right: the reverse."
    else:
        others, ill = (data["cohort"]["classes"][label] for label in data["classes"])
        titles = [
            charts.short(f"Of {cases(data, ill)}", 28),
            f"Of {text.count(others, 'non-case')}",
        ]
        caption = (
            "Those who lose are newly missed or falsely flagged; those who gain are newly found or "
            "spared a false alarm. An undecided patient counts as not flagged."
        )
    if censored := data["cohort"].get("censored"):
        caption += f" These are real patients, unweighted; the {censored:,} censored are left out."
    return _Panels(list(data["models"]), counts, titles, caption)


def _by_event(data: AlertsData) -> _Panels:
    def counts(model: str, group: tuple[str, str] | None) -> list[tuple[int, int]]:
        own = data["models"][model]
        events = own["groups"][group[0]][group[1]]["events"] if group else own["events"]
        return [(events["newly_missed"], events["newly_caught"])]

    title = f"Of {text.count(data['events']['scored'], 'event')} with a score"
    caption = (
        "Left: only the protocol warns in time. Right: only the model does. The alerts that this "
        "costs are under Evidence."
    )
    return _Panels(list(data["models"]), counts, [title], caption)


def _picture(panels: _Panels, findings: list[Finding], source: str) -> Picture:
    bars = [_Bar(x, None, panels.counts(x, None)) for x in panels.models]
    bars.sort(key=lambda bar: [gain - loss for loss, gain in bar.counts])
    models = bars[:_MOST_MODELS]
    subjects = (x["subject"] for x in findings if x["code"] == "harmed_group")
    harmed = list(
        dict.fromkeys(
            (x["model"], x["group"], x["value"])
            for x in subjects
            if {"model", "group", "value"} <= x.keys()
        )
    )
    drawn = [x for x in harmed if x[0] in {bar.model for bar in models}][:_MOST_GROUPS]
    shown = []
    for bar in models:
        shown.append(bar)
        for model, column, value in (x for x in drawn if x[0] == bar.model):
            shown.append(_Bar(model, f"{column}: {value}", panels.counts(model, (column, value))))
    caption = f"Each model in place of the protocol{source}, worst first. {panels.caption}"
    caption += " A harmed group (↳) stands under its model." * bool(drawn)
    left = {"model": len(bars) - len(models), "harmed group": len(harmed) - len(drawn)}
    if more := [text.count(n, f"more {what}") for what, n in left.items() if n]:
        caption += f" Evidence has {text.joined(more)}."
    height = _FRAME + _ROW * (len(shown) + 1)
    return Picture(_chart(shown, panels.titles, height), caption, height)


@charts.chart
def _chart(bars: list[_Bar], titles: list[str], height: float) -> list[Axes]:
    models = charts.distinct_labels([bar.model for bar in bars], 20)
    groups = charts.distinct_labels([bar.group or "" for bar in bars], 18)
    labels = [f"↳ {group}" if group else x for x, group in zip(models, groups, strict=True)]
    panels = charts.panels(len(titles), height)
    for i, (axes, title) in enumerate(zip(panels, titles, strict=True)):
        lose, gain = np.array([bar.counts[i] for bar in bars]).T
        for counts, sign, colour in ((lose, -1, charts.RED), (gain, 1, charts.GREEN)):
            axes.barh(range(len(bars)), sign * counts, 0.7, color=colour)
            side = "left" if sign > 0 else "right"
            for y, n in enumerate(counts):
                axes.text(
                    sign * n, y, f"\N{NO-BREAK SPACE}{n:,}\N{NO-BREAK SPACE}", ha=side, va="center"
                )
        margin = 0.5 * max(lose.max() + gain.max(), 1)
        axes.axvline(0, color=charts.INK, linewidth=0.8)
        axes.set_xlim(-lose.max() - margin, gain.max() + margin)
        axes.set_xticks([0], ["← lose · gain →"])
        charts.label_rows(axes, labels)
        axes.set_title(title, pad=3)
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.tick_params(length=0)
    return panels
