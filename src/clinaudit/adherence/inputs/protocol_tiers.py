"""A protocol's own tiers and score, as they are before an outcome map merges them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.cohort.labels import Classes, restated
from clinaudit.errors import InputError, option, quoted
from clinaudit.rules.evaluation import main_score
from clinaudit.rules.evaluation.columns import TRUE, Columns
from clinaudit.rules.evaluation.decisions import Decisions, decide
from clinaudit.rules.language.mapping import OutcomeMap
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import Table, find_column, label_key, label_text, match_column, to_labels

MAX_EDGES = 9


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


def settle_tiers(
    table: Table,
    original: RuleSet,
    mapped: RuleSet,
    *,
    column: str | None,
    classes: Classes,
    outcome_map: OutcomeMap | None,
    score: str | None,
    bands: Iterable[float] | None,
) -> ProtocolTiers | None:
    """The tiers of a protocol as it was loaded; `mapped` is the bound one that the audit uses."""
    if classes.positive is None:
        if given := "score" if score is not None else "bands" if bands is not None else None:
            raise InputError(
                f"{option(given)} needs two outcomes. Set one against the rest with "
                f"{option('positive')}."
            )
        return None
    # The table need not have a column that only an abstaining rule reads.
    usable = outcome_map and all(match_column(table.readable, x) for x in original.columns)
    rules = original.bind(table.columns, table.name) if usable else mapped
    if column is None:
        names, meanings = rules.outcomes, restated(rules.outcomes, outcome_map if usable else None)
    else:
        labels = [*map(label_text, outcome_map or ()), *classes.merged, *classes.names]
        names = list({label_key(x): str(x) for x in labels}.values())
        meanings = restated(names, outcome_map)
    decisions = [classes.codes.get(label_key(x), -1) for x in meanings]
    name, direction = _choose_score(table, rules, decisions, score)
    return ProtocolTiers(rules, column, names, decisions, name, direction, _edges(bands))


def _choose_score(
    table: Table, rules: RuleSet, decisions: list[int], asked: str | None
) -> tuple[str | None, int | None]:
    name = main_score.main_score(rules)
    if asked is not None:
        name = match_column(rules.derived, asked) or find_column(
            [*table.columns, *rules.derived], asked, role=option("score"), source=table.name
        )
    if name not in main_score.tested(rules) or rules.categorical.get(name, True):
        return name, None
    direction = main_score.direction(main_score.possible_outcomes(rules, name), decisions)
    if direction is None and asked is not None:
        raise InputError(
            f"{quoted(rules.name)} does not turn positive as {quoted(name)} rises, nor as it "
            f"falls, so that cannot rank patients. Name another {option('score')}."
        )
    return (name, direction) if direction else (None, None)


def _edges(bands: Iterable[float] | None) -> list[float] | None:
    if bands is None:
        return None
    edges = list(bands) if isinstance(bands, Iterable) and not isinstance(bands, str) else [bands]
    if not 0 < len(edges) <= MAX_EDGES or not all(
        isinstance(x, Real) and 0 < float(x) < 1 for x in edges
    ):
        raise InputError(
            f"{option('bands')} takes 1 to {MAX_EDGES} risks between 0 and 1, such as 0.1 and "
            f"0.2; got {quoted(bands)}."
        )
    return sorted(set(map(float, edges)))
