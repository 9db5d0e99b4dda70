"""The dossier: a first page to decide from, then everything that it rests on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup

from clinaudit import report
from clinaudit.report import criteria
from clinaudit.report.dossier import front_page as dossier_front
from clinaudit.report.dossier import tripod as dossier_tripod
from clinaudit.report.glossary import with_glossary
from clinaudit.report.html import render

Json = Mapping[str, Any]

PAGE = "dossier_page.html"


def title(data: Json) -> str:
    return str(data["title"])


def findings(data: Json) -> list[str]:
    lines = [f"{name}: {line}" for name, ls in dossier_front.findings(data).items() for line in ls]
    return [*criteria.findings(data), *lines]


def body(data: Json, attachments: Json) -> Markup:
    shown = {name: part for name, part in data["evidence"].items() if not part.get("withheld")}
    flows = {name: list(_flow(part)) for name, part in shown.items() if not data["hide_below"]}
    return with_glossary(
        render(
            "dossier.html",
            data=data,
            front=dossier_front.lay_out(data),
            limits=dossier_front.limits(data),
            criteria=criteria.section(data, "Criteria in full"),
            flows={name: steps for name, steps in flows.items() if steps},
            chapters={name: _chapter(part) for name, part in shown.items()},
            tripod=dossier_tripod.rows(data),
        )
    )


def _chapter(part: Json) -> Json:
    """An analysis's own report, with its headings one level down and no glossary of its own."""
    view = report.view(part)
    html = view.sections(part) if part["kind"] in ("pool", "compare") else view.body(part, {})
    lowered = re.sub(r"<(/?)h([2-4])\b", lambda tag: f"<{tag[1]}h{int(tag[2]) + 1}", str(html))
    return {"title": view.title(part), "findings": view.findings(part), "body": Markup(lowered)}


def _flow(part: Json) -> Iterator[tuple[int, str, list[tuple[int, str]]]]:
    """Each stage's count and name, with the counts that branch off it."""
    cohort = part.get("cohort", {})
    if part["kind"] in ("audit", "pool", "study"):
        yield from _table_flow(part, cohort)
    elif part["kind"] == "trust":
        yield cohort["images"], "images listed", []
        outcomes = []
        for name, model in part["models"].items():
            outcomes.append((model["trust"]["paper"]["n"], f"scored for “{name}”"))
            outcomes.append((sum(model["excluded"].values()), f"images left out for “{name}”"))
        yield cohort["diseased"], "labelled diseased", outcomes
    elif part["kind"] == "survey":
        scored = [(group["score"]["n"], f"in {name}") for name, group in part["groups"].items()]
        left = sum(sum(group["left_out"].values()) for group in part["groups"].values())
        total = sum(n for n, _ in scored)
        yield total + left, "responses read", [(left, "left out as blank or unfinished")]
        yield total, "responses scored", scored if len(scored) > 1 else []


def _table_flow(part: Json, cohort: Json) -> Iterator[tuple[int, str, list[tuple[int, str]]]]:
    reasons = {"missing_truth": "true outcome", "missing_prediction": "prediction"}
    left = [
        (cohort[k], f"left out for want of a {what}") for k, what in reasons.items() if k in cohort
    ]
    yield cohort["rows"], "rows read", left
    analysed = cohort.get("audited") or cohort["analysed"]
    patients = cohort["patients"]
    whose = f", from {patients:,} patients" if patients and patients < analysed else ""
    outcomes = [
        (n, f"with outcome “{label}”{' (positive)' * (label == part['positive'])}")
        for label, n in cohort["classes"].items()
    ]
    yield analysed, f"rows analysed{whose}", outcomes
    covered = part["protocol"]["coverage"]["k"]
    yield covered, "decided by the protocol", [(analysed - covered, "others left undecided")]
