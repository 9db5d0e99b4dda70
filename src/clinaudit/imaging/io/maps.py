"""Reads precomputed attribution maps and fits them to the frame in which they are scored."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from clinaudit._typing import Array
from clinaudit.errors import InputError
from clinaudit.files import StrPath
from clinaudit.imaging.geometry import Map, Shape, resample, shape_text
from clinaudit.imaging.io.decoding import check_size, decoding
from clinaudit.imaging.io.scans import is_nifti, read_nifti


def is_array_file(path: StrPath) -> bool:
    """Whether the file's name is that of a `.npy` or NIfTI array."""
    return Path(path).suffix.lower() == ".npy" or is_nifti(path)


def read_array(path: StrPath, *, like: StrPath | None = None) -> Array:
    """The numbers in a ``.npy`` or NIfTI file. Pickled objects are never loaded."""
    if is_nifti(path):
        return read_nifti(path, like=like)
    with decoding(path):
        stored = np.lib.format.open_memmap(path, mode="r")
        check_size(stored.shape, path)
        if stored.dtype.kind not in "biuf" or stored.size == 0:
            raise InputError(f"{path} does not hold an array of real numbers.")
        return np.array(stored)


def load_map(path: StrPath, *, dimensions: int = 2, like: StrPath | None = None) -> Map:
    """A map with ``dimensions`` axes. Three colour channels, first or last, are summed."""
    if not is_array_file(path):
        raise InputError(
            f"{path} is not a .npy or NIfTI file. Save the map's values with numpy.save: "
            "a coloured picture of them cannot be scored."
        )
    values = read_array(path, like=like)
    values = values if values.dtype == np.float32 else values.astype(np.float64)
    shape = values.shape
    while values.ndim > dimensions and 1 in values.shape:
        values = values.squeeze(values.shape.index(1))
    if values.ndim == dimensions + 1 and 3 in (values.shape[0], values.shape[-1]):
        with np.errstate(invalid="ignore", over="ignore"):
            values = values.sum(axis=0 if values.shape[0] == 3 else -1)
    if values.ndim != dimensions:
        raise InputError(
            f"{path} is {shape_text(shape) or 'one number'}, but its image has {dimensions} "
            "dimensions. Save one map a file, with or without three colour channels."
        )
    return values


def same_proportions(shape: Shape, frame: Shape) -> bool:
    """Whether ``shape`` is ``frame`` at another scale, to within rounding and 1%.

    >>> same_proportions((7, 7), (224, 224)), same_proportions((7, 7), (496, 512))
    (True, False)
    """
    if len(shape) != len(frame):
        return False
    expected = np.multiply(frame, max(shape) / max(frame))
    return bool((np.abs(expected - shape) <= np.minimum(0.5, expected / 100)).all())


def resized_map(values: Map, frame: Shape) -> Map:
    """Bilinear resizing that keeps very large and very small values apart."""
    if values.shape == frame:
        return values
    scale = float(np.abs(values).max()) or 1.0
    return resample(values / scale, frame).astype(np.float64) * scale
