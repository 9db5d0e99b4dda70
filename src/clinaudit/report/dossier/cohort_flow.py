"""The stages from the records read to those analysed, for each kind of evidence that has them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from clinaudit import text
from clinaudit.findings.audit.wording import outcome
from clinaudit.results.audit import AuditData
from clinaudit.results.dossier import Evidence, is_suppressed
from clinaudit.results.pool import ExactPool
from clinaudit.results.study import StudyData
from clinaudit.results.survey import SurveyData
from clinaudit.results.trust import TrustData

# A stage's count and name, with the counts that branch off it.
Stage = tuple[float, str, Sequence[tuple[float, str]]]


def stages(evidence: Evidence) -> list[Stage]:
    """The flow of one piece of evidence; empty if it has none, or hides its counts."""
    flow = _FLOWS.get(evidence["kind"])
    return list(flow(evidence)) if flow and not is_suppressed(evidence) else []


def _table_flow(data: AuditData | ExactPool | StudyData) -> Iterator[Stage]:
    cohort = data["cohort"]
    reasons = {"missing_truth": "true outcome", "missing_prediction": "prediction"}
    left_out = [
        (n, f"left out for want of a {what}")
        for key, what in reasons.items()
        if isinstance(n := cohort.get(key), int)
    ]
    yield cohort["rows"], "rows read", left_out
    analysed, patients = sum(cohort["classes"].values()), cohort["patients"]
    whose = f", from {patients:,} patients" if patients and patients < analysed else ""
    outcomes = [
        (n, f"with the outcome {text.named(outcome(data, label))}")
        for label, n in cohort["classes"].items()
    ]
    yield analysed, f"rows analysed{whose}", outcomes
    covered = data["protocol"]["coverage"]["k"]
    yield covered, "decided by the protocol", [(analysed - covered, "others left undecided")]


def _image_flow(data: TrustData) -> Iterator[Stage]:
    yield data["cohort"]["images"], "images listed", []
    outcomes = []
    for name, model in data["models"].items():
        outcomes.append((model["trust"]["paper"]["n"], f"scored for “{name}”"))
        outcomes.append((sum(model["excluded"].values()), f"images left out for “{name}”"))
    yield data["cohort"]["diseased"], "labelled diseased", outcomes


def _survey_flow(data: SurveyData) -> Iterator[Stage]:
    scored = [(group["n"], f"in {name}") for name, group in data["groups"].items()]
    left_out = sum(sum(group["left_out"].values()) for group in data["groups"].values())
    total = sum(n for n, _ in scored)
    yield total + left_out, "responses read", [(left_out, "left out as blank or unfinished")]
    yield total, "responses scored", scored if len(scored) > 1 else []


_FLOWS: dict[str, Callable[..., Iterator[Stage]]] = {
    **dict.fromkeys(("audit", "pool", "study"), _table_flow),
    "trust": _image_flow,
    "survey": _survey_flow,
}
