"""Matches the labels of the truth, the protocol and the predictions."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.errors import ON_COMMAND_LINE, InputError, listing, nearest, option, quoted
from clinaudit.rules.language.mapping import ABSTAIN, OutcomeMap, meanings
from clinaudit.tables import label_key, label_text
from clinaudit.tables.values import label_order

MAX_CLASSES = 20

_NEGATIONS = ("no ", "not ", "non-", "non ")
# Grades, stages and abbreviations differ by one character on purpose.
_CODE = re.compile(r".*\d.*|[ivx]+[a-c]?|.{1,2}")
_UNKNOWN = re.compile(
    r"unk|unkn|unknown|u/?k|n/?k|nd|nr|tb[cd]|pending|missing|blank|[?.]+|-+|lost|ltfu"
    r"|lost to follow.?up|no (data|answer|record)|(don.?t|do not) know|undetermined"
    r"|not (known|recorded|available|done|assessed|stated|reported|determined|evaluable)"
)
_UNDECIDED = re.compile(r"abstain\w*|undecided|no (decision|rule)|not covered|-?0\.\d+")
_MISSING_CODE = re.compile(r"-\d+|9+|8{2,}|7{2,}")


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
        """The position of each label, followed by -1 so that an index of -1 stays -1.

        A label of None is missing too.
        """
        positions = (-1 if x is None else self.codes[label_key(x)] for x in labels)
        return np.array([*positions, -1], dtype=np.int8)


def restated(outcomes: Iterable[str], outcome_map: OutcomeMap | None) -> list[str | None]:
    """A protocol's recorded outcomes in the truth's labels; None where one means no decision."""
    labels = meanings(outcome_map)
    return [labels.get(label_key(outcome), outcome) for outcome in outcomes]


def match_labels(
    truth: Iterable[object],
    others: Mapping[str, Iterable[object]],
    positive: object = None,
    *,
    binary: bool = False,
    parameter: str = "positive",
    protocols: Collection[str] = (),
) -> Classes:
    """Settle the classes from the truth's labels and those of ``others``, keyed by their names.

    A label that the truth never uses is an error, unless it is plainly a class that happens
    not to occur. With ``binary``, one label is always set against the others, however many they
    are. ``parameter`` is the caller's name for ``positive``. ``protocols`` are those of
    ``others`` whose outcomes the user can map; any that starts with "The protocol" is one.
    """
    spellings = _spellings(truth)
    if not spellings:
        raise InputError("The truth is blank in every row.")
    if len(spellings) > MAX_CLASSES and not binary:
        raise InputError(
            f"The truth has more than the limit of {MAX_CLASSES} classes. "
            "Is it the column of outcomes?"
        )
    known, cautions = dict(spellings), [*typo_cautions(spellings.values(), positive)]
    sides = {side: _spellings(labels) for side, labels in others.items()}
    cautions += _unknown_outcomes(known, {label_key(positive)}.union(*sides.values()))
    for side, theirs in sides.items():
        if len(known) > 2 and _is_one_against_rest(theirs, label_key(positive), known):
            spellings = theirs | spellings
            continue
        mappable = side in protocols or side.startswith("The protocol")
        _check_side(side, theirs, known, parameter, mappable)
        # The opposite of the positive label stands for all the others, so it does occur.
        occurring = {*known, *(_opposites([label_key(positive)]) if len(known) > 1 else ())}
        if absent := [text for key, text in theirs.items() if key not in occurring]:
            advice = f" If it means no decision, add {_mapping(absent[0], ABSTAIN)}."
            cautions.append(
                f"{side} gives {listing(absent)}, which never occurs in the truth."
                + advice * (mappable and len(known) > 1)
            )
        spellings = theirs | spellings
    if set(spellings) <= {"0", "1"}:
        words = {"true", "false"} & {text.casefold() for text in spellings.values()}
        spellings = ({"0": "false", "1": "true"} if words else {"0": "0", "1": "1"}) | spellings
        positive = "1" if positive is None else positive
    keys = sorted(spellings, key=label_order)
    if positive is None and len(keys) > 2 and not binary:
        names = tuple(spellings[key] for key in keys)
        return Classes(names, {key: i for i, key in enumerate(keys)}, cautions=tuple(cautions))
    chosen, shown = label_key(positive), _shown([spellings[key] for key in keys])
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


def _shown(labels: Collection[str]) -> str:
    """Labels for a message. Very many are no labels, and may be names, so they are only counted."""
    return listing(labels) if len(labels) <= MAX_CLASSES else f"over {MAX_CLASSES} different values"


def _mapping(outcome: str, label: str) -> str:
    """The argument that maps one outcome, as its caller would write it."""
    if ON_COMMAND_LINE.get():
        return option("outcome_map", shlex.quote(f"{outcome}={label}"), flag="--map")
    return option("outcome_map", {outcome: label})


def _unknown_outcomes(truth: Mapping[str, str], given: Collection[str | None]) -> Iterator[str]:
    """Refuse "unknown" as a third outcome beside yes and no, and query it among more.

    A label that is ``given`` by a protocol or a model, or as the positive one, is a real class.
    """
    spare = [key for key in truth if key not in given and not (key == "-" and "+" in truth)]
    words = [key for key in spare if _UNKNOWN.fullmatch(key)]
    codes = [key for key in spare if _MISSING_CODE.fullmatch(key)]
    for key in words or (codes if len(truth) - len(codes) == 2 else []):
        text = truth[key]
        remedy = option("missing", shlex.quote(text) if ON_COMMAND_LINE.get() else text)
        if words and len(truth) - len(words) <= 2:
            raise InputError(
                f"The truth holds {quoted(text)}, which would count as an outcome. An unknown "
                f"outcome is not a negative one: leave those rows out with {remedy}."
            )
        yield (
            f"The truth's {quoted(text)} counts as an outcome. If it means that the outcome is "
            f"not known, leave those rows out with {remedy}."
        )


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


def _check_side(
    side: str, theirs: dict[str, str], truth: dict[str, str], parameter: str, mappable: bool
) -> None:
    """Refuse a label that is a typo of one of the truth's, another name for one, or no decision."""
    strange = [key for key in theirs if key not in truth]
    if not strange or set(theirs) | set(truth) <= {"0", "1"}:
        return
    # "no cirrhosis" beside "cirrhosis" is the opposite class, however alike they are spelt.
    opposites = _opposites(truth)
    typos = [key for key in strange if key not in opposites and nearest(key, truth, cutoff=0.75)]
    # Using a label of its own while never using one of the truth's suggests another name for it.
    renamed = not set(truth) <= set(theirs) and not set(strange) <= opposites
    undecided = [key for key in strange if _UNDECIDED.fullmatch(key) or _UNKNOWN.fullmatch(key)]
    if not (typos or renamed or undecided or len(theirs) > MAX_CLASSES):
        return
    first = theirs[(typos or undecided or strange)[0]]
    remedy = "Spell them alike."
    if mappable and not typos and len(theirs) <= MAX_CLASSES:
        remedy = (
            f"Say what each outcome means, as in {_mapping(first, [*truth.values()][-1])}, or "
            f"{_mapping(first, ABSTAIN)} if it is no decision."
        )
    elif any("." in key and label_order(key)[0] < 1 for key in strange):
        remedy = "Give labels, not probabilities."
        if parameter == "positive":
            remedy = f"Probabilities go in {option('risks')}."
    elif undecided and not typos:
        remedy = "Leave the cell blank where there is no prediction."
    given = theirs.values() if len(theirs) > MAX_CLASSES else [theirs[x] for x in typos or strange]
    own = f"Its labels: {listing(theirs.values())}. " * (len(theirs) <= MAX_CLASSES)
    raise InputError(
        f"{side} gives {_shown(given)}, which the truth never uses. {own}"
        f"The truth's labels: {_shown(truth.values())}. {remedy}"
    )
