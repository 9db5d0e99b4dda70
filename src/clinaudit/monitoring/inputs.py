"""The input columns that are watched, and the parts of each one's values that are counted.

All of it is settled on the reference alone, so that later rows cannot change it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.errors import InputError
from clinaudit.results.audit_inputs import ColumnProfile
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.tables import label_key
from clinaudit.tables.values import LIMIT, MISSING_NUMBERS

# These are counted in each group too.
MAIN_PARTS = ("missing", "known", "unusual")
CATEGORY = "category="

_MOST_CATEGORIES = 12  # the commonest ones, whose own shares are watched
_FAR = 3  # a value is far out at this many times the middle 90% beyond it


@dataclass(frozen=True)
class Region:
    """The values between ``low`` and ``high``, or ``outside`` them; never the ends themselves.

    It holds ``at_most`` this share of the values that were profiled.
    """

    low: float
    high: float
    at_most: float
    outside: bool = False

    def holds(self, values: Floats) -> Mask:
        """Which values lie in it."""
        if self.outside:
            return (values < self.low) | (values > self.high)
        return (values > self.low) & (values < self.high)

    @property
    def bounds(self) -> list[float]:
        """Its finite ends."""
        return [float(f"{x:.6g}") for x in (self.low, self.high) if math.isfinite(x)]


@dataclass(frozen=True)
class WatchedInput:
    """A column, with the ``regions`` of a measurement or else the reference's ``categories``.

    Those are spelt as in the reference, the commonest first.
    """

    name: str
    profile: ColumnProfile
    regions: dict[str, Region] = field(default_factory=dict)
    categories: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, profile: ColumnProfile, *, stored: bool = False) -> WatchedInput:
        """A ``stored`` profile's rows cannot be recounted, so its regions allow for rounding."""
        counts = profile.get("categories", {})
        if counts or profile["kind"] == "category":
            return cls(name, profile, {}, tuple(sorted(counts, key=lambda x: -counts[x])))
        quantiles = {float(p): q for p, q in profile.get("quantiles", {}).items()}
        return cls(name, profile, _regions(quantiles, stored))

    @property
    def details(self) -> list[str]:
        """The parts that are counted for the whole table alone."""
        if self.categories:
            return [CATEGORY + x for x in self.categories[:_MOST_CATEGORIES]]
        return [x for x in self.regions if x != "unusual"] + ["text"] * bool(self.regions)

    @property
    def has_unusual(self) -> bool:
        """Whether the reference shows which values are usual."""
        return bool(self.categories) or "unusual" in self.regions

    def numbers(self, columns: Columns) -> Floats:
        """A measurement's values; NaN for blanks and text."""
        return _numbers(columns, self.name)[0]

    def parts(self, columns: Columns) -> tuple[dict[str, Mask], pd.Categorical | None]:
        """The rows in each part; and, for a category, the rows' values that are unusual."""
        if self.profile["kind"] == "number":
            values, text = _numbers(columns, self.name)
            missing = np.isnan(values) & ~text
            parts = {"missing": missing, "known": ~missing, "text": text}
            if not self.categories:
                return parts | {x: region.holds(values) for x, region in self.regions.items()}, None
            codes, distinct = pd.factorize(values)
            return parts | self._by_category(codes, list(distinct), text), None
        if self.profile["kind"] == "category":
            columns.categorical.setdefault(self.name, True)
        try:
            missing = columns.missing(self.name)
        except InputError:
            missing = columns.frame[self.name].isna().to_numpy()
        parts = {"missing": missing, "known": ~missing}
        if not self.categories:
            return parts, None
        labels = pd.Categorical(columns.series(self.name))
        parts |= self._by_category(labels.codes, list(labels.categories), False)
        return parts, labels[parts["unusual"]]

    def _by_category(
        self, codes: Codes, values: list[object], text: Mask | bool
    ) -> dict[str, Mask]:
        rank = {label_key(x): i for i, x in enumerate(self.categories)}
        ranks = np.array([*(rank.get(label_key(x), -1) for x in values), -2], np.int16)[codes]
        return {x: ranks == i for i, x in enumerate(self.details)} | {
            "unusual": (ranks == -1) | text
        }

    def profiled_counts(self) -> dict[str, int]:
        """The rows of the profile in each part. For a region, the most that there can be."""
        profile = self.profile
        known = profile["n"] - profile["missing"]
        counts = {"missing": profile["missing"], "known": known, "unusual": profile.get("other", 0)}
        counts |= {CATEGORY + x: n for x, n in profile.get("categories", {}).items()}
        return counts | {x: math.ceil(part.at_most * known) for x, part in self.regions.items()}


def _regions(quantiles: Mapping[float, float], stored: bool) -> dict[str, Region]:
    if 0.5 not in quantiles:
        return {}
    low, median, high = min(quantiles.values()), quantiles[0.5], max(quantiles.values())
    below, above = min(quantiles), 1 - max(quantiles)
    quartiles = quantiles.get(0.25, median), quantiles.get(0.75, median)
    # A profile rounds to two digits of the interquartile range: by a twentieth of it at most.
    slack = (quartiles[1] - quartiles[0] or high - low or abs(median) / 10) / 18 * stored
    low, high = low - slack, high + slack
    regions = {
        "below_median": Region(-np.inf, median - slack, 0.5),
        "above_median": Region(median + slack, np.inf, 0.5),
    }
    if below < 0.5 and above < 0.5:
        reach = _FAR * (high - low)
        regions |= {
            "unusual": Region(low, high, below + above, outside=True),
            "low": Region(-np.inf, low, below),
            "high": Region(high, np.inf, above),
            "middle": Region(quartiles[0] + slack, quartiles[1] - slack, 0.5),
        }
        # A stored profile does not tell how many values lay far out.
        if reach and not stored:
            regions["far"] = Region(low - reach, high + reach, below + above, outside=True)
    return regions


def _numbers(columns: Columns, name: str) -> tuple[Floats, Mask]:
    """A column's numbers, and its cells that hold other text: a change to report, not an error."""
    columns.categorical.setdefault(name, False)
    if not columns.is_categorical(name):
        try:
            return columns.values(name), np.zeros(columns.n, bool)
        except InputError:
            pass
    codes, cells = pd.factorize(columns.frame[name])
    texts = pd.Series(cells, dtype=object).astype(str).str.strip().str.casefold()
    digits = texts.str.replace(f"^{LIMIT.pattern}$", r"\g<number>", regex=True)
    numbers = pd.to_numeric(digits, errors="coerce").to_numpy(float)
    text = ~np.isfinite(numbers) & ~texts.isin(MISSING_NUMBERS).to_numpy()
    declared = columns.features[name].missing if name in columns.features else ()
    blank = np.array([label_key(x) in set(map(label_key, declared)) for x in cells], bool)
    numbers = np.where(text | blank, np.nan, numbers)
    return np.append(numbers, np.nan)[codes], np.append(text & ~blank, False)[codes]
