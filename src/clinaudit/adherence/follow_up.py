"""Describes how an audit's patients were followed, when the outcome is a time to an event."""

from __future__ import annotations

import math
from collections.abc import Iterator

from clinaudit._typing import Mask
from clinaudit.adherence.streaming.coding import Totals
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.follow_up import FollowUp
from clinaudit.errors import option, quoted
from clinaudit.results.audit import AuditData
from clinaudit.results.audit_follow_up import AuditedFollowUp, FollowedRows
from clinaudit.stats import Estimate, make_estimate
from clinaudit.stats.censoring import sum_variance
from clinaudit.stats.intervals import Z
from clinaudit.text import side


def followed_rows(rows: Rows) -> FollowedRows:
    """How many of the rows had each fate by the horizon."""
    assert rows.competing is not None
    non_cases, competing = int((rows.truth == 0).sum()), int(rows.competing.sum())
    return {
        "cases": int((rows.truth == 1).sum()),
        "non_cases": non_cases,
        "censored": int((~rows.known).sum()),
        "followed": non_cases - competing,
        "competing": competing,
    }


def describe_follow_up(follow_up: FollowUp, rows: Rows, totals: Totals) -> AuditedFollowUp:
    """The outcome's definition, its risk, and what shows whether the weights can be trusted."""
    censoring = rows.censoring
    assert censoring is not None

    def imbalance(flagged: Mask) -> Estimate:
        parts = censoring.pseudo_values(flagged) - flagged
        gap = float(parts.mean())
        half = Z * math.sqrt(sum_variance(parts - gap, rows.patients)) / len(parts)
        return make_estimate(gap, gap - half, gap + half, n=len(parts))

    return {
        **follow_up.describe(),
        "risk": censoring.share(rows.truth == 1, rows.patients),
        "later_events": totals["later_events"],
        "worth": round(censoring.worth(rows.patients)),
        "imbalance": {name: imbalance(x == 1) for name, x in rows.predictions.items()},
    }


def reversed_risks(figures: AuditData) -> Iterator[str]:
    """Survival libraries predict survival, so that is often what is given as a risk."""
    for name, model in figures["models"].items() if "time_to_event" in figures else ():
        if "calibration" in model and side(model["performance"]["roc_auc"], 0.5) < 0:
            yield (
                f"{quoted(name)} is higher for those without the event. If it is the probability "
                f"of survival, give 1 minus it in {option('risks')}."
            )
