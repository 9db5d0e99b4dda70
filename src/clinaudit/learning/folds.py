"""Repeated stratified folds, which keep each patient's rows together when patients repeat."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from clinaudit._typing import Codes
from clinaudit.errors import InputError, option, quoted

MAX_FOLDS = 1000  # over all repeats


class Fold(NamedTuple):
    """The rows to test, and the seed of the models that are trained on all others."""

    test: Codes
    seed: int

    def train(self, rows: int) -> Codes:
        """The rows to train on, out of so many in all."""
        return np.delete(np.arange(rows), self.test)


def make_folds(
    truth: Codes,
    labels: Sequence[str],
    patients: Codes | None,
    *,
    folds: int,
    repeats: int,
    seed: int,
) -> list[Fold]:
    """Every fold of every repeat. Each test fold holds every class."""
    units = np.arange(len(truth)) if patients is None else patients
    strata = _strata(truth, units)
    for label, size in zip(labels, np.bincount(strata, minlength=len(labels)), strict=True):
        if size < folds:
            noun = ("row" if patients is None else "patient") + "s" * int(size != 1)
            fewer = (
                f"Use {option('folds', int(size))}, or" if size > 1 else "Check its spelling, or"
            )
            raise InputError(
                f"The outcome {quoted(label)} has {size} {noun}, fewer than the {folds} folds. "
                f"{fewer} merge it with another outcome, as {option('positive')} does."
            )
    if folds * repeats > MAX_FOLDS:
        raise InputError(
            f"A study takes up to {MAX_FOLDS:,} folds in all. With {folds} folds, use "
            f"{option('repeats', MAX_FOLDS // folds)} or fewer."
        )
    all_folds = []
    for repeat in np.random.SeedSequence(seed).spawn(repeats):
        split_seed, *model_seeds = repeat.generate_state(folds + 1).tolist()
        splits = StratifiedKFold(folds, shuffle=True, random_state=split_seed).split(strata, strata)
        for (_, tested), model_seed in zip(splits, model_seeds, strict=True):
            all_folds.append(Fold(np.flatnonzero(np.isin(units, tested)), model_seed))
    return all_folds


def _strata(truth: Codes, units: Codes) -> Codes:
    """For each patient, the rarest outcome among their rows, so that every fold gets some of it."""
    rarest_first = np.argsort(np.bincount(truth), kind="stable")
    rank = np.full(units.max() + 1, len(rarest_first))
    np.minimum.at(rank, units, np.argsort(rarest_first)[truth])
    return rarest_first[rank]
