"""Brings one case's image, masks and map into the same frame, or says why it cannot."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clinaudit._typing import Array, Mask
from clinaudit.errors import InputError, option
from clinaudit.imaging.annotations import ImageAnnotations
from clinaudit.imaging.geometry import Geometry, Map, Pixels, Shape, shape_text
from clinaudit.imaging.io.decoding import OversizedError
from clinaudit.imaging.io.images import UPRIGHT, apply_orientation, exif_orientation, load_image
from clinaudit.imaging.io.manifest import Case
from clinaudit.imaging.io.maps import is_array_file, load_map, resized_map, same_proportions
from clinaudit.imaging.io.masks import load_mask
from clinaudit.imaging.metrics.field_of_view import find_field

MAX_SCORED = 20_000_000
FIELD_CHOICES = ("auto", "whole")


class Excluded(Exception):
    """One image cannot be scored. The run goes on, and counts it under ``reason``."""

    def __init__(self, reason: str, problem: str = "") -> None:
        super().__init__(reason, problem)
        self.reason, self.problem = reason, problem


@contextmanager
def excluding(reason: str) -> Iterator[None]:
    """Turn bad input inside the block into this one image's exclusion."""
    try:
        yield
    except InputError as error:
        oversized = isinstance(error, OversizedError)
        raise Excluded("oversized" if oversized else reason, str(error)) from None


class PrecomputedOutput(NamedTuple):
    """A precomputed model's cells in one row of the manifest.

    `labels` has each class that the prediction names; it is empty where a `probability` was given.
    """

    prediction: str | None
    attribution: Path | None
    labels: tuple[str, ...] = ()
    probability: float | None = None


@dataclass(frozen=True, slots=True)
class Task:
    """What a worker needs to know of one case: its files, its outlines and its given maps."""

    case: Case
    annotations: ImageAnnotations | None
    precomputed: Mapping[str, PrecomputedOutput]


@dataclass(frozen=True)
class MaskOptions:
    """The options that say what the lesion and the field of view are."""

    field_of_view: str
    stored_frame: bool
    annotator: str | None


