"""Each patient's reasons in words; a points score's item by item."""

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import (
    ABSTENTIONS,
    MISSING_VALUES,
    NOT_ELIGIBLE,
    Decisions,
)
from clinaudit.rules.evaluation.explanations import Explanations
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.conditions import Atom, by_feature, constants, value_source
from clinaudit.rules.language.scores import Item, Score
from clinaudit.stats.grouping import distinct_rows


def reasons(explanations: Explanations, columns: Columns) -> pd.DataFrame:
    """``reason``, with its steps separated by "; ", then scores' points and formulas' values."""
    rules, decisions = explanations.rules, explanations.decisions
    words = Wording(rules)
    if rules.scores:
        conditions = np.array([row["if"] for row in words.rule_rows()], dtype=object)
        conclusion = conditions[np.maximum(decisions.rule, 0)]
    else:
        regions = map(explanations.literals_of, range(len(explanations.regions)))
        texts = [words.region(literals) or "always" for literals in regions]
        conclusion = np.array(texts, dtype=object)[explanations.region]
    for code, text in ABSTENTIONS.items():
        conclusion[decisions.rule == code] = text
    unknown = np.flatnonzero(decisions.rule == MISSING_VALUES)
    conclusion[unknown] += _blank_columns(
        rules.columns_behind(by_feature(rules.atoms())), columns, unknown
    )
    steps = np.full(columns.n, "", dtype=object)
    points: dict[str, np.ndarray] = {}
    for score in rules.scores:
        for item in score.items if len(score.items) > 1 else ():
            points[f"{score.name}: {item.name}"] = columns.points(item)
            steps += _item_words(item, columns, words) + "; "
        points[score.name] = total = _total_words(score, decisions)
        # The band of a lone item is its whole reason, unless it only looks up an earlier total.
        (first, *others), where = score.items, np.full(columns.n, "", dtype=object)
        if not others and not any(columns.is_total(atom.feature) for atom in first.atoms()):
            where = _band_words(first, columns, words)
        steps += f"{score.name}: " + total + words.unit(score.name) + where + "; "
    tests = by_feature(rules.atoms())
    for name in (x for x in rules.behind(tests) if x in rules.formula_inputs):
        points[name] = values = _formula_words(name, tests.get(name, []), columns, decisions)
        known, unit = values != "unknown", words.unit(name)
        if name in tests and rules.scores:
            steps[known] += f"{name}: " + values[known] + f"{unit}; "
        elif name in tests:
            conclusion[known] += f" ({name} is " + values[known] + f"{unit})"
    table = pd.DataFrame(points, index=columns.frame.index)
    outside = decisions.rule == NOT_ELIGIBLE
    steps[outside], conclusion[outside] = "", ABSTENTIONS[NOT_ELIGIBLE]
    table = table.mask(np.broadcast_to(outside[:, None], table.shape))
    table.insert(0, "reason", steps + conclusion, allow_duplicates=True)
    return table


def _blank_columns(names: list[str], columns: Columns, rows: Codes) -> np.ndarray:
    """For these rows, the columns that are blank or hold a laboratory's limit, in brackets."""
    gaps = {name: columns.missing(name)[rows] for name in names}
    gaps |= {
        f"{name} is beyond a laboratory's limit": columns.inexact(name)[rows] for name in names
    }
    examples, pattern = distinct_rows(gaps.values(), len(rows))
    lists = (", ".join(text for text in gaps if gaps[text][row]) for row in examples)
    return np.array([f" ({x or 'a formula is undefined'})" for x in lists], dtype=object)[pattern]


def _item_words(item: Item, columns: Columns, words: Wording) -> np.ndarray:
    codes, values = pd.factorize(columns.points(item))
    signed = [f"{'+' if value > 0 else ''}{value_source(value)}" for value in values]
    points = np.array([*signed, "unknown (a value is missing)"], dtype=object)[codes]
    return f"{item.name}: " + points + _band_words(item, columns, words)


def _band_words(item: Item, columns: Columns, words: Wording) -> np.ndarray:
    """Each row's bands, in brackets; nothing where one is not known."""
    index = np.array([columns.band(axis) for axis in item.axes])
    examples, pattern = distinct_rows(index + 1, columns.n)
    names = [words.bands(axis, short=True) for axis in item.axes]
    texts = []
    for bands in index[:, examples].T:
        where = ", ".join(name[band] for name, band in zip(names, bands, strict=True))
        texts.append(f" ({where})" if bands.min() >= 0 else "")
    return np.array(texts, dtype=object)[pattern]


def _formula_words(
    name: str, tests: list[Atom], columns: Columns, decisions: Decisions
) -> np.ndarray:
    """A formula's value in each row, or as much as is known of it."""
    cuts = [float(x) for x in constants(tests)]
    low, high, *_ = decisions.totals.get(name) or [columns.values(name)] * 2
    codes, values = pd.factorize(np.concatenate([low, high]))
    spelt = np.array([*(_rounded(x, cuts) for x in values.tolist()), "unknown"], dtype=object)
    texts, most = np.split(spelt[codes], 2)
    texts[low < high] += " to " + most[low < high]
    if bounds := columns.bounds(name):
        for row in np.flatnonzero(columns.inexact(name)).tolist():
            texts[row] = bounds.spell(row)
    return texts


def _rounded(value: float, cuts: list[float]) -> str:
    """To four figures, or to as many as keep it on its own side of every cut-off."""
    for digits in range(4, 13):
        short = float(f"{value:.{digits}g}")
        if all((short < cut, short > cut) == (value < cut, value > cut) for cut in cuts):
            break
    return value_source(short + 0.0)


def _total_words(score: Score, decisions: Decisions) -> np.ndarray:
    def span(low: float, high: float) -> str:
        if np.isnan(low):
            return "unknown"
        return score.spell(low) if low == high else f"{score.spell(low)} to {score.spell(high)}"

    low, high, _ = decisions.totals[score.name]
    return np.array(list(map(span, low, high)), dtype=object)
