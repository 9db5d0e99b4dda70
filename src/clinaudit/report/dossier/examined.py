"""What exactly an approval would cover: which models, on whom, and under which settings."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import cast

from clinaudit import text
from clinaudit.findings.alerts import wording as alert_words
from clinaudit.findings.audit.wording import alike, horizon, unit
from clinaudit.findings.monitor.wording import period_name
from clinaudit.findings.remedy import in_words
from clinaudit.results.alerts import AlertsData
from clinaudit.results.audit import AuditData, threshold_of
from clinaudit.results.dossier import DossierData, is_suppressed
from clinaudit.results.monitor import MonitorData
from clinaudit.results.pool import PoolData
from clinaudit.results.remedy import RemedySteps
from clinaudit.results.trust import TrustData


def sentences(data: DossierData, *, by_name: bool = True) -> str:
    """Proposed remedies and amendments are left out, as nothing has been examined under them."""
    return " ".join(
        sentence
        for name, part in data["evidence"].items()
        if "withheld" not in part and part["kind"] in _SCOPES
        for sentence in _SCOPES[part["kind"]](part, name, by_name)
    )


def _images(part: TrustData, name: str, by_name: bool) -> Iterator[str]:
    images = text.count(part["cohort"]["images"], "image")
    yield f"{_models(part['models'], by_name)} on {images} ({name})."


def _patients(part: AuditData | PoolData, name: str, by_name: bool) -> Iterator[str]:
    size = part["cohort"]["audited"]
    noun = "row" if is_suppressed(part) else unit(part["cohort"])
    where = f" on {text.count(size, noun)}" if size else ""
    yield f"{_models(part['models'], by_name)} against {_protocol(part)}{where} ({name})."
    if "time_to_event" in part:
        censored = 0 if is_suppressed(part) else part["cohort"]["censored"]
        weighted = f"; shares are weighted for the {censored:,} censored before then"
        yield f"The outcome is the event by {horizon(part)}{weighted * (censored > 0)}."
    if part["kind"] == "audit":
        audit = cast(AuditData, part)
        yield from _thresholds({x: threshold_of(audit, x) for x in audit["models"]}, by_name)
    if is_suppressed(part):
        yield from _remedies(part.get("remedy_steps", {}), by_name)
    elif "remedy" in part:
        yield from _remedies(part["remedy"]["models"], by_name)


def _events(part: AlertsData, name: str, by_name: bool) -> Iterator[str]:
    stays = text.count(part["cohort"]["stays"], "stay")
    yield (
        f"{_models(part['models'], by_name)} against {_protocol(part)} on {stays}, for a warning "
        f"within {alert_words.length(part, part['window'])} before an event ({name})."
    )
    # An early-warning score need not be a risk, so its threshold is no percentage.
    cuts = {x: model["threshold"] for x, model in part["models"].items()}
    yield from _thresholds(cuts, by_name, "A score raises an alert", alert_words.threshold)


def _periods(part: MonitorData, name: str, by_name: bool) -> Iterator[str]:
    every, last = part["every"], period_name(part, part["periods"][-1]["start"])
    yield (
        f"{_models(part['threshold'], by_name)} beside {_protocol(part)}, {every} by {every} "
        f"up to {last} ({name})."
    )
    yield from _thresholds(part["threshold"], by_name)
    if "remedy" in part:
        yield from _remedies(part["remedy"]["models"], by_name)


def _models(names: Collection[str], by_name: bool) -> str:
    if not by_name:
        return text.count(len(names), "model")
    return f"Model{'s' * (len(names) > 1)} {text.named(*names)}"


def _protocol(part: AuditData | PoolData | AlertsData | MonitorData) -> str:
    return f"the protocol “{part['protocol']['name']}”"


def _thresholds(
    thresholds: Mapping[str, float | None],
    by_name: bool,
    lead: str = "A risk counts as positive",
    written: Callable[[float], str] = lambda cut: f"{100 * cut:g}%",
) -> Iterator[str]:
    groups = alike(thresholds)
    cuts = {written(cut): names for cut, names in groups.items() if cut is not None}
    if len(groups) > 1 and by_name:
        cuts = {f"{cut} for {text.named(*names)}": names for cut, names in cuts.items()}
    if cuts:
        yield f"{lead} from {text.joined(cuts, 'and' if by_name else 'or')}."


def _remedies(steps: Mapping[str, RemedySteps], by_name: bool) -> Iterator[str]:
    if by_name:
        for words, names in alike({x: in_words(own) for x, own in steps.items()}).items():
            yield f"The figures of {text.named(*names)} hold only under a remedy: {words}."
    elif steps:
        yield f"The figures of {text.count(len(steps), 'model')} hold only under a remedy."


_SCOPES: dict[str, Callable[..., Iterator[str]]] = {
    "audit": _patients,
    "pool": _patients,
    "trust": _images,
    "alerts": _events,
    "monitor": _periods,
}
