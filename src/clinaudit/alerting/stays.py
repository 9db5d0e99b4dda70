"""Turns a bucket's rows into a timeline, and a row of facts for each stay."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.alerting.dealing import FIRST_ROWS, SCORES, Bucket, Seen
from clinaudit.alerting.observations import last_known
from clinaudit.alerting.placing import SLACK, Moments, moments
from clinaudit.alerting.specification import AlertsSpec
from clinaudit.alerting.timeline import Timeline
from clinaudit.errors import InputError, quoted
from clinaudit.rules.evaluation.decisions import MISSING_VALUES
from clinaudit.tables.codebook import ATTRIBUTE, Codebook

EVENTS = ("events", "")


@dataclass(frozen=True)
class Followed:
    """Some stays. ``risks`` holds each model's, in the rows of the ``timeline``.

    ``stays`` has a row for each of the timeline's stays, indexed by its hash, and ``protocol`` is
    the protocol's `Timeline.tally`. One that is not ``listed`` in the scores has only an event.
    """

    stays: pd.DataFrame
    protocol: pd.DataFrame
    timeline: Timeline
    risks: list[Floats]
    seen: Seen


def follow_stays(spec: AlertsSpec, codebook: Codebook, pieces: list[Bucket]) -> Followed | None:
    """Order a bucket's rows, drop those from the event on, and let the protocol decide the rest."""
    keys = dict.fromkeys(key for piece in pieces for key in piece)
    bucket = {key: pd.concat([piece[key] for piece in pieces if key in piece]) for key in keys}
    listed = bucket[SCORES]["stay"].unique()
    index = pd.Index(np.union1d(listed, bucket[EVENTS]["stay"]))
    if index.empty:
        return None
    scores, when = _in_order(bucket[SCORES], index)
    _refuse_repeats(spec, scores, when)
    event = bucket[EVENTS].set_index("stay")["time"].reindex(index).to_numpy()
    stays = pd.DataFrame({"event": event, "listed": index.isin(listed)}, index)
    lead = event[when.real.astype(np.intp)] - when.imag
    reach = spec.clock.window * (1 + SLACK)
    late = (lead <= 0) & (lead >= -reach)
    for position, model in enumerate(spec.models):
        flagged = when[late & (scores[f"risk {position}"].to_numpy() >= model.threshold)]
        stays[f"late {position}"] = np.isin(np.arange(len(index)), flagged.real)

    at_risk = ~(lead <= 0)
    scores, when, lead = scores[at_risk], when[at_risk], lead[at_risk]
    stay, in_window = when.real.astype(np.int32), np.flatnonzero(lead <= reach)
    wake = _wake(when, spec.clock.snooze)
    timeline = Timeline(len(index), stay, wake, in_window, lead[in_window])
    seen = Seen()
    if spec.beside is None:
        decision = scores["decision"].to_numpy()
    else:
        features = _carried(spec, bucket, stays, when, seen).set_axis(scores.index)
        features.attrs[ATTRIBUTE] = codebook
        decision, seen.ranges = spec.protocol.decide(features, spec.source)
    flagged = spec.protocol.flags(decision)
    risks = [scores[f"risk {position}"].to_numpy() for position in range(len(spec.models))]

    def count(rows: Codes | slice) -> Codes:
        return np.bincount(stay[rows], minlength=len(index))

    stays["rows"], stays["scored"] = count(slice(None)), count(in_window) > 0
    stays["first"] = -timeline.highest(-when.imag, slice(None))
    stays["last"] = timeline.highest(when.imag, slice(None))
    stays["abstained"] = count(np.flatnonzero(decision < 0))
    stays["missing values"] = count(np.flatnonzero(decision == MISSING_VALUES))
    warning = in_window[flagged[in_window]]
    warned, first = np.unique(stay[warning], return_index=True)
    stays["rule"] = pd.Series(decision[warning[first]], index[warned], float)
    for position, risk in enumerate(risks):
        stays[f"blank {position}"] = count(np.flatnonzero(np.isnan(risk)))
        stays[f"peak {position}"] = timeline.highest(risk, slice(None))
        stays[f"window peak {position}"] = timeline.highest(risk[in_window], in_window)
    if FIRST_ROWS in bucket:
        stays = stays.join(_first_rows(spec, bucket[FIRST_ROWS], index))
    return Followed(stays, timeline.tally(flagged), timeline, risks, seen)


