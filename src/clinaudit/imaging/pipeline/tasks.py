"""Turns the user's models, annotations and options into work, before any image is opened."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from clinaudit.errors import InputError, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.imaging.annotations import Annotations, read_annotations
from clinaudit.imaging.explainers import Explainer
from clinaudit.imaging.geometry import Geometry
from clinaudit.imaging.io.manifest import Manifest
from clinaudit.imaging.io.masks import load_mask
from clinaudit.imaging.pipeline.alignment import FIELDS, Reading, Supplied, Task
from clinaudit.imaging.pipeline.cache import MapCache
from clinaudit.imaging.pipeline.precomputed import supplied_models
from clinaudit.imaging.pipeline.scoring import MapScorer, ModelScorer, Scorer
from clinaudit.results import Json
from clinaudit.tables import name_key

_MAPS_A_BATCH = 8


@dataclass(frozen=True)
class Lesions:
    """Where the lesions and the fields of view come from."""

    manifest: Manifest
    annotations: Annotations | None
    reading: Reading

    @classmethod
    def of(
        cls,
        manifest: Manifest,
        path: StrPath | None,
        labels: Sequence[str],
        annotator: str | None,
        field_of_view: StrPath,
        stored_frame: bool,
    ) -> Lesions:
        annotations = None
        if path is not None:
            annotations = read_annotations(path, labels=labels or None)
            annotator = annotator and _annotator(annotations, annotator, path)
        elif labels or annotator:
            raise InputError("--lesion and --annotator choose from --annotations; give that too.")
        else:
            manifest.column("mask", "the lesion masks; or give --annotations")
        return cls(manifest, annotations, Reading(_field(field_of_view), stored_frame, annotator))

    @property
    def inputs(self) -> dict[str, str]:
        return self.annotations.sha256 if self.annotations else {}

    @property
    def settings(self) -> Json:
        choice = self.reading.field_of_view
        supplied = choice not in FIELDS or any(case.field_of_view for case in self.manifest.cases)
        return {
            "field_of_view": "supplied" if supplied else choice,
            "stored_frame": self.reading.stored_frame,
            "lesions": self.annotations.labels if self.annotations else None,
            "one_annotator": bool(self.reading.annotator),
        }

    @property
    def cautions(self) -> list[str]:
        unused = self.annotations and any(case.masks for case in self.manifest.cases)
        return ["The lesions come from the annotations, not the column 'mask'."] if unused else []

    def tasks(self) -> list[Task]:
        cases = self.manifest.cases
        if self.annotations is None:
            return [Task(case) for case in cases]
        found = self.annotations.for_images(case.image for case in cases)
        if not any(found):
            raise InputError(
                f"The annotations name none of the images in {self.manifest.name}, such as "
                f"{quoted(cases[0].image.name)}. They are matched by file name."
            )
        return [Task(replace(c, masks=()), drawn) for c, drawn in zip(cases, found, strict=True)]


def _annotator(annotations: Annotations, name: str, path: StrPath) -> str:
    for annotator in annotations.annotators:
        if name_key(annotator) == name_key(name):
            return annotator
    hint = suggestion(name, annotations.annotators)
    raise InputError(f"{path} has no annotator {quoted(name)}. {hint}")


def _field(choice: StrPath) -> str:
    if choice in FIELDS:
        return str(choice)
    if not Path(choice).is_file():
        raise InputError(f"--field-of-view takes auto, whole or a mask file; got {quoted(choice)}.")
    if not load_mask(choice).any():
        raise InputError(f"{choice} (--field-of-view) marks nothing. Make the field white.")
    return str(Path(choice).resolve())


@dataclass(frozen=True)
class Plan:
    """The function that scores ``batch`` tasks at a time, and what to record of each model."""

    work: MapScorer | ModelScorer
    batch: int
    settings: Mapping[str, Json]
    cautions: Sequence[str] = ()
    supplied: Mapping[str, Sequence[Supplied]] = field(default_factory=dict)

    @classmethod
    def for_maps(
        cls, manifest: Manifest, scorer: Scorer, geometry: Geometry | None, method: object
    ) -> Plan:
        supplied = supplied_models(manifest)
        described = {
            "method": method if isinstance(method, str) else "precomputed",
            "geometry": geometry and geometry.to_dict(),
        }
        settings = dict.fromkeys(supplied, described)
        return cls(MapScorer(scorer, geometry), _MAPS_A_BATCH, settings, supplied=supplied)

    @classmethod
    def for_models(
        cls,
        explainers: Mapping[str, Explainer],
        scorer: Scorer,
        cache: MapCache,
        threshold: float,
        all_maps: bool,
        randomised: bool,
    ) -> Plan:
        twins = {
            name: twin
            for name, explainer in explainers.items()
            if randomised and (twin := explainer.randomised(scorer.seed))
        }
        return cls(
            ModelScorer(scorer, explainers, cache, threshold, all_maps, twins),
            max(explainer.batch_images for explainer in explainers.values()),
            {n: {**e.settings, "geometry": e.geometry.to_dict()} for n, e in explainers.items()},
            [caution for explainer in explainers.values() for caution in explainer.cautions],
        )

    def tasks(self, lesions: Lesions) -> list[Task]:
        return [
            replace(task, supplied={name: cells[index] for name, cells in self.supplied.items()})
            for index, task in enumerate(lesions.tasks())
        ]


def explainers_for(
    models: Any, method: Any, geometry: Geometry | None, options: Mapping[str, Any]
) -> dict[str, Explainer]:
    """From one model, a mapping of names to models, or a list of models and (name, model)."""
    if isinstance(models, Mapping):
        models = list(models.items())
    options = options if method is None else {**options, "method": method}
    explainers: dict[str, Explainer] = {}
    for entry in models if isinstance(models, list | tuple) else [models]:
        name, model = entry if isinstance(entry, tuple) else (None, entry)
        if not isinstance(model, Explainer):
            model = _explainer(model, name, geometry, options)
        name = model.name if name is None else str(name)
        if name in explainers:
            raise InputError(
                f"Two models are called {quoted(name)}. Name them: --model NAME=MODEL, or in "
                "Python models={NAME: model}."
            )
        explainers[name] = model
    if not explainers:
        raise InputError("models is empty. Leave it out to audit precomputed maps.")
    return explainers


def _explainer(
    model: Any, name: str | None, geometry: Geometry | None, options: Mapping[str, Any]
) -> Explainer:
    from clinaudit.imaging.networks import ImageModel, make_explainer

    if geometry:
        wrapped = model if isinstance(model, ImageModel) else ImageModel(model)
        model = replace(wrapped, **geometry.to_dict())
    return make_explainer(model, name=name, **options)
