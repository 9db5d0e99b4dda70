"""The totals of points scores that a patient's missing values leave possible."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats
from clinaudit.rules.evaluation.columns import Columns, add_points
from clinaudit.rules.language.conditions import by_feature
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
                states[name] = columns.values(name)[states.index]
                states = _fill(states, name, columns.candidates(name, tests[name]))
        values = {name: states[name].to_numpy() for name in read}
        points = columns.supposing(values, states.index.to_numpy()).points(item)
        states[total] = add_points(states[total].to_numpy(), points)
        finished = [name for name in read if last_use[name] == step and name not in names]
        states = states[~np.isnan(points)].drop(columns=finished)
        states = states[~pd.DataFrame(np.c_[states.index, states]).duplicated().to_numpy()]
    return states.sort_index(kind="stable")


def _fill(states: pd.DataFrame, name: str, candidates: Floats) -> pd.DataFrame:
    gaps = states[name].isna().to_numpy()
    if gaps.sum() * len(candidates) > MAX_STATES:
        raise TooManyStatesError
    tried = states[gaps].iloc[np.repeat(np.arange(gaps.sum()), len(candidates))].copy()
    tried[name] = np.tile(candidates, gaps.sum())
    return pd.concat([states[~gaps], tried])
