"""Reads lesion masks, however they were saved."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from clinaudit._typing import Array, Mask
from clinaudit.errors import InputError, option
from clinaudit.files import StrPath
from clinaudit.imaging.io.images import open_picture
from clinaudit.imaging.io.maps import is_array_file, read_array
from clinaudit.imaging.io.scans import is_dicom, read_dicom
from clinaudit.imaging.io.segmentations import load_segments, segment_names

# Whole numbers up to this are codes of classes or of single lesions, not shades.
_HIGHEST_CODE = 64
_MOST_CLASSES = 16
_JPEG_NOISE = 16
# What training libraries write for pixels that nobody labelled. Beside a code over the limit
# they are the lightest of several greys instead.
_IGNORE_CODES = frozenset({"255", "65535", "-1", "-100"})
_HIGHEST_CODE_BESIDE_IGNORE = 40
_VOID_COLOUR = "#e0e0c0"  # How Pascal VOC's palette shows 255.


@dataclass(frozen=True)
class _LabelMap:
    """A code for each pixel, and the code of each class by name. The background is no class."""

    codes: Array
    classes: Mapping[str, int]

    def mask(self, chosen: Collection[str]) -> Mask:
        chosen = chosen or self.classes.keys() - ignored_classes(self.classes)
        return np.isin(self.codes, [code for name, code in self.classes.items() if name in chosen])


def load_mask(path: StrPath, *, like: StrPath | None = None, classes: Collection[str] = ()) -> Mask:
    """The marked pixels: those of `classes`, or else of every class but a code for "ignore".

    A NIfTI mask, or a DICOM segmentation or structure set, is placed on the image `like`.
    """
    if segment_names(path):
        return load_segments(path, like, classes)
    content = _read(path, like, coded=bool(classes))
    if isinstance(content, _LabelMap):
        return content.mask(classes)
    if classes:
        raise InputError(
            f"{path} has shades, not classes that {option('lesions', flag='--lesion')} could "
            "choose from. Save a label map as a PNG, and resize it by nearest neighbour."
        )
    return content


def classes_in(path: StrPath) -> tuple[str, ...]:
    """The classes of a mask: its numbers, colours (`#ff0000`) or segments. Shades are none."""
    if names := segment_names(path):
        return tuple(dict.fromkeys(names.values()))
    content = _read(path, None)
    return tuple(content.classes) if isinstance(content, _LabelMap) else ()


def ignored_classes(classes: Collection[str]) -> set[str]:
    """Those of a label map's classes that mean "ignore".

    >>> [ignored_classes(names) for names in (["1", "2", "255"], ["255"], ["128", "255"])]
    [{'255'}, set(), set()]
    """
    codes = [int(name) for name in classes if name.isdecimal() and name not in _IGNORE_CODES]
    if codes and max(codes) <= _HIGHEST_CODE_BESIDE_IGNORE:
        return set(_IGNORE_CODES.intersection(classes))
    return {"-1", "-100", _VOID_COLOUR}.intersection(classes)


def _read(path: StrPath, like: StrPath | None, *, coded: bool = False) -> _LabelMap | Mask:
    """`coded` says that the file is known to be a label map, even if it looks soft-edged."""
    if is_array_file(path):
        values = read_array(path, like=like, pad=True)
        return _interpreted(
            values[..., 0] if values.shape[2:] == (1,) else values, path, coded=coded
        )
    if is_dicom(path):
        return _interpreted(
            np.atleast_3d(read_dicom(path, stored=True)).max(axis=2), path, coded=coded
        )
    picture = open_picture(path)
    strength = _ink_strength(picture)
    if picture.format in ("JPEG", "MPO"):
        return _interpreted(strength, path, lossy=True)
    content = _interpreted(strength, path, coded=coded)
    if picture.mode == "P" or len(picture.getbands()) > 2:
        return _by_colour(picture, strength, content)
    return content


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


def _by_colour(picture: Image.Image, strength: Array, grey: _LabelMap | Mask) -> _LabelMap | Mask:
    """Tell apart the classes that are equally strong: by place in the palette, or by colour."""
    coded = isinstance(grey, _LabelMap)
    inked = strength > (strength.min() if np.ptp(strength) else 0)
    colours = np.asarray(picture.convert("RGB"))
    if picture.mode == "P":
        codes, name = np.asarray(picture).astype(np.int32), "{}"
    elif np.ptp(colours[inked], axis=-1).any():
        codes, name = colours @ np.array([1 << 16, 1 << 8, 1], np.int32), "#{:06x}"
    else:
        return grey
    used, first = np.unique(codes[inked], return_index=True)
    inks = colours[inked][first].astype(np.float64)
    hues = inks / np.maximum(inks.max(axis=1, keepdims=True), 1)
    # A soft edge has the shades of one ink; a few different inks are classes, however thin.
    if not coded and not (1 < len(used) <= _MOST_CLASSES and np.ptp(hues, axis=0).max() > 0.25):
        return grey
    if len(used) > 255:
        return inked
    return _LabelMap(np.where(inked, codes, -1), {name.format(c): c for c in used.tolist()})


def _interpreted(
    values: Array, path: StrPath, *, lossy: bool = False, coded: bool = False
) -> _LabelMap | Mask:
    """A label map; otherwise what reaches half of the mask's own full scale."""
    levels = np.unique(values).astype(np.float64)
    if not np.isfinite(levels).all():
        raise InputError(f"{path} holds values that are not numbers. Save it as 0 and 1.")
    whole = not lossy and bool((levels % 1 == 0).all())
    coded_ignore = whole and 0 in levels and levels[0] in (-1, -100)
    ground = 0 if coded_ignore else levels[0]
    if len(levels) == 1 or ground > levels[-1] / 2:
        return _label_map(values, levels[levels > 0]) if whole and len(levels) == 1 else values > 0
    marks = levels[levels != ground]
    codes = marks[~np.isin(marks, [int(code) for code in _IGNORE_CODES])]
    highest = _HIGHEST_CODE if len(codes) == len(marks) else _HIGHEST_CODE_BESIDE_IGNORE
    few = len(marks) <= (_MOST_CLASSES if coded else 1)
    if whole and (few or (codes - ground <= highest).all()):
        return _label_map(values, marks)
    shades, top = values.astype(np.float32) - np.float32(ground), levels[-1] - ground
    # The median, since JPEG overshoots at edges.
    strong = shades >= np.median(shades[shades >= top / 2]) / 2
    if lossy:
        if top <= _JPEG_NOISE:
            raise InputError(f"{path} is too faint to tell from JPEG noise. Save it as a PNG.")
        return strong
    if len(marks) > _MOST_CLASSES:
        return strong
    # A faint class forms solid patches, where a soft edge is a thin fringe.
    faint = (shades > 0) & ~strong
    if faint.any() and not _is_solid(faint):
        return strong
    solid = faint.any() or sum(_is_solid(values == mark) for mark in marks) > 1
    return _label_map(values, marks) if whole and solid else shades > 0


def _label_map(values: Array, marks: Array) -> _LabelMap:
    return _LabelMap(values, {str(int(mark)): int(mark) for mark in marks})


def _is_solid(region: Mask) -> bool:
    return bool(ndimage.binary_erosion(region, iterations=2).any())
