"""Reduces a table, a partition at a time, to counts for each period and group."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.coding import Totals, code_partition
from clinaudit.adherence.streaming.rows import UNKNOWN, Rows
from clinaudit.adherence.streaming.scan import model_totals
from clinaudit.cohort.groups import check_size
from clinaudit.cohort.patients import identifier_hashes
from clinaudit.errors import InputError, option
from clinaudit.metrics import Decisions
from clinaudit.monitoring.calendar import Timeline
from clinaudit.monitoring.inputs import MAIN_PARTS, WatchedInput
from clinaudit.parallel import map_tasks
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.disclosure import MIN_PATIENTS
from clinaudit.tables import Partition, Table, label_key

# Patients are hashed into buckets. How the buckets differ shows how alike a patient's rows are.
BUCKETS = 256
RISK_ROWS = 20_000  # about so many rows of a period are kept with their risks
RANGE_ROWS = 2_000  # and so many with their measurements
MAX_COUNTS = 600_000  # periods × groups × what is counted in each

# A model's rows are counted in these cells; -1 stands for no decision.
_truth, _protocol, _prediction = np.indices((3, 3, 3)).reshape(3, -1) - 1
CELLS = Decisions(np.where(_truth < 0, UNKNOWN, _truth), _protocol, _prediction, 2, 1)
N_CELLS = len(_truth)

_FEW_LABELS, _ROWS_TO_NAME = 20, 20
_LIKE_A_DATE = re.compile(r"\d{4}|\d[-/. ]\w+[-/. ]\d")

# The whole table, or a grouping's name with the `label_key` of one of its groups.
Scope: TypeAlias = tuple[str, str] | None
# Rows by label and bucket of patients; None where the labels are too many to be categories.
Labels: TypeAlias = Counter[tuple[str, int]] | None


def cell_of(truth: Codes, protocol: Codes, prediction: Codes) -> Codes:
    """The position in `CELLS` of each row."""
    return 9 * np.maximum(truth, -1) + 3 * protocol + prediction + 13


@dataclass(frozen=True)
class Layout:
    """What each column of a tally counts: the models' cells, then the parts of the inputs.

    A group's tally stops after the main parts.
    """

    models: list[str]
    inputs: list[WatchedInput]

    @cached_property
    def parts(self) -> dict[tuple[str, str], int]:
        """The column of each input's each part."""
        main = [(x.name, part) for x in self.inputs for part in MAIN_PARTS]
        details = [(x.name, part) for x in self.inputs for part in x.details]
        return {key: i for i, key in enumerate(main + details, N_CELLS * len(self.models))}

    def width(self, *, grouped: bool) -> int:
        """The number of columns, for a group or for the whole table."""
        parts = len(MAIN_PARTS) * len(self.inputs) if grouped else len(self.parts)
        return N_CELLS * len(self.models) + parts

    def cells(self, model: str | None, chosen: Mask) -> Codes:
        """The columns of some of a model's cells. Any model will do for the protocol's figures."""
        return np.flatnonzero(chosen) + N_CELLS * (self.models.index(model) if model else 0)


@dataclass
class Tallies:
    """``counts`` holds, by scope and period, an array of buckets × the layout's columns.

    ``names`` spells each group. ``unusual`` counts, by input and period, the categories that the
    reference lacks. ``risks`` holds a sample of each period's rows that have an outcome, and
    ``measurements`` one of all its rows, indexed by patient.
    """

    counts: dict[Scope, dict[int, Codes]] = field(default_factory=dict)
    names: dict[Scope, str] = field(default_factory=dict)
    unusual: dict[tuple[str, int], Labels] = field(default_factory=dict)
    risks: dict[int, Rows] = field(default_factory=dict)
    measurements: dict[int, pd.DataFrame] = field(default_factory=dict)
    totals: Totals = field(default_factory=Totals)

    def add(self, other: Tallies) -> None:
        """Take in the tallies of a later partition."""
        for scope, periods in other.counts.items():
            ours = self.counts.setdefault(scope, {})
            for period, counts in periods.items():
                ours[period] = ours[period] + counts if period in ours else counts
        self.names = other.names | self.names
        for key, labels in other.unusual.items():
            known = self.unusual.get(key, Counter())
            self.unusual[key] = None if known is None or labels is None else _if_few(known + labels)
        for period, rows in other.risks.items():
            self.risks[period] = self.risks[period] + rows if period in self.risks else rows
        for period, frame in other.measurements.items():
            self.measurements[period] = pd.concat([self.measurements.get(period), frame])
        self.totals += other.totals

    def new_categories(self, column: str, period: int, buckets: int) -> list[str]:
        """Those that are safe to print: a few, each of many rows and patients, none like a date."""
        rows, patients = Counter[str](), Counter[str]()
        for (label, _), n in (self.unusual.get((column, period)) or Counter()).items():
            rows[label] += n
            patients[label] += 1
        least = min(buckets, MIN_PATIENTS)
        common = [x for x, n in rows.items() if n >= _ROWS_TO_NAME and patients[x] >= least]
        return sorted(
            (x for x in common if not _LIKE_A_DATE.search(x)), key=lambda x: (-rows[x], x)
        )


