"""Looks for signs that an audit's plain outcome is really a time to an event."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from clinaudit._typing import Floats, Mask
from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.adherence.streaming.scan import Sample
from clinaudit.cohort.identifiers import header_words
from clinaudit.errors import InputError
from clinaudit.results.audit_inputs import AuditInputs, EarlyEnds
from clinaudit.tables import open_table
from clinaudit.tables.durations import SECONDS
from clinaudit.tables.times import time_column

_FEWEST = 5  # of each outcome
_UNITS = r"(?: ?(?:in )?(?:times?|duration|days?|weeks?|months?|years?|yrs?|mos?|[dmy]))"
_FOLLOW_UP = re.compile(
    rf"{_UNITS}* ?(?:of |to )?(?:last )?(?:follow(?:ed)? ?(?:up)?|fup?|surv(?:ival|ived)?|rfs|dfs"
    rf"|pfs|efs|dss|os|tte|contact|censor\w*|at risk|person|len ?fol|(?:overall|\w+ free) survival)"
    rf"{_UNITS}*"
)
_TIME = re.compile(rf"(?:n |obs ?|s|event ?)?{_UNITS}+(?: ?to ?\w+| event)?|t")
# A column that is only called a time must also be this many standard errors shorter for cases.
_CLEARLY = 3.0
# The names of dates. A discharge is left out, since it ends the time at risk of many outcomes.
_END = re.compile(r"follow ?up|\bl?fup?\b|last (?:seen|contact|visit|known|alive)|censor|\bexit")
_START = re.compile(r"index|baseline|start|entry|enrol|randomi|diagnos|\bdx\b|surgery|predict|admi")


def censoring_signs(spec: AuditSpec, sample: Sample) -> AuditInputs:
    """From the sample's numbers and dates that neither the protocol nor a model reads."""
    frame, is_case = sample.frame, sample.rows.truth == 1
    plain = spec.follow_up is None and spec.classes.positive is not None
    if frame is None or not plain or min(np.bincount(is_case, None, 2)) < _FEWEST:
        return {"follow_up": None}
    deciding = [*spec.protocol.columns, *(x for model in spec.models for x in model.columns)]
    deciding += [spec.roles.truth, spec.roles.protocol or "", spec.roles.patient or ""]
    numbers = frame.select_dtypes("number").drop(columns=deciding, errors="ignore")
    spans = dict(_spans(frame))
    numbers = numbers.assign(**spans)
    signs: AuditInputs = {"follow_up": _ends_at_horizon(numbers, is_case)}
    times = [x for x in sorted(numbers) if x in spans or _is_time(x)]
    found = (_early_ends(x, numbers[x], is_case) for x in times)
    if ends := max(filter(None, found), key=lambda x: x["cases_shorter"], default=None):
        signs["early_ends"] = ends
    if (signs["follow_up"] or ends) and (event := _event_column(numbers, is_case)):
        signs["event_column"] = event
    return signs


def _spans(frame: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    """The days between dates that are named as the start and the end of follow-up.

    Each goes by ``START,END``, as the option takes it.
    """
    if not (ends := dict(_dates(frame, _END))):
        return
    for start, started in _dates(frame.drop(columns=list(ends)), _START):
        for end, ended in ends.items():
            yield f"{start},{end}", (ended - started) / SECONDS["day"]


def _dates(frame: pd.DataFrame, named: re.Pattern[str]) -> Iterator[tuple[str, Floats]]:
    for name in (x for x in sorted(frame) if named.search(header_words(x))):
        with suppress(InputError):
            table = open_table(frame[[name]])
            if frame[name].dtype.kind != "m" and (column := time_column(table, name)).dates:
                yield name, column.read(frame[name])


def _ends_at_horizon(numbers: pd.DataFrame, is_case: Mask) -> str | None:
    """A column that behaves as follow-up does when the truth is an event by a horizon.

    Every case's follow-up then ends by the horizon, and every non-case's reaches it.
    """
    cases, others = numbers[is_case], numbers[~is_case]
    # The cases' times are not all 0, which tells a time from an indicator of survival.
    timed = (cases.min() >= 0) & (cases.max() > 0) & (cases.min() < others.min())
    timed &= cases.max() <= others.min()
    return min(timed.index[timed.fillna(False)], default=None)


def _is_time(name: str) -> bool:
    return any(pattern.fullmatch(header_words(name)) for pattern in (_FOLLOW_UP, _TIME))


def _early_ends(name: str, column: pd.Series, is_case: Mask) -> EarlyEnds | None:
    """The non-cases whose follow-up ended while events were still coming."""
    times = column.to_numpy(float, na_value=np.nan)
    known = ~np.isnan(times)
    cases, others = times[known & is_case], times[known & ~is_case]
    if min(len(cases), len(others)) < _FEWEST or known.mean() < 0.9:
        return None
    # Neither a flag nor a probability of survival is a time.
    if times[known].min() < 0 or times[known].max() <= 1:
        return None
    shorter = _shorter(cases, others) > _CLEARLY
    early = int((others < np.quantile(cases, 0.9)).sum())
    if not (early and (shorter or _FOLLOW_UP.fullmatch(header_words(name)))):
        return None
    return {"column": name, "early": early, "non_cases": len(others), "cases_shorter": shorter}


def _shorter(first: Floats, second: Floats) -> float:
    """Mann and Whitney's z for the first values being the smaller."""
    ordered, m, n = np.sort(first), len(first), len(second)
    below = sum(np.searchsorted(ordered, second, side).sum() for side in ("left", "right")) / 2
    return float((below - m * n / 2) / np.sqrt(m * n * (m + n + 1) / 12))


def _event_column(numbers: pd.DataFrame, is_case: Mask) -> str | None:
    """A column of codes that is 1 for every case, and mostly is not for the others."""
    ones = (numbers == 1).fillna(False)
    fits = ones[is_case].all() & (ones[~is_case].mean() < 0.5)
    return min((x for x in fits.index[fits] if numbers[x].nunique() <= _FEWEST), default=None)
