"""The events, the burden and the lead time of each model beside the protocol."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from markupsafe import Markup

from clinaudit import text
from clinaudit.findings.alerts import wording
from clinaudit.findings.audit.wording import group_name
from clinaudit.report import criteria
from clinaudit.report.alerts import charts
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render
from clinaudit.results.alerts import AlertsData


def title(data: AlertsData) -> str:
    """The page's heading, which names up to three models."""
    models = data["models"]
    subject = text.named(*models) if len(models) <= 3 else f"{len(models)} models"
    return f"Alerts of {subject} against {text.named(data['protocol']['name'])}"


def body(data: AlertsData, attachments: Mapping[str, object]) -> Markup:
    """The sections after the findings, and the glossary."""
    return with_glossary(sections(data))


def sections(data: AlertsData) -> Markup:
    """The sections alone, as a dossier takes them."""
    return criteria.section(data) + render(
        "alerts.html",
        data=data,
        picture=charts.catch(data) if data["events"]["scored"] else None,
        length=partial(wording.length, data),
        scaled=partial(wording.scaled, data),
        rate=partial(wording.rate, data),
        unit=wording.scale(data)[1],
        threshold=wording.threshold,
        group_name=group_name,
    )
