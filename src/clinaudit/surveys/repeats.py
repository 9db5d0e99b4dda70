"""Notices a column that may identify people who answered several times."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import kruskal

from clinaudit._typing import Codes, Floats
from clinaudit.results.survey import RepeatedValues
from clinaudit.tables import identifier_keys, name_key

_PERSON = re.compile(
    r"(participant|respondent|rater|reader|subject|person|user|doctor|clinician|physician|nurse"
    r"|e.?mail|record|who)(.?(id|no|nr|number|code|name|address))?|(full.?)?name|p?id"
)
# With fewer values than this, a column of any other name is taken for a category.
_MANY_PEOPLE = 8


def repeated_values(file: str, others: pd.DataFrame, scores: Floats) -> Iterator[RepeatedValues]:
    """The columns among `others`, beside the items, whose repeats look like people's."""
    for name, column in others.items():
        codes, values = pd.factorize(identifier_keys(column))
        known = codes >= 0
        if not 1 < len(values) < known.sum() or known.mean() < 0.8:
            continue
        if _PERSON.fullmatch(name_key(name)) or _repeats_as_people_do(codes[known], scores[known]):
            yield RepeatedValues(file=file, column=str(name), values=len(values), rows=known.sum())


def _repeats_as_people_do(codes: Codes, scores: Floats) -> bool:
    """Many values that come equally often, as in a planned study, or that each score alike."""
    sizes = np.bincount(codes)
    if len(sizes) < _MANY_PEOPLE or np.median(sizes) < 2:
        return False
    if np.mean(sizes == np.bincount(sizes).argmax()) >= 0.8:
        return True
    by_value = np.split(scores[np.argsort(codes)], sizes.cumsum()[:-1])
    return bool(np.ptp(scores) and kruskal(*by_value).pvalue < 0.001)
