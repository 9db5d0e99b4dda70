"""Turns a column into numbers or labels, however its cells were typed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clinaudit._typing import Codes
from clinaudit.errors import InputError, quoted
from clinaudit.tables.columns import name_key

# "none" and "-" are real categories, so they mean missing only among numbers.
MISSING_LABELS = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>"})
MISSING_NUMBERS = MISSING_LABELS | {"none", "missing", "-", ".", "?"}

LIMIT = re.compile(r"(?P<sign>[<>]=?|[≤≥])\s*(?P<number>[+-]?(?:\d[\d.,]*|\.\d+)(?:[eE][+-]?\d+)?)")

_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9]\d{0,14})(?:\.\d*)?|\.\d+)")
_FLOAT = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?")
_WITH_COMMA = re.compile(r"[+-]?[\d. ]*,[\d,.]+")
_PIECE = 8192
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_TRUTH_VALUES = {"true": "1", "false": "0"}


def label_text(value: object) -> str | None:
    """A label as it is shown: trimmed, ``1.0`` as ``1``; None if it is missing."""
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    text = " ".join(str(value).split())
    if text.casefold() in MISSING_LABELS:
        return None
    if _NUMBER.fullmatch(text):
        number = float(text)
        return str(int(number)) if number.is_integer() else repr(number)
    return text


def label_key(value: object) -> str | None:
    """What two spellings of one label share: ``Yes``/``yes ``, or ``1``/``1.0``/``true``."""
    text = label_text(value)
    if text is None:
        return None
    key = name_key(text)
    return _TRUTH_VALUES.get(key, key)


def to_labels(column: pd.Series) -> pd.Categorical:
    """A column as labels, each shown in its commonest spelling; missing has code -1."""
    codes, values, counts = _counted(column)
    keys = [label_key(value) if n else None for value, n in zip(values, counts, strict=True)]
    spellings: dict[str, str] = {}
    for _, text, key in sorted(
        (-count, label_text(value) or "", key)
        for count, value, key in zip(counts, values, keys, strict=True)
        if key is not None
    ):
        spellings.setdefault(key, text)
    position = {key: index for index, key in enumerate(sorted(spellings, key=label_order))}
    recode = [-1 if key is None else position[key] for key in keys] + [-1]
    codes = np.array(recode, np.min_scalar_type(-1 - len(position))).take(codes)
    return pd.Categorical.from_codes(codes, [spellings[key] for key in position], validate=False)


def _counted(column: pd.Series) -> tuple[Codes, Collection[object], Codes]:
    """Each cell's code or -1, the value of each code, and its number of cells."""
    # Outcomes are mostly small whole numbers, which are their own codes.
    if column.dtype == np.int64 and len(cells := column.to_numpy()) and cells.view("u8").max() < 20:
        return cells, range(len(counts := np.bincount(cells))), counts
    codes, values = pd.factorize(column)
    return codes, values, np.bincount(codes + 1, minlength=len(values) + 1)[1:]


def identifier_keys(values: Iterable[object]) -> NDArray[np.object_]:
    """What two spellings of one identifier share; None for a blank or a mark such as ``NA``.

    Letter case and stray spaces do not count, nor does the ``.0`` that programs add to whole
    numbers. Every other character does: an identifier is a name, not a quantity.

    >>> identifier_keys(["1.1", "1.10", "7.0", "007", " Ab 1", "?"]).tolist()
    ['1.1', '1.10', '7', '007', 'ab 1', None]
    """
    text = pa.array(pd.Series(values).astype("string")).cast(pa.string()).fill_null("")
    text = pc.utf8_trim_whitespace(pc.utf8_lower(pc.utf8_normalize(text, "NFKD")))
    text = pc.binary_join(pc.utf8_split_whitespace(text), " ")
    text = pc.replace_substring_regex(text, r"^(\d+)\.0+$", r"\1")
    blank = pc.is_in(text, pa.array(sorted(MISSING_NUMBERS)))
    return pc.if_else(blank, None, text).to_numpy(zero_copy_only=False)


def label_order(key: str) -> tuple[float, str]:
    """Sorts numeric labels by value, before the others."""
    return (float(key) if _NUMBER.fullmatch(key) else np.inf, key)


def to_numbers(column: pd.Series, source: str = "The table") -> NDArray[np.float64]:
    """A column as floats, missing as NaN. Anything else is an error that names its row."""
    if pd.api.types.is_numeric_dtype(column.dtype):
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        if column.dtype.kind == "f" and column.dtype.itemsize == 4:
            numbers = _as_written(numbers)
        wrong = np.isinf(numbers)
    else:
        codes, values = pd.factorize(column)
        texts = [name_key(value) if _is_plain(value) else str(value) for value in values]
        numbers = np.array([*map(_parse, texts), np.nan])[codes]
        wrong = np.isinf(numbers)
        # One stray cell leaves a column of decimal commas as text: point at that cell.
        stray = np.array([not _WITH_COMMA.fullmatch(text) for text in texts] + [False])[codes]
        wrong = wrong & stray if (wrong & stray).any() else wrong
    if wrong.any():
        first = int(wrong.argmax())
        cell = column.iloc[first]
        problem = "is not a number. Write a number or leave it blank."
        if _WITH_COMMA.fullmatch(str(cell).strip()):
            problem = "has a comma. Write the whole column with decimal points and no separators."
        elif LIMIT.fullmatch(str(cell).strip()):
            problem = "is not a number but a limit. Write the number that should stand for it here."
        raise InputError(
            f"{source}, column {quoted(column.name)}, row {column.index[first]}: "
            f"{quoted(cell)} {problem}"
        )
    return numbers


def _is_plain(value: object) -> bool:
    """False for the likes of 10³, which normalising would turn into 103."""
    text = str(value)
    return text.isascii() or not any(char.isdigit() and not char.isdecimal() for char in text)


def _parse(text: str) -> float:
    """NaN for a missing marker, and infinity for anything that is not a number."""
    if text in MISSING_NUMBERS:
        return np.nan
    text = _TRUTH_VALUES.get(text, text).replace("−", "-")
    return float(text) if _FLOAT.fullmatch(text) else np.inf


def _as_written(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Undo single precision, in which 29.9 is 29.8999996 and would miss a cut-off of 29.9.

    Each number becomes the shortest decimal, of up to seven digits, that it could stand for.
    """
    result = numbers.copy()
    # Pieces that fit the processor's cache are several times faster than the whole.
    for start in range(0, len(result), _PIECE):
        piece = result[start : start + _PIECE]
        single = piece.astype(np.float32)
        with np.errstate(all="ignore"):
            exponents = np.floor(np.log10(np.abs(single))).astype(np.intp)
            for digits in (7, 6):
                scale = _POWERS_OF_TEN.take(digits - 1 - exponents, mode="clip")
                short = np.rint(single * scale) / scale
                piece[:] = np.where(short.astype(np.float32) == single, short, piece)
    return result
