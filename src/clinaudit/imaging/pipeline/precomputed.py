"""Finds and scores a manifest's precomputed models: their predictions and their maps."""

from __future__ import annotations

import re
from collections.abc import Sequence

from clinaudit.errors import InputError, option
from clinaudit.imaging.geometry import Geometry
from clinaudit.imaging.io.manifest import Manifest, path_in
from clinaudit.imaging.io.predictions import read_predictions
from clinaudit.imaging.pipeline.alignment import CaseImage, Excluded, PrecomputedOutput, Task
from clinaudit.imaging.pipeline.case_table import Row
from clinaudit.imaging.pipeline.classes import called_cell
from clinaudit.imaging.pipeline.scoring import (
    ImageScorer,
    ScoringOptions,
    finish_row,
    recording_exclusion,
)

_MAPS = re.compile(r"attribution(?:[_ ]+(.+))?", re.IGNORECASE)


def precomputed_outputs(manifest: Manifest, threshold: float) -> dict[str, list[PrecomputedOutput]]:
    """``prediction`` and ``attribution`` make the model ``precomputed``; ``prediction_NAME``
    and ``attribution_NAME`` make the model NAME."""
    models = {}
    for column in manifest.table.columns:
        if match := _MAPS.fullmatch(str(column).strip()):
            prediction_column = "prediction" + match[0][len("attribution") :]
            paths = (path_in(manifest.folder, cell) for cell in manifest.table[column])
            cells = manifest.column(prediction_column, f"the classes that go with {column}")
            predictions = read_predictions(cells, manifest, threshold)
            models[match[1] or "precomputed"] = [
                PrecomputedOutput(call, path, labels, probability)
                for (call, labels, probability), path in zip(predictions, paths, strict=True)
            ]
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
    for name, (prediction, path, labels, probability) in task.precomputed.items():
        row = options.new_row(task.case, name, geometry) | {"attribution": path and str(path)}
        rows.append(row)
        if row["excluded"] or prediction is None:
            row["excluded"] = row["excluded"] or "no_prediction"
            continue
        options.record_prediction(row, prediction)
        row["probability"] = probability
        row["called"] = called_cell(labels or {prediction} & {options.positive})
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
