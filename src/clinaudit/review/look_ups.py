"""The row of a score's table that turns a patient's total into a result, such as a risk."""

import math
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from clinaudit.review.case_pool import Section
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.decisions import Decisions
from clinaudit.rules.evaluation.wording import Wording
from clinaudit.rules.language.conditions import value_source
from clinaudit.rules.language.scores import Cuts, Item, Score


def look_ups(columns: Columns, decisions: Decisions, words: Wording) -> Iterator[Section]:
    """For one patient, a section for each item that reads an earlier total."""
    for score in words.rules.scores:
        for item in score.items:
            for axis in item.axes:
                if isinstance(axis, Cuts) and columns.is_total(axis.feature):
                    yield _row(score, item, axis, columns, decisions, words)


def _row(
    score: Score, item: Item, total: Cuts, columns: Columns, decisions: Decisions, words: Wording
) -> Section:
    title = f"From {total.feature} to {item.name}"
    others = {axis: int(columns.band(axis)[0]) for axis in item.axes if axis != total}
    if -1 in others.values():
        return Section(title, "A missing value leaves it open which row of the table applies.")
    cells = item.grid()[tuple(others.get(axis, slice(None)) for axis in item.axes)].tolist()
    ends = np.concatenate(decisions.totals[total.feature][:2])
    first, last = np.searchsorted(total.cuts, ends, "right" if total.closed == "left" else "left")
    edges, scale = [-math.inf, *total.cuts, math.inf], []
    for value, run in groupby(range(len(cells)), cells.__getitem__):
        bands = list(run)
        span = _span(edges[bands[0]], edges[bands[-1] + 1], total, columns)
        own = not np.isnan(ends).any() and bool(first <= bands[-1] and bands[0] <= last)
        result = score.spell(value) if len(score.items) == 1 else value_source(value)
        scale.append((span, result + words.unit(score.name), own))
    where = " and ".join(words.bands(axis, short=True)[band] for axis, band in others.items())
    row = f"The table's row where {where}" if where else "The table"
    several = sum(own for *_, own in scale) > 1
    marked = "The results that its missing values allow are" if several else "This patient's is"
    text = f"{row}: each total ({total.feature}), and under it the result. {marked} marked."
    return Section(title, text, scale=scale)


def _span(low: float, high: float, axis: Cuts, columns: Columns) -> str:
    """The totals between two cuts. Whole points are counted off, as printed tables do."""
    score, left = columns.scores.get(axis.feature), axis.closed == "left"
    if score and all(x % 1 == 0 for item in score.items for x in item.table):
        least = np.ceil(low) if left else np.floor(low) + 1
        most = np.ceil(high) - 1 if left else np.floor(high)
        if np.isinf(least) or np.isinf(most):
            return f"≥ {least + 0:g}" if np.isfinite(least) else band_words(low, most, left=False)
        return f"{least + 0:g}" if least == most else f"{least + 0:g} to {most + 0:g}"
    return band_words(low, high, left=left)


def band_words(low: float, high: float, *, left: bool) -> str:
    """A band that holds its `left` end, or else its right one.

    >>> band_words(1, 2.5, left=True), band_words(-math.inf, 2, left=False)
    ('1 to < 2.5', '≤ 2')
    """
    if math.isinf(high):
        return "any" if math.isinf(low) else f"{'≥' if left else '>'} {value_source(float(low))}"
    upper = value_source(float(high) + 0.0)
    if math.isinf(low):
        return f"{'<' if left else '≤'} {upper}"
    lower = value_source(float(low))
    return f"{lower} to < {upper}" if left else f"> {lower} to {upper}"
