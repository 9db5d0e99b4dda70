"""Draws a case's image, outline and heat map. The PNGs hold pixels and nothing else."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping

import numpy as np
from PIL import Image
from scipy import ndimage

from clinaudit._typing import Mask
from clinaudit.errors import InputError, option
from clinaudit.imaging.geometry import Geometry, Map, Pixels, resample, resample_mask
from clinaudit.imaging.io.images import apply_orientation, exif_orientation, load_image
from clinaudit.imaging.io.maps import load_map, resized_map
from clinaudit.imaging.metrics.erasure import Eraser
from clinaudit.imaging.metrics.map_scores import apply_sign
from clinaudit.tables import label_key, label_text

_FOR = np.array([1.0, 0.69, 0.0])
_AGAINST = np.array([0.2, 0.6, 1.0])
_OUTLINE = np.array([1.0, 1.0, 1.0])
_DIM = 0.26


def case_pictures(
    row: Mapping[str, object], *, side: int = 512, lesion: Mask | None = None
) -> tuple[bytes, bytes]:
    """The image and its heat map as PNGs, from a row of the table of cases.

    Both show what the model saw, ``side`` pixels along the longer edge, with ``lesion``
    outlined if it is given. Of a volume they show the slice with the most lesion, or else
    the most attribution.
    """
    image, values = _image_and_map(row)
    if values.ndim == 3:
        index = _fullest_slice(np.maximum(values, 0) if lesion is None else lesion)
        image, values = image[:, :, index], values[:, :, index]
        lesion = None if lesion is None else lesion[:, :, index]
    image = _displayed(image, side, image.max())
    shape = image.shape[:-1]
    drawings = [image, _heat_map(image, resized_map(values, shape))]
    if lesion is not None:
        drawings = [_outlined(drawing, resample_mask(lesion, shape)) for drawing in drawings]
    return _png(drawings[0]), _png(drawings[1])


def erased_picture(eraser: Eraser, side: int) -> bytes:
    """What the model saw without the lesion, as a PNG that matches those of `case_pictures`."""
    before, after = eraser.image, eraser.without(eraser.hole)
    if eraser.lesion.ndim == 3:
        index = _fullest_slice(eraser.lesion)
        before, after = before[:, :, index], after[:, :, index]
    return _png(_displayed(after, side, before.max()))


def _fullest_slice(weights: Map | Mask) -> int:
    return int(weights.sum(axis=(0, 1)).argmax())


def _displayed(image: Pixels, side: int, brightest: float) -> Pixels:
    # Twelve bits saved in a 16-bit file would look black.
    if 0 < brightest < _DIM:
        image = image / brightest
    lengths = image.shape[:-1]
    shape = tuple(max(round(length * side / max(lengths)), 1) for length in lengths)
    return np.broadcast_to(resample(image, shape), (*shape, 3))


def row_geometry(row: Mapping[str, object]) -> Geometry | None:
    """The geometry that a row of the table of cases was scored in; None is the image's own size."""
    text = label_text(row.get("geometry"))
    try:
        return Geometry.from_dict(json.loads(text)) if text else None
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"The geometry of {row['image']} is not as clinaudit wrote it.") from error


def _image_and_map(row: Mapping[str, object]) -> tuple[Pixels, Map]:
    path, geometry = str(row["image"]), row_geometry(row)
    if label_text(row.get("attribution")) is None:
        raise InputError(f"{path} has no map. Audit with {option('all_maps', True)} and a cache.")
    image = geometry.image(load_image(path)) if geometry else load_image(path)
    values = load_map(str(row["attribution"]), dimensions=image.ndim - 1, like=path)
    if not np.isfinite(values).all():
        raise InputError(f"{row['attribution']} holds NaN or infinite values.")
    if label_key(row.get("map_turned")) == "1":
        values = apply_orientation(values, exif_orientation(path))
    return image, apply_sign(resized_map(values, image.shape[:-1]), str(row.get("sign")))


def _heat_map(image: Pixels, values: Map) -> Map:
    """Amber for the disease and blue against it, over a dim grey copy of the image."""
    size = np.abs(values)
    # A few extreme pixels would otherwise leave the rest invisible.
    full = np.quantile(size, 0.995) or size.max() or 1
    opacity = np.minimum(size / full, 1)[..., None]
    ink = np.where(values[..., None] > 0, _FOR, _AGAINST)
    return 0.55 * image.mean(axis=-1, keepdims=True) * (1 - opacity) + ink * opacity


def _outlined(drawing: Map, lesion: Mask) -> Map:
    line = ndimage.binary_dilation(lesion) & ~lesion
    shadow = ndimage.binary_dilation(line | lesion) & ~lesion
    return np.where(line[..., None], _OUTLINE, drawing * ~shadow[..., None])


def _png(drawing: Map) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(np.rint(np.clip(drawing, 0, 1) * 255).astype(np.uint8)).save(buffer, "PNG")
    return buffer.getvalue()
