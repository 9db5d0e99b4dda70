"""A model's results for each class, where the images have more than two or several each."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable

import pandas as pd

from clinaudit.imaging.explainers import ClassOutputs
from clinaudit.imaging.io.manifest import Manifest
from clinaudit.imaging.pipeline.reliance import share_of
from clinaudit.results.trust import ClassFigures
from clinaudit.stats import undefined
from clinaudit.tables import label_key


def output_labels(outputs: ClassOutputs, manifest: Manifest) -> tuple[str | None, ...]:
    """Each output's class, spelt as in the manifest; None where it is not known."""
    spellings = {label_key(label): label for label in manifest.labels}
    names: list[str | None] = [None] * outputs.count
    if outputs.names and len(outputs.names) == outputs.count:
        names = [spellings.get(label_key(name), name) for name in outputs.names]
    elif label_key(manifest.positive) == str(outputs.positive) and outputs.count > 1:
        # The labels are the outputs' numbers.
        names = [spellings.get(str(index)) for index in range(outputs.count)]
    names[outputs.positive] = manifest.positive
    return tuple(names)


def called_cell(labels: Iterable[str | None]) -> str:
    """The classes that a model calls in an image, as the table of cases holds them."""
    return json.dumps([label for label in labels if label], ensure_ascii=False)


def by_class(
    cases: pd.DataFrame, manifest: Manifest, named: Collection[str | None], seed: int
) -> dict[str, ClassFigures]:
    """Each class against all the rest. `named` has the classes that the model has an output for."""
    truths = pd.Series([case.labels for case in manifest.cases], dtype=object)
    present = {label for own in truths for label in own}
    if len(present) <= 2 and not manifest.multilabel:
        return {}
    calls = cases["called"].dropna().map(json.loads)
    truths, named = truths[calls.index], {*named, *(label for own in calls for label in own)}
    positive = _have(calls, manifest.positive)
    figures: dict[str, ClassFigures] = {}
    for label in filter(present.__contains__, manifest.labels):
        truth, call = _have(truths, label), _have(calls, label)
        sensitivity = specificity = undefined("the model does not name this class")
        if label in named:
            sensitivity = share_of(call[truth], cases, "no image of this class", seed)
            specificity = share_of(~call[~truth], cases, "every image has this class", seed)
        alone = truth if label == manifest.positive else truth & ~cases["diseased"][calls.index]
        figures[label] = {
            "n": int(truth.sum()),
            "sensitivity": sensitivity,
            "specificity": specificity,
            "called_positive": share_of(positive[alone], cases, "no such images", seed),
        }
    return figures


def _have(sets: pd.Series, label: str) -> pd.Series:
    return pd.Series([label in own for own in sets], sets.index, dtype=bool)
