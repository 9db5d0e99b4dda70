"""The difference in similarity to the protocol between every two of many models."""

from collections.abc import Sequence

import numpy as np

from clinaudit._typing import Floats
from clinaudit.metrics import ratio
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.explanations import Explanations
from clinaudit.rules.similarity.grid import Comparison, Grid


def similarity_differences(
    protocol: Explanations, models: Sequence[Explanations], columns: Columns, weights: Floats
) -> Floats:
    """Models × models × measures: one's mean minus the other's, over the rows that both explain.

    Two models are compared on the grid that they and the protocol cut. Each such grid is a choice
    of cells from the grid of all the models, which is therefore laid only once.
    """
    grid = Grid([protocol.rules, *(x.rules for x in models)], columns)
    opened = np.column_stack([grid.opened_by(x.rules) for x in models])
    opened |= grid.opened_by(protocol.rules)[:, None]
    covered = np.array([x.covered for x in models])
    everywhere = covered.all(axis=0)
    # A tree abstains only where a laboratory's limit leaves a cut open, so these rows are few.
    patchy = np.flatnonzero(~everywhere & protocol.covered)
    means = []
    for position, model in enumerate(models):
        comparison = Comparison(grid, protocol, model)
        shared = np.tile(comparison.pair_weights(weights * everywhere)[:, None], len(models))
        both = weights[patchy] * covered[position, patchy] * covered[:, patchy]
        np.add.at(shared, comparison.pair[patchy], both.T)
        scores = comparison.by_pair((opened | opened[:, [position]]).astype(float))
        means.append(ratio(np.einsum("pm,pmk->mk", shared, scores), shared.sum(axis=0)[:, None]))
    return np.array(means) - np.swapaxes(means, 0, 1)
