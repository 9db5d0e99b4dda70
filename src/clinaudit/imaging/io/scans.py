"""DICOM and NIfTI files. Their tags and headers never leave this module."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from clinaudit._typing import Array
from clinaudit.errors import InputError
from clinaudit.files import StrPath, naming
from clinaudit.imaging.geometry import Pixels, shape_text
from clinaudit.imaging.io.decoding import check_size, decoding, min_max_scaled

if TYPE_CHECKING:
    from pydicom import Dataset


def is_nifti(path: StrPath) -> bool:
    """Whether the file's name ends in `.nii` or `.nii.gz`."""
    return Path(path).name.lower().endswith((".nii", ".nii.gz"))


def is_dicom(path: StrPath) -> bool:
    """Whether a file is DICOM, by its signature, since scanners often write no extension."""
    with naming(path), Path(path).open("rb") as file:
        return file.read(132)[128:] == b"DICM" or Path(path).suffix.lower() == ".dcm"


def read_nifti(path: StrPath, *, like: StrPath | None = None) -> Pixels:
    """The voxels in their stored order, or in that of the volume ``like``."""
    import nibabel

    with decoding(path):
        volume: Any = nibabel.load(path)
        check_size(volume.shape, path)
        if np.prod(volume.shape[3:]) > 1:
            raise InputError(f"{path} is {shape_text(volume.shape)}. Save one 3-D volume a file.")
        # Scripts that know no position write the identity, and mean voxel for voxel.
        if like is not None and is_nifti(like) and not _has_no_position(volume):
            volume = _aligned(volume, nibabel.load(like), path)
        voxels = volume.get_fdata(dtype=np.float32).reshape(volume.shape[:3])
    return voxels[..., 0] if voxels.shape[2:] == (1,) else voxels


def _has_no_position(volume: Any) -> bool:
    coded = volume.header["sform_code"] or volume.header["qform_code"]
    return not coded or np.array_equal(volume.affine, np.eye(4))


def _aligned(volume: Any, image: Any, path: StrPath) -> Any:
    from nibabel.orientations import io_orientation, ornt_transform

    turn = ornt_transform(io_orientation(volume.affine), io_orientation(image.affine))
    volume = volume.as_reoriented(turn)
    to_image_voxels = np.linalg.solve(image.affine, volume.affine)
    drift = np.abs(to_image_voxels - np.eye(4))[:3] @ [*(*volume.shape, 1)[:3], 1]
    if volume.shape[:3] == image.shape[:3] and drift.max() > 0.5:
        raise InputError(
            f"{path} lies elsewhere in space than its image. Resample it to the image's grid."
        )
    return volume


def read_dicom(path: StrPath, *, stored: bool = False) -> Array:
    """One frame as a viewer shows it, in 0..1; or, for a mask, its ``stored`` values."""
    import pydicom

    # A decoder's own message can quote a tag.
    with decoding(path, "it is damaged or holds no picture"):
        dataset = pydicom.dcmread(path, defer_size="1 MB", force=True)
        check_size((int(dataset.Rows), int(dataset.Columns)), path)
        if int(dataset.get("NumberOfFrames") or 1) > 1:
            raise InputError(f"{path} has several frames. Save one a file, or a volume as NIfTI.")
        syntax = dataset.file_meta.TransferSyntaxUID
        codec_hint = (
            syntax.is_compressed and f"to unpack {syntax.name}, run: pip install python-gdcm"
        )
    with decoding(path, codec_hint or "its pixels are damaged"):
        return dataset.pixel_array if stored else _displayed(dataset)


def _displayed(dataset: Dataset) -> Array:
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(dataset.pixel_array, dataset)[..., :3]
        return colours / np.iinfo(colours.dtype).max
    if dataset.SamplesPerPixel == 3:
        return dataset.pixel_array / (2**dataset.BitsStored - 1)
    grey = np.clip(_windowed(apply_modality_lut(dataset.pixel_array, dataset), dataset), 0, 1)
    return 1 - grey if dataset.PhotometricInterpretation == "MONOCHROME1" else grey


def _windowed(values: Array, dataset: Dataset) -> Array:
    """The file's first look-up table or window (DICOM PS3.3 C.11.2); else its whole range."""
    from pydicom.pixels import apply_voi_lut

    if dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        return apply_voi_lut(np.rint(values).astype(np.int32), dataset) / (2**bits - 1)
    window = [dataset.get(tag) for tag in ("WindowCenter", "WindowWidth")]
    if None in window or np.ravel(window[1])[0] <= 0:
        return min_max_scaled(values)
    centre, width = (float(np.ravel(value)[0]) for value in window)
    function = dataset.get("VOILUTFunction")
    if function == "SIGMOID":
        return expit(4 * (values - centre) / width)
    if function == "LINEAR_EXACT":
        return (values - centre) / width + 0.5
    return (values - (centre - 0.5)) / max(width - 1, 1e-9) + 0.5
