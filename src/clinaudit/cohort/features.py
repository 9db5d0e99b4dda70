"""Chooses the columns that may explain or train a model, and spots those that should not."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.cohort.labels import MAX_CLASSES
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.metrics import count_table, ratio
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import find_column, label_key, name_key

ALWAYS_MISSING = "is always missing"
MAX_CATEGORIES = 100
LEAKAGE = 0.95  # the balanced accuracy at which one column alone "nearly gives away" the truth

_IDENTIFIER = re.compile(
    r"(.* )?(id|ids|identifier|mrn|ssn|uuid|guid|uid|nhs|email|phone|dob|surname|accession)( \d+)?"
    r"|id .*|(patient|subject|record|study|case|person|encounter|visit|hospital|nhs|row|pat)"
    r" ?(id|no|nr|num|number|key)|(patient |first |last |full )?name|patient|index|unnamed \d+"
)
_ALGORITHM = re.compile(
    r"(.* )?(model|logistic|logreg|forest|rf|lr|xgb|xgboost|lgbm|lightgbm|catboost|gbm|gbt|boost"
    r"|boosting|svm|svc|mlp|knn|nn|net|network|tree|ensemble|classifier|clf|ai|ml)( .*|\d*)"
)
_PREDICTION = re.compile(
    r"(.* )?(pred|preds|predicted|prediction|predictions|prob|proba|probability|yhat|y hat)"
    r"( .*|\d*)"
)


@dataclass(frozen=True)
class Features:
    """The features in use, and for each column left out, why."""

    used: list[str]
    left_out: dict[str, str]
    cautions: list[str]

    @property
    def identifiers(self) -> list[str]:
        """The columns left out as identifiers."""
        return [name for name, why in self.left_out.items() if "identifier" in why]


def screen_columns(
    columns: Sequence[str],
    source: str,
    protocol: RuleSet | None,
    reserved: Mapping[str, str],
    features: Sequence[str] | None,
    exclude: Sequence[str] | None,
) -> tuple[list[str], dict[str, str]]:
    """By their names alone: the features asked for, and why other columns are left out."""
    derived = protocol.formulas if protocol else {}
    names = list(dict.fromkeys([*columns, *derived]))

    def find(wanted: Sequence[str] | None, parameter: str) -> list[str]:
        wanted = [wanted] if isinstance(wanted, str) else wanted or []
        return [find_column(names, x, role=option(parameter), source=source) for x in wanted]

    asked, left_out = find(features, "features"), dict(reserved)
    if name := next((name for name in asked if name in reserved), None):
        raise InputError(f"{quoted(name)} is {reserved[name]}, so it cannot be a feature.")
    for name in find(exclude, "exclude"):
        left_out.setdefault(name, "excluded on request")
    for name in columns:
        if asked and name not in asked and name not in derived:
            left_out.setdefault(name, "not among the features asked for")
    return asked, left_out


def choose_features(
    columns: Columns,
    protocol: RuleSet | None,
    reserved: Mapping[str, str],
    *,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    labels: Iterable[object] = (),
) -> Features:
    """Pick features from ``columns``, a view under the bound ``protocol``.

    ``reserved`` maps the truth, predictions and the like to their roles; naming one in
    ``features`` is an error. ``labels`` are the truth's, to recognise further predictions.
    """
    own, derived = list(columns.frame), list(protocol.formulas) if protocol else []
    asked, left_out = screen_columns(own, columns.source, protocol, reserved, features, exclude)
    names = [name for name in dict.fromkeys([*own, *derived]) if name not in columns.scores]
    trusted = {*asked, *(protocol.columns if protocol else ())}
    for name in (name for name in names if name not in left_out and name not in derived):
        if why := _why_unusable(name, columns, reserved, name in trusted, labels):
            left_out[name] = why
    for name in derived:
        behind = protocol.columns_behind([name]) if protocol else []
        if name not in asked and any(x in left_out for x in behind):
            left_out.setdefault(name, "derived from a column that is left out")
    used = [name for name in names if name not in left_out]
    predicted = [name for name, why in left_out.items() if why == "looks like a prediction"]
    caution = (
        f"Not used as features, as they look like predictions: {listing(predicted)}. "
        f"To use one, list it in {option('features')}."
    )
    return Features(used, left_out, [caution] if predicted else [])


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", name_key(spaced)))


def _why_unusable(
    name: str,
    columns: Columns,
    reserved: Mapping[str, str],
    trusted: bool,
    labels: Iterable[object],
) -> str | None:
    """Why a column cannot be a feature, if it cannot. A ``trusted`` one was named by the user."""
    column = columns.frame[name]
    if column.dtype.kind in "mM":
        return "holds dates or times"
    if not trusted and _IDENTIFIER.fullmatch(_words(name)):
        return "looks like an identifier"
    if not trusted and _looks_predicted(name, columns, reserved, labels):
        return "looks like a prediction"
    if name not in columns.categorical and _meant_as_numbers(column):
        columns.categorical[name] = False
    values = columns.values(name)
    values = values[~np.isnan(values)]
    distinct = len(np.unique(values))
    if len(values) == 0:
        return ALWAYS_MISSING
    if columns.is_categorical(name):
        nearly_unique = not trusted and distinct > max(10, len(values) / 2)
        if nearly_unique or distinct > MAX_CATEGORIES:
            return "has so many different values that it looks like an identifier or free text"
    elif not trusted and distinct == len(values) >= 20 and _serial(values):
        return "looks like an identifier"
    return None


def _serial(values: Floats) -> bool:
    """Whether all-different numbers are whole, and in order or too many to be measurements."""
    whole = bool((values == np.round(values)).all())
    return whole and (
        len(values) >= 200 or values.min() >= 1e5 or bool((np.diff(values) > 0).all())
    )


def _meant_as_numbers(column: pd.Series) -> bool:
    """Whether a text column is a measurement with stray cells, which must then be reported."""
    if column.dtype.kind in "iufb":
        return False
    text = pd.Series(column.dropna().unique(), dtype=object).astype(str).str.strip()
    numeric = pd.to_numeric(text, errors="coerce").notna()
    if text.str.fullmatch(r"0\d+|\d{16,}").any():
        return False
    censored = text.str.fullmatch(r"[<>≤≥]=?\s*[\d.,]+").any()
    return bool(numeric.all() or (numeric.mean() > 0.5 and (len(text) > 12 or censored)))


def _looks_predicted(
    name: str, columns: Columns, reserved: Mapping[str, str], labels: Iterable[object]
) -> bool:
    """Whether an unnamed column is some model's output: by its name, or by the truth's words."""
    words = _words(name)
    stems = [_words(other) for other, role in reserved.items() if role == "a prediction"]
    if _PREDICTION.fullmatch(words) or any(re.fullmatch(f"{x} (risk|score)", words) for x in stems):
        return True
    column = columns.frame[name]
    if _is_probability(column):
        return bool(re.search(r"\b(risk|score)\b", words) or _ALGORITHM.fullmatch(words))
    if column.nunique() <= MAX_CLASSES and _has_outputs(words, columns.frame):
        return True
    generic = {"0", "1", "true", "false", "yes", "no", "y", "n", "t", "f", "positive", "negative"}
    telling = {name_key(x) for x in labels if not str(x).isdigit()} - generic
    held = {label_key(value) for value in column.dropna().unique()[:50]} - {None}
    if _ALGORITHM.fullmatch(words) and held <= {label_key(x) for x in labels}:
        return True
    return len(held) > 1 and held <= telling


def _is_probability(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and column.dropna().between(0, 1).all() and column.nunique() > 2


def _has_outputs(words: str, frame: pd.DataFrame) -> bool:
    """Whether the table has a column of probabilities named after this one."""
    named = re.compile(f"{re.escape(words)} (risk|score|prob|proba|probability)")
    candidates = (name for name in frame if words[:2] in str(name).casefold())
    return any(named.fullmatch(_words(x)) and _is_probability(frame[x]) for x in candidates)


def leakage_cautions(columns: Columns, names: Iterable[str], truth: Codes) -> Iterator[str]:
    """A caution for each feature that alone predicts the truth (class codes) almost perfectly."""
    present, codes = np.unique(truth, return_inverse=True)
    if len(present) < 2 or len(truth) < 20:
        return
    # Alternate rows within each class, so that both halves hold every class.
    half = (np.argsort(np.argsort(codes, kind="stable")) % 2).astype(bool)
    for name in names:
        values = columns.values(name)
        guesses = np.empty_like(codes)
        for train in (half, ~half):
            guesses[~train] = _guess(values, codes, train, columns.is_categorical(name))
        confusion = count_table(codes, guesses, classes=len(present))
        score = ratio(np.diag(confusion), confusion.sum(axis=1)).mean()
        if score >= LEAKAGE:
            yield (
                f"{quoted(name)} alone nearly gives away the truth (balanced accuracy "
                f"{score:.2f}). If it is recorded after the outcome, leave it out with "
                f"{option('exclude')}."
            )


def _guess(values: Floats, codes: Codes, train: Mask, categorical: bool) -> Codes:
    """The classes of the rows outside ``train``, from one column; classes weigh the same."""
    if categorical:
        cells = np.nan_to_num(values, nan=-1).astype(int) + 1
        table = np.zeros((cells.max() + 1, codes.max() + 1))
        np.add.at(table, (cells[train], codes[train]), 1 / np.bincount(codes)[codes[train]])
        return table.argmax(axis=1)[cells[~train]]
    ranks = np.unique(values, return_inverse=True)[1][:, None]
    leaves = 4 * (codes.max() + 1)
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, class_weight="balanced", random_state=0)
    return tree.fit(ranks[train], codes[train]).predict(ranks[~train])
