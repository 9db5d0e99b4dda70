"""A model's reasons as rules: extracted from its predictions, with refits, or supplied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.cohort.labels import Classes
from clinaudit.errors import InputError, listing, quoted
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.explanations import Explanations, explain
from clinaudit.rules.extraction.trees import Surrogates
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats.contingency import Floats, Mask
from clinaudit.tables import label_key

HELD_OUT = 0.3
REFITS = 100
SHUFFLES = 50
MIN_PATIENTS = 4


@dataclass(frozen=True)
class Design:
    """The split and the resamples of patients, which all models of an audit share."""

    units: NDArray[Any]
    seed: int

    @classmethod
    def of(cls, patients: NDArray[Any] | None, n: int, seed: int) -> Design:
        return cls(np.arange(n) if patients is None else pd.factorize(patients)[0], seed)

    @property
    def size(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def held_out(self) -> Mask:
        order = np.random.default_rng([self.seed, 0]).permutation(self.size)
        return (order < round(HELD_OUT * self.size))[self.units]

    @cached_property
    def weights(self) -> Floats:
        """Refits × rows: how often each row's patient was drawn."""
        rng = np.random.default_rng([self.seed, 1])
        draws = rng.multinomial(self.size, np.full(self.size, 1 / self.size), REFITS)
        return draws[:, self.units].astype(float)


@dataclass(frozen=True)
class Account:
    """``refits`` follow the design's resamples. ``shuffled`` mimic shuffled predictions.

    ``outcomes`` are the class codes that ``fitted`` gives, -1 where it abstains.
    """

    fitted: Explanations
    outcomes: NDArray[np.int8]
    refits: list[Explanations]
    shuffled: list[Explanations]
    supplied: bool


def extracted(
    columns: Columns,
    features: Sequence[str],
    codes: NDArray[Any],
    classes: Classes,
    design: Design,
    *,
    name: str,
    leaves: int,
) -> Account:
    surrogates, training = Surrogates(columns, features), ~design.held_out
    rng = np.random.default_rng([design.seed, 2])

    def fit(codes: NDArray[Any], weights: Any) -> Explanations:
        labels = pd.Categorical.from_codes(codes, pd.Index(classes.names))
        weights = weights * training if (weights * training).any() else training
        rules = surrogates.extract(
            labels, leaves=leaves, weights=weights, seed=design.seed, name=f"Rules of {name}"
        )
        return explain(rules, columns)

    fitted = fit(codes, 1.0)
    return Account(
        fitted,
        class_codes(fitted, classes),
        [fit(codes, weights) for weights in design.weights],
        [fit(rng.permutation(codes), 1.0) for _ in range(SHUFFLES)],
        supplied=False,
    )


def supplied(rules: RuleSet, columns: Columns, classes: Classes, seed: int) -> Account:
    """Such rules cannot be refitted, so chance is their explanations shuffled among patients."""
    fitted, rng = (
        explain(rules, rules.view(columns.frame, columns.source)),
        np.random.default_rng(seed),
    )
    shuffled = [fitted.take(rng.permutation(columns.n)) for _ in range(SHUFFLES)]
    return Account(fitted, class_codes(fitted, classes), [fitted] * REFITS, shuffled, supplied=True)


def class_codes(found: Explanations, classes: Classes) -> NDArray[np.int8]:
    known = {label_key(name): code for code, name in enumerate(classes.names)} | {**classes.codes}
    outcomes = found.rules.outcomes
    if strange := [outcome for outcome in outcomes if label_key(outcome) not in known]:
        raise InputError(
            f"{quoted(found.rules.name)} gives {listing(strange)}, which the truth never uses. "
            f"The truth's labels: {listing(classes.names)}."
        )
    codes = [*(known[label_key(outcome)] for outcome in outcomes), -1]
    return np.array(codes, dtype=np.int8)[found.decisions.outcome]
