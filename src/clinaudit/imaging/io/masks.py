"""Reads lesion masks, however they were saved."""

from __future__ import annotations

import numpy as np
from PIL import Image
from scipy import ndimage

from clinaudit._typing import Array, Mask
from clinaudit.errors import InputError
from clinaudit.files import StrPath
from clinaudit.imaging.io.images import open_picture
from clinaudit.imaging.io.maps import is_array_file, read_array
from clinaudit.imaging.io.scans import is_dicom, read_dicom

# Whole numbers up to this are codes of classes or of single lesions, not shades.
_HIGHEST_CODE = 64
_MOST_CLASSES = 16
_JPEG_NOISE = 16


def load_mask(path: StrPath, *, like: StrPath | None = None) -> Mask:
    """The marked pixels. A NIfTI mask takes the axis order of the volume ``like``."""
    if is_array_file(path):
        values = read_array(path, like=like)
        return binarised(values[..., 0] if values.shape[2:] == (1,) else values, path)
    if is_dicom(path):
        return binarised(np.atleast_3d(read_dicom(path, stored=True)).max(axis=2), path)
    picture = open_picture(path)
    return binarised(_ink_strength(picture), path, lossy=picture.format in ("JPEG", "MPO"))


def _ink_strength(picture: Image.Image) -> Array:
    """How strongly each pixel is marked, whatever the colour of the ink."""
    transparent = picture.has_transparency_data
    if len(picture.getbands()) == 1 and picture.mode != "P" and not transparent:
        return np.asarray(picture)
    red, green, blue, alpha = (np.asarray(band) for band in picture.convert("RGBA").split())
    colour = np.maximum(np.maximum(red, green), blue)
    if alpha.min() < alpha.max():
        ink = np.where(alpha > 0, colour, 0)
        # Ink on a transparent sheet may be black; an opaque black ground is not ink.
        on_black_ground = ink.any() and (colour[alpha == alpha.max()] == 0).any()
        return ink if on_black_ground else alpha
    if picture.mode == "P" and (colour.min() > 0 or not colour.any()):
        return np.asarray(picture)
    return colour * (alpha > 0)


def binarised(values: Array, path: StrPath, *, lossy: bool = False) -> Mask:
    """Every class of a label map; otherwise what reaches half of the mask's own full scale."""
    if not np.isfinite(values).all():
        raise InputError(f"{path} holds values that are not numbers. Save it as 0 and 1.")
    low, high = values.min(), values.max()
    if values.dtype == bool or low == high or low > high / 2:
        return values > 0
    values = values.astype(np.float32) - np.float32(low)
    marked = values > 0
    levels = np.unique(values[marked])
    # The median, since JPEG overshoots at edges.
    strong = values >= np.median(values[values >= levels[-1] / 2]) / 2
    if lossy:
        if levels[-1] <= _JPEG_NOISE:
            raise InputError(f"{path} is too faint to tell from JPEG noise. Save it as a PNG.")
        return strong
    codes = levels[-1] <= _HIGHEST_CODE and (levels % 1 == 0).all()
    # A faint class forms solid patches, where a soft edge is a thin fringe.
    faint = marked & ~strong
    patches = len(levels) <= _MOST_CLASSES and faint.any() and _is_solid(faint)
    return marked if codes or patches else strong


def _is_solid(region: Mask) -> bool:
    return bool(ndimage.binary_erosion(region, iterations=2).any())
