"""Pooled results cut down to the proportions that can be shown without a small count."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from clinaudit.dossier import shares
from clinaudit.dossier.shares import FIRST_MODEL, PROTOCOL, TRUTH, Ints, Key, Mask
from clinaudit.dossier.suppression import Figure, to_hide
from clinaudit.errors import InputError, quoted
from clinaudit.results import Json
from clinaudit.stats import undefined

HIDDEN = undefined("hidden")
MAX_CELLS = 3000

_KEPT = ("seed", "inputs", "classes", "positive", "threshold")
_GROUP_FIGURES = (("relative", "accuracy"), ("performance", "accuracy"))


@dataclass(frozen=True)
class _Scope:
    """The whole cohort, a site or a group. Scopes of one ``split`` share out every patient."""

    split: Key
    name: str
    table: Ints


def check_limit(below: int | None) -> None:
    if below is not None and (not isinstance(below, int) or below < 2):
        raise InputError(f"--hide-below takes a whole number from 2 up; got {quoted(below)}.")


def hide(data: Json, below: int) -> Json:
    """Nothing is copied unless it is named here, so a new figure cannot leak by default."""
    scopes = list(_scopes(data))
    table = np.vstack([scope.table for scope in scopes])
    if len(table) > MAX_CELLS:
        raise InputError(
            f"Hiding small counts is limited to {MAX_CELLS:,} cells, and these results have "
            f"{len(table):,}. Use fewer models, groups or sites."
        )
    owner = np.repeat(np.arange(len(scopes)), [len(scope.table) for scope in scopes])
    figures = {
        key: figure
        for index, scope in enumerate(scopes)
        for key, figure in _figures(data, scope, table, owner == index)
    }
    hidden = to_hide(list(figures.values()), table[:, -1], _ties(scopes, table, owner), below)
    shown: Json = {key: data[key] for key in _KEPT}
    shown["protocol"] = {key: data["protocol"][key] for key in ("name", "hash")}
    shown["sites"] = {name: {} for name in data["sites"]}
    for key, hide_it in zip(figures, hidden, strict=True):
        value = shares.at(data, key)
        blank = HIDDEN if isinstance(value, dict) else None
        shares.put(shown, key, blank if hide_it else value)
    for model in shown["models"].values():
        # Even the name of a small group says that someone belongs to it.
        for column, groups in model.get("groups", {}).items():
            model["groups"][column] = {name: g for name, g in groups.items() if g["n"] is not None}
    return {**shown, "hide_below": below}


def withheld(warnings: list[str]) -> list[str]:
    notice = "Warnings about the data may hold counts, and are withheld. Ask for them."
    return [notice] if warnings else []


def _scopes(data: Json) -> Iterator[_Scope]:
    def merged(rows: list[list[int]]) -> Ints:
        table = shares.as_table(rows, data)
        table[:, shares.RULE] = 0
        cells, cell = np.unique(table[:, :-1], axis=0, return_inverse=True)
        return np.column_stack([cells, np.bincount(cell.ravel(), table[:, -1]).astype(np.int64)])

    yield _Scope((), "", merged(data["counts"]["rows"]))
    splits: dict[Key, Json] = {}
    if len(data["sites"]) > 1:
        splits["sites",] = {name: site["counts"]["rows"] for name, site in data["sites"].items()}
    # An intersection adds up to its columns' groups, in a way that the counts do not record.
    for column, groups in data["counts"]["groups"].items():
        if not any(sign in column for sign in "*×"):
            splits["groups", column] = groups
    seen: set[bytes] = set()
    for split, parts in splits.items():
        scopes = [_Scope(split, name, merged(rows)) for name, rows in parts.items()]
        tables = {scope.table.tobytes() for scope in scopes}
        # So does a column that repeats a site or an earlier column's group.
        if not tables & seen:
            seen |= tables
            yield from scopes


def _figures(data: Json, scope: _Scope, table: Ints, inside: Mask) -> Iterator[tuple[Key, Figure]]:
    is_group = scope.split[:1] == ("groups",)
    root = ("sites", scope.name) if scope.split == ("sites",) else ()
    # The whole cohort's figures are given up last.
    worth = 1.0 if scope.split else 1000.0
    protocol, truth = table[:, PROTOCOL], table[:, TRUTH]
    if not is_group:
        yield (*root, "cohort", "audited"), Figure(inside, inside, 20 * worth)
        for key, (hits, among) in shares.protocol_shares(protocol, truth).items():
            yield (*root, "protocol", *key), Figure(hits & inside, among & inside, worth)
    for column, name in enumerate(shares.model_names(data), FIRST_MODEL):
        home = (*root, "models", name, *((*scope.split, scope.name) if is_group else ()))
        if is_group:
            yield (*home, "n"), Figure(inside, inside, 20 * worth)
        found = shares.model_shares(protocol, truth, table[:, column], shares.positive_code(data))
        for rank, (key, (hits, among)) in enumerate(found.items(), 1):
            if key in _GROUP_FIGURES or not is_group:
                yield (*home, *key), Figure(hits & inside, among & inside, 8 * worth / rank)


def _ties(scopes: list[_Scope], table: Ints, owner: Ints) -> Ints:
    """Each cell of the whole cohort equals the sum of that cell over each split."""
    cell = np.unique(table[:, :-1], axis=0, return_inverse=True)[1].ravel()
    same_cell = cell == np.arange(cell.max() + 1)[:, None]
    ties = [np.zeros((0, len(table)), dtype=np.int64)]
    for split in dict.fromkeys(scope.split for scope in scopes[1:]):
        sign = np.array([(scope.split == split) - (not scope.split) for scope in scopes])
        ties.append(same_cell * sign[owner])
    return np.vstack(ties)
