"""Matches the labels of the truth, the protocol and the predictions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.errors import InputError, listing, nearest, quoted
from clinaudit.tables import label_key, label_text
from clinaudit.tables.values import label_order

MAX_CLASSES = 20

_NEGATIONS = ("no ", "not ", "non-", "non ")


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
        return 1 if len(self.names) == 2 else None

    def encode(self, labels: pd.Categorical) -> NDArray[np.int8]:
        """Positions in ``names``; -1 where the label is missing."""
        return self.lookup(labels.categories)[labels.codes]

    def lookup(self, labels: Iterable[Any]) -> NDArray[np.int8]:
        """The position of each label, followed by -1 so that an index of -1 stays -1."""
        return np.array([*(self.codes[label_key(x)] for x in labels), -1], dtype=np.int8)


def match_labels(
    truth: Iterable[Any], others: Mapping[str, Iterable[Any]], positive: Any = None
) -> Classes:
    """Settle the classes from the truth's labels and those of ``others``, keyed by their names.

    A label that the truth never uses is an error, unless it is plainly a class that happens
    not to occur.
    """
    spellings = _spellings(truth)
    if len(spellings) > MAX_CLASSES:
        raise InputError(
            f"The truth has more than the limit of {MAX_CLASSES} classes: "
            f"{listing(spellings.values())}. Is it the column of outcomes?"
        )
    known, cautions = dict(spellings), []
    for side, labels in others.items():
        theirs = _spellings(labels)
        if len(known) > 2 and _is_one_against_rest(theirs, label_key(positive), known):
            spellings = theirs | spellings
            continue
        _check_side(side, theirs, known)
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
    if positive is None and len(keys) > 2:
        names = tuple(spellings[key] for key in keys)
        return Classes(names, {key: i for i, key in enumerate(keys)}, cautions=tuple(cautions))
    return _two_classes(keys, spellings, positive, cautions)


def _two_classes(
    keys: list[str], spellings: dict[str, str], positive: Any, cautions: list[str]
) -> Classes:
    chosen, shown = label_key(positive), listing(spellings[key] for key in keys)
    if positive is None:
        raise InputError(f"Say which label is the positive one with --positive: {shown}.")
    if chosen is None or chosen not in keys:
        raise InputError(f"The positive label {quoted(positive)} is not among the labels: {shown}.")
    rest = tuple(spellings[key] for key in keys if key != chosen)
    names = (rest[0] if len(rest) == 1 else f"not {spellings[chosen]}", spellings[chosen])
    codes: dict[str | None, int] = {key: int(key == chosen) for key in keys}
    return Classes(names, codes, rest if len(rest) > 1 else (), tuple(cautions))


def _spellings(labels: Iterable[Any]) -> dict[str, str]:
    found: dict[str, str] = {}
    for label in labels:
        if (key := label_key(label)) is not None:
            found.setdefault(key, label_text(label) or key)
    return found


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


def _check_side(side: str, theirs: dict[str, str], truth: dict[str, str]) -> None:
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
        remedy = "Probabilities go in --risk." if fractions else "Spell them alike."
        raise InputError(
            f"{side} gives {listing(theirs[key] for key in typos or strange)}, which the truth "
            f"never uses. Its labels: {listing(theirs.values())}. "
            f"The truth's labels: {listing(truth.values())}. {remedy}"
        )
