"""Tells identifiers from measurements and categories, by their headers and by their values.

Nothing here depends on the order of the rows.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from clinaudit._typing import Floats
from clinaudit.tables import name_key

MIN_KEYS = 20  # fewer different numbers than this say little about their distribution

_IDENTIFIER = re.compile(
    r"(.* )?(id|ids|identifier|mrn|ssn|uuid|guid|uid|nhs|email|phone|dob|surname|accession)( \d+)?"
    r"|id .*|(patient|subject|record|study|case|person|encounter|visit|hospital|nhs|row|pat)"
    r" ?(id|no|nr|num|number|key)|(patient |pat |pt |first |last |full )?name|patient|index"
    r"|unnamed \d+|pid|u?subjid|csn|date of birth|birth ?(date|day|dt)"
)
_MEASUREMENT = re.compile(
    r"\b(platelets?|plt|thrombocytes?|wbc|rbc|cells?|copies|counts?|load|volume|weight|dose|costs?"
    r"|charges?|income|steps|level|per|ul|μl|ml|mm3|iu)\b"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
    rf"|\d{{1,2}}[-/. ]*{_MONTH}[-/., ]*\d{{2,4}}|{_MONTH}\.? \d{{1,2}},? \d{{4}})(?:[ t:].*)?"
)
_PERSON = r"[^\W\d_][\w' -]*(?:, ?|\^)[^\W\d_][\w'.^ -]*"
_NUMBERED = r"[a-z][a-z_-]* ?#?\d[\da-z_-]*|[\d -]*\d{4}[\d -]*[a-z]?"
_HASH = r"(?=.*\d)[\da-f-]{8,}|(?=.*\d.*[a-z].*\d)[\da-z+/=_-]{10,}"
_LOOK_AT = 200


def header_words(name: str) -> str:
    """A header as lower-case words: ``PatientID`` and ``patient_id`` are ``patient id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", name_key(spaced)))


def named_as_identifier(name: str) -> bool:
    """Whether a header says that its column identifies someone or something."""
    return bool(_IDENTIFIER.fullmatch(header_words(name)))


def named_as_measurement(name: str) -> bool:
    """Whether a header names a unit, or a quantity that is often a large whole number."""
    return bool(_MEASUREMENT.search(header_words(name)))


def are_dates(distinct: Sequence[object]) -> bool:
    """Whether text or numbers are dates, such as ``12/03/1950`` or ``19500312``."""
    return _nearly_all(_texts(distinct), _DATE)


def are_people(distinct: Sequence[object]) -> bool:
    """Whether many texts have the form ``Surname, Given`` or ``SURNAME^GIVEN``."""
    return len(distinct) >= 8 and _nearly_all(_texts(distinct), _PERSON)


def are_record_numbers(distinct: Sequence[object]) -> bool:
    """Whether texts are hashes, or numbers in one template, as in ``H7001`` or ``01-0042``."""
    texts = _texts(distinct)
    if _nearly_all(texts, _HASH):
        return True
    templates = texts.str.replace(r"\d+", "", regex=True).value_counts(normalize=True)
    long = len(distinct) >= 50 or texts.str.contains(r"\d{3}").any()
    return bool(long and templates.iloc[0] >= 0.9) and _nearly_all(texts, _NUMBERED)


def _texts(distinct: Sequence[object]) -> pd.Series:
    """Some of the values, which come sorted, from end to end."""
    some = distinct[:: len(distinct) // _LOOK_AT + 1]
    return pd.Series([str(x).strip().casefold().removesuffix(".0") for x in some], dtype=object)


def _nearly_all(texts: pd.Series, pattern: str) -> bool:
    return bool(len(texts) and texts.str.fullmatch(pattern).mean() >= 0.9)


def are_whole(numbers: Floats) -> bool:
    """Whether no number has a fraction."""
    return bool((numbers == np.round(numbers)).all())


def are_serial(distinct: Floats) -> bool:
    """Whether sorted whole numbers, each one patient's, can only have come from a counter."""
    steps = np.diff(distinct)
    regular = len(distinct) >= MIN_KEYS and (np.ptp(steps) == 0 or steps.mean() <= 2)
    return bool(regular or in_one_block(distinct) or distinct[0] >= 1e8)


def in_one_block(distinct: Floats) -> bool:
    """Whether numbers of six digits or more differ by less than any measurement does."""
    low, middle, high = np.quantile(distinct, [0.25, 0.5, 0.75])
    return bool(middle >= 1e5 and high - low < 0.02 * middle)


def have_tails(numbers: Floats) -> bool:
    """Whether numbers thin out towards their ends, as measurements do and identifiers do not.

    It is the likelihood ratio of a normal to a uniform distribution, without the outer 0.5%.
    """
    trimmed = np.sort(numbers)[len(numbers) // 200 : len(numbers) - len(numbers) // 200]
    return bool(np.ptp(trimmed) > math.sqrt(math.tau * math.e) * trimmed.std())


def chance_ties(distinct: Floats, draws: int) -> float:
    """How many of so many whole numbers, drawn evenly from this range, would repeat by chance."""
    return draws * (draws - 1) / 2 / float(np.ptp(distinct) + 1)
