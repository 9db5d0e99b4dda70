"""The table of cases: a row for each image and model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import pandas as pd

from clinaudit.imaging.metrics.annotator_agreement import AGREEMENT_SCORES
from clinaudit.imaging.metrics.controls import CONTROLS
from clinaudit.imaging.metrics.erasure import REGIONS
from clinaudit.imaging.metrics.map_scores import CHANCE_SCORES, MEASURES, MapScores

Item = TypeVar("Item")
Row = dict[str, object]

_FLAGS = (
    "diseased",
    "map_resized",
    "map_turned",
    "map_constant",
    "mask_surrounds",
    "rotation_assumed",
    "trained_on",
    "cache_damaged",
)
_NUMBERS = (
    "probability",
    *MapScores._fields,
    "lesion_share",
    "completeness_error",
    "steps",
    *(f"{control}_{score}" for control in CONTROLS for score in MEASURES.values()),
    *(f"chance_{region}_{score}" for region in ("frame", "field") for score in CHANCE_SCORES),
    *AGREEMENT_SCORES,
    "erased_probability",
    "sham_probability",
    *(f"{part}_flip" for part in ("erased", "sham", *REGIONS)),
)
_LEADING = ("row", "image", "model", "label", "prediction", "correct", "excluded")
_TRAILING = ("problem", "attribution", "geometry", "sign", "called", "not_erased")


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """The items in lists of `size`; the last may be shorter."""
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def cases_table(rows: Iterable[Row]) -> pd.DataFrame:
    """Packs rows into columns as they come, since a row is far larger as a dictionary."""
    return pd.concat(map(_packed, batches(rows, 500)), ignore_index=True)


def _packed(rows: Sequence[Row]) -> pd.DataFrame:
    columns = [*_LEADING, *_NUMBERS, *_FLAGS, *_TRAILING]
    table = pd.DataFrame(rows, columns=columns, dtype=object)
    table[list(_FLAGS)] = table[list(_FLAGS)].eq(True)
    table["row"] = table["row"].infer_objects()
    return table.astype({"correct": "boolean", **dict.fromkeys(_NUMBERS, float)})
