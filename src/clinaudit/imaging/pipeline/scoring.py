"""Turns a batch of cases into rows of figures. A batch needs nothing from any other."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clinaudit.errors import InputError
from clinaudit.imaging.explainers import Attribution, Explainer
from clinaudit.imaging.geometry import Geometry, Pixels
from clinaudit.imaging.io.images import image_hash
from clinaudit.imaging.metrics.map_scores import with_sign
from clinaudit.imaging.pipeline.alignment import Excluded, Reading, Scene, Task, check_finite
from clinaudit.imaging.pipeline.cache import MapCache
from clinaudit.imaging.pipeline.case_scores import Row, View, geometry_text


@dataclass(frozen=True)
class Scorer:
    """What scoring has in common, whatever the maps come from."""

    positive: str
    negative: str
    reading: Reading
    sign: str
    tolerance: float | None
    seed: int

    def new_row(self, task: Task, model: str, geometry: Geometry | None) -> Row:
        case = task.case
        return {
            "row": case.row,
            "image": str(case.image),
            "model": model,
            "label": case.label,
            "diseased": case.positive,
            "geometry": geometry_text(geometry),
            "sign": self.sign,
            "excluded": None if case.label else "no_label",
        }

    def view(self, scene: Scene, geometry: Geometry | None) -> View:
        return View(scene, geometry, self.tolerance, self.seed)

    def record(self, row: Row, prediction: str) -> None:
        row["prediction"] = prediction
        row["correct"] = (prediction == self.positive) == row["diseased"]

    def finished(self, row: Row) -> Row:
        """Say why a row is outside the score. A missed case is that, whatever else is amiss."""
        if row["diseased"] and row.get("correct") is False:
            row["excluded"] = "misclassified"
        elif row["excluded"] is None:
            if not row["diseased"]:
                row["excluded"] = "not_diseased"
            elif np.isnan(row["p_shift"]):
                row["excluded"] = "untestable"
        return row


@contextmanager
def _noting(*rows: Row) -> Iterator[None]:
    """Write an exclusion into the rows that have none yet, and go on."""
    try:
        yield
    except Excluded as fault:
        for row in rows:
            if row["excluded"] is None:
                row |= {"excluded": fault.reason, "problem": fault.problem or None}


@dataclass(frozen=True)
class MapScorer:
    """Scores the predictions and maps that the manifest names."""

    scorer: Scorer
    geometry: Geometry | None

    def __call__(self, tasks: Sequence[Task]) -> list[list[Row]]:
        return [[self.scorer.finished(row) for row in self._rows(task)] for task in tasks]

    def _rows(self, task: Task) -> list[Row]:
        rows, waiting = [], []
        for name, (prediction, path) in task.supplied.items():
            row = self.scorer.new_row(task, name, self.geometry)
            row["attribution"] = path and str(path)
            rows.append(row)
            if row["excluded"] or prediction is None:
                row["excluded"] = row["excluded"] or "no_prediction"
                continue
            self.scorer.record(row, prediction)
            if task.case.positive and (path or row["correct"]):
                waiting.append((row, path))
        if waiting:
            with _noting(*(row for row, _ in waiting)):
                self._score(task, waiting)
        return rows

    def _score(self, task: Task, waiting: list[tuple[Row, Any]]) -> None:
        scene = Scene(task, self.scorer.reading)
        view = self.scorer.view(scene, self.geometry)
        for row, path in waiting:
            with _noting(row):
                if path is None:
                    raise Excluded("no_map")
                values, done = scene.supplied_map(path, self.geometry)
                row |= view.row(values, self.scorer.sign) | done


@dataclass
class _Item:
    """One image on its way through one model."""

    row: Row
    picture: Pixels | None = None
    view: View | None = None


@dataclass(frozen=True)
class ModelScorer:
    """Runs the models, and their twins with random weights, through the cache."""

    scorer: Scorer
    explainers: Mapping[str, Explainer]
    cache: MapCache
    threshold: float
    all_maps: bool
    twins: Mapping[str, Explainer] = field(default_factory=dict)

    def __call__(self, tasks: Sequence[Task]) -> list[list[Row]]:
        cases = [self._load(task) for task in tasks]
        for name, explainer in self.explainers.items():
            items = [case[name] for case in cases if case[name].picture is not None]
            self._predict(explainer, items)
            items = [item for item in items if "correct" in item.row]
            self._explain(explainer, [item for item in items if item.view or self.all_maps])
            if name in self.twins:
                scored = [item for item in items if "p_paper" in item.row and item.row["correct"]]
                self._add_control(self.twins[name], scored)
        return [[self.scorer.finished(item.row) for item in case.values()] for case in cases]

    def _load(self, task: Task) -> dict[str, _Item]:
        items = {
            name: _Item(self.scorer.new_row(task, name, explainer.geometry))
            for name, explainer in self.explainers.items()
        }
        if task.case.label is None:
            return items
        with _noting(*(item.row for item in items.values())):
            scene = Scene(task, self.scorer.reading)
            identity = image_hash(scene.image)
            views: dict[Geometry, View] = {}
            for name, explainer in self.explainers.items():
                item, geometry = items[name], explainer.geometry
                item.row["trained_on"] = identity in explainer.training_hashes
                with _noting(item.row):
                    item.picture = scene.picture(geometry)
                    if task.case.positive:
                        item.view = views.get(geometry) or self.scorer.view(scene, geometry)
                        views[geometry] = item.view
        return items

    def _predict(self, explainer: Explainer, items: list[_Item]) -> None:
        for item, outcome in _run(explainer.predict, items, len(items) or 1):
            if isinstance(outcome, Exception) or not np.isfinite(outcome):
                _model_failed(item.row, outcome)
                continue
            item.row["probability"] = float(outcome)
            says = self.scorer.positive if outcome >= self.threshold else self.scorer.negative
            self.scorer.record(item.row, says)

    def _explain(self, explainer: Explainer, items: list[_Item]) -> None:
        for item, outcome in self._maps(explainer, items):
            if isinstance(outcome, Exception):
                _model_failed(item.row, outcome)
                continue
            with _noting(item.row):
                check_finite(outcome.map, f"The map of {item.row['image']}")
                item.row["attribution"] = str(self.cache.path(explainer, _picture(item)))
                item.row["completeness_error"] = outcome.completeness_error
                item.row["steps"] = outcome.steps
                if item.view:
                    item.row |= item.view.row(outcome.map, self.scorer.sign)

    def _add_control(self, twin: Explainer, items: list[_Item]) -> None:
        for item, outcome in self._maps(twin, items):
            if item.view and isinstance(outcome, Attribution) and np.isfinite(outcome.map).all():
                item.row |= item.view.control(
                    "randomised", with_sign(outcome.map, self.scorer.sign)
                )

    def _maps(self, explainer: Explainer, items: list[_Item]) -> Iterator[tuple[_Item, Any]]:
        """Each item's attribution or error. New ones are stored at once, so a run can resume."""
        missing = []
        for item in items:
            found = self.cache.get(self.cache.path(explainer, _picture(item)))
            if found:
                yield item, found
            else:
                missing.append(item)
        for item, outcome in _run(explainer.attribute, missing, explainer.batch_images):
            if isinstance(outcome, Attribution) and np.isfinite(outcome.map).all():
                self.cache.put(self.cache.path(explainer, _picture(item)), outcome)
            yield item, outcome


def _picture(item: _Item) -> Pixels:
    assert item.picture is not None
    return item.picture


def _run(
    function: Callable[[list[Pixels]], Any], items: list[_Item], size: int
) -> Iterator[tuple[_Item, Any]]:
    """Each item's output, or the error that it raises when tried alone."""
    for start in range(0, len(items), size):
        batch = items[start : start + size]
        try:
            outputs = function([_picture(item) for item in batch])
        except InputError:
            raise
        except Exception as error:
            yield from _run(function, batch, 1) if len(batch) > 1 else [(batch[0], error)]
        else:
            yield from zip(batch, outputs, strict=True)


def _model_failed(row: Row, outcome: object) -> None:
    cause = repr(outcome) if isinstance(outcome, Exception) else f"its output is {outcome}"
    problem = f"{row['model']} failed on {row['image']}: {cause[:300]}."
    row |= {"excluded": "model_failed", "problem": problem}
