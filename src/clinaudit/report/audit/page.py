"""The report of an audit against a protocol. Each topic has its own module beside this one."""

from markupsafe import Markup

from clinaudit import text
from clinaudit.findings.audit.wording import Counted, horizon, outcome, unit
from clinaudit.metrics import all_metrics, get_metric
from clinaudit.report import criteria
from clinaudit.report.audit import (
    calibration,
    changes,
    conditions,
    deployment,
    explanations,
    follow_up,
    reclassification,
    scores,
    subgroups,
)
from clinaudit.report.html import render
from clinaudit.results.audit import AuditAttachments, AuditData, threshold_of


def title(data: AuditData) -> str:
    """The page's heading, which names up to three models."""
    names = list(data["models"])
    subject = text.named(*names) if len(names) <= 3 else f"{len(names)} models"
    return f"Audit of {subject} against “{data['protocol']['name']}”"


def body(data: AuditData, attachments: AuditAttachments) -> Markup:
    """The sections after the findings. Each appears only if some model has its figures."""
    models, noun, points = data["models"], unit(data["cohort"]), attachments.get("points", {})
    explained = {k: x["explanation"] for k, x in models.items() if x["explanation"]["rules"]}
    compared = {k: x for k, x in explained.items() if x["similarity"]["xnor"]["value"] is not None}
    thresholds = {k: x["thresholds"] for k, x in models.items() if x.get("thresholds")}
    return render(
        "audit.html",
        data=data,
        unit=noun,
        label=lambda name: outcome(data, name),
        criteria=criteria.section(data),
        follow_up=follow_up.section(data, data.get("time_to_event")),
        horizon=horizon(data) if "time_to_event" in data else None,
        changes=changes.chart(data),
        regions=data["plot"] and explanations.regions_chart(data, data["plot"], points),
        points=bool(points),
        conditions=conditions.section(data),
        explained=explained,
        compared=compared,
        similarity=compared and explanations.similarity_chart(compared),
        measures=text.SIMILARITIES,
        threshold_of=lambda name: threshold_of(data, name),
        all_metrics=all_metrics,
        get_metric=get_metric,
        subgroups=subgroups.section(data),
        calibration=calibration.section(models, thresholds),
        scores=scores.section(data),
        reclassification=reclassification.section(data),
        deployment=deployment.section(data, thresholds),
    )


def count_sections(data: Counted) -> Markup:
    """The chapters on groups and on ways to deploy, which a pool of audits has too."""
    return follow_up.section(data) + subgroups.section(data) + deployment.section(data)
