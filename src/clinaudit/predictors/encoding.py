"""Turns raw columns into a model's inputs, with everything learnt from training rows alone."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypedDict, final

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Codes, Floats
from clinaudit.rules.evaluation.disclosure import RARE
from clinaudit.tables import label_key

# Rarer categories than the commonest this many get no input of their own.
MAX_CATEGORIES = 50


@final
class Scaling(TypedDict):
    """How a number is imputed, then standardised."""

    median: float
    mean: float
    scale: float


@final
class OneHot(TypedDict):
    """The categories that get an input each; `""` stands for missing."""

    categories: list[str]


@dataclass(frozen=True)
class Encoding:
    """Imputes and standardises numbers, and gives each category a 0/1 input.

    It works on *clean* frames: floats with NaN for missing, and categoricals. ``columns``
    holds plain values only, because saved models store it.
    """

    columns: dict[str, Scaling | OneHot]

    @classmethod
    def learn(cls, clean: pd.DataFrame) -> Encoding:
        """The medians, means, scales and categories of these training rows."""
        return cls({str(name): _describe(column) for name, column in clean.items()})

    def inputs(self, clean: pd.DataFrame) -> NDArray[np.float32]:
        """Rows × inputs. A category that training never saw counts as `RARE`, if that has one."""
        parts = []
        for name, encoding in self.columns.items():
            if "categories" in encoding:
                keys, codes = _keys_and_codes(clean[name])
                known = encoding["categories"]
                keys = [RARE if key and key not in known else key for key in keys]
                parts.append((np.array(keys)[:, None] == np.array(known))[codes])
            else:
                values = _filled(clean[name], encoding["median"])
                parts.append((values - encoding["mean"]) / encoding["scale"])
        return np.column_stack(parts).astype(np.float32)


def _filled(column: pd.Series, median: float) -> Floats:
    values = column.to_numpy()
    return np.where(np.isnan(values), median, values)


def _keys_and_codes(column: pd.Series) -> tuple[list[str], Codes]:
    """Each category's key, then the key of missing, which the code -1 picks."""
    labels = column.array
    return [label_key(label) or "" for label in labels.categories] + [""], labels.codes


def _describe(column: pd.Series) -> Scaling | OneHot:
    if isinstance(column.dtype, pd.CategoricalDtype):
        keys, codes = _keys_and_codes(column)
        counts = np.bincount(codes.astype(int) % len(keys), minlength=len(keys))
        commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        return {"categories": sorted(keys[index] for index in commonest if counts[index])}
    known = column.to_numpy()[column.notna().to_numpy()]
    median = float(np.median(known)) if len(known) else 0.0
    values = _filled(column, median)
    scale = float(values.std()) if values.min() < values.max() else 1.0
    return {"median": median, "mean": float(values.mean()), "scale": scale}


def fingerprints(clean: pd.DataFrame, order: Iterable[str]) -> NDArray[np.uint64]:
    """A 64-bit hash of each row. Saved models hold these, so the recipe can never change."""
    state = np.zeros(len(clean), dtype=np.uint64)
    for word in _words(clean, order):
        # SplitMix64's mixing step.
        state = (state ^ word) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


def _words(clean: pd.DataFrame, order: Iterable[str]) -> Iterator[NDArray[np.uint64]]:
    for name in order:
        if isinstance(clean[name].dtype, pd.CategoricalDtype):
            keys, codes = _keys_and_codes(clean[name])
            digests = b"".join(hashlib.sha256(key.encode()).digest()[:8] for key in keys)
            yield np.frombuffer(digests, dtype="<u8")[codes]
        else:
            # Single precision, so that a table saved in another format still matches.
            values = _filled(clean[name], np.inf).astype(np.float32) + np.float32(0)
            yield values.view(np.uint32).astype(np.uint64)
