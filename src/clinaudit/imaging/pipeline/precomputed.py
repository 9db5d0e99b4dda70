"""Finds and scores a manifest's precomputed models: their predictions and their maps."""

from __future__ import annotations

import re
from collections.abc import Sequence

from clinaudit.cohort.labels import match_labels
from clinaudit.errors import InputError, listing, nearest, option, quoted
from clinaudit.imaging.geometry import Geometry
from clinaudit.imaging.io.manifest import Manifest, path_in
from clinaudit.imaging.pipeline.alignment import CaseImage, Excluded, PrecomputedOutput, Task
from clinaudit.imaging.pipeline.case_table import Row
from clinaudit.imaging.pipeline.scoring import (
    ImageScorer,
    ScoringOptions,
    finish_row,
    recording_exclusion,
)
from clinaudit.tables import label_key, to_labels

_MAPS = re.compile(r"attribution(?:[_ ]+(.+))?", re.IGNORECASE)


def precomputed_outputs(manifest: Manifest) -> dict[str, list[PrecomputedOutput]]:
    """``prediction`` and ``attribution`` make the model ``precomputed``; ``prediction_NAME``
    and ``attribution_NAME`` make the model NAME."""
    models = {}
    for column in manifest.table.columns:
        if match := _MAPS.fullmatch(str(column).strip()):
            prediction_column = "prediction" + match[0][len("attribution") :]
            paths = (path_in(manifest.folder, cell) for cell in manifest.table[column])
            predictions = _predictions(
                manifest, prediction_column, f"the classes that go with {column}"
            )
            models[match[1] or "precomputed"] = list(map(PrecomputedOutput, predictions, paths))
    if not models:
        raise InputError(
            f"{manifest.name} has no column 'attribution'. Give a model with {option('models')}, "
            "or add the columns 'prediction' and 'attribution' (a .npy map for each image)."
        )
    return models


def score_precomputed(
    options: ScoringOptions, geometry: Geometry | None, tasks: Sequence[Task]
) -> list[list[Row]]:
    """For each task, a row for each precomputed model."""
    return [[finish_row(row) for row in _rows(task, geometry, options)] for task in tasks]


def _rows(task: Task, geometry: Geometry | None, options: ScoringOptions) -> list[Row]:
    rows, to_score = [], []
    for name, (prediction, path) in task.precomputed.items():
        row = options.new_row(task.case, name, geometry) | {"attribution": path and str(path)}
        rows.append(row)
        if row["excluded"] or prediction is None:
            row["excluded"] = row["excluded"] or "no_prediction"
            continue
        options.record_prediction(row, prediction)
        if task.case.positive and (path or row["correct"]):
            to_score.append((row, path))
    if not to_score:
        return rows
    with recording_exclusion(*(row for row, _ in to_score)):
        image = CaseImage(task, options)
        scorer = ImageScorer(image, geometry, options)
        for row, path in to_score:
            with recording_exclusion(row):
                if path is None:
                    raise Excluded("no_map")
                values, flags = image.precomputed_map(path, geometry)
                row |= scorer.model_columns(values) | flags
    return rows


def _predictions(manifest: Manifest, column: str, role: str) -> list[str | None]:
    """The predicted labels, spelt as the true ones are."""
    predicted = to_labels(manifest.column(column, role))
    known = {label_key(label): label for label in (*manifest.labels, manifest.positive)}
    unknown = [label for label in predicted.categories if label_key(label) not in known]
    if unknown and not _is_another_class(unknown, list(known.values())):
        # A typo gets the message that every command gives. An image audit refuses the rest too,
        # since it would count any other label as a negative prediction. It takes no risks, and
        # the blank `parameter` keeps the message from suggesting them.
        side = {f"The column {quoted(column)}": predicted.categories}
        match_labels(manifest.labels, side, manifest.positive, binary=True, parameter="")
        raise InputError(
            f"{manifest.name}: the column {quoted(column)} has {listing(unknown)}, but 'label' "
            f"has {listing(manifest.labels)}. Write predictions as labels, spelt alike."
        )
    spelt = [known.get(label_key(label), label) for label in predicted.categories]
    return [spelt[code] if code >= 0 else None for code in predicted.codes]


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
