"""Reads photographs, scans and volumes into arrays. Nothing but the pixels is kept."""

from __future__ import annotations

import hashlib

import numpy as np
from PIL import ExifTags, Image, ImageOps

from clinaudit._typing import Array
from clinaudit.errors import InputError
from clinaudit.files import StrPath
from clinaudit.imaging.geometry import Pixels
from clinaudit.imaging.io.decoding import check_size, decoding, min_max_scaled
from clinaudit.imaging.io.scans import is_dicom, is_nifti, read_dicom, read_nifti

UPRIGHT = 1

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM", "JPEG2000")


def load_image(path: StrPath) -> Pixels:
    """Read an image as the audit and training see it.

    EXIF rotation is applied, and transparency becomes black. 8- and 16-bit pictures are divided
    by their full scale. DICOM gets its first window, with MONOCHROME1 inverted. Volumes, DICOM
    without a window, and floats outside 0..1 are stretched from their lowest value to their
    highest.

    Parameters
    ----------
    path : path
        A PNG, JPEG, TIFF, DICOM or NIfTI file.

    Returns
    -------
    ndarray of float32
        Values in 0..1, shaped (height, width, channels) with 1 or 3 channels, or (x, y, z, 1)
        for a NIfTI volume.

    Raises
    ------
    InputError
        If the file is unreadable, or has over 50 million pixels (150 million voxels).
    """
    if is_nifti(path):
        return min_max_scaled(read_nifti(path))[..., None]
    pixels = read_dicom(path) if is_dicom(path) else _scaled(open_picture(path))
    return np.atleast_3d(pixels.astype(np.float32, copy=False))


def open_picture(path: StrPath) -> Image.Image:
    """A picture, decoded and the right way up. Its ``format`` is kept."""
    with decoding(path), Image.open(path, formats=_FORMATS) as picture:
        check_size(picture.size[::-1], path)
        upright = ImageOps.exif_transpose(picture)
        upright.format, size = picture.format, picture.size
        # Later pages of another size are thumbnails.
        if picture.format == "TIFF" and getattr(picture, "is_animated", False):
            picture.seek(1)
            if picture.size == size:
                raise InputError(f"{path} has several pages. Save one a file, or a stack as NIfTI.")
        return upright


def _scaled(picture: Image.Image) -> Array:
    if picture.mode.startswith("I;16"):
        return np.asarray(picture).astype(np.float32) / 65535
    if picture.mode in ("I", "F"):
        floats = np.array(picture, dtype=np.float32)
        return floats if floats.min() >= 0 and floats.max() <= 1 else min_max_scaled(floats)
    mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
    if not picture.has_transparency_data:
        return np.asarray(picture.convert(mode), dtype=np.float32) / 255
    values = np.asarray(picture.convert(mode + "A"), dtype=np.float32) / 255
    return values[..., :-1] * values[..., -1:]


def exif_orientation(path: StrPath) -> int:
    """The EXIF code, 1 to 8, of how a readable image's stored pixels are turned upright."""
    if is_nifti(path) or is_dicom(path):
        return UPRIGHT
    with decoding(path), Image.open(path, formats=_FORMATS) as picture:
        code = picture.getexif().get(ExifTags.Base.Orientation, UPRIGHT)
    return int(code) if code in range(1, 9) else UPRIGHT


def apply_orientation(array: Array, orientation: int) -> Array:
    """An array that matches an image's stored pixels, turned upright as the image is."""
    if orientation > 4:
        array = array.swapaxes(0, 1)
    flips = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}
    return np.flip(array, flips.get(orientation, ()))


def image_hash(image: Pixels) -> str:
    """Identifies what `load_image` gave, whatever the file's name and metadata."""
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()
