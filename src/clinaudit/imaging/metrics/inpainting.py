"""Fills a hole in an image or a volume smoothly from its surround."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from clinaudit._typing import Mask
from clinaudit.imaging.geometry import Pixels
from clinaudit.imaging.metrics.rank_tests import bounding_box

_SWEEPS = 6
_SURROUND = 2


def inpaint(image: Pixels, hole: Mask, source: Mask) -> Pixels:
    """A copy with `hole` filled from the pixels of `source` around it. No other pixel is read.

    Each filled pixel is close to the mean of its neighbours: Laplace's equation, solved from
    coarse to fine, so that the time grows only in step with the hole's size.

    >>> image = np.array([[0.2, 0.2, 0.9, 0.2]], np.float32)[..., None]
    >>> inpaint(image, image[..., 0] > 0.5, np.ones((1, 4), bool)).ravel().round(2)
    array([0.2, 0.2, 0.2, 0.2], dtype=float32)
    """
    filled, source = image.copy(), source & ~hole
    if not hole.any():
        return filled
    box = bounding_box(hole, _SURROUND)
    if source[box].any():
        patch = _coarse_to_fine(image[box], hole[box], source[box])
        filled[box][hole[box]] = patch[hole[box]]
    else:
        filled[hole] = np.median(image[source if source.any() else hole], axis=0)
    return filled


def _coarse_to_fine(values: Pixels, hole: Mask, source: Mask) -> Pixels:
    """Values for every pixel, from a first guess that is the same solution at half the size."""
    known = source[..., None]
    if max(hole.shape) <= 2:
        return np.where(known, values, values[source].mean(axis=0))
    counts = _halved(known.astype(np.float32))
    means = (_halved(values * known) / np.maximum(counts, 1)).astype(np.float32)
    coarse_source = counts[..., 0] > 0
    coarse_hole = (_halved(hole[..., None].astype(np.float32))[..., 0] > 0) & ~coarse_source
    guess = _coarse_to_fine(means, coarse_hole, coarse_source)
    values = np.where(known, values, guess[np.ix_(*(np.arange(n) // 2 for n in hole.shape))])

    usable, window = (hole | source)[..., None].astype(np.float32), (*[3] * hole.ndim, 1)
    neighbours = np.maximum(ndimage.uniform_filter(usable, window), np.float32(1e-6))
    for _ in range(_SWEEPS):
        averaged = ndimage.uniform_filter(values * usable, window) / neighbours
        np.copyto(values, averaged, where=hole[..., None])
    return values


def _halved(values: Pixels) -> Pixels:
    """The sums over blocks of two pixels a side. The last axis holds the channels."""
    for axis, length in enumerate(values.shape[:-1]):
        values = np.add.reduceat(values, np.arange(0, length, 2), axis=axis)
    return values
