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
from clinaudit.rules.language.conditions import by_feature, value_source
from clinaudit.rules.language.scores import Item, Score
from clinaudit.stats.grouping import distinct_rows


def reasons(explanations: Explanations, columns: Columns) -> pd.DataFrame:
    """``reason``, with its steps separated by "; ", then each score's items and total."""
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
        steps += f"{score.name}: " + total + words.unit(score.name) + "; "
    table = pd.DataFrame(points, index=columns.frame.index)
    outside = decisions.rule == NOT_ELIGIBLE
    steps[outside] = ""
    table = table.mask(np.broadcast_to(outside[:, None], table.shape))
    table.insert(0, "reason", steps + conclusion, allow_duplicates=True)
    return table


def _blank_columns(names: list[str], columns: Columns, rows: Codes) -> np.ndarray:
    """For these rows, the columns that are blank, in brackets."""
    blank = {name: columns.missing(name)[rows] for name in names}
    examples, pattern = distinct_rows(blank.values(), len(rows))
    lists = (", ".join(name for name in names if blank[name][row]) for row in examples)
    return np.array([f" ({x or 'a formula is undefined'})" for x in lists], dtype=object)[pattern]


def _item_words(item: Item, columns: Columns, words: Wording) -> np.ndarray:
    index = [columns.band(axis) for axis in item.axes]
    examples, pattern = distinct_rows((bands + 1 for bands in index), columns.n)
    names = [words.bands(axis, short=True) for axis in item.axes]
    texts = []
    for row, value in zip(examples, columns.points(item)[examples], strict=True):
        if np.isnan(value):
            texts.append(f"{item.name}: unknown (a value is missing)")
        else:
            where = ", ".join(name[bands[row]] for name, bands in zip(names, index, strict=True))
            texts.append(f"{item.name}: {'+' if value > 0 else ''}{value_source(value)} ({where})")
    return np.array(texts, dtype=object)[pattern]


def _total_words(score: Score, decisions: Decisions) -> np.ndarray:
    def span(low: float, high: float) -> str:
        if np.isnan(low):
            return "unknown"
        return score.spell(low) if low == high else f"{score.spell(low)} to {score.spell(high)}"

    low, high, _ = decisions.totals[score.name]
    return np.array(list(map(span, low, high)), dtype=object)
