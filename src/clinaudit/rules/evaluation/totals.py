"""The totals of points scores that a patient's missing values leave possible."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.rules.evaluation.columns import Columns, add_points
from clinaudit.rules.language.conditions import Atom, by_feature
from clinaudit.rules.language.scores import Score

MAX_STATES = 1_000_000


class TooManyStatesError(Exception):
    """The possibilities for these rows exceed ``MAX_STATES``."""


def possible_totals(scores: Sequence[Score], columns: Columns, rows: Codes) -> pd.DataFrame:
    """Every combination of totals that these rows' missing values allow, indexed by row.

    Items are added one at a time. A missing value is tried in each of its bands only while
    later items still read it, and equal states are merged, so the work grows with the number
    of distinct totals rather than with the number of combinations.
    """
    items = [(score.name, item) for score in scores for item in score.items]
    tests = by_feature(atom for _, item in items for atom in item.atoms())
    names = [score.name for score in scores]
    last_use = {atom.feature: i for i, (_, item) in enumerate(items) for atom in item.atoms()}
    states = pd.DataFrame(0.0, index=rows, columns=names)
    for step, (total, item) in enumerate(items):
        read = list(by_feature(item.atoms()))
        for name in read:
            if name not in states:
                states = _with_feature(states, name, names, columns, tests[name])
        values = {name: states[name].to_numpy() for name in read}
        points = columns.supposing(values, states.index.to_numpy()).points(item)
        states[total] = add_points(states[total].to_numpy(), points)
        finished = [name for name in read if last_use[name] == step and name not in names]
        states = states[~np.isnan(points)].drop(columns=finished)
        states = states[~pd.DataFrame(np.c_[states.index, states]).duplicated().to_numpy()]
    return states.sort_index(kind="stable")


def _with_feature(
    states: pd.DataFrame, name: str, scores: list[str], columns: Columns, tests: list[Atom]
) -> pd.DataFrame:
    """The states with a feature's value or, where it is unknown, with each that it could have."""
    rows = states.index.to_numpy()
    view = columns.with_totals({x: states[x].to_numpy() for x in scores}, rows, [name])
    states[name] = values = view.values(name)
    gaps, candidates = np.isnan(values) | view.inexact(name), columns.candidates(name, tests)
    if gaps.sum() * len(candidates) > MAX_STATES:
        raise TooManyStatesError
    repeated = np.repeat(np.flatnonzero(gaps), len(candidates))
    tried, supposed = states.iloc[repeated].copy(), np.tile(candidates, gaps.sum())
    if bounds := view.bounds(name):
        supposed = np.fmin(np.fmax(supposed, bounds.low[repeated]), bounds.high[repeated])
    tried[name] = supposed
    return pd.concat([states[~gaps], tried])
