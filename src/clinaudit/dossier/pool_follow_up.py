"""What a pool adds up when the outcome is a time to an event.

Each site weighted its patients by its own curve of censoring, so sites may differ in follow-up.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from clinaudit.adherence.streaming.counts import Counts
from clinaudit.dossier.design_effect import widen_intervals
from clinaudit.dossier.stored_audits import patients_repeat
from clinaudit.errors import listing
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_follow_up import FollowedRows, TimeToEvent
from clinaudit.results.pool import PooledFollowUp


def outcome(described: TimeToEvent) -> TimeToEvent:
    """The definition of the outcome, without any figure."""
    return {
        "time": described["time"],
        "event": described["event"],
        "horizon": described["horizon"],
        "unit": described["unit"],
        "competing": described["competing"],
    }


def describe(audits: Sequence[AuditData], total: Counts, seed: int) -> PooledFollowUp:
    """The outcome in the first site's column names, and its risk at all sites."""
    at_sites = [audit["time_to_event"] for audit in audits]
    cells = total.cells(["truth"], seed)
    risk = cells.proportion(cells["truth"] == 1)
    if any(map(patients_repeat, audits)):
        widen_intervals(risk, [x["risk"] for x in at_sites])
    competing = list(dict.fromkeys(code for x in at_sites for code in x["competing"]))
    return {**outcome(at_sites[0]), "competing": competing, "risk": risk}


def followed_rows(audits: Sequence[AuditData]) -> FollowedRows:
    """The real rows by how their follow-up ended; nothing for a plain outcome."""
    if "time_to_event" not in audits[0]:
        return {}
    cohorts = [audit["cohort"] for audit in audits]
    return {
        "cases": sum(x["cases"] for x in cohorts),
        "non_cases": sum(x["non_cases"] for x in cohorts),
        "censored": sum(x["censored"] for x in cohorts),
        "followed": sum(x["followed"] for x in cohorts),
        "competing": sum(x["competing"] for x in cohorts),
    }


def check_weights(audit: AuditData) -> None:
    """A site's weights stand for all its rows. Others would change its share of the pool."""
    rows, weights = audit["counts"]["rows"], audit["counts"]["weights"]["rows"]
    total, audited = sum(weight for weight, _ in weights), audit["cohort"]["audited"]
    if len(weights) != len(rows) or not abs(total - audited) < 1e-3:
        raise ValueError("its weights do not add up")


def cautions(sites: Mapping[str, AuditData], groupings: Collection[str]) -> Iterator[str]:
    """Where the sites' outcomes may not mean the same, or a site's group has no weight."""
    without = [name for name, audit in sites.items() if not audit["time_to_event"]["competing"]]
    if 0 < len(without) < len(sites):
        yield (
            f"No competing event was declared at {listing(without)}, unlike the other sites. If "
            "such events were recorded there as censoring, the risk there is too high."
        )
    for site, audit in sites.items() if len(sites) > 1 else ():
        weights = audit["counts"]["weights"]["groups"]
        lost = [
            f"{name}: {value}"
            for name in groupings
            for value, sums in weights[name].items()
            if not any(weight for weight, _ in sums)
        ]
        if lost:
            yield (
                f"{site}: nobody in {listing(lost)} was followed to the horizon, so the pooled "
                "estimates for them rest on the other sites."
            )
