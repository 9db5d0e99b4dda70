"""The human ceiling: how well annotators match each other, and a map matches each of them."""

from __future__ import annotations

from collections import defaultdict
from itertools import permutations

import numpy as np

from clinaudit._typing import Mask
from clinaudit.imaging.geometry import Map
from clinaudit.imaging.metrics.map_scores import rank_accuracy
from clinaudit.imaging.metrics.rank_tests import rank_test

AGREEMENT_SCORES = (
    "human_auc",
    "human_overlap",
    "human_dice",
    "human_model_auc",
    "human_model_overlap",
)


def agreement(outlines: list[Mask], values: Map, field: Mask) -> dict[str, float]:
    """Means over the ordered pairs of annotators, with the first as the truth.

    The map meets the same single outlines: their union is a larger and easier target.
    """
    scores: dict[str, list[float]] = defaultdict(list)
    for truth, other in permutations(outlines, 2):
        if not truth.any():
            continue
        both, either = np.count_nonzero(truth & other), np.count_nonzero(truth | other)
        hit_share = rank_accuracy(np.sort(values, axis=None), np.sort(values[truth]))
        scores["human_overlap"].append(both / either)
        scores["human_dice"].append(2 * both / (either + both))
        scores["human_model_overlap"].append(hit_share / (2 - hit_share))
        on, off = other[truth & field], other[~truth & field]
        if on.size and off.size:
            # An outline has two levels, so its AUC is the mean of sensitivity and specificity.
            scores["human_auc"].append((1 + on.mean() - off.mean()) / 2)
            scores["human_model_auc"].append(rank_test(values[field], truth[field]).auc)
    return {name: float(np.mean(pairs)) for name, pairs in scores.items()}
