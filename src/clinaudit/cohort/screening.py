"""Keeps columns that could identify a patient out of the features.

Text is a feature only if it plainly is a category. A number is one unless it plainly is not a
measurement.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.cohort import identifiers as looks
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.disclosure import common_values, is_short_code
from clinaudit.tables import label_key

MAX_CATEGORIES = 100

DATES = "holds dates or times"
IDENTIFIER = "looks like an identifier"
UNRELATED_NUMBER = "looks like an identifier, and is unrelated to outcomes and predictions"
FREE_TEXT = "has so many different values that it looks like an identifier or free text"
MANY_CATEGORIES = "has values that too few patients share, so it may be an identifier"

# Whether the user or the protocol named a column, a model reads it, or neither.
Standing = Literal["named", "input"] | None


@dataclass(frozen=True)
class PrivacyScreen:
    """Judges ``columns`` by patient, not by row.

    ``outputs`` name the truth and the predictions. ``key`` is a column that was found to
    identify the ``patients``.
    """

    columns: Columns
    outputs: list[str]
    patients: Codes | None
    key: str | None

    def why_identifying(self, name: str, numeric: bool, standing: Standing) -> str | None:
        """Why a column that nobody named identifies patients, if it does."""
        if name == self.key or looks.named_as_identifier(name):
            return IDENTIFIER
        if not numeric or looks.named_as_measurement(name):
            return None
        values = pd.to_numeric(self.columns.frame[name].astype(object), errors="coerce")
        values = values.to_numpy(float, na_value=np.nan)
        distinct = np.unique(values[np.isfinite(values)])
        if len(distinct) < 8 or not looks.are_whole(distinct):
            return None
        if looks.are_dates(list(distinct)):
            return DATES if standing is None else None
        holders = len(self._by_patient(values))
        if len(distinct) < (0.9 if distinct.mean() >= 1e5 else 1) * holders:
            return None
        if looks.are_serial(distinct):
            return IDENTIFIER
        if standing == "input" or not _may_be_drawn_as_keys(distinct):
            return None
        return None if self._bears_on_outputs(values, holders) else UNRELATED_NUMBER

    def why_no_category(self, name: str, standing: Standing) -> str | None:
        """Why a column of text is not used as a category, if it is not."""
        values = self._by_patient(self.columns.values(name))
        distinct, common = np.unique(values), common_values(values)
        if standing == "named":
            return FREE_TEXT if len(distinct) > MAX_CATEGORIES and not len(common) else None
        texts = [self.columns.spell(name, code) for code in distinct]
        if looks.are_dates(texts):
            return DATES
        if looks.are_people(texts) and (self.patients is None or len(common) < len(distinct) / 2):
            return FREE_TEXT
        if len(distinct) < len(values) and all(is_short_code(x, len(texts)) for x in texts):
            return None
        if standing == "input":
            return None if len(common) else FREE_TEXT
        # Where patients are not known, a value's rows may all be one patient's.
        most = max(12, np.sqrt(len(values))) if self.patients is None else MAX_CATEGORIES
        shared = np.isin(values, common).mean()
        few = len(common) <= min(most, MAX_CATEGORIES) and len(distinct) <= 3 * len(common)
        if few and shared >= 0.7:
            return None
        return MANY_CATEGORIES if shared >= 0.5 or len(distinct) <= 10 else FREE_TEXT

    def withheld(self, name: str, named: Iterable[object]) -> frozenset[str]:
        """The categories that may not be printed. Those ``named`` by a protocol are no secret."""
        values = self._by_patient(self.columns.values(name))
        distinct, counts = np.unique(values, return_counts=True)
        commonest = distinct[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]]
        rare = np.setdiff1d(distinct, np.intersect1d(commonest, common_values(values)))
        known, texts = set(map(label_key, named)), (self.columns.spell(name, x) for x in rare)
        return frozenset(
            x for x in texts if label_key(x) not in known and not is_short_code(x, len(distinct))
        )

    def _by_patient(self, values: Floats) -> Floats:
        """The recorded values, each once for every patient who has it."""
        if self.patients is not None:
            pairs = pd.DataFrame({"x": values, "of": self.patients})
            values = pairs.drop_duplicates()["x"].to_numpy()
        return values[~np.isnan(values)]

    def _bears_on_outputs(self, values: Floats, holders: int) -> bool:
        """Whether the truth or a prediction goes with the values' rank, or with their extremes."""
        ranks = pd.Series(values).rank(pct=True)
        for name in self.outputs:
            column = self.columns.frame[name]
            column = column if column.dtype.kind in "iufb" else column.astype("string")
            output = pd.Series(pd.factorize(column, sort=True)[0])
            for measure in (ranks, (ranks - 0.5).abs()):
                with np.errstate(invalid="ignore", divide="ignore"):
                    if abs(measure.corr(output)) * np.sqrt(holders) > 3.5:
                        return True
        return False


def _may_be_drawn_as_keys(distinct: Floats) -> bool:
    """Whether numbers are evenly spread, and either long or more distinct than chance allows."""
    if len(distinct) < looks.MIN_KEYS:
        return bool(distinct[0] >= 1e6 and (distinct % 10).any())
    long = np.median(distinct) >= 1e5 and (distinct % 10).any()
    unique = looks.chance_ties(distinct, len(distinct)) > 5
    return bool(long or unique) and not looks.have_tails(distinct)