class CaseImage:
    """One case's image at its own size. It reads the masks and maps that lie over it."""

    def __init__(self, task: Task, options: MaskOptions) -> None:
        self._task, self._options, self.path = task, options, task.case.image
        with excluding("unreadable_image"):
            self.image = load_image(self.path)
            self._orientation = exif_orientation(self.path)
        self.shape: Shape = self.image.shape[:-1]
        self._stored_frame = self._frame_known = options.stored_frame
        self.rotation_assumed = False
        self._lesion: Mask | None = None

    def model_input(self, geometry: Geometry | None) -> Pixels:
        """The image as a model with this geometry sees it."""
        frame = geometry.size if geometry else self.shape
        if len(frame) != len(self.shape):
            raise Excluded(
                "unreadable_image",
                f"{self.path} is {shape_text(self.shape)}, and cannot be made {shape_text(frame)}.",
            )
        if math.prod(frame) > MAX_SCORED:
            raise Excluded(
                "oversized",
                f"{self.path} would be scored at {shape_text(frame)}, over the limit of "
                f"{MAX_SCORED:,} pixels. Give a smaller {_size_option()}.",
            )
        with excluding("unreadable_image"):
            return geometry.image(self.image) if geometry else self.image

    def lesion(self, geometry: Geometry | None) -> Mask:
        """The union of the case's masks, neither empty nor full."""
        if self._lesion is None:
            self._lesion = self._read_lesion()
        if not self._lesion.any():
            raise Excluded("empty_mask", f"The mask of {self.path} marks nothing.")
        lesion = _in_frame(self._lesion, geometry)
        if lesion.all():
            raise Excluded("full_mask", f"The mask of {self.path} marks every pixel.")
        if not lesion.any():
            raise Excluded("lesion_lost", f"Resizing or cropping {self.path} leaves no lesion.")
        return lesion

    def field_of_view(self, geometry: Geometry | None, model_input: Pixels) -> Mask:
        """The field of view: from a mask file, found in the model's input, or the whole frame."""
        choice = self._options.field_of_view
        path = self._task.case.field_of_view or (None if choice in FIELD_CHOICES else Path(choice))
        if path:
            return _in_frame(self._mask(path), geometry)
        return (
            find_field(model_input) if choice == "auto" else np.ones(model_input.shape[:-1], bool)
        )

    def outlines(self, geometry: Geometry | None) -> list[Mask]:
        """Each annotator's mask, where there are several annotators."""
        annotations = self._task.annotations
        if annotations is None or len(annotations.annotators) < 2:
            return []
        return [
            _in_frame(self._outlined(annotations, annotator), geometry)
            for annotator in annotations.annotators
        ]

    def _read_lesion(self) -> Mask:
        annotations, annotator = self._task.annotations, self._options.annotator
        if annotations is not None and annotator in (None, *annotations.annotators):
            return self._outlined(annotations, annotator)
        case = self._task.case
        if not case.masks:
            raise Excluded("no_mask")
        return reduce(np.logical_or, (self._mask(path, case.mask_classes) for path in case.masks))

    def _outlined(self, annotations: ImageAnnotations, annotator: str | None) -> Mask:
        with excluding("unreadable_mask"):
            return annotations.mask(self.shape, annotator=annotator)

    def _mask(self, path: Path, classes: Collection[str] = ()) -> Mask:
        with excluding("unreadable_mask"):
            mask = load_mask(path, like=self.path, classes=classes)
            if self._orientation != UPRIGHT and (
                is_array_file(path) or exif_orientation(path) == UPRIGHT
            ):
                mask = self._upright(mask, self.shape.__eq__)
        if mask.shape != self.shape:
            raise Excluded(
                "mask_shape",
                f"{self.path} is {shape_text(self.shape)}, but its mask {path} is "
                f"{shape_text(mask.shape)}. Save the mask at the image's size.",
            )
        return mask

    def _upright(self, array: Array, fits: Callable[[Shape], bool]) -> Array:
        """Turn an array with the image if it belongs to the stored pixels.

        Its shape can show that. If not, it is taken to be like the last one that did, or else
        as the user said.
        """
        other = apply_orientation(array, self._orientation)
        if fits(array.shape) != fits(other.shape):
            self._stored_frame, self._frame_known = fits(other.shape), True
        self.rotation_assumed |= not self._frame_known
        return other if self._stored_frame else array

    def precomputed_map(self, path: Path, geometry: Geometry | None) -> tuple[Map, dict[str, bool]]:
        """A precomputed map in the frame, and what was done to it on the way."""
        frame = geometry.size if geometry else self.shape
        with excluding("unreadable_map"):
            values = load_map(path, dimensions=len(frame), like=self.path)
        stored_shape, rotated = values.shape, self._orientation != UPRIGHT
        crops = geometry is not None and geometry.resize is not None

        def fits(shape: Shape) -> bool:
            if crops:
                # At the image's own size, a map may cover all of it or be the crop enlarged.
                return same_proportions(shape, frame) and (shape == frame or shape != self.shape)
            return same_proportions(shape, frame) or same_proportions(shape, self.shape)

        if rotated:
            values = self._upright(values, fits)
        if not fits(values.shape):
            raise Excluded(
                "map_shape", f"{path} is {shape_text(stored_shape)}, {self._misfit(geometry)}"
            )
        check_finite(values, path)
        flags = {
            "map_resized": values.shape != frame,
            "map_turned": rotated and self._stored_frame,
            "rotation_assumed": self.rotation_assumed,
        }
        return resized_map(values, frame), flags

    def _misfit(self, geometry: Geometry | None) -> str:
        own = f"its image and mask are {shape_text(self.shape)}"
        if geometry is None:
            return f"but {own}. Say how the model resized or cropped it, with {_size_option()}."
        size = shape_text(geometry.size)
        if geometry.resize is None:
            return f"but {own}, and {_size_option()} is {size}. Give the model's size."
        return (
            f"but the model's crop is {size} and {own}. Save the map at the crop's size, or "
            f"leave out {option('resize')} if it covers the whole image."
        )


def _size_option() -> str:
    return option("geometry", flag="--size")


def _in_frame(mask: Mask, geometry: Geometry | None) -> Mask:
    return geometry.mask(mask) if geometry else mask


def check_finite(values: Map, source: object) -> None:
    """Exclude a map that holds NaN or infinite values."""
    if not np.isfinite(values).all():
        raise Excluded("non_finite_map", f"{source} holds NaN or infinite values.")
