"""Surrogates: rules that mimic a model's decisions, extracted from them or supplied."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.cohort.labels import Classes
from clinaudit.errors import InputError, listing, quoted
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.explanations import Explanations, explain
from clinaudit.rules.extraction.trees import Surrogates
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats import resample
from clinaudit.tables import label_key

HELD_OUT = 0.3
REFITS = 100
SHUFFLES = 50
MIN_PATIENTS = 4


@dataclass(frozen=True)
class Resampling:
    """The held-out split and the bootstrap of patients, who are numbered from 0 in each row.

    All models of an audit share it, so that their differences are paired.
    """

    patients: Codes
    seed: int

    @property
    def n_patients(self) -> int:
        """How many different patients there are."""
        return int(self.patients.max()) + 1

    @cached_property
    def held_out(self) -> Mask:
        """The rows that no surrogate is fitted to, and on which its fidelity is measured."""
        order = np.random.default_rng([self.seed, 0]).permutation(self.n_patients)
        return (order < round(HELD_OUT * self.n_patients))[self.patients]

    @cached_property
    def weights(self) -> Floats:
        """Refits × rows: how often each row's patient was drawn."""
        draws = resample(np.ones(self.n_patients), [self.seed, 1], resamples=REFITS)
        return draws[:, self.patients]


@dataclass(frozen=True)
class Surrogate:
    """A model's rules applied to the sample, with what its intervals and chance level need.

    ``outcomes`` are the class codes that ``fitted`` gives, -1 where it abstains. ``refits``
    follow the bootstrap's resamples. ``shuffled`` mimic predictions that were shuffled.
    """

    fitted: Explanations[RuleSet]
    outcomes: Codes
    refits: list[Explanations[RuleSet]]
    shuffled: list[Explanations[RuleSet]]
    supplied: bool


def extract_surrogate(
    columns: Columns,
    features: Sequence[str],
    predicted: Codes,
    classes: Classes,
    resampling: Resampling,
    *,
    name: str,
    leaves: int,
) -> Surrogate | str:
    """Fit a decision tree to a model's predictions, or say why none can be fitted."""
    if not features:
        return "there are no features to extract rules from"
    if resampling.n_patients < MIN_PATIENTS:
        return f"it takes {MIN_PATIENTS} patients to extract rules"
    trees, training = Surrogates(columns, features), ~resampling.held_out
    rng = np.random.default_rng([resampling.seed, 2])

    def fit(codes: Codes, weights: Floats | float = 1.0) -> Explanations[RuleSet]:
        labels = pd.Categorical.from_codes(codes, pd.Index(classes.names))
        # A resample of very few patients can miss the whole training part.
        drawn = weights * training if (weights * training).any() else 1.0 * training
        rules = trees.extract(
            labels, leaves=leaves, weights=drawn, seed=resampling.seed, name=f"Rules of {name}"
        )
        return explain(rules, columns)

    fitted = fit(predicted)
    # Trees are unstable, so an interval that held the tree fixed would be too narrow.
    refits = [fit(predicted, weights) for weights in resampling.weights]
    shuffled = [fit(rng.permutation(predicted)) for _ in range(SHUFFLES)]
    return Surrogate(fitted, class_codes(fitted, classes), refits, shuffled, supplied=False)


def supplied_surrogate(rules: RuleSet, columns: Columns, classes: Classes, seed: int) -> Surrogate:
    """A user's rules cannot be refitted, so chance is their reasons shuffled among patients."""
    fitted = explain(rules, rules.view(columns.frame, columns.source))
    rng, outcomes = np.random.default_rng(seed), class_codes(fitted, classes)
    shuffled = [fitted.take(rng.permutation(columns.n)) for _ in range(SHUFFLES)]
    return Surrogate(fitted, outcomes, [fitted] * REFITS, shuffled, supplied=True)


def class_codes(explained: Explanations[RuleSet], classes: Classes) -> Codes:
    """The class that the rules give to each row, or -1 where they abstain."""
    known = {label_key(name): code for code, name in enumerate(classes.names)} | {**classes.codes}
    outcomes = explained.rules.outcomes
    if unknown := [outcome for outcome in outcomes if label_key(outcome) not in known]:
        raise InputError(
            f"{quoted(explained.rules.name)} gives {listing(unknown)}, which the truth never uses. "
            f"The truth's labels: {listing(classes.names)}."
        )
    codes = [*(known[label_key(outcome)] for outcome in outcomes), -1]
    return np.array(codes, dtype=np.int8)[explained.decisions.outcome]
