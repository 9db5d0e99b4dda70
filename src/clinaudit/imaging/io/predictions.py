"""Reads a manifest's column of predictions: labels, or probabilities of the positive one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from clinaudit.cohort.labels import match_labels
from clinaudit.errors import InputError, listing, nearest, quoted
from clinaudit.imaging.io.label_sets import split_labels
from clinaudit.imaging.io.manifest import Manifest
from clinaudit.tables import label_key, to_labels, to_numbers


class Prediction(NamedTuple):
    """One cell. `call` is the positive label whenever that is among the cell's `labels`."""

    call: str | None = None
    labels: tuple[str, ...] = ()
    probability: float | None = None


def read_predictions(cells: pd.Series, manifest: Manifest, threshold: float) -> list[Prediction]:
    """Each row's prediction, spelt as the true labels are."""
    predicted = to_labels(cells)
    known = {label_key(label): label for label in (*manifest.labels, manifest.positive)}
    texts = pd.Series(predicted.categories, dtype=str)
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    # Whole numbers are codes of classes, and so is a fraction that the true labels use.
    if numbers.notna().all() and ((numbers % 1 > 0) & ~texts.map(label_key).isin(known)).any():
        return _thresholded(cells, manifest, threshold)
    sets = split_labels(predicted.categories, manifest.positive)
    used = list(dict.fromkeys(label for own in sets.values() for label in own))
    unknown = [label for label in used if label_key(label) not in known]
    if unknown and not _is_another_class(unknown, list(known.values())):
        # A typo gets the message that every command gives. An image audit refuses the rest too,
        # since it would count any other label as a negative prediction. It takes no risks, and
        # the blank `parameter` keeps the message from suggesting them.
        side = {f"The column {quoted(cells.name)}": used}
        match_labels(manifest.labels, side, manifest.positive, binary=True, parameter="")
        raise InputError(
            f"{manifest.name}: the column {quoted(cells.name)} has {listing(unknown)}, but 'label' "
            f"has {listing(manifest.labels)}. Write predictions as labels, spelt alike."
        )
    read = []
    for own in sets.values():
        labels = tuple(known.get(label_key(label), label) for label in own)
        call = manifest.positive if manifest.positive in labels else "|".join(labels)
        read.append(Prediction(call, labels))
    return [read[code] if code >= 0 else Prediction() for code in predicted.codes]


def _thresholded(cells: pd.Series, manifest: Manifest, threshold: float) -> list[Prediction]:
    probabilities = to_numbers(cells, manifest.name)
    if (outside := (probabilities < 0) | (probabilities > 1)).any():
        first = int(outside.argmax())
        raise InputError(
            f"{manifest.name}, column {quoted(cells.name)}, row {cells.index[first]}: "
            f"{quoted(cells.iloc[first])} is neither a label nor a probability. Write numbers "
            "from 0 to 1, not logits or percentages."
        )
    return [
        Prediction()
        if np.isnan(p)
        else Prediction(manifest.positive if p >= threshold else manifest.negative, (), p)
        for p in probabilities.tolist()
    ]


def _is_another_class(unknown: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether a label that only the predictions use is a class that these images lack.

    That is so when all the images are of one class, and it is neither a misspelling of that
    class nor a number beside a word.
    """
    if len(unknown) > 1 or len(labels) > 1:
        return False
    other, label = (label_key(text) or "" for text in (unknown[0], labels[0]))
    if other.isdigit() or label.isdigit():
        return other.isdigit() and label.isdigit()
    negated = other.endswith(label) or label.endswith(other)
    return not other[0].isdigit() and (negated or nearest(other, [label], 0.75) is None)
