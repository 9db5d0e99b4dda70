"""Finds the edits one after another, without the outcomes of the patients who confirm them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.amending.additions import dividers, nominate_additions
from clinaudit.amending.cohort import AmendCohort, Decided
from clinaudit.amending.document import UnwritableError
from clinaudit.amending.draft import Draft
from clinaudit.amending.edits import Addition, Edit
from clinaudit.amending.merit import Nominee, Scales
from clinaudit.amending.moves import nominate_moves
from clinaudit.errors import InputError
from clinaudit.rules.checking.analysis import check_protocol
from clinaudit.rules.checking.search import OutOfStepsError
from clinaudit.rules.evaluation.decisions import CONFLICT

MOST_EDITS = 3
_MOST_APPLIED = 20
# Each edit that goes forward makes the others harder to confirm, so a weak one stays behind.
_PROMISING = 0.025


@dataclass(frozen=True)
class Step:
    """An edit, with the protocol and every row's decision before and after it."""

    edit: Edit
    old: Draft
    new: Draft
    before: Decided
    after: Decided

    def rebased(self, cohort: AmendCohort, draft: Draft, before: Decided) -> Step | None:
        """The edit on a draft that lacks an earlier one, if it changes the same rows alike."""
        if draft is self.old:
            return self
        edit = self.edit
        if isinstance(edit, Addition) and edit.scope.rule is not None:
            position = draft.open_rules[self.old.open_rules.index(edit.scope.rule)]
            edit = replace(edit, scope=replace(edit.scope, rule=position))
        step = _applied(cohort, draft, before, edit)
        same = step is not None and np.array_equal(step._changes(), self._changes())
        return step if step and same and check_protocol(step.new.rules).passed else None

    def _changes(self) -> Codes:
        rows = np.flatnonzero(self.before.decision != self.after.decision)
        return np.array([rows, self.before.decision[rows], self.after.decision[rows]])


@dataclass(frozen=True)
class Search:
    """The ``steps`` build on each other. A better edit may have been ``held_back`` by `keep`."""

    steps: list[Step]
    tried: int
    held_back: bool
    features: list[str]


def search(
    cohort: AmendCohort, draft: Draft, barred: Collection[str], keep: float, guide: str | None
) -> Search:
    """Take the edit of highest merit, and look again, until none promises a gain."""
    decided, features = cohort.decide(draft.rules), dividers(cohort, draft.rules, barred)
    protected, chances = np.isin(decided.rule, list(draft.closed)), _chances(cohort, guide)
    # A standard error to spare, or an edit at the limit would fail it in every other cohort.
    caught = cohort.lost(cohort.finding)
    allowed = np.maximum((1 - keep) * caught - np.sqrt(caught * keep * (1 - keep)), 0)
    steps: list[Step] = []
    tried, held_back = 0, False
    while len(steps) < MOST_EDITS:
        room = allowed - cohort.lost(cohort.finding, decided.decision)
        scales = Scales(cohort, decided, protected, chances, room)
        nominees = [
            *nominate_moves(draft, scales, barred),
            *nominate_additions(draft, scales, features, barred),
        ]
        step, merit = _best(draft, scales, nominees)
        tried, held_back = tried + scales.tried, held_back or scales.held_back > merit
        if step is None:
            break
        steps.append(step)
        draft, decided = step.new, step.after
    return Search(steps, tried, bool(held_back), list(features))


def choose_guide(cohort: AmendCohort, trained_on: Collection[str]) -> str | None:
    """The model that does best, if it beats the protocol. One that knows the outcomes cannot."""
    rows = cohort.rows.take(cohort.finding)

    def score(name: str | None) -> float:
        decisions = rows.protocol if name is None else rows.predictions[name]
        return float(cohort.worth.net_right(rows.truth, decisions).sum())

    return max([None, *(x for x in rows.predictions if x not in trained_on)], key=score)


def _chances(cohort: AmendCohort, model: str | None) -> Floats | None:
    """A model's chance of each class: its risks where it has them, and else its decisions."""
    if model is None:
        return None
    rows = cohort.rows
    certain = np.eye(len(cohort.worth.lost))[rows.predictions[model]]
    chances = rows.probabilities.get(model, certain)
    if model in rows.risks:
        chances = np.column_stack([1 - rows.risks[model], rows.risks[model]])
    return np.where(np.isnan(chances), certain, chances)


def _best(draft: Draft, scales: Scales, nominees: Iterable[Nominee]) -> tuple[Step | None, float]:
    """Apply the nominees in turn, until none promises more than the best has given."""
    cohort, best, highest = scales.cohort, None, 0.0
    for nominee in sorted(nominees, key=lambda x: -x.merit)[:_MOST_APPLIED]:
        if nominee.merit <= highest:
            break
        step = _applied(cohort, draft, scales.before, nominee.edit)
        if step is None or (step.after.decision != step.before.decision)[scales.protected].any():
            continue
        merit = scales.merit(step.edit, cohort.finding, step.after.take(cohort.finding))
        if (
            merit > highest
            and cohort.p_value(cohort.finding, step.before.decision, step.after.decision)
            <= _PROMISING
            and check_protocol(step.new.rules).passed
        ):
            best, highest = step, merit
    return best, highest


def _applied(cohort: AmendCohort, draft: Draft, before: Decided, edit: Edit) -> Step | None:
    """The edit as the file then reads; None if it cannot be written, or reaches too far."""
    try:
        new = edit.apply(draft)
        after = cohort.decide(new.rules)
    except (UnwritableError, OutOfStepsError, InputError):
        # The last is a limit of protocol files, such as the length of a condition.
        return None
    overrules = ((after.decision != before.decision) & (before.decision >= 0)).any()
    if (after.rule == CONFLICT).any() or (overrules and edit.kind == "new_rule"):
        return None
    return Step(edit, draft, new, before, after)
