"""Finds the columns outside the protocol on which a model's decisions depend."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtrc

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.adherence.conditions.covariates import MIN_PATIENTS, Covariates, round_quantiles
from clinaudit.adherence.conditions.regression import (
    Units,
    affordable,
    least_squares,
    residuals,
    slopes,
)
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.labels import Classes
from clinaudit.results.audit_conditions import Dependence
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.language.conditions import value_source

LEVEL = 0.005  # for all columns and models together
MIN_SHARE = 0.01  # of the variance of a model's decisions
MAX_NAMED = 5
_MAX_TESTED = 30
_MAX_CODES = 12  # a number with no more values than this may be a code for a category


@dataclass(frozen=True)
class _Adjustment:
    """Regressions on some columns, one within each of the protocol's decisions.

    Strata let a column show even if it pushes flagged and cleared patients opposite ways.
    """

    strata: list[Mask]
    terms: list[Floats]
    units: Units

    @classmethod
    def of(cls, terms: Floats, protocol: Codes, units: Units) -> "_Adjustment":
        strata = [protocol == code for code in np.unique(protocol)]
        return cls(strata, [affordable(terms[rows]) for rows in strata], units)

    def residuals(self, values: Floats) -> Floats:
        left = np.empty_like(values)
        for rows, terms in zip(self.strata, self.terms, strict=True):
            left[rows] = residuals(terms, values[rows], self.units.weights[rows])
        return left

    def explained(self, block: Floats, left: Floats) -> float:
        """The sum of squares that residual terms explain of an outcome, less that of chance."""
        total = 0.0
        for rows in self.strata:
            weights = self.units.weights[rows]
            fitted = block[rows] @ least_squares(block[rows], left[rows], weights)
            total += weights @ fitted**2 - block.shape[1] * weights @ left[rows] ** 2 / rows.sum()
        return float(total)

    def p_value(self, block: Floats, left: Floats) -> float:
        """A cluster-robust score test that residual terms explain nothing of one outcome."""
        products = block * left[:, None]
        scores = self.units.totals(np.column_stack([products * x[:, None] for x in self.strata]))
        total = scores.sum(axis=0)
        solution, _, rank, _ = np.linalg.lstsq(scores.T @ scores, total, rcond=1e-10)
        return float(chdtrc(max(int(rank), 1), total @ solution))


@dataclass(frozen=True)
class _Entry:
    """A column that explains a ``share`` of the decisions' variance after an ``adjustment``."""

    feature: str
    share: float
    p_adjusted: float
    adjustment: _Adjustment


class _ForwardSelection:
    """Columns enter the strongest first, so that a mere correlate of one is not named too."""

    def __init__(
        self, covariates: Covariates, within: Sequence[str], protocol: Codes, units: Units
    ) -> None:
        self.covariates, self.units = covariates, units
        # Models mostly ask for the same regressions, those with nothing entered above all.
        self._adjustment = lru_cache(8)(
            lambda entered: _Adjustment.of(covariates.terms([*entered, *within]), protocol, units)
        )
        self._block = lru_cache(2 * _MAX_TESTED)(
            lambda entered, name: self._adjustment(entered).residuals(covariates.terms([name]))
        )

    def run(self, answers: Floats, names: Sequence[str], tests: int) -> Iterator[_Entry]:
        """The columns that matter to 0/1 answers, by Bonferroni's correction for ``tests``."""
        variation = float(self.units.weights @ (answers - self.units.mean(answers)) ** 2)
        entered: tuple[str, ...] = ()
        while names and variation > 1e-9 and len(entered) < MAX_NAMED:
            adjustment = self._adjustment(entered)
            left = adjustment.residuals(answers)
            if len(names) > _MAX_TESTED:
                names = self.covariates.most_related(names, left[:, None], _MAX_TESTED)
            passed = [
                _Entry(name, share, p, adjustment)
                for name in names
                if (block := self._block(entered, name)).size
                if (share := adjustment.explained(block, left) / variation) >= MIN_SHARE
                if (p := adjustment.p_value(block, left) * tests) < LEVEL
            ]
            if passed:
                yield (best := max(passed, key=lambda x: round(x.share, 9)))
                entered += (best.feature,)
            names = [x.feature for x in passed if x.feature not in entered]


def dependences(
    covariates: Covariates,
    rows: Rows,
    units: Units,
    *,
    classes: Classes,
    within: Sequence[str],
    outside: Mapping[str, Sequence[str]],
) -> dict[str, list[Dependence]]:
    """For each model, those of its ``outside`` columns that add to the protocol's, ``within``."""
    outcomes = range(len(classes.names)) if classes.positive is None else [classes.positive]
    tests = sum(map(len, outside.values())) * len(outcomes)
    selection = _ForwardSelection(covariates, within, rows.protocol, units)
    found: dict[str, list[Dependence]] = {}
    for model, names in outside.items():
        described: list[Dependence] = []
        for code in outcomes:
            answers = np.column_stack([rows.predictions[model] == code, rows.has_outcome(code)])
            for entry in selection.run(answers[:, 0], names, tests):
                described += _describe(covariates.columns, entry, answers, classes.names[code])
        # Of several classes, each column keeps the one that it matters most to.
        strongest = {x["feature"]: x for x in sorted(described, key=lambda x: x["share"])}
        found[model] = sorted(strongest.values(), key=lambda x: -x["share"])
    return found


def _describe(columns: Columns, entry: _Entry, answers: Floats, outcome: str) -> list[Dependence]:
    """The dependence by its clearest two-way split; nothing if every split has too few patients."""
    adjustment, name, units = entry.adjustment, entry.feature, entry.adjustment.units
    splits = {
        where: rows
        for where, rows in _splits(columns, name)
        if min(units[rows].count, units[~rows].count) >= MIN_PATIENTS
    }
    if not splits:
        return []
    left = adjustment.residuals(answers)
    sides = adjustment.residuals(np.column_stack(list(splits.values())).astype(float))
    strength = (units.weights * left[:, 0] @ sides) ** 2 / (units.weights @ sides**2).clip(1e-9)
    best = int(strength.round(9).argmax())
    difference, true_difference = slopes(sides[:, best], sides[:, best], left, units)
    coded = columns.is_categorical(name) or columns.series(name).nunique() <= _MAX_CODES
    return [
        {
            "feature": name,
            "categorical": coded,
            "share": entry.share,
            "p_adjusted": entry.p_adjusted,
            "outcome": outcome,
            "where": list(splits)[best],
            "difference": difference,
            "true_difference": true_difference,
        }
    ]


def _splits(columns: Columns, name: str) -> Iterator[tuple[str, Mask]]:
    values = columns.values(name)
    missing = np.isnan(values)
    distinct = np.unique(values[~missing])
    if columns.is_categorical(name) or len(distinct) <= _MAX_CODES:
        yield from ((f"{name} is {columns.spell(name, x)}", values == x) for x in distinct[::-1])
    if not columns.is_categorical(name) and len(distinct) > 2:
        edges = round_quantiles(values[~missing], (0.25, 0.5, 0.75), 2)
        yield from ((f"{name} ≥ {value_source(edge)}", values >= edge) for edge in edges)
    yield f"{name} is missing", missing
