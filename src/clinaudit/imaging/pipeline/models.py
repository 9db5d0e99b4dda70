"""Runs the user's models on a batch of cases. A batch needs nothing from any other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, TypeGuard, TypeVar

import numpy as np

from clinaudit.errors import InputError, option, quoted
from clinaudit.imaging.explainers import Attribution, Explainer, as_classifier
from clinaudit.imaging.geometry import Geometry, Pixels
from clinaudit.imaging.io.images import image_hash
from clinaudit.imaging.networks import ImageModel, make_explainer
from clinaudit.imaging.pipeline.alignment import CaseImage, Task, check_finite
from clinaudit.imaging.pipeline.cache import DamagedEntry, MapCache
from clinaudit.imaging.pipeline.case_table import Row, batches
from clinaudit.imaging.pipeline.classes import called_cell
from clinaudit.imaging.pipeline.erasing import erasure_columns
from clinaudit.imaging.pipeline.scoring import (
    ImageScorer,
    ScoringOptions,
    finish_row,
    recording_exclusion,
)

Output = TypeVar("Output")


def make_explainers(
    models: object, method: object, geometry: Geometry | None, options: Mapping[str, Any]
) -> dict[str, Explainer]:
    """Load one model, a mapping of names to models, or a list of models and (name, model)."""
    if isinstance(models, Mapping):
        models = list(models.items())
    options = options if method is None else {**options, "method": method}
    explainers: dict[str, Explainer] = {}
    for entry in models if isinstance(models, list | tuple) else [models]:
        name, model = entry if isinstance(entry, tuple) else (None, entry)
        if not isinstance(model, Explainer):
            if geometry:
                wrapped = model if isinstance(model, ImageModel) else ImageModel(model)
                model = replace(wrapped, **vars(geometry))
            model = make_explainer(model, name=name, **options)
        name = model.name if name is None else str(name)
        if name in explainers:
            raise InputError(
                f"Two models are called {quoted(name)}. Give each its own name in "
                f"{option('models', flag='--model NAME=MODEL')}."
            )
        explainers[name] = model
    if not explainers:
        raise InputError(f"{option('models')} is empty. Leave it out to audit precomputed maps.")
    return explainers


@dataclass
class _ModelInput:
    """One image on its way through one model. Only a usable lesion gives it a `scorer`."""

    row: Row
    pixels: Pixels
    scorer: ImageScorer | None = None


@dataclass(frozen=True)
class ModelScorer:
    """Predicts, erases, explains and scores.

    `randomised` has the models' copies with random weights, and `labels` their outputs' classes.
    """

    options: ScoringOptions
    explainers: Mapping[str, Explainer]
    randomised: Mapping[str, Explainer | None]
    labels: Mapping[str, Sequence[str | None]]
    cache: MapCache
    threshold: float | None
    all_maps: bool

    def __call__(self, tasks: Sequence[Task]) -> list[list[Row]]:
        """For each task, a row for each model."""
        inputs: dict[str, list[_ModelInput]] = {name: [] for name in self.explainers}
        rows = [self._load(task, inputs) for task in tasks]
        for name, explainer in self.explainers.items():
            self._predict(name, inputs[name])
            predicted = [item for item in inputs[name] if "correct" in item.row]
            self._erase(explainer, predicted)
            self._explain(explainer, [item for item in predicted if item.scorer or self.all_maps])
            if control := self.randomised.get(name):
                scored = [i for i in predicted if "p_paper" in i.row and i.row["correct"]]
                for item, outcome in self._maps(control, scored):
                    if item.scorer and _is_finite_map(outcome):
                        item.row |= item.scorer.control_columns("randomised", outcome.map)
        return [[finish_row(row) for row in own] for own in rows]

    def _load(self, task: Task, inputs: Mapping[str, list[_ModelInput]]) -> list[Row]:
        """Start a case's rows, and add its image to the `inputs` of each model that can take it."""
        rows = [self.options.new_row(task.case, n, e.geometry) for n, e in self.explainers.items()]
        if task.case.label is None:
            return rows
        with recording_exclusion(*rows):
            image = CaseImage(task, self.options)
            identity = image_hash(image.image)
            scorers: dict[Geometry, ImageScorer] = {}
            for row, (name, explainer) in zip(rows, self.explainers.items(), strict=True):
                geometry = explainer.geometry
                row["trained_on"] = identity in explainer.training_hashes
                with recording_exclusion(row):
                    inputs[name].append(item := _ModelInput(row, image.model_input(geometry)))
                    if task.case.positive and geometry not in scorers:
                        scorers[geometry] = ImageScorer(image, geometry, self.options)
                    item.scorer = scorers.get(geometry)
        return rows

    def _predict(self, name: str, items: list[_ModelInput]) -> None:
        model = as_classifier(self.explainers[name])
        positive = model.outputs.positive
        for item, outcome in _in_batches(model.predict_classes, items, len(items) or 1):
            if isinstance(outcome, Exception) or not np.isfinite(outcome).all():
                _model_failed(
                    item.row, outcome if isinstance(outcome, Exception) else outcome.sum()
                )
                continue
            calls = model.outputs.calls(outcome[None], self.threshold)[0]
            item.row["probability"] = float(outcome[positive])
            item.row["called"] = called_cell(compress(self.labels[name], calls))
            label = self.options.positive if calls[positive] else self.options.negative
            self.options.record_prediction(item.row, label)

    def _erase(self, explainer: Explainer, items: list[_ModelInput]) -> None:
        model, seed = as_classifier(explainer), self.options.seed
        for item in items:
            if item.scorer and item.row["correct"]:
                item.row |= erasure_columns(model, item.scorer.eraser, self.threshold, seed)

    def _explain(self, explainer: Explainer, items: list[_ModelInput]) -> None:
        for item, outcome in self._maps(explainer, items):
            if isinstance(outcome, Exception):
                _model_failed(item.row, outcome)
                continue
            with recording_exclusion(item.row):
                check_finite(outcome.map, f"The map of {item.row['image']}")
                item.row["attribution"] = str(self.cache.path(explainer, item.pixels))
                item.row["completeness_error"] = outcome.completeness_error
                item.row["steps"] = outcome.steps
                if item.scorer:
                    item.row |= item.scorer.model_columns(outcome.map)

    def _maps(
        self, explainer: Explainer, items: list[_ModelInput]
    ) -> Iterator[tuple[_ModelInput, Attribution | Exception]]:
        """Each item's attribution or error. New ones are stored at once, so a run can resume."""
        missing = []
        for item in items:
            try:
                cached = self.cache.get(self.cache.path(explainer, item.pixels))
            except DamagedEntry:
                cached, item.row["cache_damaged"] = None, True
            if cached:
                yield item, cached
            else:
                missing.append(item)
        for item, outcome in _in_batches(explainer.attribute, missing, explainer.batch_images):
            if _is_finite_map(outcome):
                self.cache.put(self.cache.path(explainer, item.pixels), outcome)
            yield item, outcome


def _is_finite_map(outcome: Attribution | Exception) -> TypeGuard[Attribution]:
    return isinstance(outcome, Attribution) and bool(np.isfinite(outcome.map).all())


def _in_batches(
    function: Callable[[list[Pixels]], Iterable[Output]], items: list[_ModelInput], size: int
) -> Iterator[tuple[_ModelInput, Output | Exception]]:
    """Each item's output, or the error that it raises when tried alone."""
    for batch in batches(items, size):
        try:
            outputs = function([item.pixels for item in batch])
        except InputError:
            raise
        except Exception as error:
            yield from _in_batches(function, batch, 1) if len(batch) > 1 else [(batch[0], error)]
        else:
            yield from zip(batch, outputs, strict=True)


def _model_failed(row: Row, outcome: object) -> None:
    cause = repr(outcome) if isinstance(outcome, Exception) else f"its output is {outcome}"
    problem = f"{row['model']} failed on {row['image']}: {cause[:300]}."
    row |= {"excluded": "model_failed", "problem": problem}
