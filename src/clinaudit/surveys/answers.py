"""Turns answers, written as words or digits, into ratings from 1 to 5."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit._typing import Floats
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.tables import name_key
from clinaudit.tables.values import MISSING_NUMBERS

_STRONG = ("strongly", "completely", "totally", "fully")
_MILD = ("somewhat", "slightly", "rather", "partly", "tend to")
_WORDS = {
    **dict.fromkeys(("neutral", "neither", "undecided"), 3),
    **dict.fromkeys(("neither agree nor disagree", "neither disagree nor agree"), 3),
    **dict.fromkeys(("neither agree or disagree", "neither disagree or agree"), 3),
    "disagree": 2,
    "agree": 4,
    **{
        phrase: 3 + sign * distance
        for adverbs, distance in ((_STRONG, 2), (_MILD, 1))
        for adverb in adverbs
        for verb, sign in (("disagree", -1), ("agree", 1))
        for phrase in (f"{adverb} {verb}", f"{verb} {adverb}")
    },
}
# Qualtrics writes -99 for a question that was seen and skipped.
_SKIPPED = MISSING_NUMBERS | {"-99", "no answer", "not applicable", "don't know", "do not know"}

# LimeSurvey's default answer codes are A1, A2... or AO01, AO02...
_CODE = r"(?:ao?)?(?P<code>[+-]?\d{1,9})(?:[.,]0+)?(?:e\+0+)?"
_LABEL = r"(?P<label>[^\W\d_]\D*?)"
_SPELLINGS = (
    re.compile(_CODE),
    re.compile(rf"[(\[]?{_CODE}[\s)\].:=–—(-]+{_LABEL}[).]?"),
    re.compile(rf"{_LABEL}[\s(\[:=]+(?:[–—-] )?{_CODE}[)\]]?"),
    re.compile(rf"{_LABEL}\.?"),
)
_LONGEST = 200


@dataclass(frozen=True)
class Coding:
    """The digits that stand for "strongly disagree" and for "strongly agree"."""

    first: int = 1
    last: int = 5

    @classmethod
    def parse(cls, text: str) -> Coding:
        """Read a coding such as ``0-4``, which must span five points."""
        match = re.fullmatch(r"\s*(-?\d{1,9})\s*[-–]\s*\+?(-?\d{1,9})\s*", str(text))
        if not match:
            raise InputError(
                f"Cannot read the coding {quoted(text)}. Give the digits of 'strongly disagree' "
                "and of 'strongly agree', such as 1-5, 0-4 or 5-1."
            )
        coding = cls(int(match[1]), int(match[2]))
        if (points := abs(coding.last - coding.first) + 1) != 5:
            raise InputError(
                f"The coding {coding} has {points} points. The SCS and the SUS have five, and "
                "other lengths cannot be scored."
            )
        return coding

    def rating(self, code: int) -> int:
        """The rating that a digit stands for; outside 1 to 5 if the coding lacks that digit."""
        return 1 + (code - self.first) * (1 if self.last > self.first else -1)

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"


@dataclass(frozen=True)
class Answer:
    """What one cell says: a digit, a label, both or, if it is unreadable, neither."""

    code: int | None
    label: str | None

    @classmethod
    def parse(cls, cell: object) -> Answer:
        """Read ``4``, ``Agree``, ``4 - Agree``, ``Agree (4)`` and the like."""
        text = name_key(cell).replace("’", "'").replace("−", "-")
        for spelling in _SPELLINGS if len(text) <= _LONGEST else ():
            if match := spelling.fullmatch(text):
                code, label = (match.groupdict().get(part) for part in ("code", "label"))
                words = label and re.sub("[_-]", " ", label).strip()
                return cls(int(code) if code else None, words)
        return cls(None, None)

    @property
    def worded(self) -> int | None:
        """The rating that the label names, if it names one."""
        return _WORDS.get(self.label or "")


@dataclass(frozen=True)
class Ratings:
    """People × items, NaN where skipped. ``assumed``: some digits had nothing to explain them."""

    values: Floats
    assumed: bool


def read_ratings(
    cells: pd.DataFrame,
    source: str,
    coding: Coding,
    choices: Mapping[str, Mapping[str, str]] | None = None,
) -> Ratings:
    """The ratings in item columns. ``choices`` gives a column's codes and labels, in order."""
    values = np.full(cells.shape, np.nan)
    parsed: list[Answer] = []
    for position, (name, column) in enumerate(cells.items()):
        place = f"{source}, column {quoted(name)}"
        listed = _listed_ratings(choices[str(name)], place) if choices and name in choices else None
        codes, distinct = pd.factorize(column)
        ratings = np.full(len(distinct) + 1, np.nan)
        for index, cell in enumerate(distinct):
            if name_key(cell).replace("’", "'") in _SKIPPED:
                continue
            try:
                if listed is None:
                    parsed.append(Answer.parse(cell))
                    ratings[index] = _rating(parsed[-1], coding)
                else:
                    ratings[index] = _listed_rating(cell, listed)
            except InputError as problem:
                row = column.index[np.argmax(codes == index)]
                raise InputError(f"{place}, row {row}: {quoted(cell)} {problem}") from None
        values[:, position] = ratings[codes]
    _refuse_longer_scale(parsed, coding, source)
    # "4 - Agree" shows both where the digits start and how far they run.
    anchored = any(answer.code is not None and (answer.worded or 0) >= 3 for answer in parsed)
    return Ratings(values, not anchored and any(answer.worded is None for answer in parsed))


