"""The former names of the sections on subgroups and deployment."""

from clinaudit.report.audit import deployment, page, subgroups


def findings(data):  # type: ignore[no-untyped-def]
    return [*subgroups.harm_findings(data["models"]), *subgroups.no_harm_findings(data["models"])]


def sections(data):  # type: ignore[no-untyped-def]
    unit = page.unit(data["cohort"])
    return subgroups.section(data["models"], unit) + deployment.section(data["models"], unit)
