"""Limits fixed before an analysis, and the verdict on each."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from clinaudit.documents import Document
from clinaudit.dossier.key_paths import Match, find, is_estimate
from clinaudit.errors import InputError, listing, quoted
from clinaudit.files import StrPath, sha256
from clinaudit.findings.withheld import UNKNOWN
from clinaudit.metrics import all_metrics
from clinaudit.results import SEVERITIES, Finding, Result
from clinaudit.results.base import Severity
from clinaudit.results.criteria import (
    CriteriaFile,
    CriterionVerdict,
    JudgedEstimate,
    Verdict,
    Verdicts,
)
from clinaudit.stats import Estimate, undefined
from clinaudit.stats.effective_size import design_effect, wilson_size

# Every estimate under one of these keys lies between -1 and 1, unless its metric says otherwise.
_BOUNDED = {
    *("performance", "relative", "similarity", "versus_protocol", "auc", "auc_frame", "brier"),
    *("caught_difference", "stays_alerted_difference"),
}
# Lets 0.1 + 0.2 meet a limit of 0.3.
_ROUNDING = 1e-12

AnyResult = TypeVar("AnyResult", bound=Result)


def _as_limit(value: object) -> float:
    text = "" if value is None else str(value).strip()
    try:
        limit = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        limit = math.nan
    if not math.isfinite(limit):
        raise ValueError(f"{quoted(text)} is not a limit. Write a number such as 0.9 or 90%.")
    return limit


Limit = Annotated[float | None, BeforeValidator(_as_limit)]


class StrictModel(BaseModel):
    """Part of a YAML file, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Criterion(StrictModel):
    """Limits on the figures that a key names, or a severity that no finding may reach."""

    name: str | None = None
    figure: str = Field("", min_length=1, max_length=500)
    no_finding: Literal["high", "medium"] | None = None
    at_least: Limit = None
    at_most: Limit = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.no_finding:
            if self.model_fields_set - {"name", "no_finding"}:
                raise ValueError("'no_finding' is a criterion of its own; start another with '-'.")
            return self
        if not self.figure:
            raise ValueError("a criterion needs 'figure' or 'no_finding'.")
        if self.at_least is None and self.at_most is None:
            raise ValueError("a criterion needs 'at_least', 'at_most' or both.")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("'at_least' is above 'at_most', so nothing could meet it.")
        return self


class _CriteriaDocument(StrictModel):
    format: Literal[1] = 1
    name: str | None = None
    criteria: list[Criterion] = Field(min_length=1)


@dataclass(frozen=True)
class Criteria:
    """Limits on figures, as `load_criteria` reads them. Give them to `judge`."""

    name: str | None
    source: str
    sha256: str
    limits: Sequence[tuple[str, Criterion]]

    @classmethod
    def _listed_in(cls, document: Document, limits: list[Criterion], name: str | None) -> Self:
        placed = [(document.place("criteria", i), limit) for i, limit in enumerate(limits)]
        return cls(name, Path(document.source).name, sha256(document.source), placed)


def load_criteria(path: StrPath) -> Criteria:
    """Read a criteria file. Do so before the analysis, so that a fault in it shows at once.

    Parameters
    ----------
    path : path
        A YAML file with `format: 1` and a list `criteria`. Each entry has `figure` (a key of
        `results.json` such as `models.*.relative.accuracy`, where `*` is every name),
        `at_least`, `at_most` or both, and optionally a `name`. An entry `no_finding: high` (or
        `medium`) instead requires that there be no finding of that severity or worse.

    Returns
    -------
    Criteria
        The limits and the file's SHA-256, to give to `judge`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "gate.yaml")
    ...     _ = path.write_text("{name: Gate, criteria: [{no_finding: high}]}")
    ...     criteria = load_criteria(path)
    >>> criteria.name, criteria.source
    ('Gate', 'gate.yaml')
    """
    document = Document.read(path)
    content = document.validate(_CriteriaDocument)
    return Criteria._listed_in(document, content.criteria, content.name)


def judge(result: AnyResult, criteria: Criteria | StrPath) -> AnyResult:
    """Hold a result to limits that were fixed beforehand.

    A criterion is *met* when the whole 95% interval lies within its limits, *not met* when
    the whole interval lies outside them, and otherwise *inconclusive*. An undefined figure is
    inconclusive. A count has no interval and is judged as it stands.

    An inconclusive proportion has `needed`: the denominator at which Wilson's interval
    would just clear the limit, were the share to stay as it is.

    Parameters
    ----------
    result : Result
        The result of any analysis.
    criteria : Criteria or path
        What `load_criteria` returned, or the file that it would read.

    Returns
    -------
    Result
        A copy with each verdict in `result["criteria"]["items"]`. `result["criteria"]["met"]` is
        true only if every criterion is met.

    Raises
    ------
    InputError
        If a criterion's key matches no figure.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from clinaudit import audit
    >>> table = {"ill": [0, 1] * 100, "rule": [0, 1] * 100, "model": [0, 1, 0, 0] * 50}
    >>> result = audit(table, truth="ill", protocol_column="rule", predictions="model")
    >>> limit = "{figure: models.*.performance.sensitivity, at_least: 80%}"
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "criteria.yaml")
    ...     _ = path.write_text(f"criteria: [{limit}]")
    ...     judged = judge(result, path)
    >>> judged["criteria"]["items"][0]["verdict"]
    'not_met'
    """
    criteria = criteria if isinstance(criteria, Criteria) else load_criteria(criteria)
    data = result.to_dict()
    data.pop("criteria", None)
    verdicts = apply_criteria(data, result["findings"], criteria)
    return type(result)({**data, "criteria": verdicts}, result._attachments)


