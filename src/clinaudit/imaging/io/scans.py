"""DICOM and NIfTI files. None of their tags or headers reaches a result."""

from __future__ import annotations

from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from clinaudit._typing import Array
from clinaudit.errors import InputError
from clinaudit.files import StrPath, naming
from clinaudit.imaging.geometry import Pixels, shape_text
from clinaudit.imaging.io.decoding import check_size, decoding
from clinaudit.imaging.io.dicom_display import displayed

if TYPE_CHECKING:
    from pydicom import Dataset

_DAMAGED = "it is damaged or holds no picture"
_ON_GRID = 0.1


def is_nifti(path: StrPath) -> bool:
    """Whether the file's name ends in `.nii` or `.nii.gz`."""
    return Path(path).name.lower().endswith((".nii", ".nii.gz"))


def is_dicom(path: StrPath) -> bool:
    """Whether a file is DICOM, by its signature, since scanners often write no extension."""
    with naming(path), Path(path).open("rb") as file:
        return file.read(132)[128:] == b"DICM" or Path(path).suffix.lower() == ".dcm"


def read_nifti(path: StrPath, *, like: StrPath | None = None, pad: bool = False) -> Pixels:
    """The voxels in their stored order, or in that of the volume ``like``.

    They must cover the same space as ``like``, at any resolution. With ``pad``, a part cut from
    its grid is also put back in its place, among zeros.
    """
    import nibabel

    with decoding(path):
        volume: Any = nibabel.load(path)
        check_size(volume.shape, path)
        if np.prod(volume.shape[3:]) > 1:
            raise InputError(f"{path} is {shape_text(volume.shape)}. Save one 3-D volume a file.")
        # Scripts that know no position write the identity, and mean voxel for voxel.
        if like is not None and is_nifti(like) and has_position(volume):
            voxels = _aligned(volume, nibabel.load(like), path, pad=pad)
        else:
            voxels = volume.get_fdata(dtype=np.float32).reshape(volume.shape[:3])
    return voxels[..., 0] if voxels.shape[2:] == (1,) else voxels


def has_position(volume: Any) -> bool:
    """Whether a NIfTI volume's header says where in the patient it lies."""
    coded = volume.header["sform_code"] or volume.header["qform_code"]
    return bool(coded) and not np.array_equal(volume.affine, np.eye(4))


def _aligned(volume: Any, image: Any, path: StrPath, *, pad: bool) -> Pixels:
    from nibabel.affines import apply_affine
    from nibabel.orientations import io_orientation, ornt_transform

    turn = ornt_transform(io_orientation(volume.affine), io_orientation(image.affine))
    volume = volume.as_reoriented(turn)
    own, whole = (np.array((*v.shape, 1)[:3]) for v in (volume, image))
    voxels = volume.get_fdata(dtype=np.float32).reshape(own)
    # The outer corners of the volume, counted in the image's voxels.
    unit_cube = np.array(list(product((0, 1), repeat=3)))
    to_image = np.linalg.solve(image.affine, volume.affine)
    corners = apply_affine(to_image, unit_cube * own - 0.5) + 0.5
    # Resampling tools differ by up to half of the coarser voxel in where they put the edge.
    slack = 0.5 if (own == whole).all() else 0.75 * np.maximum(whole / own, 1)
    if (np.abs(corners - unit_cube * whole) <= slack).all():
        return voxels
    before = np.rint(corners[0]).astype(int)
    after = whole - own - before
    on_grid = np.abs(corners - (before + unit_cube * own)).max() <= _ON_GRID
    if not on_grid or min(*before, *after) < 0:
        raise InputError(
            f"{path} lies elsewhere in space than its image. Resample it to the image's grid."
        )
    if not pad:
        raise InputError(
            f"{path} covers only {shape_text(tuple(own))} of its image's "
            f"{shape_text(tuple(whole))} voxels, by its affine, so the lesion cannot be compared "
            "with the rest. Crop the image and mask alike; or, if it is the whole image at a "
            "lower resolution, correct its affine."
        )
    return np.pad(voxels, np.column_stack([before, after]))


def read_header(path: StrPath) -> Dataset:
    """A DICOM file whose pixels are read only when they are asked for."""
    import pydicom

    with decoding(path, _DAMAGED):
        return pydicom.dcmread(path, defer_size="1 MB", force=True)


def read_dicom(path: StrPath, *, stored: bool = False) -> Array:
    """One frame as a viewer shows it, in 0..1; or, for a mask, its ``stored`` values."""
    dataset = read_header(path)
    # A decoder's own message can quote a tag.
    with decoding(path, _DAMAGED):
        check_size((int(dataset.Rows), int(dataset.Columns)), path)
        if int(dataset.get("NumberOfFrames") or 1) > 1:
            raise InputError(f"{path} has several frames. Save one a file, or a volume as NIfTI.")
        fault = undecodable(dataset)
    with decoding(path, fault):
        values = dataset.pixel_array
    with decoding(path, "its look-up table or window is damaged"):
        return values if stored else displayed(values, dataset)


def undecodable(dataset: Dataset) -> str:
    """What to say if a file's pixels cannot be unpacked, after pydicom's table of plugins."""
    from pydicom import uid

    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        return "its pixels are damaged"
    if syntax in uid.JPEG2000TransferSyntaxes and syntax not in (
        uid.JPEG2000MC,
        uid.JPEG2000MCLossless,
    ):
        plugin, module = "pylibjpeg-openjpeg", "openjpeg"
    elif syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes):
        plugin, module = "pylibjpeg-libjpeg", "libjpeg"
    else:
        return f"no decoder unpacks {syntax.name}. Export it without compression"
    if find_spec("pylibjpeg") and find_spec(module):
        return "its pixels are damaged"
    return f"to unpack {syntax.name}, run: pip install pylibjpeg {plugin}"
