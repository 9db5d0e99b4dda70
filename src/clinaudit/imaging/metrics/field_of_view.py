"""Finds the field of view: the picture without its black surround."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from clinaudit._typing import Mask
from clinaudit.imaging.geometry import Pixels

# Of the image's bright end (its 99th percentile).
_DARK = 0.08
# Of the shorter side. The rim fades into the surround, so it is left out.
_RIM = 0.01
_LEAST_SURROUND = 0.01
_LEAST_SPAN = 0.4


def find_field(image: Pixels) -> Mask:
    """Everything but the dark region that reaches the border, and small marks within it.

    Dark lesions inside the field stay in it, and burnt-in text outside stays out. An image
    with no such surround, or with little else, is all field.
    """
    level = np.maximum.reduce([image[..., channel] for channel in range(image.shape[-1])])
    dark = level <= _DARK * np.quantile(level, 0.99, method="lower")
    whole = np.ones(level.shape, dtype=bool)
    if dark.mean() < _LEAST_SURROUND or dark.all():
        return whole
    field = _large_parts(~_reaching_border(dark))
    if not _LEAST_SPAN**field.ndim < field.mean() < 1 - _LEAST_SURROUND:
        return whole
    rim = round(_RIM * min(field.shape))
    return ndimage.minimum_filter(field, size=2 * rim + 1, mode="nearest")


def _reaching_border(region: Mask) -> Mask:
    parts, count = ndimage.label(region)
    reaches = np.zeros(count + 1, dtype=bool)
    for axis in range(region.ndim):
        reaches[parts.take([0, -1], axis)] = True
    reaches[0] = False
    return reaches[parts]


def _large_parts(region: Mask) -> Mask:
    parts, _ = ndimage.label(region)
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    return (sizes >= sizes.max() / 10)[parts] & region
