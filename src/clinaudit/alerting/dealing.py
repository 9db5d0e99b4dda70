"""Deals the rows of each partition into buckets, so that a stay's rows meet in any order of file.

A bucket holds all that is known of some stays, and is small enough for memory.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from clinaudit._typing import Floats
from clinaudit.alerting.observations import Observed
from clinaudit.alerting.placing import hashed
from clinaudit.alerting.specification import INDEX_SCALE, AlertsSpec, Scorer
from clinaudit.errors import InputError, option, quoted
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.tables import Partition, to_numbers
from clinaudit.tables.durations import SECONDS

BUCKET_ROWS = 500_000

SCORES, FIRST_ROWS = ("scores", ""), ("first rows", "")
# Frames with the columns `stay` and `time`, indexed by row number. The keys are the two above,
# and ("feature", its name) for the values of each feature that is carried forward.
Bucket = dict[tuple[str, str], pd.DataFrame]


@dataclass
class Seen:
    """What reading showed: counts by what they count and where, and the features' ranges."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    ranges: Ranges | None = None

    def add(self, other: Seen) -> None:
        """Take in what another part showed."""
        self.counts.update(other.counts)
        if other.ranges is not None:
            self.ranges = other.ranges if self.ranges is None else self.ranges + other.ranges


def deal_scores(spec: AlertsSpec, buckets: int, partition: Partition) -> tuple[list[Bucket], Seen]:
    """A partition of the table of scores."""
    rows, places = spec.placing.read(partition.read())
    seen = _seen("scores", partition, places)
    scores = places.copy()
    for position, model in enumerate(spec.models):
        scores[f"risk {position}"] = risk = _risks(rows[model.column], model, spec.source)
        seen.counts["above one", model.name] = int((risk > 1).sum())
    frames = {SCORES: scores}
    if spec.beside is None:
        scores["decision"], seen.ranges = spec.protocol.decide(rows, spec.source)
    else:
        frames |= _features(spec, spec.beside, rows, places)
    if spec.patient or spec.groupings:
        frames[FIRST_ROWS] = _first_rows(spec, rows, places)
    return list(deal(frames, buckets)), seen


def deal_observations(
    spec: AlertsSpec, buckets: int, partition: Partition
) -> tuple[list[Bucket], Seen]:
    """A partition of the table of observations."""
    assert spec.observed is not None
    rows, places = spec.observed.placing.read(partition.read())
    frames = _features(spec, spec.observed, rows, places)
    return list(deal(frames, buckets)), _seen("observations", partition, places)


def deal(frames: Bucket, buckets: int) -> Iterator[Bucket]:
    """The frames' rows by the bucket of their stay, each in their own order."""
    parts = {}
    for key, frame in frames.items():
        bucket = (frame["stay"].to_numpy() % buckets).astype(np.min_scalar_type(buckets))
        ends = np.bincount(bucket, minlength=buckets).cumsum()
        parts[key] = frame.take(np.argsort(bucket, kind="stable")), [0, *ends]
    for number in range(buckets):
        yield {key: x.iloc[ends[number] : ends[number + 1]] for key, (x, ends) in parts.items()}


def times_of_day(times: Floats) -> int:
    """How many dates are not at midnight."""
    return int(np.count_nonzero(times % SECONDS["day"]))


def _seen(table: str, partition: Partition, places: pd.DataFrame) -> Seen:
    counts = {
        ("unplaced", table): partition.n_rows - len(places),
        ("times of day", table): times_of_day(places["time"].to_numpy()),
    }
    return Seen(Counter(counts))


def _features(
    spec: AlertsSpec, observed: Observed, rows: pd.DataFrame, places: pd.DataFrame
) -> Bucket:
    assert spec.protocol.rules is not None
    return {("feature", k): x for k, x in observed.values(spec.protocol.rules, rows, places)}


def _risks(cells: pd.Series, model: Scorer, source: str) -> Floats:
    risk = to_numbers(cells, source)
    if (outside := (risk < 0) | (risk > model.scale)).any():
        first = int(outside.argmax())
        remedy = f"If it stands for no score, name it with {option('missing')}."
        if model.scale < risk[first] <= INDEX_SCALE:
            remedy = f"For scores of 0 to {INDEX_SCALE}, give {option('threshold')} on that scale."
        raise InputError(
            f"{source}, column {quoted(model.column)}, row {cells.index[first]}: "
            f"{risk[first]:g} is not a risk from 0 to {model.scale}. {remedy}"
        )
    return risk


def _first_rows(spec: AlertsSpec, rows: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
    """The earliest row of each stay and patient, with the columns that make groups."""
    frame = places.assign(patient=np.uint64(0), named=False)
    if spec.patient:
        patient, named = hashed(rows[spec.patient])
        frame = frame.assign(patient=patient, named=named)
    first = frame.reset_index(drop=True).groupby(["stay", "patient"], sort=False)["time"].idxmin()
    groups = {f"group {name}": rows[name].array.take(first) for name in spec.group_columns}
    return frame.iloc[first].assign(**groups)
