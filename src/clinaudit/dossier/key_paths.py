"""Finds figures in results by dotted keys, in which names may hold dots and ``*`` is any name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

from clinaudit.errors import InputError, quoted, suggestion
from clinaudit.stats import Estimate

KeyPath = tuple[str, ...]

# The fields that tell the entries of a list apart, as in ``alphas.alpha=1.5``.
_NAMING_FIELDS = ("name", "alpha", "leaves", "first", "second")
# A monitor's latest period is null until one can be judged. A key under it is early, not wrong.
_AWAITED = (("latest",), None)


@dataclass(frozen=True)
class Match:
    """Where a key led, and the names that its wildcards stood for.

    ``remainder`` is the part of the key that was not found, or None if all of it was.
    """

    node: object
    remainder: str | None
    path: KeyPath = ()
    wildcards: KeyPath = ()


def is_estimate(node: object) -> TypeGuard[Estimate]:
    """Whether an entry of the results is a value with its interval."""
    return isinstance(node, dict) and {"value", "low", "high"} <= node.keys()


def lookup(node: object, path: Sequence[str]) -> object:
    """The entry at the end of a path, or None if there is none."""
    for step in path:
        node = node.get(step) if isinstance(node, Mapping) else None
    return node


def estimate_at(node: object, path: Sequence[str]) -> Estimate | None:
    """The estimate at the end of a path, or None if there is none."""
    return entry if is_estimate(entry := lookup(node, path)) else None


def find(data: object, key: str, place: str) -> list[Match]:
    """Every branch that ``key`` names. ``place`` opens the error messages.

    A branch that a wildcard reaches, but that lacks the figure, is returned too, so that it
    cannot pass unseen.
    """
    matches = list(_walk(Match(data, key), place))
    if any(match.remainder is None or (match.path, match.node) == _AWAITED for match in matches):
        return matches
    deepest = max(matches, key=lambda match: len(match.path))
    where = quoted(".".join(deepest.path), 120) if deepest.path else "the results"
    step, names = str(deepest.remainder).partition(".")[0], list(_children(deepest.node))
    problem = f"nothing under {where}."
    if names:
        problem = f"no {quoted(step)} under {where}. {suggestion(step, names)}"
    raise InputError(f"{place}: {quoted(key, 120)} matches no figure: there is {problem}")


def _walk(match: Match, place: str) -> Iterator[Match]:
    children, in_list = _children(match.node), isinstance(match.node, list)
    if match.remainder is None:
        yield match
    elif match.remainder.partition(".")[0] == "*" and children:
        for name, child in children.items():
            label = ", ".join(text.replace("=", " ", 1) for text in _selectors(child) * in_list)
            step = _descend(match, "*", name, child)
            yield from _walk(replace(step, wildcards=(*match.wildcards, label or name)), place)
    else:
        # A name may hold dots, so the key can start with that of more than one child.
        parses = [
            list(_walk(_descend(match, spelling, name, child), place))
            for name, child in children.items()
            for spelling in [name, *_selectors(child) * in_list]
            if f"{match.remainder}.".startswith(f"{spelling}.")
        ]
        complete = [ends for ends in parses if any(end.remainder is None for end in ends)]
        if len(complete) > 1:
            raise InputError(
                f"{place}: {quoted(match.remainder)} fits more than one figure. Use a position or "
                "a wildcard, or rename one of them."
            )
        yield from max(complete or parses, key=lambda ends: len(ends[0].path), default=[match])


def _descend(match: Match, spelling: str, name: str, child: object) -> Match:
    remainder = None if match.remainder == spelling else str(match.remainder)[len(spelling) + 1 :]
    return Match(child, remainder, (*match.path, name), match.wildcards)


def _children(node: object) -> dict[str, object]:
    if isinstance(node, list):
        return {str(position): child for position, child in enumerate(node)}
    return node if isinstance(node, dict) else {}


def _selectors(entry: object) -> list[str]:
    children = _children(entry)
    fields = {key: children[key] for key in _NAMING_FIELDS if key in children}
    return [f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in fields.items()]
