"""The shares that are watched, each with the least change that matters and its part of the risk.

The list follows from the arguments and the reference alone, so later rows cannot move a limit.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from clinaudit._typing import Codes, Mask
from clinaudit.adherence.streaming.rows import UNKNOWN
from clinaudit.metrics.registry import count_metrics
from clinaudit.monitoring.inputs import CATEGORY, WatchedInput
from clinaudit.monitoring.tallies import CELLS, Layout, Scope
from clinaudit.results.monitor import Direction

Family = Literal["inputs", "decisions", "outcomes"]

# How the chance of a false flag is divided. What is left goes to the check of the reference.
_BUDGET = {"inputs": 0.25, "decisions": 0.15, "outcomes": 0.4, "groups": 0.15}
REFERENCE_BUDGET = 1 - sum(_BUDGET.values())

_UP: tuple[Direction, ...] = ("up",)
_DOWN: tuple[Direction, ...] = ("down",)
_BOTH = _UP + _DOWN


@dataclass(frozen=True)
class Watch:
    """How a figure is watched. A change must reach both the ``points`` and the ``odds`` ratio."""

    code: str
    directions: tuple[Direction, ...]
    points: float
    odds: float
    weight: float = 1
    by_group: bool = False


_INPUT = "input_changed"
WATCHES = {
    "missing": Watch(_INPUT, _BOTH, 0.05, 1.5, by_group=True),
    "unusual": Watch(_INPUT, _UP, 0.15, 2, by_group=True),
    "text": Watch(_INPUT, _UP, 0.01, 2),
    "far": Watch(_INPUT, _UP, 0.01, 2),
    "low": Watch(_INPUT, _UP, 0.1, 2),
    "high": Watch(_INPUT, _UP, 0.1, 2),
    "below_median": Watch(_INPUT, _UP, 0.15, 1.5),
    "above_median": Watch(_INPUT, _UP, 0.15, 1.5),
    "middle": Watch(_INPUT, _UP, 0.2, 1.5),
    "new_category": Watch(_INPUT, _UP, 0.02, 2, by_group=True),
    "category": Watch(_INPUT, _BOTH, 0.1, 1.5),
    "no_prediction": Watch("predictions_missing", _UP, 0.01, 1.5, by_group=True),
    "protocol.coverage": Watch("coverage_changed", _BOTH, 0.02, 1.3),
    "protocol.flagged": Watch("flag_rate_changed", _BOTH, 0.002, 1.3),
    "flagged": Watch("flag_rate_changed", _BOTH, 0.002, 1.3, by_group=True),
    "cleared": Watch("disagreement_rose", _UP, 0.01, 1.3, by_group=True),
    "disagreement": Watch("disagreement_rose", _UP, 0.002, 1.3, by_group=True),
    "outcome_rate": Watch("outcome_rate_changed", _BOTH, 0.002, 1.3),
    "relative.sensitivity": Watch("misses_cases", _DOWN, 0.01, 1.25, weight=8, by_group=True),
    "performance.sensitivity": Watch("misses_cases", _DOWN, 0.01, 1.25, weight=3, by_group=True),
    "relative.specificity": Watch("more_false_alarms", _DOWN, 0.002, 1.25),
    "performance.specificity": Watch("more_false_alarms", _DOWN, 0.002, 1.25, by_group=True),
    "performance.precision": Watch("more_false_alarms", _DOWN, 0.01, 1.3),
}


@dataclass(frozen=True)
class Series:
    """A share: the tally's columns that are ``counted``, and those that they are ``among``.

    ``budget`` is the part of the chance of a false flag that each of its directions has.
    """

    figure: str
    family: Family
    counted: Codes
    among: Codes
    reason: str
    subject: dict[str, str] = field(default_factory=dict)
    bounds: Sequence[float] = ()
    category: str | None = None
    scope: Scope = None
    budget: float = 0

    @property
    def watch(self) -> Watch:
        """How it is watched."""
        return WATCHES[self.figure]

    def counts(self, tally: Codes) -> Codes:
        """From a tally of (..., buckets, columns), hits and sizes as (..., 2, buckets)."""
        columns, weights = self._weights
        return weights @ tally.take(columns, axis=-1).swapaxes(-1, -2)

    @cached_property
    def _weights(self) -> tuple[Codes, Codes]:
        columns = np.array(sorted({*self.counted.tolist(), *self.among.tolist()}))
        rows = [(columns[:, None] == x).any(axis=1) for x in (self.counted, self.among)]
        return columns, np.array(rows, np.int64)

    def describe(self) -> dict[str, object]:
        """The keys of the JSON's `Watched`, but for the reference."""
        described = {"code": self.watch.code, "subject": self.subject, "figure": self.figure}
        extras = {"bounds": list(self.bounds) or None, "category": self.category}
        return described | {key: x for key, x in extras.items() if x is not None}


