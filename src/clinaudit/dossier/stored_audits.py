"""Opens stored audits, and says whether two of them can be set side by side."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
from jinja2 import UndefinedError

from clinaudit._typing import Codes
from clinaudit.cohort.follow_up import UNKNOWN
from clinaudit.errors import InputError, quoted
from clinaudit.files import StrPath, sha256
from clinaudit.results import Result
from clinaudit.results.audit import AuditData, threshold_of
from clinaudit.results.audit_decisions import CountTable
from clinaudit.results.audit_follow_up import horizon_conflict
from clinaudit.tables import label_key

ResultOrPath = Result | StrPath

# The columns of an audit's counts: these three, then one for each model, then the count.
RULE, PROTOCOL, TRUTH, FIRST_MODEL = range(4)

_SIGNS_OF_DAMAGE = LookupError, TypeError, ValueError, AttributeError, OverflowError, UndefinedError


def open_audit(source: ResultOrPath) -> AuditData:
    """The figures of an audit, from its result, its ``results.json`` or its folder."""
    audit: AuditData = (source if isinstance(source, Result) else Result.load(source)).data
    name = "The result" if isinstance(source, Result) else str(source)
    if audit["kind"] != "audit":
        raise InputError(
            f"{name} holds results of kind {quoted(audit['kind'])}; 'audit' is needed here."
        )
    with reporting_damage(name):
        counts = audit["counts"]
        by_column = [[*chain(*groups.values())] for groups in counts["groups"].values()]
        for table in (as_array(rows, counts) for rows in (counts["rows"], *by_column)):
            if "time_to_event" in audit:
                table[table[:, TRUTH] == UNKNOWN, TRUTH] = 0  # The censored have no outcome.
            labels = table[:, PROTOCOL:-1]
            in_range = (labels >= -1) & (labels < len(audit["classes"]))
            complete = table[:, -1].sum() == audit["cohort"]["audited"]
            if not (in_range.all() and (table[:, TRUTH:] >= 0).all() and complete):
                raise ValueError("its counts do not add up")
    return audit


@contextmanager
def reporting_damage(name: object) -> Iterator[None]:
    """Report stored results that lack a part as bad input."""
    try:
        yield
    except InputError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(
            f"{name} is damaged or was edited ({type(error).__name__}: {error}). "
            "Use results.json as clinaudit wrote it."
        ) from error


def results_file(source: StrPath) -> Path:
    """The file itself, or the ``results.json`` in a folder."""
    return Path(source, "results.json") if Path(source).is_dir() else Path(source)


def hashes(sources: Mapping[str, ResultOrPath]) -> dict[str, str]:
    """The SHA-256 of each result's ``results.json``, whether or not it was saved."""
    return {
        name: hashlib.sha256(source.to_json().encode()).hexdigest()
        if isinstance(source, Result)
        else sha256(results_file(source))
        for name, source in sources.items()
    }


def as_array(rows: Sequence[Sequence[int]], counts: CountTable) -> Codes:
    """Some rows of ``counts`` as an array with its columns, even if there are no rows."""
    return np.array(rows, dtype=np.int64).reshape(len(rows), len(counts["columns"]))


def mismatches(first: AuditData, second: AuditData) -> dict[str, str]:
    """How two audits differ in outcome, protocol or labels, each as the end of a sentence."""

    def protocol(audit: AuditData) -> str:
        return f"{quoted(audit['protocol']['name'])} (hash {audit['protocol']['hash'][:12]})"

    def labels(audit: AuditData) -> str:
        positive = (
            "" if audit["positive"] is None else f" with {quoted(audit['positive'])} positive"
        )
        return ", ".join(map(quoted, audit["classes"])) + positive

    differing = {}
    if why := horizon_conflict(first, second):
        differing["outcomes"] = why
    if first["protocol"]["hash"] != second["protocol"]["hash"]:
        differing["protocols"] = f"{protocol(first)} against {protocol(second)}"
    if [*map(label_key, first["classes"])] != [*map(label_key, second["classes"])]:
        differing["labels"] = f"{labels(first)} against {labels(second)}"
    return differing


def threshold_mismatch(first: AuditData, second: AuditData, pairs: Mapping[str, str]) -> str:
    """How the thresholds of these models differ, by their names in each audit; "" if none does."""

    def threshold(audit: AuditData, name: str) -> float:
        return audit["threshold"] if (own := threshold_of(audit, name)) is None else own

    return "; ".join(
        f"{threshold(first, was)} against {threshold(second, name)} for {quoted(name)}"
        for was, name in pairs.items()
        if threshold(first, was) != threshold(second, name)
    )


def same_cohort(first: AuditData, second: AuditData) -> bool:
    """Whether two audits are of the same rows, in the same order."""
    if first["cohort"]["fingerprint"] != second["cohort"]["fingerprint"]:
        return False
    if first["protocol"]["hash"] != second["protocol"]["hash"]:
        return True
    # The fingerprint covers outcomes only, and two tables sorted by outcome can share those.
    surplus = Counter[tuple[int, ...]]()
    for sign, audit in ((1, first), (-1, second)):
        for row in audit["counts"]["rows"]:
            surplus[tuple(row[:FIRST_MODEL])] += sign * row[-1]
    return not any(surplus.values())


def patients_repeat(audit: AuditData) -> bool:
    """Whether some patient has more than one row."""
    return audit["cohort"]["patients"] != audit["cohort"]["audited"]
