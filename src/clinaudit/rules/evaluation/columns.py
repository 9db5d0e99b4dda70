"""A table as rules see it: every feature an array of floats, with NaN for missing."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.rules.language.conditions import (
    And,
    Atom,
    Compare,
    Condition,
    Member,
    Missing,
    Not,
    constants,
    value_source,
)
from clinaudit.rules.language.formulas import Formula, calculate, inputs
from clinaudit.rules.language.rulebase import Feature
from clinaudit.rules.language.scores import Axis, Cuts, Item, Score
from clinaudit.tables import label_key, label_text, to_labels, to_numbers

# Kleene's three-valued logic. In this order "and" is the minimum, "or" the maximum, and "not" is
# TRUE minus the value.
FALSE, UNKNOWN, TRUE = 0, 1, 2
_ORDER = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}

OTHER = -1.0  # the code of a category that no rule names


class Columns:
    """Converts each feature once, on first use. A category is held as a whole-number code.

    ``categorical`` says which features are categories; any other follows its column's type.
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        features: Iterable[Feature] = (),
        scores: Iterable[Score] = (),
        categorical: Mapping[str, bool] | None = None,
        source: str = "The table",
    ) -> None:
        self.frame, self.source, self.n = frame, source, len(frame)
        self.features = {feature.feature: feature for feature in features}
        self.scores = {score.name: score for score in scores}
        self.categorical = dict(categorical or {})
        self._values: dict[str, Floats] = {}
        self._missing: dict[str, Mask] = {}
        self._codes: dict[str, dict[str | None, int]] = {}
        self._spellings: dict[str, list[str]] = {}

    def formula(self, name: str) -> Formula | None:
        """The formula of a derived feature; None for any other."""
        return self.features[name].formula if name in self.features else None

    def is_categorical(self, name: str) -> bool:
        """Whether a feature is a category, and not a number."""
        if name not in self.categorical:
            derived = name in self.scores or self.formula(name) is not None
            self.categorical[name] = not derived and self.frame[name].dtype.kind not in "iuf"
        return self.categorical[name]

    def values(self, name: str) -> Floats:
        """A column, formula or score's total for each row; NaN where it is missing."""
        if name not in self._values:
            self._values[name] = self._convert(name)
        return self._values[name]

    def missing(self, name: str) -> Mask:
        """The rows that have no value of a feature."""
        return self._missing[name] if name in self._missing else np.isnan(self.values(name))

    def encode(self, name: str, options: Iterable[float | str]) -> Floats:
        """Numbers or categories as :meth:`values` holds them, even those that no row has."""
        if not self.is_categorical(name):
            return np.array(list(options), dtype=float)
        if name not in self._codes:
            self.values(name)
        codes = []
        for option in options:
            key = label_key(option)
            if key not in self._codes[name]:
                self._codes[name][key] = len(self._spellings[name])
                self._spellings[name].append(label_text(option) or "")
            codes.append(self._codes[name][key])
        return np.array(codes, dtype=float)

    def spell(self, name: str, code: float) -> str:
        """A value of :meth:`values` as text; a category as the table spells it."""
        return self._spellings[name][int(code)] if self.is_categorical(name) else value_source(code)

    def series(self, name: str) -> pd.Series:
        """A feature as floats or as labels, with declared missing values blank."""
        values = self.values(name)
        if self.is_categorical(name):
            codes = np.nan_to_num(values, nan=-1).astype(int)
            values = pd.Categorical.from_codes(codes, self._spellings[name])
        return pd.Series(values, index=self.frame.index, name=name)

    def candidates(self, name: str, tests: Iterable[Atom]) -> Floats:
        """One value from each region that these comparisons divide a feature into."""
        named = np.unique(self.encode(name, constants(tests)))
        if self.is_categorical(name) or len(named) == 0:
            return np.append(named, OTHER)
        edges = np.concatenate([[-np.inf], named, [np.inf]])
        return np.sort(np.concatenate([named, edges[:-1] / 2 + edges[1:] / 2]))

    def supposing(self, values: Mapping[str, Floats], rows: Codes) -> Columns:
        """These rows with other values. ``is missing`` still tells what was recorded."""
        supposed = copy.copy(self)
        supposed.n, supposed._values = len(rows), dict(values)
        supposed._missing = {name: self.missing(name)[rows] for name in values}
        return supposed

    def holds(self, atom: Atom, values: Floats) -> Mask:
        """Which of these values of its feature meet a comparison."""
        if isinstance(atom, Compare):
            return _ORDER[atom.operator](values, atom.threshold)
        if isinstance(atom, Member):
            return np.isin(values, self.encode(atom.feature, atom.options))
        return np.isnan(values)

    def evaluate(self, condition: Condition) -> NDArray[np.int8]:
        """For each row `TRUE`, `FALSE`, or `UNKNOWN` where a missing value leaves it open."""
        if isinstance(condition, Compare | Member):
            values = self.values(condition.feature)
            holds = self.holds(condition, values).view(np.int8)
            return holds + holds + np.isnan(values).view(np.int8)
        if isinstance(condition, Missing):
            return self.missing(condition.feature).view(np.int8) * np.int8(TRUE)
        if isinstance(condition, Not):
            return np.int8(TRUE) - self.evaluate(condition.part)
        combine = np.minimum if isinstance(condition, And) else np.maximum
        return reduce(combine, map(self.evaluate, condition.parts))

    def band(self, axis: Axis) -> Codes:
        """Each row's band on an axis of a score's item, or -1 where it is not known."""
        if isinstance(axis, Cuts):
            values = self.values(axis.feature)
            above = np.searchsorted(axis.cuts, values, "right" if axis.closed == "left" else "left")
            return np.where(np.isnan(values), -1, above)
        index = np.full(self.n, -1, dtype=np.intp)
        for position, band in enumerate(axis.bands()):
            index[self.evaluate(band) == TRUE] = position
        return index

    def points(self, item: Item) -> Floats:
        """Each row's points for an item of a score; NaN where a band is not known."""
        index = tuple(map(self.band, item.axes))
        return np.where(np.min(index, axis=0) < 0, np.nan, item.grid()[index])

    def _convert(self, name: str) -> Floats:
        if name in self.scores:
            return add_points(*map(self.points, self.scores[name].items))
        declared = self.features.get(name, Feature(name))
        if declared.formula is not None:
            values = calculate(
                declared.formula, {x: self.values(x) for x in inputs(declared.formula)}
            )
        else:
            column = self.frame[name]
            if declared.missing and (column.dtype.kind not in "iuf" or self.is_categorical(name)):
                labels, codes = to_labels(column), set(map(label_key, declared.missing))
                blank = [label for label in labels.categories if label_key(label) in codes]
                column = column.mask(labels.isin(blank))
            if self.is_categorical(name):
                return self._categories(name, column)
            values = to_numbers(column, self.source)
        numbers = pd.to_numeric(np.array(declared.missing, dtype=object), errors="coerce")
        return np.where(np.isin(values, numbers), np.nan, values) if len(numbers) else values

    def _categories(self, name: str, column: pd.Series) -> Floats:
        labels = to_labels(column)
        self._spellings[name] = list(labels.categories)
        self._codes[name] = {label_key(label): i for i, label in enumerate(labels.categories)}
        return np.where(labels.codes < 0, np.nan, labels.codes.astype(float))


def add_points(*points: Floats) -> Floats:
    """Their sum, without the binary noise or negative zero that would tell equal totals apart."""
    return np.round(np.sum(points, axis=0), 9) + 0.0