def all_shares(layout: Layout) -> list[Series]:
    """Every share of the whole table that is shown or watched: inputs first, and outcomes last."""
    shares = [x for column in layout.inputs for x in _of_input(layout, column)]
    shares += [x for model in (None, *layout.models) for x in _of_decisions(layout, model)]
    return sorted(shares, key=lambda x: list(_BUDGET).index(x.family))


def watched_series(shares: Sequence[Series], groups: dict[Scope, str]) -> list[Series]:
    """The shares that are watched, in all and in these groups, with the budget divided."""
    whole = [x for x in shares if x.figure in WATCHES]
    pools = {family: [x for x in whole if x.family == family] for family in _BUDGET}
    pools["groups"] = [
        replace(x, scope=scope, subject=x.subject | {"group": scope[0], "value": value})
        for x in whole
        for scope, value in groups.items()
        if scope and x.watch.by_group
    ]
    totals = {
        name: sum(x.watch.weight * len(x.watch.directions) for x in pool)
        for name, pool in pools.items()
    }
    return [
        replace(x, budget=_BUDGET[name] * x.watch.weight / totals[name])
        for name, pool in pools.items()
        for x in pool
    ]


def _of_input(layout: Layout, column: WatchedInput) -> Iterator[Series]:
    def share(figure: str, part: str, *among: str) -> Series:
        counted, *others = (layout.parts[column.name, x] for x in (part, *among))
        bounds = column.regions[part].bounds if part in column.regions else ()
        subject, reason = {"feature": column.name}, "it is blank in every row"
        return Series(
            figure, "inputs", np.array([counted]), np.array(others), reason, subject, bounds
        )

    yield share("missing", "missing", "missing", "known")
    if column.has_unusual:
        yield share("new_category" if column.categories else "unusual", "unusual", "known")
    for part in column.details:
        if part.startswith(CATEGORY):
            yield replace(share("category", part, "known"), category=part.removeprefix(CATEGORY))
        else:
            yield share(part, part, "known")


def _of_decisions(layout: Layout, model: str | None) -> Iterator[Series]:
    d = CELLS
    known, predicted, decided = d.truth != UNKNOWN, d.prediction >= 0, d.protocol >= 0

    def share(figure: str, family: Family, counted: Mask, among: Mask, reason: str) -> Series:
        columns = (layout.cells(model, x) for x in (counted & among, among))
        return Series(figure, family, next(columns), next(columns), reason, subject)

    subject = {} if model is None else {"model": model}
    if model is None:
        yield share("protocol.coverage", "decisions", decided, d.everyone, "there are no rows")
        yield share("protocol.flagged", "decisions", d.protocol == 1, d.everyone, "no rows")
        yield share("outcome_rate", "outcomes", d.case, known, "no outcome is known")
        return
    differ = d.prediction != d.protocol
    yield share("no_prediction", "decisions", ~predicted, d.everyone, "there are no rows")
    yield share("flagged", "decisions", d.flagged, predicted, "there is no prediction")
    yield share("cleared", "decisions", differ, predicted & (d.protocol == 1), "no flag to clear")
    yield share("disagreement", "decisions", differ, predicted & decided, "no row has both")
    for metric in count_metrics():
        if masks := metric.masks(d):
            among = masks[1] & known & predicted
            yield share(".".join(metric.path), "outcomes", masks[0], among, metric.reason)
