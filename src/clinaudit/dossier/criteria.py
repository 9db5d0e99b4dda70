"""Limits fixed before an analysis, and the verdict on each."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from clinaudit.documents import Document
from clinaudit.dossier.keys import Match, find, is_estimate
from clinaudit.errors import InputError, listing, quoted
from clinaudit.files import StrPath, sha256
from clinaudit.results import Json, Result
from clinaudit.stats import make_estimate, undefined

MET, NOT_MET, INCONCLUSIVE = "met", "not_met", "inconclusive"

# Every estimate under one of these keys lies between -1 and 1.
_BOUNDED = {"performance", "relative", "similarity", "versus_protocol", "auc", "auc_frame", "brier"}
# Lets 0.1 + 0.2 meet a limit of 0.3.
_ROUNDING = 1e-12

AnyResult = TypeVar("AnyResult", bound=Result)


def _as_limit(value: Any) -> float:
    text = "" if value is None else str(value).strip()
    try:
        limit = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        limit = math.nan
    if not math.isfinite(limit):
        raise ValueError(f"{quoted(text)} is not a limit. Write a number such as 0.9 or 90%.")
    return limit


Limit = Annotated[float | None, BeforeValidator(_as_limit)]


class Criterion(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str | None = None
    figure: str = Field(min_length=1, max_length=500)
    at_least: Limit = None
    at_most: Limit = None

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("a criterion needs 'at_least', 'at_most' or both.")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("'at_least' is above 'at_most', so nothing could meet it.")
        return self


class _CriteriaFile(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    format: Literal[1] = 1
    name: str | None = None
    criteria: list[Criterion] = Field(min_length=1)


@dataclass(frozen=True)
class Criteria:
    """Limits on figures, as :func:`load_criteria` reads them. Give them to :func:`judge`."""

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

    The file is YAML with ``format: 1`` and a list ``criteria``. Each entry has ``figure`` (a
    key of ``results.json`` such as ``models.*.relative.accuracy``, where ``*`` is every name),
    ``at_least``, ``at_most`` or both, and optionally a ``name``.
    """
    document = Document.read(path)
    content = document.validate(_CriteriaFile)
    return Criteria._listed_in(document, content.criteria, content.name)


def judge(result: AnyResult, criteria: Criteria | StrPath) -> AnyResult:
    """A copy of ``result`` with a verdict on each criterion under ``result["criteria"]``.

    A criterion is *met* when the whole 95% interval lies within its limits, *not met* when
    the whole interval lies outside them, and otherwise *inconclusive*. An undefined figure is
    inconclusive. A count has no interval and is judged as it stands.
    ``result["criteria"]["met"]`` is true only if every criterion is met.

    An inconclusive proportion has ``needed``: the denominator at which Wilson's interval
    would just clear the limit, were the share to stay as it is.

    Raises :class:`InputError` if a key matches no figure.
    """
    criteria = criteria if isinstance(criteria, Criteria) else load_criteria(criteria)
    data = result.to_dict()
    data.pop("criteria", None)
    return type(result)({**data, "criteria": verdicts(data, criteria)}, result._attachments)


def verdicts(data: Mapping[str, Any], criteria: Criteria) -> Json:
    items = [
        _item(match, criterion, place)
        for place, criterion in criteria.limits
        for match in find(data, criterion.figure, place)
    ]
    return {
        "met": all(item["verdict"] == MET for item in items),
        "name": criteria.name,
        "files": [{"name": criteria.source, "sha256": criteria.sha256}],
        "items": items,
    }


def _item(match: Match, criterion: Criterion, place: str) -> Json:
    path = [*match.path, *([] if match.rest is None else match.rest.split("."))]
    estimate = _estimate(match, place)
    least = -math.inf if criterion.at_least is None else criterion.at_least
    most = math.inf if criterion.at_most is None else criterion.at_most
    if is_estimate(match.node) and ("k" in estimate or _BOUNDED.intersection(path)):
        _check_scale((least, most), path, place)
    verdict = _verdict(estimate, least, most)
    return {
        "name": criterion.name,
        "figure": ".".join(path),
        "path": path,
        "for": list(match.wild),
        "at_least": criterion.at_least,
        "at_most": criterion.at_most,
        "estimate": estimate,
        "verdict": verdict,
        "needed": _needed(estimate, least, most) if verdict == INCONCLUSIVE else None,
    }


def _estimate(match: Match, place: str) -> Json:
    node = match.node
    if match.rest is not None or node is None:
        return dict(undefined("not among these results"))
    if is_estimate(node):
        return dict(node)
    if type(node) in (int, float):
        return {**make_estimate(node, node, node), "exact": True}
    inside = f" Under it are {listing(node)}." if isinstance(node, dict) else ""
    raise InputError(f"{place}: {quoted('.'.join(match.path), 120)} is not a figure.{inside}")


def _check_scale(limits: tuple[float, float], path: list[str], place: str) -> None:
    for limit in limits:
        if math.isfinite(limit) and abs(limit) > 1:
            raise InputError(
                f"{place}: {quoted('.'.join(path), 120)} is on a scale that ends at 1, but its "
                f"limit is {limit:g}. For a percentage, write {limit:g}% or {limit / 100:g}."
            )


def _verdict(estimate: Json, least: float, most: float) -> str:
    low, high = estimate["low"], estimate["high"]
    if estimate["value"] is None or low is None or high is None:
        return INCONCLUSIVE
    least, most = least - _ROUNDING, most + _ROUNDING
    if least <= low and high <= most:
        return MET
    return NOT_MET if high < least or low > most else INCONCLUSIVE


def _needed(estimate: Json, least: float, most: float) -> int | None:
    """An end of Wilson's interval reaches ``limit`` when n = z² limit (1 - limit) / (share -
    limit)². Scaling from the present interval keeps any allowance for repeated patients."""
    share = estimate["value"]
    if "k" not in estimate or share is None or estimate["low"] is None:
        return None
    limits = [limit for limit in (least, most) if estimate["low"] <= limit <= estimate["high"]]
    if not least <= share <= most:
        limits = [least if share < least else most]
    if any(abs(share - limit) < _ROUNDING for limit in limits):
        return None

    def size(end: float) -> float:
        return float(end * (1 - end) / (share - end) ** 2)

    present = size(estimate["low"] if share > 0.5 else estimate["high"])
    return max(estimate["n"] + 1, math.ceil(estimate["n"] * max(map(size, limits)) / present))
