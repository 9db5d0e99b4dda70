"""A table as rules see it: every feature an array of floats, with NaN for missing."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.errors import InputError, listing, quoted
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
from clinaudit.rules.language.intervals import enclose
from clinaudit.rules.language.rulebase import Feature
from clinaudit.rules.language.scores import Axis, Cuts, Item, Score
from clinaudit.tables import label_key, label_text, to_labels, with_value_labels
from clinaudit.tables.censoring import Bounds, to_measurements
from clinaudit.tables.codebook import Codebook

# Kleene's three-valued logic. In this order "and" is the minimum, "or" the maximum, and "not" is
# TRUE minus the value.
FALSE, UNKNOWN, TRUE = 0, 1, 2
_ORDER = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}

OTHER = -1.0  # the code of a category that no rule names


class Columns:
    """Converts each feature once, on first use. A category is held as a whole-number code.

    ``categorical`` says which features are categories; any other follows its column's type.
    A laboratory's limit, such as ``<1.8``, has a value just beyond the limit, which models and
    extracted rules learn from, and `bounds`, by which conditions are judged.
    ``withheld`` holds, by feature, the categories that too few patients share to be printed.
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
        self.withheld: dict[str, frozenset[str]] = {}
        self._values: dict[str, Floats] = {}
        self._bounds: dict[str, Bounds] = {}
        self._missing: dict[str, Mask] = {}
        self._codes: dict[str, dict[str | None, int]] = {}
        self._spellings: dict[str, list[str]] = {}

    def formula(self, name: str) -> Formula | None:
        """The formula of a derived feature; None for any other."""
        return self.features[name].formula if name in self.features else None

    def is_total(self, name: str) -> bool:
        """Whether a feature is a score, or a formula that reads one."""
        formula = self.formula(name)
        return name in self.scores or (
            formula is not None and any(map(self.is_total, inputs(formula)))
        )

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

    def bounds(self, name: str) -> Bounds | None:
        """What each row's value lies between; None if every value is exact or missing."""
        self.values(name)
        return self._bounds.get(name)

    def inexact(self, name: str) -> Mask:
        """The rows whose value is known only by its bounds."""
        bounds = self.bounds(name)
        return np.zeros(self.n, dtype=bool) if bounds is None else bounds.low < bounds.high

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
            key = label_key(self._named(name, option))
            if key not in self._codes[name]:
                self._codes[name][key] = len(self._spellings[name])
                self._spellings[name].append(label_text(self._named(name, option)) or "")
            codes.append(self._codes[name][key])
        return np.array(codes, dtype=float)

    def _named(self, name: str, option: float | str) -> float | str:
        """The category that a rule means by a code, or by the file's label for it."""
        codebook = Codebook.of(self.frame)
        codes = codebook.meanings(name).get(label_key(option), [])
        if len(codes) > 1:
            raise InputError(
                f"{self.source}, column {quoted(name)}: by its value labels, {quoted(option)} "
                f"could mean any of the codes {listing(codes)}. Write the codes, without quotes."
            )
        return codebook.names(name).get(label_key(codes[0]), codes[0]) if codes else option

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
        supposed.n, supposed._values, supposed._bounds = len(rows), dict(values), {}
        supposed._missing = {name: self.missing(name)[rows] for name in values}
        return supposed

    def with_totals(
        self, totals: Mapping[str, Floats], rows: Codes, names: Iterable[str]
    ) -> Columns:
        """These rows with other totals of scores, and the features ``names`` as they follow."""
        recorded = self.recorded_behind(names)
        supposed = self.supposing({x: self.values(x)[rows] for x in recorded} | dict(totals), rows)
        for name in recorded:
            if bounds := self.bounds(name):
                supposed._bounds[name] = Bounds(bounds.low[rows], bounds.high[rows])
        return supposed

    def recorded_behind(self, names: Iterable[str]) -> list[str]:
        """These features without the totals, but with whatever else a total's formula reads."""
        recorded: list[str] = []
        for name in names:
            if not self.is_total(name):
                recorded.append(name)
            elif formula := self.formula(name):
                recorded += self.recorded_behind(inputs(formula))
        return list(dict.fromkeys(recorded))

    def holds(self, atom: Atom, values: Floats) -> Mask:
        """Which of these values of its feature meet a comparison."""
        if isinstance(atom, Compare):
            return _ORDER[atom.operator](values, atom.threshold)
        if isinstance(atom, Member):
            return np.isin(values, self.encode(atom.feature, atom.options))
        return np.isnan(values)

    def evaluate(self, condition: Condition) -> NDArray[np.int8]:
        """For each row `TRUE`, `FALSE`, or `UNKNOWN` where a blank or a limit leaves it open."""
        if isinstance(condition, Compare | Member):
            values = self.values(condition.feature)
            holds = self.holds(condition, values).view(np.int8)
            truth = holds + holds + np.isnan(values).view(np.int8)
            if bounds := self.bounds(condition.feature):
                truth[self._straddles(condition, bounds)] = UNKNOWN
            return truth
        if isinstance(condition, Missing):
            return self.missing(condition.feature).view(np.int8) * np.int8(TRUE)
        if isinstance(condition, Not):
            return np.int8(TRUE) - self.evaluate(condition.part)
        combine = np.minimum if isinstance(condition, And) else np.maximum
        return reduce(combine, map(self.evaluate, condition.parts))

    def _straddles(self, atom: Compare | Member, bounds: Bounds) -> Mask:
        """The rows whose bounds allow values that meet a comparison, and values that do not."""
        low, high = bounds
        if isinstance(atom, Compare):
            return self.holds(atom, low) != self.holds(atom, high)
        options = self.encode(atom.feature, atom.options)[:, None]
        return (low < high) & ((low <= options) & (options <= high)).any(axis=0)

    def band(self, axis: Axis) -> Codes:
        """Each row's band on an axis of a score's item, or -1 where it is not known."""
        if isinstance(axis, Cuts):
            values = self.values(axis.feature)
            side: Literal["left", "right"] = "right" if axis.closed == "left" else "left"
            above, unknown = np.searchsorted(axis.cuts, values, side), np.isnan(values)
            if bounds := self.bounds(axis.feature):
                unknown |= np.not_equal(*np.searchsorted(axis.cuts, np.array(bounds), side))
            return np.where(unknown, -1, above)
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
            values, bounds = self._calculate(declared.formula)
        elif self.is_categorical(name):
            return self._categories(name, self._column(declared))
        else:
            values, bounds = to_measurements(self._column(declared), self.source)
        numbers = pd.to_numeric(np.array(declared.missing, dtype=object), errors="coerce")
        values = np.where(np.isin(values, numbers), np.nan, values) if len(numbers) else values
        if bounds:
            self._bounds[name] = Bounds(*np.where(np.isnan(values), np.nan, np.array(bounds)))
        return values

    def _calculate(self, formula: Formula) -> tuple[Floats, Bounds | None]:
        read = {name: self.values(name) for name in inputs(formula)}
        values = calculate(formula, read)
        if not any(map(self.bounds, read)):
            return values, None
        ends = enclose(formula, {name: self.bounds(name) or (x, x) for name, x in read.items()})
        inexact = np.any([self.inexact(name) for name in read], axis=0)
        return values, Bounds(*(np.where(inexact, end, values) for end in ends))

    def _column(self, declared: Feature) -> pd.Series:
        """A feature's column, without the text or the labels that are declared missing."""
        name, codebook = declared.feature, Codebook.of(self.frame)
        column = self.frame[name]
        if declared.unit == "%" and name in codebook.percentages:
            raise InputError(
                f"{self.source}, column {quoted(name)} has Excel's percent format, which stores "
                "7.1% as 0.071, but the protocol gives it the unit '%'. Multiply the column by 100 "
                "and format it as a number, or do that in the protocol with a formula."
            )
        is_text = column.dtype.kind not in "iuf" or name in codebook.value_labels
        if declared.missing and (is_text or self.is_categorical(name)):
            labels, keys = to_labels(column), set(map(label_key, declared.missing))
            value_labels = codebook.value_labels.get(name, {}).items()
            keys |= {label_key(code) for code, label in value_labels if label_key(label) in keys}
            column = column.mask(
                labels.isin([x for x in labels.categories if label_key(x) in keys])
            )
        return column

    def _categories(self, name: str, column: pd.Series) -> Floats:
        labels = with_value_labels(column)
        self._spellings[name] = list(labels.categories)
        self._codes[name] = {label_key(label): i for i, label in enumerate(labels.categories)}
        return np.where(labels.codes < 0, np.nan, labels.codes.astype(float))


def add_points(*points: Floats) -> Floats:
    """Their sum, without the binary noise or negative zero that would tell equal totals apart."""
    return np.round(np.sum(points, axis=0), 9) + 0.0
