"""Chooses the columns that may explain or train a model, and spots those that should not."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from clinaudit._typing import Codes, Floats, Mask
from clinaudit.cohort.identifiers import header_words, named_as_identifier
from clinaudit.cohort.labels import MAX_CLASSES
from clinaudit.cohort.patients import ROLE, identify_patients
from clinaudit.cohort.repeats import Repeats, find_repeats
from clinaudit.cohort.screening import (
    DATES,
    MANY_CATEGORIES,
    UNRELATED_NUMBER,
    PrivacyScreen,
    Standing,
)
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.metrics import count_table, ratio
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.laboratory_limits import count_limits, limit_cautions
from clinaudit.rules.extraction.cart import Cart, predict
from clinaudit.rules.language.conditions import by_feature, constants
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import find_column, label_key, name_key

ALWAYS_MISSING = "is always missing"
LEAKAGE = 0.95  # the balanced accuracy at which one column alone "nearly gives away" the truth

_PREDICTED = "looks like a prediction"
_OUTPUTS = ("the truth", "a prediction", "a risk", "the protocol's decision")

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
    """The features in use, and for each column left out, why.

    ``patients`` tells which rows are one patient's, as the user said or else as ``repeats`` shows.
    """

    used: list[str]
    left_out: dict[str, str]
    cautions: list[str]
    patients: Codes | None = None
    repeats: Repeats | None = None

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
    patients: Codes | None = None,
    inputs: Collection[str] = (),
) -> Features:
    """Pick features from ``columns``, a view under the bound ``protocol``.

    ``reserved`` maps the truth, predictions and the like to their roles; naming one in
    ``features`` is an error. ``labels`` are the truth's, to recognise further predictions.
    ``patients`` default to the column in that role. ``inputs`` are the columns that models read.
    The features' rare categories are marked in ``columns.withheld``.
    """
    frame, derived = columns.frame, list(protocol.formulas) if protocol else []
    asked, left_out = screen_columns(
        list(frame), columns.source, protocol, reserved, features, exclude
    )
    names = [name for name in dict.fromkeys([*frame, *derived]) if not columns.is_total(name)]
    trusted = {*asked, *(protocol.columns if protocol else ())}
    outputs = {name: role for name, role in reserved.items() if role in _OUTPUTS and name in frame}
    open_names = [name for name in names if name not in left_out and name not in derived]
    for name in (name for name in open_names if name not in {*trusted, *inputs}):
        if not named_as_identifier(name) and _looks_predicted(name, columns, reserved, labels):
            left_out[name] = outputs[name] = _PREDICTED
    patients, repeats = _patients(frame, reserved, outputs, trusted, patients)
    screen = PrivacyScreen(columns, list(outputs), patients, repeats.column if repeats else None)
    for name in (name for name in open_names if name not in left_out):
        standing: Standing = "named" if name in trusted else "input" if name in inputs else None
        if why := _why_unusable(name, screen, standing):
            left_out[name] = why
    for name in derived:
        behind = protocol.columns_behind([name]) if protocol else []
        if name not in asked and any(x in left_out for x in behind):
            left_out.setdefault(name, "derived from a column that is left out")
    used = [name for name in names if name not in left_out]
    tests = by_feature(protocol.atoms()) if protocol else {}
    for name in filter(columns.is_categorical, used):
        columns.withheld[name] = screen.withheld(name, constants(tests.get(name, [])))
    cautions = [*_cautions(left_out), *([repeats.caution] if repeats else [])]
    unwarned = sorted(set(used) - set(protocol.columns if protocol else ()))
    cautions += limit_cautions(count_limits(columns, unwarned))
    return Features(used, left_out, cautions, patients, repeats)


def _patients(
    frame: pd.DataFrame,
    reserved: Mapping[str, str],
    outputs: Mapping[str, str],
    trusted: Collection[str],
    given: Codes | None,
) -> tuple[Codes | None, Repeats | None]:
    """Each row's patient, and how they were found if the user did not say."""
    by_role = {role: name for name, role in reserved.items() if name in frame}
    if given is not None:
        return given, None
    if ROLE in by_role:
        return identify_patients(frame[by_role[ROLE]]).codes, None
    truth = by_role.get("the truth")
    others = [name for name in frame if name not in outputs or name == truth]
    candidates = [name for name in others if name != truth and name not in trusted]
    repeats = find_repeats(frame, candidates, others, truth) if candidates else None
    return (repeats.patients if repeats else None), repeats


