"""Sets a protocol's decisions against the truth, to find the rows that get extra weight."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit.cohort.labels import Classes, match_labels
from clinaudit.errors import InputError, quoted
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import decide
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.ruleset import RuleSet


@dataclass(frozen=True)
class Verdicts:
    """Each row's truth and the protocol's outcome, as positions in ``classes``; -1 abstains."""

    classes: Classes
    truth: NDArray[np.intp]
    said: NDArray[np.intp]
    cautions: list[str]

    @property
    def right(self) -> NDArray[np.bool_]:
        return self.said == self.truth


def judge_protocol(
    rules: RuleSet,
    columns: Columns,
    truth: pd.Categorical,
    positive: Any,
    table_columns: Iterable[str],
) -> Verdicts:
    """Apply a bound protocol. One that gives no row any weight is an error."""
    side = f"The protocol {quoted(rules.name)}"
    classes = match_labels(truth.categories, {side: rules.outcomes}, positive)
    said = classes.lookup(rules.outcomes)[decide(rules, columns).outcome]
    cautions = [*Ranges.of(rules, columns).cautions(rules, list(table_columns)), *classes.cautions]
    found = Verdicts(classes, classes.encode(truth).astype(np.intp), said.astype(np.intp), cautions)
    if not found.right.any():
        fault = "covers nobody" if (said < 0).all() else "is right for nobody"
        advice = " ".join(cautions) or "Check its units, thresholds and outcomes."
        raise InputError(
            f"{side} {fault} in these {columns.n:,} rows, so there is nothing to weight. {advice}"
        )
    return found
