"""How a model resizes and crops its input, applied alike to images and masks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from clinaudit._typing import Array, Mask
from clinaudit.errors import InputError, option, quoted, suggestion
from clinaudit.results.trust import GeometrySettings

MAX_SIDE = 4096

_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}

Pixels = NDArray[np.float32]
Map = NDArray[np.floating]
Shape = tuple[int, ...]


def resample(array: Array, shape: Shape, interpolation: str = "bilinear") -> Pixels:
    """Resize the leading axes to ``shape``, smoothing where they shrink, as Pillow does."""
    result = np.asarray(array, dtype=np.float32)
    for axis, length in enumerate(shape):
        if result.shape[axis] != length:
            moved = np.moveaxis(result, axis, 0)
            flat = Image.fromarray(np.ascontiguousarray(moved).reshape(len(moved), -1))
            flat = flat.resize((flat.width, length), _FILTERS[interpolation])
            result = np.moveaxis(np.asarray(flat).reshape(length, *moved.shape[1:]), 0, axis)
    return np.array(result, order="C")


def resample_mask(mask: Mask, shape: Shape) -> Mask:
    """A mask at another size: the pixels that are at least half covered."""
    return mask if mask.shape == tuple(shape) else resample(mask, shape) >= 0.5


def shape_text(shape: Shape) -> str:
    """A shape as messages give it: `224 × 224`."""
    return " × ".join(str(side) for side in shape)


@dataclass(frozen=True)
class Geometry:
    """How a model resizes and crops an image. The audit does the same to masks.

    Parameters
    ----------
    size : int or tuple of int
        The model's input, as (height, width), or one number for a square. A volume has three
        sides. Without `resize`, the whole image is stretched to this size.
    resize : int, optional
        Scale the image until its shorter side has this many pixels, then cut `size` from its
        centre, as torchvision's `Resize` and `CenterCrop` do. A volume takes no `resize`.
    interpolation : {"bilinear", "bicubic"}
        The filter for images. Masks are always resized bilinearly.

    Examples
    --------
    >>> Geometry((224, 224), resize=256).mask(np.ones((370, 700), bool)).shape
    (224, 224)
    """

    size: tuple[int, ...] = (224, 224)
    resize: int | None = None
    interpolation: str = "bilinear"

    def __post_init__(self) -> None:
        sides = (self.size, self.size) if isinstance(self.size, int) else self.size
        axes = (2, 3) if self.resize is None else (2,)
        if not (
            isinstance(sides, tuple | list) and len(sides) in axes and all(map(_is_side, sides))
        ):
            raise InputError(
                f"{option('size')} must be a height and a width of 1 to {MAX_SIDE:,} pixels; "
                f"got {quoted(self.size)}."
            )
        object.__setattr__(self, "size", tuple(int(side) for side in sides))
        if self.resize is not None and not (_is_side(self.resize) and self.resize >= max(sides)):
            raise InputError(
                f"{option('resize')} must lie between the crop's longer side, {max(sides)}, "
                f"and {MAX_SIDE:,}; got {quoted(self.resize)}."
            )
        if self.interpolation not in _FILTERS:
            hint = suggestion(self.interpolation, _FILTERS)
            raise InputError(f"Unknown interpolation {quoted(self.interpolation)}. {hint}")

    def image(self, image: Pixels) -> Pixels:
        """An (H, W, C) `image` in 0..1 as the model sees it."""
        return np.clip(self._apply(image, self.interpolation), 0, 1)

    def mask(self, mask: Mask) -> Mask:
        """An (H, W) `mask` in the same frame: the pixels that are at least half covered."""
        return self._apply(mask, "bilinear") >= 0.5

    def _apply(self, array: Array, interpolation: str) -> Pixels:
        if self.resize is None:
            return resample(array, self.size, interpolation)
        scaled = tuple(self.resize * side // min(array.shape[:2]) for side in array.shape[:2])
        if max(scaled) > 16 * MAX_SIDE:
            raise InputError(f"A {shape_text(array.shape[:2])} image is too narrow to crop.")
        top, left = (round((have - want) / 2) for have, want in zip(scaled, self.size, strict=True))
        whole = resample(array, scaled, interpolation)
        return whole[top : top + self.size[0], left : left + self.size[1]].copy()

    def to_dict(self) -> GeometrySettings:
        """The three settings as JSON types."""
        return {"size": list(self.size), "resize": self.resize, "interpolation": self.interpolation}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Geometry:
        """The geometry whose `to_dict` gave `data`."""
        return cls(data["size"], data.get("resize"), data.get("interpolation", "bilinear"))


def _is_side(value: object) -> bool:
    return isinstance(value, int | np.integer) and 1 <= int(value) <= MAX_SIDE
