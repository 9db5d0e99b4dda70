"""Tests the edits on the patients who did not find them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from clinaudit.amending.cohort import AmendCohort
from clinaudit.amending.search import Step
from clinaudit.results.amend import Verdict

# One-sided, as the lower end of a 95% interval is.
LEVEL = 0.025


class Tested(NamedTuple):
    """``p`` is multiplied by the number of edits that were tested (Bonferroni)."""

    step: Step
    verdict: Verdict
    p: float


def confirm(cohort: AmendCohort, steps: Sequence[Step], keep: float) -> list[Tested]:
    """The confirmed edits, each on top of those before it, and then the others.

    However many the search weighed, only these meet the confirming patients' outcomes. An edit
    outlives an earlier one that fails only if it still changes the same rows in the same way, so
    what is tested never depends on how another test came out.
    """
    if not steps:
        return []
    rows, tested = cohort.confirming, []
    draft, decided = steps[0].old, steps[0].before
    allowed = (1 - keep) * cohort.lost(rows) + 1e-9
    for found in steps:
        p = len(steps) * cohort.p_value(rows, found.before.decision, found.after.decision)
        step = found.rebased(cohort, draft, decided)
        verdict: Verdict = "confirmed"
        if p > LEVEL:
            verdict = "no_clear_gain"
        elif step is None:
            verdict = "rests_on_unconfirmed"
        elif (cohort.lost(rows, step.after.decision) > allowed).any():
            verdict = "loses_too_many"
        else:
            draft, decided = step.new, step.after
        tested.append(Tested(step or found, verdict, min(p, 1.0)))
    return sorted(tested, key=lambda x: x.verdict != "confirmed")
