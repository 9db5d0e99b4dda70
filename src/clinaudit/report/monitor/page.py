"""When each thing was flagged, the control charts, and the figures of every period."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from markupsafe import Markup

from clinaudit import text
from clinaudit.findings.audit.wording import group_name
from clinaudit.findings.monitor.wording import measurement, period_name, share_name, unit
from clinaudit.monitoring.tallies import RISK_ROWS
from clinaudit.report import criteria
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render
from clinaudit.report.monitor import charts
from clinaudit.results.monitor import Chart, MonitorData

_MOST_EXTRA_CHARTS = 6
_MOST_ROWS = 60  # of alarms, and of periods in a table


def title(data: MonitorData) -> str:
    """The page's heading, which names up to three models."""
    names = list(data["threshold"])
    subject = text.named(*names) if len(names) <= 3 else f"{len(names)} models"
    return f"{subject} beside “{data['protocol']['name']}”, {data['every']} by {data['every']}"


def body(data: MonitorData, attachments: Mapping[str, object]) -> Markup:
    """The sections after the findings, and the glossary."""
    return with_glossary(sections(data))


def sections(data: MonitorData) -> Markup:
    """The sections alone, as a dossier takes them."""
    whole = [x for x in data["charts"] if "group" not in x["subject"]]
    shared = [x for x in whole if x["code"] != "input_changed" and "model" not in x["subject"]]
    by_model = {
        name: [x for x in whole if x["subject"].get("model") == name and _is_main(x)]
        for name in data["threshold"]
    }
    inputs = _one_each([x for x in whole if x["code"] == "input_changed"])
    apart = [x["subject"] for x in data["alarms"] if x.get("stands_out")]
    groups = _one_each([x for x in data["charts"] if x["subject"] in apart])
    draw = partial(charts.control_charts, data)
    return criteria.section(data) + render(
        "monitor.html",
        data=data,
        overview=charts.overview(data),
        shared=draw(shared),
        by_model={name: draw(chosen) for name, chosen in by_model.items()},
        inputs=draw(inputs),
        groups=draw(groups),
        most=_MOST_ROWS,
        risk_rows=RISK_ROWS,
        when=partial(period_name, data),
        share_name=partial(share_name, data),
        group_name=group_name,
        measurement=measurement,
        unit=unit(data),
    )


def _is_main(chart: Chart) -> bool:
    """The others repeat what these show, and are listed among the alarms."""
    return chart["figure"] not in ("cleared", "relative.specificity")


def _one_each(candidates: list[Chart]) -> list[Chart]:
    """For each subject, the first of its charts that is flagged as early as any."""
    chosen: dict[str, Chart] = {}
    for chart in sorted(
        candidates,
        key=lambda x: min((p["period"] for p in x["points"] if p["flagged"]), default=""),
    ):
        chosen.setdefault(repr(chart["subject"]), chart)
    return list(chosen.values())[:_MOST_EXTRA_CHARTS]
