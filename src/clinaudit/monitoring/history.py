"""The counts of a run, by period, beside those of its reference."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clinaudit._typing import Codes
from clinaudit.adherence.streaming.rows import UNKNOWN
from clinaudit.monitoring.control import Baseline, own_effect, share, turned
from clinaudit.monitoring.series import Series
from clinaudit.monitoring.stored_audit import StoredAudit
from clinaudit.monitoring.tallies import CELLS, N_CELLS, Plan, Scope, Tallies
from clinaudit.results.monitor import Outcomes
from clinaudit.rules.evaluation.disclosure import MIN_PATIENTS, RARE
from clinaudit.stats import Estimate, proportion

MIN_GROUP = 30  # rows in the reference, for a group to be watched
OVERDUE_DAYS = 183

_HAS_OUTCOME = Series(
    "with_outcome", "outcomes", np.flatnonzero(CELLS.truth != UNKNOWN), np.arange(N_CELLS), ""
)


def size(tally: Codes) -> int:
    """The number of rows in a tally."""
    return int(tally[:, :N_CELLS].sum())


def is_private(tally: Codes) -> bool:
    """Whether it holds too few rows, or patients, for any figure to be shown."""
    filled = int(tally[:, :N_CELLS].any(axis=1).sum())
    return (size(tally) if len(tally) == 1 else filled) < MIN_PATIENTS


def with_outcome(tally: Codes) -> int:
    """The number of its rows that have an outcome."""
    return int(_HAS_OUTCOME.counts(tally)[0].sum())


def as_estimate(counts: Codes, reason: str = "", effect: float = 1.0) -> Estimate:
    """A share with Wilson's interval, widened where patients repeat."""
    k, n = map(sum, counts.tolist())
    if counts.shape[-1] > 1 and n:
        # A share of 0 or 1 does not show how alike a patient's rows are, so each counts once.
        effect = own_effect(counts) if 0 < k < n else n / int((counts[1] > 0).sum())
    return proportion(k, n, reason, design_effect=effect)


@dataclass(frozen=True)
class History:
    """``stored`` holds the tallies of the ``audit``, if that is the reference.

    A period's outcomes are complete once ``delay`` days have passed and it has ``complete`` times
    the reference's share of them.
    """

    plan: Plan
    tallies: Tallies
    audit: StoredAudit | None
    stored: dict[Scope, Codes]
    complete: float
    delay: float | None

    def pooled(self, scope: Scope, periods: Iterable[int]) -> Codes:
        """The tally of some periods together."""
        counts, plan = self.tallies.counts.get(scope, {}), self.plan
        nothing = np.zeros((plan.buckets, plan.layout.width(grouped=bool(scope))), np.int64)
        return sum((counts[x] for x in periods if x in counts), nothing)

    @cached_property
    def reference(self) -> dict[Scope, Codes]:
        """The reference's tally, in all and for each group that it shares with the table."""
        if self.audit:
            groupings = {x.name for x in self.plan.spec.groupings}
            return {x: y for x, y in self.stored.items() if x is None or x[0] in groupings}
        return {x: self.pooled(x, self.plan.timeline.reference) for x in self.tallies.counts}

    @cached_property
    def names(self) -> dict[Scope, str]:
        """Each group's name, in the order in which they are shown."""
        names: dict[Scope, str] = {}
        stored = self.audit.data["counts"]["groups"] if self.audit else {}
        for grouping in self.plan.spec.groupings:
            scopes = [x for x in self.stored if x and x[0] == grouping.name]
            spelt: dict[Scope, str] = dict(zip(scopes, stored.get(grouping.name, ()), strict=False))
            spelt |= {x: y for x, y in self.tallies.names.items() if x and x[0] == grouping.name}
            order = {name: grouping.order(name) for name in spelt.values()}
            names |= sorted(spelt.items(), key=lambda item: order[item[1]])
        return names

    @cached_property
    def watched_groups(self) -> dict[Scope, str]:
        """The groups that are large enough in the reference. Rare values change as rows come."""
        return {
            scope: name
            for scope, name in self.names.items()
            if scope in self.reference
            and size(self.reference[scope]) >= MIN_GROUP
            and not is_private(self.reference[scope])
            and RARE not in name
        }

    @property
    def inputs_from(self) -> int | None:
        """The period that stands in for a stored audit which does not describe its inputs."""
        lacking = self.audit is not None and self.audit.profile is None
        return self.plan.timeline.monitored[0] if lacking else None

    def base_periods(self, series: Series) -> list[int]:
        """The table's own periods that a share is held against; none if the audit has it."""
        if series.family == "inputs" and self.inputs_from is not None:
            return [self.inputs_from]
        return self.plan.timeline.reference

    def baseline(self, series: Series) -> tuple[Codes, float]:
        """A share's counts in the reference, and the least design effect to allow for."""
        if periods := self.base_periods(series):
            counts = self.counts(series, periods)
            return counts.sum(axis=0), own_effect(counts)
        assert self.audit is not None
        if series.figure == "no_prediction":
            # The audit does not say which groups these rows were in.
            return self.audit.without_prediction, self.audit.effect
        return series.counts(self.reference[series.scope]), self.audit.effect

    def counts(self, series: Series, periods: Iterable[int]) -> Codes:
        """A share's counts as periods × 2 × buckets."""
        stack = self._stacks.get(series.scope)
        if stack is None:
            stack = np.zeros_like(self._stacks[None])
        return series.counts(stack)[[self._places[x] for x in periods]]

    @cached_property
    def _places(self) -> dict[int, int]:
        timeline = self.plan.timeline
        return {x: i for i, x in enumerate([*timeline.reference, *timeline.monitored])}

    @cached_property
    def _stacks(self) -> dict[Scope, Codes]:
        return {
            scope: np.array([self.pooled(scope, [x]) for x in self._places], np.int32)
            for scope in self.tallies.counts
        }

    @cached_property
    def shown(self) -> set[int]:
        """The periods with enough patients to be judged."""
        return {x for x in self._places if not is_private(self.pooled(None, [x]))}

    @cached_property
    def expected_outcomes(self) -> Codes:
        """The counts of the share of the reference's rows that have an outcome."""
        return self.audit.with_outcome if self.audit else _HAS_OUTCOME.counts(self.reference[None])

    @cached_property
    def outcomes(self) -> dict[int, Outcomes]:
        """Whether each period's outcomes have arrived."""
        return {period: self._arrival(period) for period in self._places}

    def _arrival(self, period: int) -> Outcomes:
        timeline, counts = self.plan.timeline, _HAS_OUTCOME.counts(self.pooled(None, [period]))
        expected = self.expected_outcomes
        if not (counts[1].any() and (counts[0].any() or expected[0].any())):
            return "none"
        waited = timeline.reached - timeline.calendar.end(period) - (self.delay or 0)
        lacking = share(counts) < self.complete * (share(expected) or 1)
        if lacking and 0 < share(expected) < self.complete and counts[0].any():
            # Where many outcomes are never known, a small period may fall short by chance.
            lacking = Baseline(turned(expected)).exceeded(turned(counts), 0.05)
        if lacking and waited > OVERDUE_DAYS:
            return "overdue"
        return "incomplete" if lacking or (self.delay and waited < 0) else "complete"
