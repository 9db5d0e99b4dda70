"""The name of a figure in words, from its key in the results."""

import re
from collections.abc import Sequence
from itertools import pairwise

from clinaudit.metrics import Family, all_metrics

_UNSPOKEN = {
    *("models", "performance", "groups", "changes", "by_class", "by_rule", "versus_protocol"),
    *("burden", "matched"),
}
_WORDS = {
    "auc": "AUC",
    "brier": "Brier score",
    "observed_expected": "observed over expected",
    "xnor": "XNOR",
    "accuracy_difference": "accuracy minus the protocol's",
    "caught_difference": "events caught minus the protocol's",
    "per_100_patient_days": "alerts per 100 patient-days",
    "per_100_stays": "alerts per 100 stays",
    "per_event_caught": "alerts for each event caught",
}


def describe(path: Sequence[str]) -> str:
    """A figure's key in words, as they stand inside a sentence.

    >>> describe(["models", "forest", "relative", "accuracy"])
    'forest, relative accuracy'
    >>> describe(["models", "forest", "performance", "roc_auc", "difference"])
    'forest, ROC AUC, difference'
    >>> describe(["models", "a", "matched", "burden", "burden", "per_100_stays"])
    "a, at the protocol's burden, alerts per 100 stays"
    >>> describe(["watch", "alarm_counts", "open"])
    'watch, open alarms'
    """
    if len(path) > 1 and path[-1] == "difference":
        return f"{describe(path[:-1])}, difference"
    # After "matched", "burden" names a threshold, and not a family of figures.
    steps = [f"at the protocol's {x}" if up == "matched" else x for up, x in pairwise(["", *path])]
    *scope, key = [x for x in steps[:-1] if x not in _UNSPOKEN] + [path[-1]]
    if scope[-1:] == ["alarm_counts"]:
        return ", ".join([*scope[:-1], f"{key} alarms"])
    family: Family = "relative" if scope[-1:] == ["relative"] else "performance"
    # A title loses its capital unless it starts with an abbreviation.
    titles = {
        m.key: re.sub("^[A-Z][a-z]", lambda x: x[0].lower(), m.title) for m in all_metrics(family)
    }
    name = (_WORDS | titles).get(key, key.replace("_", " "))
    if scope and scope[-1] in ("relative", "protocol", "calibration", "similarity"):
        qualifier = scope.pop()
        if key not in ("brier", "observed_expected") and not (
            qualifier == "relative" and key in titles
        ):
            name = f"{qualifier} {name}"
    return ", ".join([*scope, name])
