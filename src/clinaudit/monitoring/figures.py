"""The figures of each period and of the reference, in all and by group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.adherence.risks.calibration import group_calibration
from clinaudit.adherence.risks.discrimination import roc_auc
from clinaudit.adherence.risks.distribution import Risks
from clinaudit.adherence.streaming.rows import UNKNOWN, Rows
from clinaudit.cohort.profile import inner_quantiles
from clinaudit.metrics.estimates import change_masks
from clinaudit.monitoring.calendar import iso
from clinaudit.monitoring.history import History, as_estimate, is_private, size, with_outcome
from clinaudit.monitoring.series import Series
from clinaudit.monitoring.tallies import CELLS, Scope
from clinaudit.results.monitor import Figures, GroupedFigures, Period, Reference
from clinaudit.rules.evaluation.disclosure import inner_range

# Where the shares of an input that a period shows are kept.
_INPUT_KEYS = {"missing": "missing", "unusual": "unusual", "new_category": "unusual"}
_CHANGES = {
    name: cells & (CELLS.truth != UNKNOWN) & (CELLS.prediction >= 0)
    for name, cells in change_masks(CELLS.protocol, CELLS.truth, CELLS.prediction).items()
}


def period_figures(history: History, shares: Sequence[Series], period: int) -> Period:
    """Figures on outcomes are left out until these are complete, since cases often come first."""
    timeline, outcomes = history.plan.timeline, history.outcomes[period]
    tallies = {scope: history.pooled(scope, [period]) for scope in (None, *history.names)}
    figures = _grouped(history, shares, tallies, outcomes == "complete", 1.0)
    if outcomes == "complete" and period in history.tallies.risks:
        _add_risks(figures, history.tallies.risks[period], history.plan.spec.options.seed)
    if "inputs" in figures and period in history.tallies.measurements:
        _add_ranges(figures, history.tallies.measurements[period])
    return {
        "start": timeline.calendar.name(period),
        "role": "reference" if period in timeline.reference else "monitored",
        "partial": timeline.is_partial(period),
        "outcomes": outcomes,
        **figures,
    }


def reference_figures(history: History, shares: Sequence[Series]) -> Reference:
    """The same figures for the whole reference."""
    timeline, audit, stand_in = history.plan.timeline, history.audit, history.inputs_from
    known = bool(history.expected_outcomes[0].any())
    figures = _grouped(history, shares, history.reference, known, audit.effect if audit else 1.0)
    if audit and "models" in figures:
        lacking = as_estimate(audit.without_prediction, "", audit.effect)
        for model in figures["models"].values():
            model["no_prediction"] = lacking
    if stand_in is not None:
        first = _figures(history, shares, history.pooled(None, [stand_in]), False, 1.0)
        figures["inputs"] = first.get("inputs", {})
    for column in history.plan.layout.inputs:
        if column.regions and column.name in figures.get("inputs", ()):
            figures["inputs"][column.name]["quantiles"] = column.profile["quantiles"]
    last = timeline.last_of_reference
    return {
        "until": None if last is None else iso(timeline.calendar.end(last)),
        "audit": audit.name if audit else None,
        "inputs_from": None if stand_in is None else timeline.calendar.name(stand_in),
        **figures,
    }


def _grouped(
    history: History,
    shares: Sequence[Series],
    tallies: Mapping[Scope, Codes],
    outcomes: bool,
    effect: float,
) -> GroupedFigures:
    groups: dict[str, dict[str, Figures]] = {}
    for scope, name in history.names.items():
        if scope and scope in tallies and size(tallies[scope]):
            figures = _figures(history, shares, tallies[scope], outcomes, effect)
            groups.setdefault(scope[0], {})[name] = figures
    whole = _figures(history, shares, tallies[None], outcomes, effect)
    return {**whole, "groups": {} if is_private(tallies[None]) else groups}


def _figures(
    history: History, shares: Sequence[Series], tally: Codes, outcomes: bool, effect: float
) -> Figures:
    if is_private(tally):
        return {"n": size(tally)}
    figures: dict[str, Any] = {"n": size(tally), "with_outcome": with_outcome(tally), "inputs": {}}
    for series in shares:
        path = series.figure.split(".")
        if series.family == "inputs":
            if series.figure not in _INPUT_KEYS:
                continue
            path = ["inputs", series.subject["feature"], _INPUT_KEYS[series.figure]]
        elif series.family == "outcomes" and not outcomes:
            continue
        elif series.subject:
            path = ["models", series.subject["model"], *path]
        node = figures
        for key in path[:-1]:
            node = node.setdefault(key, {})
        node[path[-1]] = as_estimate(series.counts(tally), series.reason, effect)
    layout, totals = history.plan.layout, tally.sum(axis=0)
    for model in layout.models if outcomes else ():
        figures["models"][model]["changes"] = {
            name: int(totals[layout.cells(model, cells)].sum()) for name, cells in _CHANGES.items()
        }
    # A stored audit describes no input by group.
    figures["inputs"] = {x: y for x, y in figures["inputs"].items() if y["missing"]["n"]}
    return cast(Figures, figures)


def _add_ranges(figures: Figures, sample: pd.DataFrame) -> None:
    patients = None if sample.index.is_unique else sample.index.to_numpy()
    for name, values in zip(sample.columns, sample.to_numpy().T, strict=True):
        inner = inner_range(values, patients)
        figures["inputs"][name]["quantiles"] = inner_quantiles(values[~np.isnan(values)], inner)


def _add_risks(figures: Figures, rows: Rows, seed: int) -> None:
    for name, model in figures.get("models", {}).items():
        if name in rows.risks:
            some = rows.take(np.flatnonzero(~np.isnan(rows.risks[name])))
            risks = Risks.exact(some.risks[name], some.truth, some.protocol, some.patients, seed)
            model["performance"]["roc_auc"] = roc_auc(risks)
            model["calibration"] = group_calibration(risks)
