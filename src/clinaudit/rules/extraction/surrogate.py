"""The public way to get rules from any model's predictions."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from clinaudit.errors import ClinauditWarning, InputError, quoted
from clinaudit.files import StrPath
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.disclosure import common_values, is_short_code
from clinaudit.rules.extraction.trees import DEFAULT_LEAVES, Surrogates
from clinaudit.rules.loading import load_protocol
from clinaudit.rules.ruleset import RuleSet
from clinaudit.stats.seeds import check_seed
from clinaudit.tables import Table, find_column, label_key, name_key, open_table, to_labels

MAX_CATEGORIES = 100

_ROWS_TO_WITHHOLD = 20  # In fewer rows, hardly any category is common.


def extract_rules(
    data: object,
    predictions: ArrayLike | str,
    *,
    features: Sequence[str] | None = None,
    protocol: StrPath | RuleSet | None = None,
    leaves: int = DEFAULT_LEAVES,
    name: str = "Extracted rules",
    random_state: int = 0,
) -> RuleSet:
    """Rules that mimic a model: the leaves of a CART tree fitted to its predictions.

    They approximate the model; `audit` measures how closely, on held-out rows.

    Parameters
    ----------
    data : path or table
        A CSV, Excel or Parquet file, or a pandas, Polars or Arrow table.
    predictions : array-like or str
        The model's label for each row, by position, or the column that holds them. Rows without
        one are left out.
    features : sequence of str, optional
        The model's inputs. It may be left out when `data` is a table in memory that holds
        nothing else: no truth, identifiers or predictions.
    protocol : path or RuleSet, optional
        A protocol whose units, missing values and formulas carry over to the rules.
    leaves : int, default 8
        The most rules to give, from 2 to 500.
    name : str, default "Extracted rules"
        The rule set's title.
    random_state : int, default 0
        The seed that breaks ties between equally good splits.

    Returns
    -------
    RuleSet
        The rules, in the data's own units and categories.

    Examples
    --------
    >>> data = {"BMI": [22, 24, 31, 35], "Sex": ["f", "m", "f", "m"]}
    >>> print(extract_rules(data, ["low", "low", "high", "high"]))
    Extracted rules
    Rule 1: if BMI ≤ 27.5, then low.
    Rule 2: if BMI > 27.5, then high.
    Where no rule applies, it abstains.
    """
    seed, table = check_seed(random_state), open_table(data)
    declared = RuleSet(name, ()) if protocol is None else load_protocol(protocol)
    declared = declared.bind(table.columns, table.name)
    if features is None and (table.paths or isinstance(predictions, str)):
        raise InputError(
            "Name the model's inputs in features, so that the truth, identifiers and other "
            f"predictions in {table.name} cannot become reasons."
        )
    index = set(data.index.names) - set(data) if isinstance(data, pd.DataFrame) else set()
    names = _features(declared, table, features, index)
    if isinstance(predictions, str):
        column = find_column(table.columns, predictions, role="the predictions", source=table.name)
        labels = to_labels(table.read([column])[column])
        names = [x for x in names if x != column]
    elif (array := np.asarray(predictions)).shape == (table.n_rows,):
        labels = to_labels(pd.Series(array))
    else:
        raise InputError(
            f"predictions must hold one label for each of {table.n_rows:,} rows: {array.shape}."
        )
    if not 0 < len(labels.categories) <= MAX_CATEGORIES or _are_risks(labels):
        raise InputError(
            f"predictions must be labels, of 1 to {MAX_CATEGORIES} classes; they hold "
            f"{len(labels.categories):,} different values. Turn risks into labels first."
        )
    labelled = labels.codes >= 0
    columns = declared.view(table.read(declared.columns_behind(names))[labelled], table.name)
    usable = [x for x in names if _usable(x, columns, labels[labelled])]
    if not usable:
        raise InputError(f"{table.name} has no column to extract rules from.")
    if features is None and columns.n >= _ROWS_TO_WITHHOLD:
        columns.withheld = {x: _rare(x, columns) for x in usable if columns.is_categorical(x)}
    return Surrogates(columns, usable).extract(
        labels[labelled], leaves=leaves, seed=seed, name=name
    )


def _features(
    declared: RuleSet, table: Table, features: Sequence[str] | None, index: set[object]
) -> list[str]:
    """The chosen columns, and the protocol's formulas that read no others."""
    derived = {name_key(x) for x in declared.derived}
    names = [x for x in table.columns if name_key(x) not in derived] + list(declared.formulas)
    if features is None:
        return [name for name in names if name not in index]
    features = [features] if isinstance(features, str) else features
    chosen = {find_column(names, x, role="in features", source=table.name) for x in features}
    return [x for x in names if x in chosen or chosen.issuperset(declared.columns_behind([x]))]


def _are_risks(labels: pd.Categorical) -> bool:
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


def _rare(name: str, columns: Columns) -> frozenset[str]:
    """The categories that few rows share. In a column that nobody named, they may be people."""
    values = columns.values(name)
    distinct = np.unique(values[~np.isnan(values)])
    rare = (columns.spell(name, x) for x in np.setdiff1d(distinct, common_values(values)))
    return frozenset(text for text in rare if not is_short_code(text, len(distinct)))


def _keys(labels: pd.Categorical) -> np.ndarray:
    return np.array([*map(label_key, labels.categories), None], dtype=object)[labels.codes]
