"""The remedies of each model as one picture and one table."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from clinaudit import text
from clinaudit.findings.audit.wording import cases, group_name, unit
from clinaudit.findings.mend import WITHOUT_MODEL, exchange_rate
from clinaudit.findings.remedy import TITLES, in_words, rounded_down
from clinaudit.report import charts, criteria
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render
from clinaudit.results.audit_follow_up import horizon_words
from clinaudit.results.mend import MendData, MendedModel, Outcome, as_asked, remedies_of

_COLOURS = {
    "Kept": charts.BLUE,
    "Also found": charts.SKY,
    "Referred": charts.ORANGE,
    "Missed": charts.PALE_GREY,
    "False alarm": charts.RED,
}


def title(data: MendData) -> str:
    """The page's heading, which names up to three models."""
    names = list(data["models"])
    subject = text.named(*names) if len(names) <= 3 else f"{len(names)} models"
    return f"Remedies for {subject} beside “{data['protocol']['name']}”"


def body(data: MendData, attachments: Mapping[str, object]) -> Markup:
    """The sections after the findings, and the glossary."""
    return with_glossary(sections(data))


def sections(data: MendData) -> Markup:
    """The sections alone, as a dossier takes them."""
    return criteria.section(data) + render(
        "mend.html",
        data=data,
        pictures={name: _picture(data, model) for name, model in data["models"].items()},
        keep=as_asked(data["keep"]),
        confidence=as_asked(data["confidence"]),
        titles=TITLES,
        without_model=WITHOUT_MODEL,
        in_words=in_words,
        rounded_down=rounded_down,
        exchange_rate=exchange_rate,
        group_name=group_name,
        horizon=horizon_words(data["time_to_event"]) if "time_to_event" in data else None,
        unit=unit(data["cohort"]),
    )


@charts.chart
def _picture(data: MendData, model: MendedModel) -> list[Axes]:
    """A bar for each way to decide: what becomes of the cases, and of the non-cases."""
    ways: dict[str, Outcome] = {
        "Protocol alone": data["protocol"]["alone"],
        "Model as it is": model["as_is"],
    }
    for kind, outcome in remedies_of(model).items():
        if outcome["steps"]:
            ways["★ " * (kind == model["recommendation"]["remedy"]) + TITLES[kind]] = outcome
    kept, found, referred, alarms, others = np.array(
        [
            [x["tally"][key] for x in ways.values()]
            for key in ("kept", "found", "referred_cases", "false_alarms", "referred_non_cases")
        ]
    )
    n_cases, n_others = model["as_is"]["tally"]["cases"], model["as_is"]["tally"]["non_cases"]
    parts: list[dict[str, np.ndarray]] = [
        {
            "Kept": kept,
            "Also found": found - kept,
            "Referred": referred,
            "Missed": n_cases - found - referred,
        },
        {"False alarm": alarms, "Referred": others},
    ]
    headings = [cases(data, round(n_cases)), text.count(round(n_others), "non-case")]
    headings = ["An estimated " * ("time_to_event" in data) + x for x in headings]
    panels = charts.panels(2, 0.3 * len(ways) + 0.95)
    # With a rare outcome the cleared non-cases would fill their panel, so they are not drawn.
    widths = n_cases, 1.2 * (alarms + others).max()
    for axes, bars, heading, width in zip(panels, parts, headings, widths, strict=True):
        _stack(axes, bars, width)
        charts.label_rows(axes, list(ways))
        axes.figure.suptitle(charts.short(heading, 48), x=0.02, ha="left")
    return panels


def _stack(axes: Axes, bars: Mapping[str, np.ndarray], total: float) -> None:
    left = np.zeros(len(next(iter(bars.values()))))
    crowded = np.zeros(len(left), bool)
    for label, widths in bars.items():
        drawn = axes.barh(range(len(left)), widths, 0.72, left, color=_COLOURS[label], label=label)
        counts = [f"{round(x):,}" for x in widths]
        # A count is written only in a bar that has room for it.
        fits = [
            x if w > 0.036 * total * len(x) else "" for x, w in zip(counts, widths, strict=True)
        ]
        ink = "white" if label in ("Kept", "False alarm") else charts.INK
        axes.bar_label(drawn, fits, label_type="center", color=ink)
        left += widths
        crowded |= (widths >= 0.5) & (np.array(fits) == "")
    for row in np.flatnonzero(crowded).tolist():
        words = " + ".join(f"{x[row]:,.0f}" for x in bars.values() if x[row] >= 0.5)
        if left[row] + 0.036 * total * (len(words) + 1) < total:
            axes.text(left[row] + 0.015 * total, row, words, va="center", color=charts.INK)
    axes.set_xlim(0, total or 1)
    axes.set_xticks([])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.tick_params(length=0)
    axes.figure.legend(loc="outside lower right", ncols=4, handlelength=1, columnspacing=1)
