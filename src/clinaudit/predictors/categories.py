"""Gives a model each category in the form that it was trained on.

Reading a table trims its text, and turns digits into numbers and `NA` into a blank. The model's
author may have read the same file otherwise, and an encoder takes any other form for a category
that it has never seen, often without a word.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from clinaudit._typing import Mask
from clinaudit.errors import InputError, listing, quoted
from clinaudit.tables import label_key
from clinaudit.tables.codebook import Codebook
from clinaudit.tables.values import MISSING_LABELS, MISSING_NUMBERS

# An input's name, or its position where the model knows no names.
Input = str | int


@dataclass
class Categories:
    """The `values` that a model knows for one input, and the `blanks` that it takes as missing.

    A model that is `strict` cannot take any other value. One that takes `text` only has had its
    missing values spelt out by the exporter, as `nan` or `None`.
    """

    values: list[object] = field(default_factory=list)
    blanks: list[object] = field(default_factory=list)
    strict: bool = False
    text: bool = False

    def add(self, values: list[object]) -> None:
        """Note more of the model's categories."""
        for value in values:
            if _is_blank(value):
                self.blanks.append(value)
            elif value not in self.values:
                self.values.append(value)

    def match(self, column: pd.Series, model: str, *, cleaned: bool) -> tuple[pd.Series, Mask]:
        """The column in the model's forms, and the rows whose value it has never seen.

        A column that was `cleaned` by a reader may have lost what told two categories apart.
        """
        codes, distinct = pd.factorize(column)
        originals = [*distinct.tolist(), *([np.nan] if (codes < 0).any() else [])]
        candidates = [self._candidates(value, column, cleaned) for value in originals]
        place = f"Model {quoted(model)}, column {quoted(column.name)}"
        matched = np.empty(len(originals), dtype=object)
        for position, (value, options) in enumerate(zip(originals, candidates, strict=True)):
            shown = "a blank" if _is_blank(value) else quoted(value)
            if len(options) > 1:
                raise InputError(
                    f"{place}: {shown} could be any of its categories {listing(options)}. Give "
                    "its predictions as a column, or in Python the frame that it takes."
                )
            if not options and self.strict:
                raise InputError(
                    f"{place}: it was not trained on {shown}, and takes only "
                    f"{listing(self.values)}. Spell the column as in its training data."
                )
            matched[position] = options[0] if options else value
        unseen = np.array([not options for options in candidates], dtype=bool)[codes]
        values = pd.Series(matched[codes], column.index, object, column.name)
        is_numeric = not any(x is None or isinstance(x, str) for x in [*self.values, *matched])
        return values.infer_objects() if is_numeric else values, unseen

    def _candidates(self, value: object, column: pd.Series, cleaned: bool) -> list[object]:
        """The model's categories that a cell can stand for."""
        is_numeric = pd.api.types.is_numeric_dtype(column.dtype)
        if _is_blank(value):
            return self._for_blank(column, is_numeric, cleaned)
        if is_numeric and cleaned:
            return [x for x in self.values if _key(x) == _key(value) and not _is_padded(x)] or (
                self._alike(value, column)
            )
        if same := [x for x in self.values if (_trimmed(x) if cleaned else x) == value]:
            return same
        # pandas reads this word as a missing value, so a model trained through it saw a blank.
        if value == "None" and (blank := self._for_blank(column, is_numeric, cleaned)):
            return blank
        return self._alike(value, column)

    def _alike(self, value: object, column: pd.Series) -> list[object]:
        """Another letter case, type or padding; or the label of a code in an SPSS or Stata file."""
        label = Codebook.of(column).names(str(column.name)).get(label_key(value))
        keys = {_key(value), _key(label)} - {None}
        return [x for x in self.values if _key(x) in keys]

    def _for_blank(self, column: pd.Series, is_numeric: bool, cleaned: bool) -> list[object]:
        erased = MISSING_NUMBERS if is_numeric else MISSING_LABELS
        markers: list[object] = [
            x for x in self.values if isinstance(x, str) and x.strip().casefold() in erased
        ]
        if self.blanks:
            return [self.blanks[0], *(markers if cleaned else [])]
        if self.text and not markers and "None" in self.values and not column.eq("None").any():
            # The exporter spells Python's None just as a real category of that name.
            return ["None", ""]
        return markers if cleaned or self.text else []


def _is_blank(value: object) -> bool:
    return value is None or value is pd.NA or (isinstance(value, float) and np.isnan(value))


def _trimmed(value: object) -> object:
    return value.strip() if isinstance(value, str) else value


def _is_padded(value: object) -> bool:
    """A column with such codes is read as text, so a number cannot have come from one."""
    return isinstance(value, str) and value[:1] == "0" and value[1:2].isdigit()


def _key(value: object) -> str | None:
    """What `TRUE` and True share, or `007`, `7` and 7.0."""
    if _is_padded(value):
        value = str(value).lstrip("0") or "0"
    return label_key(value)
