"""The public way to get rules from any model's predictions."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clinaudit.errors import ClinauditWarning, InputError, quoted
from clinaudit.files import StrPath
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.extraction.trees import DEFAULT_LEAVES, Surrogates, as_predictions
from clinaudit.rules.loading import load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import Table, find_column, label_key, name_key, open_table, to_labels

MAX_CATEGORIES = 100


def extract_rules(
    data: Any,
    predictions: ArrayLike | str,
    *,
    features: Sequence[str] | None = None,
    protocol: StrPath | RuleSet | None = None,
    leaves: int = DEFAULT_LEAVES,
    name: str = "Extracted rules",
    random_state: int = 0,
) -> RuleSet:
    """Rules that mimic a model: the leaves of a CART tree fitted to its predictions.

    ``data`` is a path, or a pandas, Polars or Arrow table. ``predictions`` holds a label for each
    row, by position, or names the column that does; rows without one are left out. ``features``
    names the model's inputs. It may be left out when ``data`` is a table in memory that holds
    nothing else: no truth, identifiers or predictions.

    With a ``protocol``, its units, missing values and formulas carry over to the rules. There are
    at most ``leaves`` rules, in the data's own units and categories. They approximate the model;
    :func:`audit` measures how closely, on held-out rows.

    >>> data = {"BMI": [22, 24, 31, 35], "Sex": ["f", "m", "f", "m"]}
    >>> print(extract_rules(data, ["low", "low", "high", "high"]))
    Extracted rules
    Rule 1: if BMI ≤ 27.5, then low.
    Rule 2: if BMI > 27.5, then high.
    Where no rule applies, it abstains.
    """
    table = open_table(data)
    known = RuleSet(name, ()) if protocol is None else load_protocol(protocol)
    known = known.bind(table.columns, table.name)
    if features is None and (table.paths or isinstance(predictions, str)):
        raise InputError(
            "Name the model's inputs in features, so that the truth, identifiers and other "
            f"predictions in {table.name} cannot become reasons."
        )
    index = data.index.names if isinstance(data, pd.DataFrame) else ()
    names = _features(known, table, features, [x for x in index if x and x not in data.columns])
    if isinstance(predictions, str):
        column = find_column(table.columns, predictions, role="the predictions", source=table.name)
        labels = to_labels(table.read([column])[column])
        names = [x for x in names if x != column]
    else:
        labels = as_predictions(predictions, table.n_rows)
    if not 0 < len(labels.categories) <= MAX_CATEGORIES or _fractions(labels):
        raise InputError(
            f"predictions must be labels, of 1 to {MAX_CATEGORIES} classes; they hold "
            f"{len(labels.categories):,} different values. Turn risks into labels first."
        )
    given = labels.codes >= 0
    columns = known.view(table.read(known.columns_behind(names))[given], table.name)
    usable = [x for x in names if _usable(x, columns, labels[given])]
    if not usable:
        raise InputError(f"{table.name} has no column to extract rules from.")
    surrogates = Surrogates(columns, usable)
    return surrogates.extract(labels[given], leaves=leaves, seed=random_state, name=name)


def _features(
    known: RuleSet, table: Table, asked: Sequence[str] | None, index: list[str]
) -> list[str]:
    """The chosen columns, and the protocol's formulas that read no others."""
    derived = {name_key(x) for x in (*known.formulas, *(score.name for score in known.scores))}
    names = [x for x in table.columns if name_key(x) not in derived] + list(known.formulas)
    if asked is None:
        return [name for name in names if name not in index]
    asked = [asked] if isinstance(asked, str) else asked
    chosen = {find_column(names, x, role="in features", source=table.name) for x in asked}
    return [x for x in names if x in chosen or chosen.issuperset(known.columns_behind([x]))]


def _fractions(labels: pd.Categorical) -> bool:
    numbers = pd.to_numeric(labels.categories, errors="coerce")
    return bool(((numbers > 0) & (numbers < 1)).any())


def _usable(name: str, columns: Columns, predictions: pd.Categorical) -> bool:
    if columns.formula(name) is not None:
        return True
    column = columns.frame[name]
    distinct = column.nunique()
    if column.dtype.kind in "mM":
        fault = "holds dates or times"
    elif columns.is_categorical(name) and distinct > min(MAX_CATEGORIES, max(10, columns.n / 2)):
        fault = "is text with so many values that it looks like an identifier, or untidy numbers"
    elif distinct <= 10 * MAX_CATEGORIES and np.array_equal(
        _keys(to_labels(column)), _keys(predictions)
    ):
        fault = "equals the predictions"
    else:
        return True
    warnings.warn(f"{quoted(name)} is not used: it {fault}.", ClinauditWarning, stacklevel=3)
    return False


def _keys(labels: pd.Categorical) -> np.ndarray:
    return np.array([*map(label_key, labels.categories), None], dtype=object)[labels.codes]
