"""Puts a protocol's tiers in order of severity, without a look at the outcomes."""

import numpy as np

from clinaudit._typing import Codes, Floats
from clinaudit.adherence.inputs.protocol_tiers import ProtocolTiers
from clinaudit.rules.evaluation.main_score import possible_outcomes, trends


def levels(decisions: Codes) -> Floats:
    """Negative is 0 and positive 1, and a lack of a decision lies between them."""
    return np.where(decisions < 0, 0.5, decisions)


def rank_tiers(tiers: ProtocolTiers, occurring: Codes) -> dict[int, int]:
    """The rank of each tier that is shown, by its position in the tiers' names, the mildest first.

    The order in which tiers are listed counts if their decisions follow it, forwards or backwards.
    Otherwise tiers with the same decision tie. A score that the rules test overrides both.
    """
    shown = np.arange(len(tiers.names)) if tiers.column is None else occurring[occurring >= 0]
    level = levels(np.array(tiers.decisions, dtype=int)[shown])
    signs = trends(level)
    keys = [signs.pop() * shown if len(signs) == 1 else level]
    if tiers.score is not None and tiers.direction is not None:
        possible = possible_outcomes(tiers.rules, tiers.score)[:: tiers.direction, shown]
        keys.insert(0, possible.argmax(axis=0))
    ranks = np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1].ravel()
    return {int(shown[i]): int(ranks[i]) for i in np.argsort(ranks, kind="stable")}
