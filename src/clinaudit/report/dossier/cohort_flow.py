"""The stages from the records read to those analysed, for each kind of evidence that has them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from clinaudit import text
from clinaudit.findings.audit.wording import horizon, outcome
from clinaudit.results.alerts import AlertsData
from clinaudit.results.amend import AmendData
from clinaudit.results.audit import AuditData
from clinaudit.results.dossier import Evidence, is_suppressed
from clinaudit.results.mend import MendData
from clinaudit.results.monitor import MonitorData
from clinaudit.results.pool import ExactPool
from clinaudit.results.study import StudyData
from clinaudit.results.survey import SurveyData
from clinaudit.results.trust import TrustData

# A stage's count and name, with the counts that branch off it.
Stage = tuple[float, str, Sequence[tuple[float, str]]]
_Tabular = AuditData | ExactPool | StudyData


def stages(evidence: Evidence) -> list[Stage]:
    """The flow of one piece of evidence; empty if it has none, or hides its counts."""
    flow = _FLOWS.get(evidence["kind"])
    return list(flow(evidence)) if flow and not is_suppressed(evidence) else []


def _rows_analysed(data: _Tabular | MendData | AmendData) -> Iterator[Stage]:
    cohort = data["cohort"]
    reasons = {"missing_truth": "true outcome", "missing_prediction": "prediction"}
    left_out = [
        (n, f"left out for want of a {what}")
        for key, what in reasons.items()
        if isinstance(n := cohort.get(key), int)
    ]
    yield cohort["rows"], "rows read", left_out
    censored = n if isinstance(n := cohort.get("censored"), int) else 0
    analysed, patients = sum(cohort["classes"].values()) + censored, cohort["patients"]
    whose = f", from {patients:,} patients" if patients and patients < analysed else ""
    outcomes = [
        (n, f"with the outcome {text.named(outcome(data, label))}")
        for label, n in cohort["classes"].items()
    ]
    if "time_to_event" in data:
        ends = {
            "cases": f"had the event by {horizon(data)}",
            "followed": "were followed until then without it",
            "competing": "had a competing event first",
            "censored": "were censored earlier, and are allowed for by weights",
        }
        outcomes = [(n, end) for key, end in ends.items() if isinstance(n := cohort.get(key), int)]
    yield analysed, f"rows analysed{whose}", outcomes


def _table_flow(data: _Tabular) -> Iterator[Stage]:
    read, analysed = _rows_analysed(data)
    yield from (read, analysed)
    covered = data["protocol"]["coverage"]["k"]
    yield covered, "decided by the protocol", [(analysed[0] - covered, "others left undecided")]


def _amend_flow(data: AmendData) -> Iterator[Stage]:
    yield from _rows_analysed(data)
    finding = data["finding"]["rows"], "others used to find them"
    yield data["confirming"]["rows"], "rows used to confirm edits", [finding]


def _alerts_flow(data: AlertsData) -> Iterator[Stage]:
    cohort, events = data["cohort"], data["events"]
    left_out = [
        (cohort["unplaced"], "left out for want of an encounter or a time"),
        (cohort["from_event_on"], "left out as they are not before the event"),
    ]
    yield cohort["rows"], "scores read", left_out
    free = cohort["event_free_stays"], "stays without an event"
    yield cohort["at_risk"], f"scores analysed, in {text.count(cohort['stays'], 'stay')}", [free]
    unscored = events["total"] - events["scored"], "others had none in their window"
    yield events["scored"], "events with a score", [unscored]


def _monitor_flow(data: MonitorData) -> Iterator[Stage]:
    cohort, periods = data["cohort"], data["periods"]
    left_out = [
        (cohort["missing_date"], "left out for want of a date"),
        (cohort["after"], "left out as they come after the last day"),
        (sum(x["n"] for x in periods if x["role"] == "reference"), "in the reference period"),
    ]
    yield cohort["rows"], "rows read", left_out
    watched = [x for x in periods if x["role"] == "monitored"]
    waiting = sum(x["n"] for x in watched if x["outcomes"] != "complete")
    yield (
        sum(x["n"] for x in watched),
        f"rows monitored, in {text.count(len(watched), data['every'])}",
        [(waiting, "in periods that are not judged on outcomes")],
    )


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
    "mend": _rows_analysed,
    "amend": _amend_flow,
    "alerts": _alerts_flow,
    "monitor": _monitor_flow,
    "trust": _image_flow,
    "survey": _survey_flow,
}
