"""The shapes that annotators draw, and how each becomes pixels."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from pycocotools import mask as coco

from clinaudit._typing import Floats, Mask
from clinaudit.errors import InputError
from clinaudit.imaging.annotations import run_lengths
from clinaudit.imaging.annotations.json_nodes import JsonNode
from clinaudit.imaging.geometry import Shape, resample_mask, shape_text
from clinaudit.imaging.io.decoding import check_size, decoding

UNLABELLED = "unlabelled"
MAX_OUTLINE_PIXELS = 1_000_000

_TURN = np.linspace(0, 2 * np.pi, 360, endpoint=False)
CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])


@dataclass(frozen=True, slots=True)
class Region:
    """One drawn shape. ``draw`` paints it on an image of the recorded ``size``, if there is one.

    A region that ``erases`` cuts a hole in those drawn before it.
    """

    place: str
    labels: tuple[str, ...]
    size: Shape | None
    draw: Callable[[Shape], Mask]
    erases: bool = False

    def mask(self, shape: Shape) -> Mask:
        """The region's pixels on an image of `shape`, which must have the recorded proportions."""
        size = self.size or shape
        if not _is_rescaled(size, shape):
            raise InputError(
                f"{self.place}: drawn on an image of {shape_text(size)}, but the image is "
                f"{shape_text(shape)}. Use the image as it was annotated, not cropped or rotated."
            )
        try:
            # An outline is drawn afresh at the image's size, which keeps its edge sharp.
            if isinstance(self.draw, Outline):
                return self.draw(shape)
            return resample_mask(self.draw(size), shape)
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from error


@dataclass
class Drawing:
    """What one annotator drew on one image; it may be nothing. None is an unnamed annotator."""

    image: str
    annotator: str | None
    regions: list[Region] = field(default_factory=list)


def _is_rescaled(size: Shape, shape: Shape) -> bool:
    """Whether one scale, and rounding, turn ``size`` into ``shape``."""
    if size[0] == shape[0] or size[1] == shape[1]:
        return size == shape
    (height, width), (rows, columns) = sorted([size, shape], reverse=True)
    return abs(height * columns - width * rows) <= max(height, width)


def recorded_size(height: JsonNode, width: JsonNode) -> Shape | None:
    """The (height, width) that a file gives for an image; None if it is absent or zero."""
    if not height or not width:
        return None
    for side in (height, width):
        if side.number() < 1:
            raise side.expected("a number of pixels")
    size = (round(height.number()), round(width.number()))
    check_size(size, f"{height.place}: the image")
    return size


@dataclass(frozen=True, slots=True)
class Outline:
    """A polygon whose corners count in ``units`` across and down the image; None is pixels.

    It is turned clockwise about ``pivot`` once it is in pixels, where circles are round.
    """

    corners: Floats
    units: tuple[float, float] | None
    degrees: float = 0.0
    pivot: tuple[float, float] = (0.0, 0.0)

    def __call__(self, shape: Shape) -> Mask:
        extent = np.array(shape[::-1], dtype=float)
        scale = extent / (self.units or extent)
        cos, sin = np.cos(np.radians(self.degrees)), np.sin(np.radians(self.degrees))
        turn = np.array([[cos, sin], [-sin, cos]])
        corners = (self.corners - self.pivot) * scale @ turn + scale * self.pivot
        if (np.abs(corners - extent / 2) > 5 * extent.max()).any():
            raise InputError(f"the outline lies far outside the image of {shape_text(shape)}.")
        if np.abs(corners - np.roll(corners, 1, axis=0)).sum() > MAX_OUTLINE_PIXELS:
            raise InputError(
                f"the outline is over the limit of {MAX_OUTLINE_PIXELS:,} pixels long."
            )
        # pycocotools makes a deprecated NumPy call.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            packed = coco.frPyObjects([corners.ravel().tolist()], *shape)
            return coco.decode(packed[0]).view(bool)


def box(edges: Floats, units: tuple[float, float] | None) -> Outline:
    """The upright rectangle with these left, top, right and bottom edges."""
    return Outline(SQUARE * (edges[2:] - edges[:2]) + edges[:2], units)


def in_pixels(size: Shape | None) -> tuple[float, float] | None:
    """The units of an outline given in pixels of an image of ``size``."""
    return (size[1], size[0]) if size else None


def brush_mask(packed: bytes, opacity: float, shape: Shape) -> Mask:
    """The pixels that a brush covered at more than this share of its full opacity."""
    alpha = run_lengths.brush_alpha(packed, shape)
    return alpha > int(int(alpha.max()) * opacity)


def embedded_mask(
    encoded: str, corner: tuple[int, int] | None, opacity: float, shape: Shape
) -> Mask:
    """A base64 PNG placed with its top left at ``corner``, or else covering the whole image."""
    name = "the embedded mask"
    with decoding(name):
        raw = io.BytesIO(base64.b64decode(encoded.rpartition(",")[2]))
        with Image.open(raw, formats=["PNG"]) as png:
            check_size(png.size[::-1], name)
            pixels = np.asarray(png.convert("RGBA"))
    alpha = pixels[..., 3]
    strength = alpha if alpha.min() < 255 else pixels[..., :3].max(axis=2)
    patch = strength > int(int(strength.max()) * opacity)
    if corner is None:
        if not _is_rescaled(patch.shape, shape):
            raise InputError(f"{name} is {shape_text(patch.shape)}, not {shape_text(shape)}.")
        return resample_mask(patch, shape)
    canvas = Image.new("1", (shape[1], shape[0]))
    canvas.paste(Image.fromarray(patch), corner)
    return np.asarray(canvas.convert("L")) > 0