@dataclass(frozen=True)
class Plan:
    """Everything that a worker needs besides its rows."""

    spec: AuditSpec
    timeline: Timeline
    layout: Layout
    patient: str | None

    @property
    def buckets(self) -> int:
        """The number of rows in each array of counts."""
        return 1 if self.patient is None else BUCKETS


def tally_table(plan: Plan, table: Table, *, jobs: int, scheduler: str | None) -> Tallies:
    """Stream the table, here or on workers, and add up what its partitions show."""
    spec = plan.spec
    watched = {x.name for x in plan.layout.inputs} | {plan.timeline.calendar.column.name}
    needed = {*watched, spec.roles.truth, spec.roles.protocol, plan.patient, *spec.protocol.columns}
    grouped = [part.feature for grouping in spec.groupings for part in grouping.parts]
    needed.update(spec.protocol.columns_behind(grouped), *(x.columns for x in spec.models))
    partitions, tallies = table.partitions([x for x in table.columns if x in needed]), Tallies()
    for part in map_tasks(partial(_tally, plan), partitions, jobs=jobs, scheduler=scheduler):
        tallies.add(part)
        for name, groups in Counter(scope[0] for scope in tallies.counts if scope).items():
            check_size(name, groups)
        _check_room(plan, len(tallies.counts))
    return tallies


def _check_room(plan: Plan, scopes: int) -> None:
    size = scopes * len(plan.timeline.rows) * plan.layout.width(grouped=True)
    if size > MAX_COUNTS:
        raise InputError(
            f"These groups, inputs and periods need {size:,} counts, and the limit is "
            f"{MAX_COUNTS:,}. Use fewer {option('groups')} or {option('features')}, or longer "
            "periods."
        )


def _tally(plan: Plan, partition: Partition) -> Tallies:
    frame, periods = plan.timeline.calendar.dated(partition.read())
    if frame.empty:
        return Tallies()
    dated = Partition(partition.start, len(frame), lambda: frame)
    coded = code_partition(plan.spec, dated, keep_incomplete=True)
    rows, layout = coded.rows, plan.layout
    tallies = Tallies(totals=coded.totals + model_totals(plan.spec, coded))
    when, distinct = pd.factorize(periods)
    patients = _patients(plan, frame, coded.positions, rows)
    buckets = 0 if patients is None else (patients % np.uint64(BUCKETS)).astype(np.intp)
    tables: dict[str | None, tuple[Codes, list[str]]] = {None: (np.zeros(1, np.intp), [""])}
    tables |= {x.name: x.split(coded.columns) for x in plan.spec.groupings}
    _check_room(plan, sum(len(names) for _, names in tables.values()))
    counters = {
        name: _Counter(
            (group * len(distinct) + when) * plan.buckets + buckets,
            (len(names), len(distinct), plan.buckets, layout.width(grouped=name is not None)),
        )
        for name, (group, names) in tables.items()
    }
    for position, predictions in enumerate(rows.predictions.values()):
        cells = cell_of(rows.truth, rows.protocol, predictions)
        for counter in counters.values():
            counter.count_cells(cells, N_CELLS * position)
    for column in layout.inputs:
        parts, labels = column.parts(coded.columns)
        places = {x: layout.parts.get((column.name, x)) for x in parts}
        for counter in counters.values():
            counter.count({y: parts[x] for x, y in places.items() if y is not None})
        if labels is not None and len(labels):
            among = np.broadcast_to(buckets, len(frame))[parts["unusual"]]
            unusual = pd.DataFrame({"label": labels, "bucket": among})
            for period, some in unusual.groupby(periods[parts["unusual"]]):
                found = Counter(zip(map(str, some["label"]), some["bucket"], strict=True))
                tallies.unusual[column.name, int(str(period))] = _if_few(found)
    for name, (_, names) in tables.items():
        for value, counts in zip(names, counters[name].counts, strict=True):
            scope = None if name is None else (name, label_key(value) or "")
            filled = {int(x): y for x, y in zip(distinct, counts, strict=True) if y.any()}
            tallies.add(Tallies({scope: filled}, {scope: value}))
    sizes = np.array([plan.timeline.rows[x] for x in distinct.tolist()])
    ranks = _draws(coded.positions, plan.spec.options.seed) * sizes[when]
    tallies.risks = dict(_risk_samples(rows, patients, periods, ranks < RISK_ROWS))
    chosen = np.flatnonzero(ranks < RANGE_ROWS)
    who = (coded.positions if patients is None else patients)[chosen]
    measured = _measurements(layout, coded.columns, chosen).set_axis(who.astype(np.uint64))
    tallies.measurements = {int(str(x)): y for x, y in measured.groupby(periods[chosen])}
    return tallies