def apply_criteria(
    figures: Mapping[str, object], findings: Sequence[Finding], criteria: Criteria
) -> Verdicts:
    """The verdict on every figure that the criteria name, and on the findings."""
    items: list[CriterionVerdict] = []
    for place, criterion in criteria.limits:
        if criterion.no_finding:
            items.append(_judge_findings(findings, criterion.no_finding, criterion.name))
        else:
            matches = find(figures, criterion.figure, place)
            items += (_judge_figure(match, criterion, place) for match in matches)
    files = [CriteriaFile(name=criteria.source, sha256=criteria.sha256)]
    return gather(items, files, criteria.name)


def gather(
    items: list[CriterionVerdict], files: list[CriteriaFile], name: str | None = None
) -> Verdicts:
    """Verdicts together. Only "met" is a pass."""
    met = all(item["verdict"] == "met" for item in items)
    return Verdicts(met=met, name=name, files=files, items=items)


def _judge_findings(
    findings: Sequence[Finding], severity: Severity, name: str | None
) -> CriterionVerdict:
    barred = SEVERITIES[: SEVERITIES.index(severity) + 1]
    n = sum(finding["severity"] in barred for finding in findings)
    estimate = JudgedEstimate(value=n, low=n, high=n, exact=True)
    if not n and any(finding["code"] == UNKNOWN for finding in findings):
        estimate = {**undefined("some findings are not known")}
    return {
        "name": name,
        "figure": "findings",
        "path": ["findings"],
        "for": [],
        "at_least": None,
        "at_most": 0.0,
        "estimate": estimate,
        "verdict": _verdict(estimate, 0, 0),
        "needed": None,
        "no_finding": severity,
    }


def _judge_figure(match: Match, criterion: Criterion, place: str) -> CriterionVerdict:
    path = [*match.path, *([] if match.remainder is None else match.remainder.split("."))]
    estimate = _as_estimate(match, place)
    least, most = _limits(criterion.at_least, criterion.at_most)
    if is_estimate(match.node) and ("k" in estimate or _ends_at_one(path)):
        for limit in (x for x in (least, most) if 1 < abs(x) < math.inf):
            raise InputError(
                f"{place}: {quoted('.'.join(path), 120)} is on a scale that ends at 1, but its "
                f"limit is {limit:g}. For a percentage, write {limit:g}% or {limit / 100:g}."
            )
    verdict = _verdict(estimate, least, most)
    return {
        "name": criterion.name,
        "figure": ".".join(path),
        "path": path,
        "for": list(match.wildcards),
        "at_least": criterion.at_least,
        "at_most": criterion.at_most,
        "estimate": estimate,
        "verdict": verdict,
        "needed": _sample_size(estimate, least, most) if verdict == "inconclusive" else None,
    }


def _ends_at_one(path: list[str]) -> bool:
    unbounded = {metric.path for metric in all_metrics() if max(map(abs, metric.bounds)) > 1}
    return not _BOUNDED.isdisjoint(path) and unbounded.isdisjoint(pairwise(path))


def _as_estimate(match: Match, place: str) -> JudgedEstimate:
    node = match.node
    if match.remainder is not None or node is None:
        node = undefined("not among these results")
    if is_estimate(node):
        return {**node}
    if isinstance(node, int | float) and not isinstance(node, bool):
        return JudgedEstimate(value=node, low=node, high=node, exact=True)
    inside = f" Under it are {listing(node)}." if isinstance(node, dict) else ""
    raise InputError(f"{place}: {quoted('.'.join(match.path), 120)} is not a figure.{inside}")


def judged_on(item: CriterionVerdict, estimate: Estimate) -> CriterionVerdict:
    """The same criterion's verdict on another estimate of its figure."""
    verdict = _verdict(estimate, *_limits(item["at_least"], item["at_most"]))
    return {**item, "estimate": {**estimate}, "verdict": verdict, "needed": None}


def _limits(at_least: float | None, at_most: float | None) -> tuple[float, float]:
    return -math.inf if at_least is None else at_least, math.inf if at_most is None else at_most


def _verdict(estimate: Estimate, least: float, most: float) -> Verdict:
    low, high = estimate["low"], estimate["high"]
    if estimate["value"] is None or low is None or high is None:
        return "inconclusive"
    least, most = least - _ROUNDING, most + _ROUNDING
    if least <= low and high <= most:
        return "met"
    return "not_met" if high < least or low > most else "inconclusive"


def _sample_size(estimate: Estimate, least: float, most: float) -> int | None:
    """The denominator at which a proportion's interval would clear the limits that it crosses."""
    share, low, high = estimate["value"], estimate["low"], estimate["high"]
    if "k" not in estimate or share is None or low is None or high is None:
        return None
    limits = [limit for limit in (least, most) if low <= limit <= high]
    if not least <= share <= most:
        limits = [least if share < least else most]
    if any(abs(share - limit) < _ROUNDING for limit in limits):
        return None
    # The design effect keeps the present allowance for repeated patients.
    size = design_effect(estimate) * max(wilson_size(share, limit) for limit in limits)
    return math.ceil(max(estimate["n"] + 1, size))
