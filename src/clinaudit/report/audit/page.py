"""The report of an audit against a protocol. Each topic has its own module beside this one."""

from markupsafe import Markup

from clinaudit import text
from clinaudit.metrics import all_metrics, get_metric
from clinaudit.report import criteria
from clinaudit.report.audit import calibration, changes, deployment, explanations, subgroups
from clinaudit.report.html import render
from clinaudit.results.audit import AuditAttachments, AuditData
from clinaudit.results.audit_decisions import CohortFlow

_MOST_DESCRIBED = 4


def title(data: AuditData) -> str:
    """The page's heading, which names up to three models."""
    names = list(data["models"])
    subject = text.joined(names) if len(names) <= 3 else f"{len(names)} models"
    return f"Audit of {subject} against “{data['protocol']['name']}”"


def findings(data: AuditData) -> list[str]:
    """The opening sentences. Of many models, they describe those with the most new errors."""
    models, noun = data["models"], unit(data["cohort"])
    worst = sorted(models, key=lambda name: -models[name]["changes"]["newly_wrong"])
    described = {name: x for name, x in models.items() if name in worst[:_MOST_DESCRIBED]}
    return [
        *criteria.findings(data),
        changes.coverage_finding(data["protocol"], noun),
        *(changes.finding(name, x, data["positive"], noun) for name, x in described.items()),
        *changes.comparison_findings(data["comparisons"]),
        *explanations.similarity_findings(described),
        *subgroups.harm_findings(models),
        *explanations.failure_findings(models),
        *calibration.findings(models, noun),
        *subgroups.no_harm_findings(models),
    ]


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
        label=lambda name: explanations.class_label(data, name),
        criteria=criteria.section(data),
        changes=changes.chart(models),
        regions=data["plot"] and explanations.regions_chart(data, data["plot"], points),
        points=bool(points),
        explained=explained,
        compared=compared,
        similarity=compared and explanations.similarity_chart(compared),
        measures=text.SIMILARITIES,
        all_metrics=all_metrics,
        get_metric=get_metric,
        subgroups=subgroups.section(models, noun),
        calibration=calibration.section(models, thresholds),
        deployment=deployment.section(models, noun, thresholds),
    )


def unit(cohort: CohortFlow) -> str:
    """What the counts count: patients, or rows if a patient can have several."""
    return "patient" if cohort["patients"] == cohort["audited"] else "row"
