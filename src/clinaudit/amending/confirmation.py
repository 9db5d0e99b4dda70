"""Tests the edits on the patients who did not find them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from clinaudit.amending.cohort import AmendCohort
from clinaudit.amending.search import Step
from clinaudit.results.amend import Verdict

# One-sided, as the lower end of a 95% interval is.
LEVEL = 0.025


def confirm(
    cohort: AmendCohort, steps: Sequence[Step], keep: float
) -> Iterator[tuple[Verdict, float]]:
    """Each edit's verdict, and its p-value multiplied by the number of edits (Bonferroni).

    However many the search weighed, only these are ever tried on the confirming patients. An edit
    was chosen with the earlier ones in place, so it falls when one of them does.
    """
    rows, standing = cohort.confirming, True
    allowed = (1 - keep) * cohort.lost(rows) + 1e-9
    for step in steps:
        p = min(len(steps) * cohort.p_value(rows, step.before.decision, step.after.decision), 1.0)
        verdict: Verdict = "confirmed"
        if not standing:
            verdict = "rests_on_unconfirmed"
        elif p > LEVEL:
            verdict = "no_clear_gain"
        elif (cohort.lost(rows, step.after.decision) > allowed).any():
            verdict = "loses_too_many"
        standing = verdict == "confirmed"
        yield verdict, p
