"""Disclosure control: cuts a pool down to the proportions that give no small count away."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clinaudit._typing import Codes, Mask
from clinaudit.cohort.follow_up import UNKNOWN
from clinaudit.dossier import pool_follow_up, pool_remedies
from clinaudit.dossier.key_paths import KeyPath, is_estimate, lookup
from clinaudit.dossier.stored_audits import FIRST_MODEL, PROTOCOL, RULE, TRUTH, as_array
from clinaudit.dossier.suppression import Proportion, Strata, suppress
from clinaudit.errors import InputError, option, quoted
from clinaudit.findings import derive, withheld
from clinaudit.metrics import Decisions, count_metrics
from clinaudit.results import Json
from clinaudit.results.pool import ExactPool, SuppressedPool
from clinaudit.stats import Estimate, undefined

MAX_CELLS = 3000


@dataclass(frozen=True)
class _Stratum:
    """The whole cohort, a site or a group. Every patient is in one stratum of a ``partition``."""

    partition: KeyPath
    name: str
    table: Codes


def check_limit(below: int | None) -> None:
    """Refuse a ``hide_below`` that would hide nothing."""
    if below is not None and (not isinstance(below, int) or below < 2):
        raise InputError(
            f"{option('hide_below')} takes a whole number from 2 up; got {quoted(below)}."
        )


def hide_small_counts(pooled: ExactPool, below: int) -> SuppressedPool:
    """Keep only proportions whose cells are known, so that no other figure can leak a count."""
    strata = list(_strata(pooled))
    table = np.vstack([stratum.table for stratum in strata])
    if len(table) > MAX_CELLS:
        raise InputError(
            f"Hiding small counts is limited to {MAX_CELLS:,} cells, and these results have "
            f"{len(table):,}. Use fewer models, groups or sites."
        )
    owner = np.repeat(np.arange(len(strata)), [len(stratum.table) for stratum in strata])
    figures = {
        path: figure
        for index, stratum in enumerate(strata)
        for path, figure in _proportions(pooled, stratum, table, owner == index)
        if lookup(pooled, path) is not None  # Stored results may lack a metric.
    }
    partitions = list(dict.fromkeys(stratum.partition for stratum in strata))
    layout = Strata(owner, np.array([partitions.index(stratum.partition) for stratum in strata]))
    margins = _margins(strata, table, owner)
    hidden = suppress(list(figures.values()), table[:, -1], margins, layout, below)
    shown: Json = {"sites": {name: {} for name in pooled["sites"]}}
    for (path, cells), is_hidden in zip(figures.items(), hidden, strict=True):
        figure, parent = lookup(pooled, path), shown
        for step in path[:-1]:
            parent = parent.setdefault(step, {})
        if not is_estimate(figure):
            parent[path[-1]] = None if is_hidden else figure
            continue
        # A group that nobody was followed in has no weights, so its rows are missing from `n`,
        # and the search has not protected what that would give away.
        partial = figure.get("weighted") and figure["n"] != cells.denominator @ table[:, -1]
        parent[path[-1]] = undefined("hidden") if is_hidden or partial else _coarsened(figure)
    for model in shown["models"].values():
        # Even the name of a small group says that someone belongs to it.
        for column, groups in model.get("groups", {}).items():
            model["groups"][column] = {name: g for name, g in groups.items() if g["n"] is not None}
    identity = {"name": pooled["protocol"]["name"], "hash": pooled["protocol"]["hash"]}
    suppressed = SuppressedPool(
        seed=pooled["seed"],
        inputs=pooled["inputs"],
        classes=pooled["classes"],
        positive=pooled["positive"],
        labels=pooled.get("labels", {}),
        threshold=pooled["threshold"],
        protocol=identity | shown["protocol"],
        sites=shown["sites"],
        cohort=shown["cohort"],
        models=shown["models"],
        hide_below=below,
        withheld_findings=withheld.tally(derive(pooled)),
    )
    if "time_to_event" in pooled:
        suppressed["time_to_event"] = pool_follow_up.outcome(pooled["time_to_event"])
    if steps := pool_remedies.steps_of(pooled):
        suppressed["remedy_steps"] = steps
    return suppressed


def _coarsened(estimate: Estimate) -> Estimate:
    """Weights are ratios of counts, which all the digits of a weighted share could give away."""
    value, low, high = estimate["value"], estimate["low"], estimate["high"]
    if not estimate.get("weighted"):
        return estimate
    return estimate | {
        "value": value and round(value, 3),
        "low": low and math.floor(1000 * low) / 1000,
        "high": high and math.ceil(1000 * high) / 1000,
    }


def withhold(warnings: list[str]) -> list[str]:
    """A notice in place of any warnings."""
    notice = "Warnings about the data may hold counts, and are withheld. Ask for them."
    return [notice] if warnings else []


def _strata(pooled: ExactPool) -> Iterator[_Stratum]:
    def without_rules(rows: list[list[int]]) -> Codes:
        table = as_array(rows, pooled["counts"])
        table[:, RULE] = 0
        cells, cell = np.unique(table[:, :-1], axis=0, return_inverse=True)
        return np.column_stack([cells, np.bincount(cell.ravel(), table[:, -1]).astype(np.int64)])

    yield _Stratum((), "", without_rules(pooled["counts"]["rows"]))
    partitions: dict[KeyPath, dict[str, list[list[int]]]] = {}
    if len(sites := pooled["sites"]) > 1:
        partitions["sites",] = {name: site["counts"]["rows"] for name, site in sites.items()}
    # An intersection adds up to its columns' groups, in a way that the counts do not record.
    for column, groups in pooled["counts"]["groups"].items():
        if not any(sign in column for sign in "*×"):
            partitions["groups", column] = groups
    seen: set[bytes] = set()
    for partition, parts in partitions.items():
        strata = [_Stratum(partition, name, without_rules(rows)) for name, rows in parts.items()]
        tables = {stratum.table.tobytes() for stratum in strata}
        # So does a column that repeats a site or an earlier column's group.
        if not tables & seen:
            seen |= tables
            yield from strata


def _proportions(
    pooled: ExactPool, stratum: _Stratum, table: Codes, inside: Mask
) -> Iterator[tuple[KeyPath, Proportion]]:
    """What may be shown of a stratum, whose cells are those of ``table`` that are ``inside``."""
    is_group = stratum.partition[:1] == ("groups",)
    root = ("sites", stratum.name) if stratum.partition == ("sites",) else ()
    # The whole cohort's figures are given up last.
    cost = 1.0 if stratum.partition else 1000.0
    protocol, truth, size = (
        table[:, PROTOCOL],
        table[:, TRUTH],
        Proportion(inside, inside, 20 * cost),
    )
    # The censored count in sizes and in the protocol's coverage, and in nothing else.
    known = inside & (truth != UNKNOWN)
    if not is_group:
        covered, right = inside & (protocol >= 0), inside & (protocol == truth)
        yield (*root, "cohort", "audited"), size
        yield (*root, "protocol", "coverage"), Proportion(covered, inside, cost)
        yield (*root, "protocol", "accuracy"), Proportion(right, covered & known, cost)
    # The most telling first: those of all classes, then those against the truth, then the rest.
    metrics = sorted(
        (m for m in count_metrics() if m.headline and not (is_group and m.by_class)),
        key=lambda m: (m.by_class, not m.paired, m.by_class and m.family == "relative"),
    )
    classes, positive = len(pooled["classes"]), None if pooled["positive"] is None else 1
    for column, name in enumerate(pooled["counts"]["columns"][FIRST_MODEL:-1], FIRST_MODEL):
        model = (*root, "models", name, *((*stratum.partition, stratum.name) if is_group else ()))
        if is_group:
            yield (*model, "n"), size
        decisions = Decisions(truth, protocol, table[:, column], classes, positive)
        for rank, metric in enumerate(metrics, 1):
            if masks := metric.masks(decisions):
                hits, among = masks[0] & known, masks[1] & known
                yield (*model, *metric.path), Proportion(hits, among, 8 * cost / rank)


def _margins(strata: list[_Stratum], table: Codes, owner: Codes) -> Codes:
    """Each cell of the whole cohort equals the sum of that cell over each partition."""
    cell = np.unique(table[:, :-1], axis=0, return_inverse=True)[1].ravel()
    same_cell = cell == np.arange(cell.max() + 1)[:, None]
    margins = [np.zeros((0, len(table)), dtype=np.int64)]
    for partition in dict.fromkeys(stratum.partition for stratum in strata[1:]):
        sign = np.array([(s.partition == partition) - (not s.partition) for s in strata])
        margins.append(same_cell * sign[owner])
    return np.vstack(margins)