def is_legend(cells: pd.Series) -> bool:
    """Whether a row describes its items, as with "1-5" or "points", and answers none of them."""
    answers = map(Answer.parse, cells.dropna())
    return all(answer.code is None and answer.worded is None for answer in answers)


def _rating(answer: Answer, coding: Coding) -> int:
    if answer.code is None:
        if answer.worded is None:
            raise InputError(
                "is not an answer on a five-point scale. Write one digit, or words from "
                "'Strongly disagree' to 'Strongly agree', or leave it blank."
            )
        return answer.worded
    rating = coding.rating(answer.code)
    if not 1 <= rating <= 5:
        remedy = (
            f"If the five points are coded from 0, give {option('coding', '0-4')}."
            if answer.code == 0
            else "A scale of another length, such as seven points, cannot be scored. If five "
            f"points have other codes, give {option('coding')}; if this means no answer, give "
            f"{option('missing', answer.code)}."
        )
        raise InputError(f"is outside the five points coded {coding}. {remedy}")
    if answer.worded not in (None, rating) or answer.label in _SKIPPED:
        raise InputError(
            f"does not fit the coding {coding}, from 'strongly disagree' to 'strongly agree'. "
            f"Give {option('coding')}, such as 0-4 or 5-1. A scale that is not five points "
            "cannot be scored."
        )
    return rating


def _refuse_longer_scale(answers: list[Answer], coding: Coding, source: str) -> None:
    """Notice a longer scale even when nobody chose its highest codes."""
    ends = {a.code for a in answers if a.code in (coding.first, coding.last) and a.label}
    bare = {a.code for a in answers if a.code in (coding.first, coding.last)} - ends
    if ends == {min(coding.first, coding.last)} and bare:
        raise InputError(
            f"{source}: the answer {ends.pop()} has a label and {bare.pop()} has none, so that is "
            "not the scale's other end. Only five points can be scored."
        )
    # Five points have "agree" or "somewhat agree"; only a longer scale has both.
    labels = {answer.label or "" for answer in answers if answer.worded in (2, 4)}
    if labels & {"agree", "disagree"} and labels - {"agree", "disagree"}:
        raise InputError(
            f"{source} has the answers {listing(sorted(labels))}, so its scale has more than "
            "five points, probably seven. Only five points can be scored."
        )


def _listed_ratings(choices: Mapping[str, str], place: str) -> dict[str, int]:
    """The rating of each code and label that a data dictionary lists for an item."""
    offered = {code: label for code, label in choices.items() if name_key(label) not in _SKIPPED}
    answers = [Answer.parse(label) for label in offered.values()]
    if len(offered) != 5:
        raise InputError(
            f"{place}: the dictionary gives it {len(offered)} choices "
            f"({listing(offered.values())}). Only five points can be scored."
        )
    # Words say which way the list runs; failing those, digits in the labels; else it rises.
    implied = [answer.worded for answer in answers]
    if not any(implied):
        implied = [answer.code for answer in answers]
        implied = implied if set(implied) == {1, 2, 3, 4, 5} else [None] * 5
    for order in ((1, 2, 3, 4, 5), (5, 4, 3, 2, 1)):
        if all(hint in (None, rating) for hint, rating in zip(implied, order, strict=True)):
            skipped = dict.fromkeys(map(name_key, choices.keys() - offered.keys()), 0)
            by_label = dict(zip(map(name_key, offered.values()), order, strict=True))
            return by_label | skipped | dict(zip(map(name_key, offered), order, strict=True))
    raise InputError(
        f"{place}: the dictionary's choices ({listing(offered.values())}) do not run from "
        "'strongly disagree' to 'strongly agree' in five steps, so they cannot be scored."
    )


def _listed_rating(cell: object, listed: Mapping[str, int]) -> float:
    rating = listed.get(name_key(cell), listed.get(str(Answer.parse(cell).code)))
    if rating is None:
        raise InputError("is not among the dictionary's choices. Use this project's dictionary.")
    return rating or np.nan
