"""Chooses the inputs to watch, from a sample of the rows that they are held against."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.adherence.inputs.preparation import PreparedAudit
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.scan import SAMPLE_ROWS
from clinaudit.cohort.features import ALWAYS_MISSING, choose_features
from clinaudit.cohort.identifiers import header_words
from clinaudit.cohort.profile import profile_columns
from clinaudit.monitoring.calendar import Timeline
from clinaudit.monitoring.inputs import WatchedInput
from clinaudit.results.audit_inputs import ColumnProfile
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.tables import Table, match_column

_CALENDAR_WORDS = {"year", "quarter", "month", "week", "period"}
_EXCLUDED = "excluded on request"


@dataclass(frozen=True)
class InputChoice:
    """The ``watched`` columns, and why each other is not. ``patient`` may have been guessed."""

    watched: list[WatchedInput]
    unwatched: dict[str, str]
    patient: str | None
    cautions: list[str]


def choose_inputs(
    prepared: PreparedAudit,
    timeline: Timeline,
    periods: Sequence[int],
    stored: Mapping[str, ColumnProfile] | None,
) -> InputChoice:
    """The columns that an audit of these ``periods`` would describe, or a ``stored`` one did."""
    spec, table, date = prepared.spec, prepared.table, timeline.calendar.column.name
    read = [name for name in _all_columns(spec, table) if name != date]
    frame, sampled = _sample(table, timeline, periods, [*read, date], spec.options.seed)
    columns = spec.protocol.view(frame[read], spec.source)
    fed = {name for model in spec.models for name in model.inputs}
    chosen = choose_features(
        columns,
        spec.protocol,
        spec.left_out,
        features=spec.options.features,
        labels=spec.classes.names + spec.classes.merged,
        inputs=fed,
    )
    deciding = {*fed, *spec.protocol.columns} - set(chosen.identifiers)
    unwatched = {x: why for x, why in (spec.left_out | chosen.left_out).items() if x != date}
    names = []
    for name in read:
        why = unwatched.get(name)
        if name in deciding and why != _EXCLUDED and frame[name].dtype.kind not in "mM":
            why = None
        elif why in (None, ALWAYS_MISSING) and _follows_calendar(frame[name], sampled):
            why = unwatched[name] = "follows the calendar"
        if why in (None, ALWAYS_MISSING):
            names.append(name)
    if stored is None:
        profiles = profile_columns(columns, names, chosen.patients)
        watched = [WatchedInput.of(name, profiles[name]) for name in names]
    else:
        # A column that was sound in the audit stays watched, however it looks in the sample.
        wanted = [x for x in read if x in names or x not in spec.left_out]
        wanted = [x for x in wanted if unwatched.get(x) != "follows the calendar"]
        profiled = {x: match_column(stored, x) for x in wanted}
        watched = [WatchedInput.of(x, stored[y], stored=True) for x, y in profiled.items() if y]
        unwatched |= dict.fromkeys(names, "is not described in the stored audit")
        gone = [x for x in stored if not match_column([*table.columns, *spec.protocol.derived], x)]
        unwatched |= dict.fromkeys(gone, "is no longer in the table")
    for column in watched:
        unwatched.pop(column.name, None)
    patient = spec.roles.patient or (chosen.repeats.column if chosen.repeats else None)
    cautions = Ranges.of(spec.protocol, columns).cautions(spec.protocol, table.columns)
    return InputChoice(watched, unwatched, patient, list(cautions))


def _all_columns(spec: AuditSpec, table: Table) -> list[str]:
    """Unlike an audit's choice, this one does not turn on the table's length, which grows."""
    wanted = {*spec.columns_to_read(table), *table.readable}
    return [name for name in table.columns if name in wanted]


def _sample(
    table: Table, timeline: Timeline, periods: Sequence[int], columns: list[str], seed: int
) -> tuple[pd.DataFrame, Codes]:
    """Rows of these periods, with each one's period.

    They are drawn by their rank among such rows, which rows of other periods leave as it is.
    """
    sizes = [sum(rows[x] for x in periods) for rows in timeline.by_partition]
    ranks = np.sort(np.random.default_rng(seed).permutation(sum(sizes))[:SAMPLE_ROWS])
    frames, sampled = [], []
    for partition, size in zip(table.partitions(columns), sizes, strict=True):
        here, ranks = ranks[ranks < size], ranks[ranks >= size] - size
        if len(here):
            frame, period = timeline.calendar.dated(partition.read())
            rows = np.flatnonzero(np.isin(period, periods))[here]
            frames.append(frame.iloc[rows])
            sampled.append(period[rows])
        if not len(ranks):
            break
    return pd.concat(frames), np.concatenate(sampled)


def _follows_calendar(column: pd.Series, periods: Codes) -> bool:
    """Whether a column names the period or counts through the periods, and so must change."""
    if header_words(str(column.name)) in _CALENDAR_WORDS:
        return True
    known = column.notna().to_numpy()
    by_period = column[known].groupby(periods[known])
    if by_period.ngroups < 3 or by_period.size().median() < 10:
        return False
    if column.dtype.kind not in "iuf":
        return column.nunique() == by_period.ngroups and bool((by_period.nunique() == 1).all())
    low, high = by_period.min().to_numpy(), by_period.max().to_numpy()
    return bool((low[1:] > high[:-1]).all())
