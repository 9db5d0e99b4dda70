"""Settles where the lesions and the fields of view come from, before any image is opened."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from clinaudit.errors import InputError, option, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.imaging.annotations import Annotations, read_annotations
from clinaudit.imaging.io.manifest import Manifest
from clinaudit.imaging.io.masks import load_mask
from clinaudit.imaging.pipeline.alignment import FIELD_CHOICES, PrecomputedOutput, Task
from clinaudit.tables import name_key


def read_outlines(
    manifest: Manifest,
    path: StrPath | None,
    labels: Sequence[str],
    annotator: str | None,
    brush_opacity: float,
    encoding: str | None = None,
) -> tuple[Annotations | None, str | None]:
    """The annotations, and the annotator as they spell it. Without them, masks are required."""
    if path is None:
        if annotator:
            raise InputError(
                f"{option('annotator')} chooses from {option('annotations')}; give that too."
            )
        if not any(case.masks for case in manifest.cases):
            others = f"{option('mask_suffix')} or {option('annotations')}"
            manifest.column("mask", f"the lesion masks; or give {others}")
        return None, None
    annotations = read_annotations(
        path, labels=labels or None, brush_opacity=brush_opacity, encoding=encoding
    )
    if not annotator:
        return annotations, None
    for name in annotations.annotators:
        if name_key(name) == name_key(annotator):
            return annotations, name
    hint = suggestion(annotator, annotations.annotators)
    raise InputError(f"{path} has no annotator {quoted(annotator)}. {hint}")


def checked_field_of_view(choice: StrPath) -> str:
    """`auto`, `whole`, or the absolute path of a mask that marks something."""
    if choice in FIELD_CHOICES:
        return str(choice)
    name = option("field_of_view")
    if not Path(choice).is_file():
        raise InputError(f"{name} takes auto, whole or a mask file; got {quoted(choice)}.")
    if not load_mask(choice).any():
        raise InputError(f"{choice} ({name}) marks nothing. Make the field white.")
    return str(Path(choice).resolve())


def make_tasks(
    manifest: Manifest,
    annotations: Annotations | None,
    precomputed: Mapping[str, Sequence[PrecomputedOutput]],
) -> list[Task]:
    """A task for each case. Annotations take the place of the manifest's masks."""
    cases = manifest.cases
    outputs = ({name: rows[i] for name, rows in precomputed.items()} for i in range(len(cases)))
    if annotations is None:
        return [Task(case, None, own) for case, own in zip(cases, outputs, strict=True)]
    outlines = annotations.for_images(case.image for case in cases)
    if not any(outlines):
        raise InputError(
            f"The annotations name none of the images in {manifest.name}, such as "
            f"{quoted(cases[0].image.name)}. They are matched by file name."
        )
    return list(map(Task, (replace(case, masks=()) for case in cases), outlines, outputs))
