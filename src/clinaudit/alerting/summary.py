"""Puts the figures of the cohort, the protocol and each model under their keys."""

from __future__ import annotations

import hashlib

import numpy as np

from clinaudit.alerting import matching
from clinaudit.alerting.events import Events
from clinaudit.alerting.figures import NONE_TO_KEEP, Figures, caught
from clinaudit.alerting.groups import Groups
from clinaudit.alerting.protocol import Protocol
from clinaudit.alerting.scan import Scan
from clinaudit.alerting.specification import AlertsSpec, Scorer
from clinaudit.results.alerts import (
    AlertingModel,
    AlertingProtocol,
    AlertsCohort,
    CurvePoint,
    EventCounts,
    Matched,
)
from clinaudit.results.audit_decisions import AuditedProtocol
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.tables import label_key, name_key


def describe_cohort(scan: Scan, figures: Figures, rows: int) -> AlertsCohort:
    """What became of the rows of the table of scores."""
    unplaced, at_risk = scan.seen.counts["unplaced", "scores"], int(scan.stays["rows"].sum())
    return {
        "rows": rows,
        "unplaced": unplaced,
        "from_event_on": rows - unplaced - at_risk,
        "at_risk": at_risk,
        "stays": int(figures.at_risk.sum()),
        "event_free_stays": int(figures.event_free.sum()),
        "patients": len(np.unique(figures.by.patient[figures.at_risk])),
        "patient_days": None if figures.days is None else float(figures.days.sum()) or None,
    }


def describe_events(scan: Scan, figures: Figures, events: Events) -> EventCounts:
    """How many events could be warned of."""
    stays = scan.stays[scan.stays["event"].notna()]
    return {
        "total": len(events.first),
        "scored": int(figures.scored.sum()),
        "unscored": figures.by.share(~figures.scored, figures.has_event, "there is no event"),
        "why_unscored": {
            "no_rows": int((~stays["listed"]).sum()),
            "before_first_score": int((stays["listed"] & (stays["rows"] == 0)).sum()),
            "after_gap": int(((stays["rows"] > 0) & ~stays["scored"]).sum()),
        },
        "later": events.later,
    }


def describe_protocol(
    spec: AlertsSpec, scan: Scan, figures: Figures, groups: Groups
) -> AlertingProtocol:
    """What the protocol says, and how it did."""
    stays = scan.stays
    return {
        **_definition(spec.protocol),
        "positive": spec.protocol.positive,
        "abstained": int(stays["abstained"].sum()),
        "missing_values": figures.by.share_of_rows(stays["missing values"], stays["rows"]),
        **figures.catch(figures.protocol),
        "burden": figures.burden(figures.protocol),
        "lead_time": figures.lead_time(figures.protocol),
        "groups": groups.of_protocol(figures),
    }


def describe_model(
    model: Scorer, position: int, scan: Scan, figures: Figures, groups: Groups
) -> AlertingModel:
    """A model at its own threshold, at the matched ones and along its curve."""
    stays, tally = scan.stays, scan.tally(position, model.threshold)
    own, curve = figures.point(tally, model.threshold), matching.trade_off(scan, position)
    matched = _matched(scan, position, figures, curve)
    points = {x["threshold"]: x for x in curve}
    for x in filter(None, (own, matched["burden"], matched["catch"], matched["stays"])):
        hits = x["events"]["kept"] + x["events"]["newly_caught"]
        point = CurvePoint(threshold=x["threshold"], alerts=x["burden"]["alerts"], caught=hits)
        points[x["threshold"]] = point
    return {
        "column": model.column,
        **own,
        "flagged_late": int((stays[f"late {position}"] & ~caught(tally)).sum()),
        "missing_risk": figures.by.share_of_rows(stays[f"blank {position}"], stays["rows"]),
        "matched": matched,
        "curve": [points[threshold] for threshold in sorted(points)],
        "groups": groups.of_model(figures, tally),
    }


def _matched(scan: Scan, model: int, figures: Figures, curve: list[CurvePoint]) -> Matched:
    alerts, events = int(figures.protocol["alerts"].sum()), int(figures.warned.sum())
    matched: Matched = {"burden": None, "catch": None, "stays": None, "reasons": {}}
    if not alerts:
        matched["reasons"]["burden"] = "the protocol raises no alert"
    elif (threshold := matching.at_burden(scan, model, curve, alerts)) is None:
        matched["reasons"]["burden"] = "its highest risk alone raises more alerts than the protocol"
    else:
        slope = matching.events_per_alert(curve, alerts)
        matched["burden"] = figures.point(scan.tally(model, threshold), threshold, per_alert=slope)
    if (threshold := matching.at_catch(scan, model, events)) is None:
        too_few = "it has a risk before fewer events than the protocol catches"
        matched["reasons"]["catch"] = too_few if events else NONE_TO_KEEP
    else:
        matched["catch"] = figures.point(scan.tally(model, threshold), threshold)
    alerted = int(np.count_nonzero(figures.protocol["alerts"][figures.event_free]))
    threshold, slope = matching.at_stays(scan, model, alerted)
    if not alerted:
        matched["reasons"]["stays"] = "the protocol alerts no event-free stay"
    elif threshold is None:
        matched["reasons"]["stays"] = "its risks in the event-free stays are tied or blank"
    else:
        matched["stays"] = figures.point(scan.tally(model, threshold), threshold, per_stay=slope)
    return matched


def _definition(protocol: Protocol) -> AuditedProtocol:
    if rules := protocol.rules:
        words = Wording(rules)
        return AuditedProtocol(
            name=rules.name,
            source=rules.source,
            column=None,
            hash=rules.hash,
            definition=rules.to_dict(),
            rules=[{**row} for row in words.rule_rows()],
            notes=list(words.preamble()),
        )
    meaning = [name_key(protocol.column), *sorted(str(label_key(x)) for x in protocol.positive)]
    return AuditedProtocol(
        name=f"Decisions recorded in {protocol.column}",
        source=None,
        column=protocol.column,
        hash=hashlib.sha256(" ".join(meaning).encode()).hexdigest(),
        definition=None,
        rules=[],
        notes=["A blank raises no alert."],
    )
