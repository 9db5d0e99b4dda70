"""Where a dossier speaks to each item of TRIPOD+AI (Collins and others, BMJ 2024;385:e078378).

The numbers are the checklist's; the wording is ours.
"""

from __future__ import annotations

from collections.abc import Iterator

from clinaudit.results.dossier import (
    DossierData,
    count_sites,
    is_alerts,
    is_audit_or_pool,
    is_trust,
)

ITEMS = {
    "1": "Title naming the population and outcome",
    "2": "Abstract",
    "3a": "Clinical background and reason for the model",
    "3b": "Who it is for, who uses it, and at what point in care",
    "3c": "Health inequalities already known",
    "4": "Aims",
    "5a": "Where the data came from, and how typical they are",
    "5b": "When the data were collected",
    "6a": "Care setting and centres",
    "6b": "Who was eligible",
    "6c": "Treatments given",
    "7": "Cleaning and checking of the data",
    "8a": "What the outcome is, and when it was assessed",
    "8b": "Who assessed the outcome",
    "8c": "Blinding of the outcome's assessment",
    "9a": "How predictors were chosen (development)",
    "9b": "How predictors were defined and measured",
    "9c": "Who assessed the predictors",
    "10": "Why the sample is large enough",
    "11": "Treatment of missing data",
    "12a": "How the data were split (development)",
    "12b": "Coding and scaling of predictors (development)",
    "12c": "Model type, tuning, internal validation (development)",
    "12d": "Method for differences between centres",
    "12e": "Measures of performance",
    "12f": "Method of any updating of the model (evaluation)",
    "12g": "How the predictions were obtained (evaluation)",
    "13": "Any correction for unequal classes",
    "14": "Approach to fairness",
    "15": "The model's output and thresholds (development)",
    "16": "How development and evaluation data differ",
    "17": "Ethics approval and consent",
    "18a": "Funding",
    "18b": "Competing interests",
    "18c": "Study protocol (the research plan)",
    "18d": "Study registration",
    "18e": "Access to the data",
    "18f": "Access to the analysis code",
    "19": "Involvement of patients and the public",
    "20a": "Flow of participants",
    "20b": "Description of participants",
    "20c": "Participants beside the development data (evaluation)",
    "21": "Numbers of participants and events by analysis",
    "22": "The full model, for others to use (development)",
    "23a": "Performance with intervals, also by subgroup",
    "23b": "Results on differences between centres",
    "24": "Results of any updating of the model (evaluation)",
    "25": "Interpretation",
    "26": "Limitations",
    "27a": "Poor or absent inputs in use (development)",
    "27b": "What users must do and know (development)",
    "27c": "Further research",
}


def rows(data: DossierData, *, has_flow: bool) -> list[dict[str, str | None]]:
    """Each item with the authors' statement and the parts of the dossier that bear on it."""
    statements, places = data["tripod"], dict(_places(data, has_flow))
    return [
        {"item": item, "topic": topic, "statement": statements.get(item), "see": places.get(item)}
        for item, topic in ITEMS.items()
    ]


def _places(data: DossierData, has_flow: bool) -> Iterator[tuple[str, str]]:
    shown = [part for part in data["evidence"].values() if "withheld" not in part]
    kinds = {part["kind"] for part in shown}
    audits = [part for part in shown if is_audit_or_pool(part) or is_trust(part) or is_alerts(part)]
    yield "1", "the title"
    yield "2", "the first page"
    yield "3b", "Intended use"
    yield "18f", "Provenance, for the software and command"
    if data["limits"]:
        yield "26", "Limits"
    if kinds & {"audit", "pool", "trust", "study", "alerts", "monitor"}:
        yield "12e", "Evidence and Glossary"
        yield "23a", "Evidence"
        if has_flow:
            yield from ((item, "Cohort flow") for item in ("20a", "21"))
    if "audit" in kinds:
        yield "11", "Cohort flow, for missing outcomes and predictions"
    if any(model.get("groups") for part in audits for model in part["models"].values()):
        yield "14", "Evidence, for results by group"
    if "study" in kinds:
        yield from ((item, "Evidence, for the study's own models") for item in ("12a", "12c"))
    if "mend" in kinds:
        yield from ((item, "Evidence, for the remedies proposed") for item in ("12f", "24"))
    if any(count_sites(part) > 1 for part in shown):
        yield from ((item, "Evidence, for results by site") for item in ("12d", "23b"))
