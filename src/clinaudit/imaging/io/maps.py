"""Reads precomputed attribution maps and fits them to the frame in which they are scored."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from clinaudit._typing import Array
from clinaudit.errors import InputError
from clinaudit.files import StrPath
from clinaudit.imaging.geometry import Map, Shape, resample, shape_text
from clinaudit.imaging.io.colour_maps import is_coloured_picture
from clinaudit.imaging.io.decoding import check_size, decoding
from clinaudit.imaging.io.images import open_picture
from clinaudit.imaging.io.scans import is_nifti, read_nifti


def is_array_file(path: StrPath) -> bool:
    """Whether the file's name is that of a `.npy` or NIfTI array."""
    return Path(path).suffix.lower() == ".npy" or is_nifti(path)


def read_array(path: StrPath, *, like: StrPath | None = None, pad: bool = False) -> Array:
    """The numbers in a ``.npy`` or NIfTI file. Pickled objects are never loaded."""
    if is_nifti(path):
        return read_nifti(path, like=like, pad=pad)
    with decoding(path):
        stored = np.lib.format.open_memmap(path, mode="r")
        check_size(stored.shape, path)
        if stored.dtype.kind not in "biuf" or stored.size == 0:
            raise InputError(f"{path} does not hold an array of real numbers.")
        return np.array(stored)


def load_map(path: StrPath, *, dimensions: int = 2, like: StrPath | None = None) -> Map:
    """A map with ``dimensions`` axes. Three colour channels, first or last, are summed.

    A picture must be grey, and its lightest shade is the highest value.
    """
    values = read_array(path, like=like) if is_array_file(path) else _grey_picture(path)
    shape = values.shape
    while values.ndim > dimensions and 1 in values.shape:
        values = values.squeeze(values.shape.index(1))
    if values.ndim == dimensions + 1 and 3 in (values.shape[0], values.shape[-1]):
        channels = np.moveaxis(values, 0, -1) if values.shape[0] == 3 else values
        if is_coloured_picture(channels):
            raise _coloured(path)
        with np.errstate(invalid="ignore", over="ignore"):
            values = _as_floats(values).sum(axis=0 if values.shape[0] == 3 else -1)
    elif values.ndim == dimensions + 1 and values.shape[-1] == 4 and values[..., 3].min() > 0:
        raise _coloured(path)
    if values.ndim != dimensions:
        raise InputError(
            f"{path} is {shape_text(shape) or 'one number'}, but its image has {dimensions} "
            "dimensions. Save one map a file, with or without three colour channels."
        )
    return _as_floats(values)


def _as_floats(values: Array) -> Map:
    return values if values.dtype == np.float32 else values.astype(np.float64)


def _grey_picture(path: StrPath) -> Array:
    if Path(path).suffix.lower() in (".npz", ".pt", ".pth", ".pkl", ".mat", ".h5"):
        raise InputError(
            f"{path} is not a .npy file, a NIfTI file or a picture. Save the map with numpy.save."
        )
    picture = open_picture(path)
    if picture.mode != "P" and len(picture.getbands()) == 1:
        return np.asarray(picture)
    pixels = np.asarray(picture.convert("RGBA"))
    if np.ptp(pixels[..., :3], axis=-1).any() or np.ptp(pixels[..., 3]):
        raise _coloured(path)
    return pixels[..., 0]


def _coloured(path: StrPath) -> InputError:
    return InputError(
        f"{path} is a coloured picture of a map, and its colours do not rank as the values did. "
        "Save one value a pixel with numpy.save, before any colour map or overlay."
    )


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