def _in_order(frame: pd.DataFrame, stays: pd.Index) -> tuple[pd.DataFrame, Moments]:
    """The rows of these stays, by stay and time. Rows of one moment keep the file's order."""
    stay = stays.get_indexer(frame["stay"])
    when = moments(stay, frame["time"].to_numpy())
    order = np.argsort(when, kind="stable")[np.count_nonzero(stay < 0) :]
    return frame.take(order), when[order]


def _refuse_repeats(spec: AlertsSpec, scores: pd.DataFrame, when: Moments) -> None:
    repeats = np.flatnonzero(when[1:] == when[:-1])
    if len(repeats):
        first = repeats[scores.index[repeats].argmin()]
        time = spec.placing.time
        raise InputError(
            f"{spec.source}, rows {scores.index[first]} and {scores.index[first + 1]}: one "
            f"encounter has two scores at one time. Keep one row for each "
            f"{quoted(spec.placing.encounter)} and {quoted(time.name)}."
            + " If the clocks went back then, write the times with their offset from UTC."
            * (time.dates and not time.zoned)
        )


def _wake(when: Moments, snooze: float) -> Codes | None:
    if not snooze:
        return None
    wake = np.searchsorted(when, when + 1j * snooze * (1 - SLACK))
    # A snooze too short to change a large time must still move on.
    return np.maximum(wake, np.arange(1, len(when) + 1)).astype(np.int32)


def _carried(
    spec: AlertsSpec, bucket: Bucket, stays: pd.DataFrame, when: Moments, seen: Seen
) -> pd.DataFrame:
    """The protocol's features as they were known at each moment. Marks the stays ``observed``."""
    assert spec.clock.carry is not None
    features, observed = {}, np.zeros(len(stays), bool)
    for (kind, name), frame in bucket.items():
        if kind == "feature":
            frame, taken = _in_order(frame, stays.index)
            values = frame["value"].reset_index(drop=True)
            features[name] = values.reindex(last_known(taken, when, spec.clock.carry)).array
            tied = np.flatnonzero(taken[1:] == taken[:-1])
            differ = values.iloc[tied].to_numpy() != values.iloc[tied + 1].to_numpy()
            seen.counts["tied", "observations"] += int(differ.sum())
            if spec.observed and name in spec.observed.features:
                observed[taken.real.astype(np.intp)] = True
    stays["observed"] = observed
    return pd.DataFrame(features)


def _first_rows(spec: AlertsSpec, rows: pd.DataFrame, stays: pd.Index) -> pd.DataFrame:
    """Each stay's ``patient``, from any row that names one, and its groups at its first score."""
    named = rows[rows["named"]].drop_duplicates(["stay", "patient"])
    if (twice := named.duplicated("stay", keep=False)).any():
        first, second = named.index[named["stay"] == named["stay"][twice].iloc[0]][:2]
        raise InputError(
            f"{spec.source}, rows {first} and {second}: one encounter belongs to two patients. "
            f"Give each stay a value of {quoted(spec.placing.encounter)} that no other has."
        )
    earliest = rows.sort_values("time").drop_duplicates("stay")
    earliest = earliest.reset_index(names="first row").set_index("stay")
    # A stay without a patient is its own. Its hash is inverted, since both may be numbered alike.
    patient = ~stays.to_numpy()
    patient[stays.get_indexer(named["stay"])] = named["patient"]
    first_rows = earliest.drop(columns="time").reindex(stays)
    return first_rows.assign(patient=patient, named=stays.isin(named["stay"]))