def _cautions(left_out: Mapping[str, str]) -> Iterator[str]:
    """Name the columns that the user may have meant as features."""
    doubts = {
        _PREDICTED: "they look like predictions",
        UNRELATED_NUMBER: "they look like record numbers",
        MANY_CATEGORIES: "too few patients share each of their values",
    }
    for why, since in doubts.items():
        if names := sorted(name for name in left_out if left_out[name] == why):
            yield (
                f"Not used as features, as {since}: {listing(names)}. "
                f"To use one, list it in {option('features')}."
            )


def _why_unusable(name: str, screen: PrivacyScreen, standing: Standing) -> str | None:
    """Why a column cannot be a feature, if it cannot."""
    columns, column = screen.columns, screen.columns.frame[name]
    if column.dtype.kind in "mM":
        return DATES
    numeric = column.dtype.kind in "iuf" or _meant_as_numbers(column)
    # An identifier is ruled out first, since the error for a stray cell would print it.
    if standing != "named" and (why := screen.why_identifying(name, numeric, standing)):
        return why
    if name not in columns.categorical and numeric:
        columns.categorical[name] = False
    if columns.missing(name).all():
        return ALWAYS_MISSING
    return screen.why_no_category(name, standing) if columns.is_categorical(name) else None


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
    words = header_words(name)
    stems = [header_words(other) for other, role in reserved.items() if role == "a prediction"]
    if _PREDICTION.fullmatch(words) or any(re.fullmatch(f"{x} (risk|score)", words) for x in stems):
        return True
    column = columns.frame[name]
    if _is_probability(column):
        return bool(re.search(r"\b(risk|score)\b", words) or _ALGORITHM.fullmatch(words))
    if column.nunique() <= MAX_CLASSES and _has_outputs(words, columns.frame):
        return True
    generic = {"0", "1", "true", "false", "yes", "no", "y", "n", "t", "f", "positive", "negative"}
    telling = {name_key(x) for x in labels if not str(x).isdigit()} - generic
    held = {label_key(value) for value in column.value_counts().index[:50]} - {None}
    if _ALGORITHM.fullmatch(words) and held <= {label_key(x) for x in labels}:
        return True
    return len(held) > 1 and held <= telling


def _is_probability(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and column.dropna().between(0, 1).all() and column.nunique() > 2


def _has_outputs(words: str, frame: pd.DataFrame) -> bool:
    """Whether the table has a column of probabilities named after this one."""
    named = _named_as_outputs(tuple(frame.columns.tolist())).get(words, ())
    return any(_is_probability(frame[name]) for name in named)


@lru_cache(maxsize=1)
def _named_as_outputs(names: tuple[str, ...]) -> dict[str, list[str]]:
    """Columns such as ``forest_risk``, by their stems. Every column of a wide table asks."""
    by_stem: dict[str, list[str]] = {}
    for name in names:
        stem, _, last = header_words(str(name)).rpartition(" ")
        if stem and last in ("risk", "score", "prob", "proba", "probability"):
            by_stem.setdefault(stem, []).append(name)
    return by_stem


def leakage_cautions(columns: Columns, names: Iterable[str], truth: Codes) -> Iterator[str]:
    """A caution for each feature that alone predicts the truth (class codes) almost perfectly."""
    present, codes = np.unique(truth, return_inverse=True)
    if len(present) < 2 or len(truth) < 20:
        return
    for name in sorted(names):
        values = columns.values(name)
        # Alternate rows within each class, so that both halves hold every class. They are taken
        # by their values' hashes, so that the order of the rows does not matter.
        half = (np.argsort(np.lexsort((pd.util.hash_array(values), codes))) % 2).astype(bool)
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
    ranks = np.unique(values, return_inverse=True)[1].astype(float)
    sizes = np.bincount(codes[train])
    weights = sizes.sum() / (np.count_nonzero(sizes) * sizes[codes[train]])
    tree = Cart([ranks[train]]).grow(codes[train], 4 * (codes.max() + 1), weights)
    return predict(tree, [ranks[~train]])
