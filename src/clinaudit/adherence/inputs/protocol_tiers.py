"""A protocol's own tiers and score, as they are before an outcome map merges them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.errors import InputError, option, quoted
from clinaudit.rules.evaluation.columns import TRUE, Columns
from clinaudit.rules.evaluation.decisions import Decisions, decide
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import label_key, to_labels


@dataclass(frozen=True)
class ProtocolTiers:
    """The tiers' ``names``, with the class that each stands for in ``decisions`` (-1 for none).

    They come from ``rules``, or from the ``column`` of recorded decisions. ``direction`` is None
    for a ``score`` that the rules do not test. ``bands`` are the user's edges for a model's risks.
    """

    rules: RuleSet
    column: str | None
    names: list[str]
    decisions: list[int]
    score: str | None
    direction: int | None
    bands: list[float] | None

    @property
    def columns(self) -> list[str]:
        """The table's columns that it reads."""
        return [*self.rules.columns, *self.rules.columns_behind(filter(None, [self.score]))]

    def read(
        self, mapped: RuleSet, columns: Columns, decided: Decisions | None
    ) -> tuple[Codes, Floats | None]:
        """Each row's tier (-1 for none) and score, given what the `mapped` protocol `decided`."""
        if self.column is not None:
            keys, recorded = list(map(label_key, self.names)), to_labels(columns.frame[self.column])
            spelt = map(label_key, recorded.categories)
            tier = np.array([*(keys.index(x) if x in keys else -1 for x in spelt), -1])
            return tier[recorded.codes].astype(np.int16), self._scores(columns, None)
        if decided is None or self.rules != mapped:
            if self.rules.categorical != mapped.categorical:
                columns = self.rules.view(columns.frame, columns.source)
            # Rules may overlap where the map gives their outcomes one meaning.
            decided = decide(self.rules, columns, mark_conflicts=True)
        return decided.outcome.astype(np.int16), self._scores(columns, decided)

    def _scores(self, columns: Columns, decided: Decisions | None) -> Floats | None:
        if self.score is None:
            return None
        if columns.is_categorical(self.score):
            raise InputError(
                f"{columns.source}, column {quoted(self.score)}: {option('score')} needs numbers, "
                "and this holds text. If some cells mean that the score is not known, name them "
                f"with {option('missing')}."
            )
        values = columns.values(self.score)
        if decided is not None and self.score in decided.totals:
            # A blank item leaves the total known only if it could not have changed it.
            low, high, _ = decided.totals[self.score]
            values = np.where(low == high, low, np.nan)
        if self.rules.eligible is not None:
            values = np.where(columns.evaluate(self.rules.eligible) == TRUE, values, np.nan)
        return np.where(np.isfinite(values), values, np.nan)
