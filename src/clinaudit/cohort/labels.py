"""Matches the labels of the truth, the protocol and the predictions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.errors import InputError, listing, nearest, option, quoted
from clinaudit.tables import label_key, label_text
from clinaudit.tables.values import label_order

MAX_CLASSES = 20

_NEGATIONS = ("no ", "not ", "non-", "non ")
# Grades, stages and abbreviations differ by one character on purpose.
_CODE = re.compile(r".*\d.*|[ivx]+[a-c]?|.{1,2}")


@dataclass(frozen=True)
class Classes:
    """The classes of an analysis. With two, the positive one comes second.

    ``merged`` lists the labels that make up the negative class when one label is set against
    all others.
    """

    names: tuple[str, ...]
    codes: Mapping[str | None, int]
    merged: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    @property
    def positive(self) -> int | None:
        """The position of the positive class; None if there are more than two classes."""
        return 1 if len(self.names) == 2 else None

    def encode(self, labels: pd.Categorical) -> NDArray[np.int8]:
        """Positions in ``names``; -1 where the label is missing."""
        return self.lookup(labels.categories)[labels.codes]

    def lookup(self, labels: Iterable[object]) -> NDArray[np.int8]:
        """The position of each label, followed by -1 so that an index of -1 stays -1."""
        return np.array([*(self.codes[label_key(x)] for x in labels), -1], dtype=np.int8)


def match_labels(
    truth: Iterable[object],
    others: Mapping[str, Iterable[object]],
    positive: object = None,
    *,
    binary: bool = False,
    parameter: str = "positive",
) -> Classes:
    """Settle the classes from the truth's labels and those of ``others``, keyed by their names.

    A label that the truth never uses is an error, unless it is plainly a class that happens
    not to occur. With ``binary``, one label is always set against the others, however many they
    are. ``parameter`` is the caller's name for ``positive``.
    """
    spellings = _spellings(truth)
    if not spellings:
        raise InputError("The truth is blank in every row.")
    if len(spellings) > MAX_CLASSES and not binary:
        raise InputError(
            f"The truth has more than the limit of {MAX_CLASSES} classes: "
            f"{listing(spellings.values())}. Is it the column of outcomes?"
        )
    known, cautions = dict(spellings), [*typo_cautions(spellings.values(), positive)]
    for side, labels in others.items():
        theirs = _spellings(labels)
        if len(known) > 2 and _is_one_against_rest(theirs, label_key(positive), known):
            spellings = theirs | spellings
            continue
        _check_side(side, theirs, known, parameter)
        # The opposite of the positive label stands for all the others, so it does occur.
        occurring = {*known, *(_opposites([label_key(positive)]) if len(known) > 1 else ())}
        if absent := [text for key, text in theirs.items() if key not in occurring]:
            cautions.append(f"{side} gives {listing(absent)}, which never occurs in the truth.")
        spellings = theirs | spellings
    if set(spellings) <= {"0", "1"}:
        words = {"true", "false"} & {text.casefold() for text in spellings.values()}
        spellings = ({"0": "false", "1": "true"} if words else {"0": "0", "1": "1"}) | spellings
        positive = "1" if positive is None else positive
    keys = sorted(spellings, key=label_order)
    if positive is None and len(keys) > 2 and not binary:
        names = tuple(spellings[key] for key in keys)
        return Classes(names, {key: i for i, key in enumerate(keys)}, cautions=tuple(cautions))
    chosen, shown = label_key(positive), listing(spellings[key] for key in keys)
    if positive is None:
        raise InputError(f"Say which label is the positive one with {option(parameter)}: {shown}.")
    if chosen is None or chosen not in keys:
        hint = nearest(positive, spellings.values())
        raise InputError(
            f"The positive label {quoted(positive)} is not among the labels: {shown}."
            + (f" Did you mean {quoted(hint)}?" if hint else "")
        )
    rest = tuple(spellings[key] for key in keys if key != chosen)
    names = (rest[0] if len(rest) == 1 else f"not {spellings[chosen]}", spellings[chosen])
    codes: dict[str | None, int] = {key: int(key == chosen) for key in keys}
    return Classes(names, codes, rest if len(rest) > 1 else (), tuple(cautions))


def _spellings(labels: Iterable[object]) -> dict[str, str]:
    """The first spelling of each label, by its key."""
    spellings: dict[str, str] = {}
    for label in labels:
        if (key := label_key(label)) is not None:
            spellings.setdefault(key, label_text(label) or key)
    return spellings


def typo_cautions(labels: Iterable[object], positive: object) -> Iterator[str]:
    """Refuse labels that differ only by a stray stop, and warn of those a keystroke apart.

    Two labels that are both negative count alike, so a typo between them changes nothing.
    """
    truth, chosen = _spellings(labels), label_key(positive)
    if chosen is None:
        pairs = list(combinations(list(truth)[:MAX_CLASSES], 2))
    else:
        pairs = [(chosen, key) for key in truth if chosen in truth and key != chosen]
    for first, second in pairs:
        both = (
            f"The truth has both {quoted(truth[first])} and {quoted(truth[second])}, which count "
            "as different outcomes."
        )
        if first.rstrip(".,; ") == second.rstrip(".,; "):
            raise InputError(f"{both} Spell them alike.")
        if _is_typo(truth[first], truth[second]):
            yield f"{both} If one is a typo, spell them alike."


def _is_typo(first: str, second: str) -> bool:
    """Whether one word has a character added, changed or swapped with its neighbour."""
    words = set(first.split()) ^ set(second.split())
    if len(words) != 2 or all(word.isupper() and len(word) <= 4 for word in words):
        return False
    a, b = (word.casefold() for word in words)
    # A first letter tells "typical" from "atypical".
    if a[0] != b[0] or all(map(_CODE.fullmatch, (a, b))):
        return False
    shortened = [{word, *(word[:i] + word[i + 1 :] for i in range(len(word)))} for word in (a, b)]
    return bool(shortened[0] & shortened[1])


def _opposites(keys: Iterable[str | None]) -> set[str]:
    return {f"{word}{key}" for key in keys for word in _NEGATIONS}


def _is_one_against_rest(
    theirs: Mapping[str, str], positive: str | None, truth: Mapping[str, str]
) -> bool:
    """Whether a side has the positive label and just one more, which is no typo of it."""
    if positive is None or len(theirs) != 2 or positive not in theirs.keys() & truth.keys():
        return False
    (rest,) = theirs.keys() - {positive}
    return rest.startswith(_NEGATIONS) or not nearest(rest, [positive], cutoff=0.75)


def _check_side(side: str, theirs: dict[str, str], truth: dict[str, str], parameter: str) -> None:
    """Refuse a label that is a typo of one of the truth's, or another name for one."""
    strange = [key for key in theirs if key not in truth]
    if not strange or set(theirs) | set(truth) <= {"0", "1"}:
        return
    # "no cirrhosis" beside "cirrhosis" is the opposite class, however alike they are spelt.
    opposites = _opposites(truth)
    typos = [key for key in strange if key not in opposites and nearest(key, truth, cutoff=0.75)]
    # Using a label of its own while never using one of the truth's suggests another name for it.
    renamed = not set(truth) <= set(theirs) and not set(strange) <= opposites
    if typos or renamed or len(theirs) > MAX_CLASSES:
        fractions = any("." in key and label_order(key)[0] < 1 for key in strange)
        remedy = "Give labels, not probabilities." if fractions else "Spell them alike."
        if fractions and parameter == "positive":
            remedy = f"Probabilities go in {option('risks')}."
        raise InputError(
            f"{side} gives {listing(theirs[key] for key in typos or strange)}, which the truth "
            f"never uses. Its labels: {listing(theirs.values())}. "
            f"The truth's labels: {listing(truth.values())}. {remedy}"
        )