class _Counter:
    """Counts rows into an array of groups × periods × buckets × columns, by their ``keys``."""

    def __init__(self, keys: Codes, shape: tuple[int, int, int, int]) -> None:
        self.counts = np.zeros(shape, np.int32)
        self._keys, self._flat = keys, self.counts.reshape(-1, shape[-1])

    def count_cells(self, cells: Codes, first: int) -> None:
        counts = np.bincount(self._keys * N_CELLS + cells, minlength=len(self._flat) * N_CELLS)
        self._flat[:, first : first + N_CELLS] = counts.reshape(-1, N_CELLS)

    def count(self, parts: dict[int, Mask]) -> None:
        """One pass counts the combinations of several parts, while those are fewer than rows."""
        columns = [x for x in parts if x < self._flat.shape[1]]
        step = int(np.clip(np.log2(len(self._keys) / len(self._flat)) - 2, 1, 12))
        for some in (columns[i : i + step] for i in range(0, len(columns), step)):
            bits, combination = len(some), np.zeros(len(self._keys), np.uint16)
            for bit, column in enumerate(some):
                combination += parts[column] * np.uint16(1 << bit)
            counts = np.bincount((self._keys << bits) + combination, None, len(self._flat) << bits)
            holds = np.arange(1 << bits)[:, None] >> np.arange(bits) & 1
            self._flat[:, some] = counts.reshape(-1, 1 << bits) @ holds


def _patients(plan: Plan, frame: pd.DataFrame, positions: Codes, rows: Rows) -> Codes | None:
    if plan.patient is None:
        return None
    column = frame[plan.patient]
    # A later month's first blank turns whole numbers into floats, which must hash alike.
    if column.dtype.kind in "iuf":
        return identifier_hashes(column.astype(float), positions)[0]
    return identifier_hashes(column, positions)[0] if rows.patients is None else rows.patients


def _if_few(labels: Counter[tuple[str, int]]) -> Labels:
    return labels if len({label for label, _ in labels}) <= _FEW_LABELS else None


def _draws(positions: Codes, seed: int) -> Floats:
    """A uniform number for each row, which is the same however the table is partitioned."""
    return pd.util.hash_array(positions.astype(np.uint64) + np.uint64(seed << 31)) / 2.0**64


def _measurements(layout: Layout, columns: Columns, chosen: Codes) -> pd.DataFrame:
    values = {x.name: x.numbers(columns)[chosen] for x in layout.inputs if x.regions}
    return pd.DataFrame(values, range(len(chosen)))


def _risk_samples(
    rows: Rows, patients: Codes | None, periods: Codes, drawn: Mask
) -> Iterator[tuple[int, Rows]]:
    if not rows.risks:
        return
    rows = Rows(rows.truth, rows.protocol, rows.rule, {}, rows.risks, patients)
    drawn = drawn & rows.known
    for period in pd.unique(periods).tolist():
        yield period, rows.take(np.flatnonzero(drawn & (periods == period)))
