"""Describes how an audit's patients were followed, when the outcome is a time to an event."""

from __future__ import annotations

import math

from clinaudit._typing import Mask
from clinaudit.adherence.streaming.coding import Totals
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.follow_up import FollowUp
from clinaudit.results.audit_follow_up import AuditedFollowUp, FollowedRows
from clinaudit.stats import Estimate, make_estimate
from clinaudit.stats.censoring import sum_variance
from clinaudit.stats.intervals import Z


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
