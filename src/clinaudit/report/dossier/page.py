"""The dossier: a first page to decide from, then everything that it rests on."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping

from markupsafe import Markup

from clinaudit import report
from clinaudit.findings.dossier import of_evidence
from clinaudit.report import criteria
from clinaudit.report.dossier import cohort_flow, front_page, tripod
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render
from clinaudit.results.dossier import DossierData, Evidence

PAGE = "dossier_page.html"


def title(data: DossierData) -> str:
    """The page's heading."""
    return data["title"]


def body(data: DossierData, attachments: Mapping[str, object]) -> Markup:
    """The whole dossier, from its first page to its glossary."""
    shown = {name: part for name, part in data["evidence"].items() if "withheld" not in part}
    flows = {
        name: cohort_flow.stages(part) for name, part in shown.items() if not data["hide_below"]
    }
    flows = {name: stages for name, stages in flows.items() if stages}
    html = render(
        "dossier.html",
        data=data,
        front=front_page.lay_out(data),
        limits=front_page.limits(data),
        criteria=criteria.section(data, "Criteria in full"),
        flows=flows,
        chapters={name: _chapter(part) for name, part in shown.items()},
        tripod=tripod.rows(data, has_flow=bool(flows)),
    )
    return with_glossary(html)


def _chapter(stored: Evidence) -> dict[str, object]:
    """An analysis's own report, with its headings one level down and no glossary of its own."""
    view, part = report.view(stored), copy.copy(stored)
    part["findings"] = of_evidence(stored)
    html = view.sections(part) if hasattr(view, "sections") else view.body(part, {})
    lowered = re.sub(r"<(/?)h([2-4])\b", lambda tag: f"<{tag[1]}h{int(tag[2]) + 1}", str(html))
    return {"title": view.title(part), "findings": part["findings"], "body": Markup(lowered)}
