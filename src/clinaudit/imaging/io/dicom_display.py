"""Turns a DICOM frame's stored values into the picture that a viewer shows (PS3.3 C.11)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from clinaudit._typing import Array, Mask
from clinaudit.imaging.io.decoding import min_max_scaled

if TYPE_CHECKING:
    from pydicom import Dataset

_PRIMARIES = ("Red", "Green", "Blue")


def displayed(stored: Array, dataset: Dataset) -> Array:
    """The frame in 0..1. Padding, which is no part of the picture, is black."""
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return _palette_colours(stored, dataset)
    if dataset.SamplesPerPixel == 3:
        return stored / (2**dataset.BitsStored - 1)
    padding = _padding(stored, dataset)
    values = _rescaled(stored, dataset)
    grey = np.clip(_windowed(values, padding, dataset), 0, 1)
    # A MONOCHROME1 file may also say INVERSE, and means one inversion by the two.
    inverse = dataset.get("PresentationLUTShape") == "INVERSE"
    grey = 1 - grey if inverse or dataset.PhotometricInterpretation == "MONOCHROME1" else grey
    return np.where(padding, 0, grey)


def frame_settings(dataset: Dataset, macro: str) -> Dataset:
    """Where the first frame's `macro` lies: an enhanced file keeps it in a functional group."""
    for name in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if (groups := dataset.get(name)) and (items := groups[0].get(macro)):
            return items[0]
    return dataset


def _padding(stored: Array, dataset: Dataset) -> Mask:
    ends = [dataset.get(tag) for tag in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if ends[0] is None:
        return np.zeros(stored.shape, bool)
    # Scanners write a negative value as an unsigned one too: -2000 as 63536.
    limits = np.array([end for end in ends if end is not None]).astype(stored.dtype)
    return (stored >= limits.min()) & (stored <= limits.max())


def _rescaled(stored: Array, dataset: Dataset) -> Array:
    settings = frame_settings(dataset, "PixelValueTransformationSequence")
    if tables := settings.get("ModalityLUTSequence"):
        return _looked_up(stored, tables[0].LUTDescriptor, tables[0].LUTData, dataset)[0]
    slope, intercept = settings.get("RescaleSlope") or 1, settings.get("RescaleIntercept") or 0
    return stored * float(slope) + float(intercept)


def _windowed(values: Array, padding: Mask, dataset: Dataset) -> Array:
    """Under the file's first look-up table or window; else over the picture's whole range."""
    settings = frame_settings(dataset, "FrameVOILUTSequence")
    if tables := settings.get("VOILUTSequence"):
        descriptor = tables[0].LUTDescriptor
        grey, highest = _looked_up(values, descriptor, tables[0].LUTData, dataset)
        return grey / _full_scale(descriptor[2], highest)
    window = [settings.get(tag) for tag in ("WindowCenter", "WindowWidth")]
    if None in window or np.ravel(window[1])[0] <= 0:
        return min_max_scaled(np.where(padding, np.nan, values))
    centre, width = (float(np.ravel(value)[0]) for value in window)
    function = settings.get("VOILUTFunction")
    if function == "SIGMOID":
        return expit(4 * (values - centre) / width)
    if function == "LINEAR_EXACT":
        return (values - centre) / width + 0.5
    return (values - (centre - 0.5)) / max(width - 1, 1e-9) + 0.5


def _palette_colours(stored: Array, dataset: Dataset) -> Array:
    from pydicom.pixels import apply_color_lut

    descriptor = dataset.RedPaletteColorLookupTableDescriptor
    if "RedPaletteColorLookupTableData" not in dataset:  # A segmented palette.
        return apply_color_lut(stored, dataset)[..., :3] / (2 ** descriptor[2] - 1)
    tables = (dataset[f"{colour}PaletteColorLookupTableData"].value for colour in _PRIMARIES)
    bands, highest = zip(*(_looked_up(stored, descriptor, t, dataset) for t in tables), strict=True)
    return np.dstack(bands) / _full_scale(descriptor[2], max(highest))


def _looked_up(
    values: Array, descriptor: list[int], data: bytes | list[int], dataset: Dataset
) -> tuple[Array, int]:
    """Each value's entry in a look-up table, and the table's highest entry.

    pydicom's own functions hold positions in the entries' type, which overflows where a table of
    8 bits has more than 256 entries.
    """
    length, first = descriptor[0] or 2**16, descriptor[1]
    if isinstance(data, bytes):
        word = "<u2" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">u2"
        table = np.frombuffer(data, word if len(data) >= 2 * length else "u1", count=length)
    else:
        table = np.atleast_1d(data)
    positions = np.clip(np.rint(values).astype(np.int64) - first, 0, length - 1)
    return table[positions].astype(np.float64), int(table.max())


def _full_scale(declared_bits: int, highest: int) -> int:
    """White in a table. Many files declare 16 bits and fill 8 or 12, or the reverse."""
    used = max(highest.bit_length(), 8)
    return 2 ** (declared_bits if declared_bits - 4 < used <= declared_bits else used) - 1
