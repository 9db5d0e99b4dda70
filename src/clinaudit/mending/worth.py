"""How many false alarms a case found is worth, going by the risk at which a model acts."""

import numpy as np

from clinaudit.adherence.inputs.models import Model
from clinaudit.adherence.streaming.rows import Rows

# A threshold of 0 or 1 would make one kind of error cost nothing.
_THRESHOLD_RANGE = 1e-4, 1 - 1e-4


def acting_threshold(model: Model, rows: Rows) -> float:
    """The threshold that was given, or else a round one that the model's decisions follow.

    A vendor's flags may start at a risk of 0.1. Taking them to start at a half would count a
    missed case as no worse than a false alarm.
    """
    risk, flagged = rows.risks.get(model.name), rows.predictions[model.name] == 1
    if model.threshold is not None or risk is None or flagged.all() or not flagged.any():
        return model.cut
    low, high = risk[~flagged].max(), risk[flagged].min()
    candidates = [model.cut, *(round(float(low + high) / 2, digits) for digits in range(1, 7))]
    return next((x for x in candidates if low <= x <= high), model.cut)


def implied_worth(threshold: float) -> float:
    """Whoever acts at a risk of t accepts (1 − t) / t false alarms for a case.

    >>> implied_worth(0.2)
    4.0
    """
    risk = float(np.clip(threshold, *_THRESHOLD_RANGE))
    return (1 - risk) / risk
