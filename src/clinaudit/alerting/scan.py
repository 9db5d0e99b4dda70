"""Streams the tables once, and keeps what any threshold can then be tried on."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.alerting import dealing
from clinaudit.alerting.dealing import Bucket, Seen
from clinaudit.alerting.events import Events
from clinaudit.alerting.shelf import Shelf
from clinaudit.alerting.specification import AlertsSpec
from clinaudit.alerting.stays import EVENTS, follow_stays
from clinaudit.alerting.timeline import Scores, Timeline
from clinaudit.errors import InputError, option, quoted
from clinaudit.parallel import map_tasks, progress
from clinaudit.tables import Table
from clinaudit.tables.codebook import Codebook


@dataclass(frozen=True)
class Scan:
    """``stays`` has a row for every encounter, in the order of their hashes.

    So has ``protocol``, its `Timeline.tally`. ``order`` brings the buckets' stays into that order,
    which depends on neither the order of the files nor the number of buckets.
    """

    stays: pd.DataFrame
    protocol: pd.DataFrame
    seen: Seen
    order: Codes
    timelines: Shelf[Timeline]
    risks: Shelf[Floats]

    def tally(self, model: int, threshold: float) -> pd.DataFrame:
        """The `Timeline.tally` of all stays, for a model at a threshold."""
        buckets = zip(self.timelines.get(), self.risks.get(model), strict=True)
        parts = [timeline.tally(risk >= threshold) for timeline, risk in buckets]
        return pd.concat(parts).take(self.order).set_axis(self.stays.index)

    def scores(self, model: int) -> Iterator[Scores]:
        """A model's scores, a bucket at a time."""
        for timeline, risk in zip(self.timelines.get(), self.risks.get(model), strict=True):
            yield Scores(risk, timeline.wake)


@contextmanager
def scanned(
    spec: AlertsSpec,
    scores: Table,
    observations: Table | None,
    events: Events,
    *,
    jobs: int,
    scheduler: str | None,
) -> Iterator[Scan]:
    """Deal the rows into buckets, then follow each bucket's stays. Workers can do both."""
    run = partial(map_tasks, jobs=jobs, scheduler=scheduler, threads=True)
    rows = scores.n_rows + (observations.n_rows if observations else 0)
    buckets = math.ceil(rows / dealing.BUCKET_ROWS)
    seen, stays, protocol = Seen(), [], []
    with closing(Shelf[Timeline]()) as timelines, closing(Shelf[Floats]()) as risks:
        with closing(Shelf[Bucket]()) as dealt:
            for number, piece in enumerate(dealing.deal({EVENTS: events.first}, buckets)):
                dealt.put(piece, number)
            readings = [(dealing.deal_scores, scores.partitions(spec.columns))]
            if observations and spec.observed:
                partitions = observations.partitions(spec.observed.columns)
                readings.append((dealing.deal_observations, partitions))
            for deal, partitions in readings:
                dealings = run(partial(deal, spec, buckets), partitions)
                for pieces, noticed in progress(dealings, "Reading"):
                    seen.add(noticed)
                    for number, piece in enumerate(pieces):
                        dealt.put(piece, number)
            follow = partial(follow_stays, spec, _codebook(spec, scores, observations))
            followed = run(follow, (list(dealt.get(number)) for number in range(buckets)))
            for part in filter(None, progress(followed, "Following the stays", buckets)):
                seen.add(part.seen)
                stays.append(part.stays)
                protocol.append(part.protocol)
                timelines.put(part.timeline)
                for position, risk in enumerate(part.risks):
                    risks.put(risk, position)
        table = pd.concat(stays)
        order = table.index.argsort()
        table = table.take(order)
        _check(spec, table, events, seen)
        tally = pd.concat(protocol).take(order).set_axis(table.index)
        yield Scan(table, tally, seen, order, timelines, risks)


def _codebook(spec: AlertsSpec, scores: Table, observations: Table | None) -> Codebook:
    """The value labels of the features, each from the table that holds it."""
    labels = dict(scores.codebook.value_labels)
    if observations and spec.observed:
        theirs = observations.codebook.value_labels
        for name in spec.observed.features:
            labels.pop(name, None)
            if (column := spec.observed.value or name) in theirs:
                labels[name] = theirs[column]
    return replace(scores.codebook, value_labels=labels)


def _check(spec: AlertsSpec, stays: pd.DataFrame, events: Events, seen: Seen) -> None:
    """Refuse tables that do not belong together, and scores that are not on their scale."""
    stays = stays[stays["listed"]]
    if stays.empty:
        raise InputError(f"{spec.source} has no row with both an encounter and a time.")
    events.check_matched(stays.index, spec.source)
    if spec.observed and not stays["observed"].any():
        raise InputError(
            f"{spec.observed.source} has no value that the protocol reads for any encounter in "
            f"{spec.source}. Check that both tables hold the same kind of identifier in "
            f"{quoted(spec.placing.encounter)}."
        )
    if not stays["rows"].any():
        raise InputError(
            f"Every score in {spec.source} lies at or after its encounter's event in "
            f"{events.source}. Check that both tables count time from the same start, in one unit."
        )
    for position, model in enumerate(spec.models):
        place = f"{spec.source}, column {quoted(model.column)},"
        if stays[f"peak {position}"].isna().all():
            raise InputError(f"{place} is blank in every row before an event. It must hold risks.")
        if model.scale > 1 and not seen.counts["above one", model.name]:
            raise InputError(
                f"{place} holds risks from 0 to 1, so {option('threshold')} must lie between them "
                f"too; got {model.threshold:g}."
            )
