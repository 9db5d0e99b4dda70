"""DICOM segmentations (SEG) and structure sets (RTSTRUCT), drawn on their image's grid."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage

from clinaudit._typing import Floats, Mask
from clinaudit.errors import InputError, listing, option
from clinaudit.files import StrPath
from clinaudit.imaging.geometry import Shape
from clinaudit.imaging.io.decoding import check_size, decoding
from clinaudit.imaging.io.dicom_display import frame_settings
from clinaudit.imaging.io.maps import is_array_file
from clinaudit.imaging.io.scans import has_position, is_dicom, is_nifti, read_header, undecodable
from clinaudit.tables import name_key

if TYPE_CHECKING:
    from highdicom.seg import Segmentation
    from pydicom import Dataset

# NIfTI counts towards the right and the front, and DICOM towards the left and the back.
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
# How far a contour may lie from its slice: in voxels, or in millimetres from a lone slice.
_IN_PLANE = 0.1
_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_DAMAGED = "it is not a valid DICOM segmentation or structure set"


@dataclass(frozen=True)
class _Grid:
    """An image's voxels in the patient. `affine` takes their indices to DICOM's millimetres."""

    shape: Shape
    affine: Floats


def segment_names(path: StrPath) -> dict[int, str]:
    """The names of a file's segments or structures, by number; none for another kind of file."""
    if is_array_file(path) or not is_dicom(path):
        return {}
    dataset = read_header(path)
    with decoding(path, _DAMAGED):
        segments = dataset.get("SegmentSequence", ())
        named = [(item.SegmentNumber, item.get("SegmentLabel")) for item in segments]
        structures = dataset.get("StructureSetROISequence", ())
        named += [(item.ROINumber, item.get("ROIName")) for item in structures]
        background = dataset.get("PixelPaddingValue", 0) if segments else None
        return {int(n): str(name or n).strip() for n, name in named if n != background}


def load_segments(path: StrPath, like: StrPath | None, classes: Collection[str]) -> Mask:
    """The union of the segments or structures called `classes`, on the pixels of `like`."""
    names, dataset = segment_names(path), read_header(path)
    wanted = set(map(name_key, classes))
    numbers = [number for number, name in names.items() if not wanted or name_key(name) in wanted]
    with decoding(path, _DAMAGED):
        grid = _grid(like, dataset, path) if like else None
        if "SegmentSequence" in dataset:
            return _segments(path, numbers, like, grid)
        if not classes and len(names) > 1:
            # A structure set outlines the body and its organs too, so a union is no lesion.
            raise InputError(
                f"{path} has the structures {listing(names.values())}. Choose the lesion with "
                f"{option('lesions', flag='--lesion')}."
            )
        if grid is None:
            raise InputError(
                f"{path} has contours in the patient's coordinates. Its image must be a DICOM or "
                "NIfTI file that gives its position."
            )
        return _flat_if_one_slice(_structures(dataset, numbers, grid, path))


def _grid(image: StrPath, segmentation: Dataset, path: StrPath) -> _Grid | None:
    """None if the image does not say where it lies, as a radiograph or a PNG does not."""
    if is_nifti(image):
        import nibabel

        volume: Any = nibabel.load(image)
        shape = (*volume.shape, 1)[:3]
        return _Grid(shape, _RAS_TO_LPS @ volume.affine) if has_position(volume) else None
    if not is_dicom(image):
        return None
    header = read_header(image)
    origin = frame_settings(header, "PlanePositionSequence").get("ImagePositionPatient")
    cosines = frame_settings(header, "PlaneOrientationSequence").get("ImageOrientationPatient")
    spacing = frame_settings(header, "PixelMeasuresSequence").get("PixelSpacing")
    if not (origin and cosines and spacing):
        return None
    structures = segmentation.get("StructureSetROISequence", ())
    frames = {item.get("ReferencedFrameOfReferenceUID") for item in structures}
    frames = (frames | {segmentation.get("FrameOfReferenceUID")}) - {None, ""}
    if frames and header.get("FrameOfReferenceUID") not in (None, *frames):
        raise _of_another_image(path, image)
    across, down = np.reshape(np.array(cosines, float), (2, 3))
    axes = [down * float(spacing[0]), across * float(spacing[1]), np.cross(across, down)]
    affine = np.vstack([np.column_stack([*axes, np.array(origin, float)]), [0, 0, 0, 1]])
    return _Grid((int(header.Rows), int(header.Columns), 1), affine)


def _of_another_image(path: StrPath, image: StrPath | None) -> InputError:
    return InputError(f"{path} was not drawn on {image}. Check the manifest's row.")


def _flat_if_one_slice(mask: Mask) -> Mask:
    return mask[..., 0] if mask.shape[2] == 1 else mask


def _segments(path: StrPath, numbers: list[int], like: StrPath | None, grid: _Grid | None) -> Mask:
    import highdicom

    segmentation = highdicom.seg.segread(path)
    size = (int(segmentation.Rows), int(segmentation.Columns))
    check_size(size, path)
    layout = segmentation.get_volume_geometry() if grid else None
    if grid is None or layout is None:
        return _on_source_image(segmentation, numbers, like, path)
    check_size(layout.spatial_shape, path)
    # Positions decide, since a segmentation may be cropped, flipped or finer than its image.
    to_segment = np.linalg.solve(layout.affine, grid.affine)
    mask, marked = np.zeros(grid.shape, bool), False
    for number in numbers:
        with decoding(path, undecodable(segmentation)):
            inside = segmentation.get_volume(segment_numbers=[number]).array[..., 0] >= 0.5
        marked |= bool(inside.any())
        mask |= ndimage.affine_transform(
            inside, to_segment, output_shape=grid.shape, order=0, mode="grid-constant"
        )
    if marked and grid.shape[2] > 1 and not mask.any():
        raise _of_another_image(path, like)
    return _flat_if_one_slice(mask)


def _on_source_image(
    segmentation: Segmentation, numbers: list[int], like: StrPath | None, path: StrPath
) -> Mask:
    """The frames that name `like` as their source, or those of the only source there is."""
    sources = [instance for _, _, instance in segmentation.get_source_image_uids()]
    if like and is_dicom(like):
        sources = [uid for uid in sources if uid == read_header(like).get("SOPInstanceUID")]
        if not sources:
            raise _of_another_image(path, like)
    if len(sources) != 1:
        raise InputError(
            f"{path} segments a stack of images, and cannot be placed on this one. Use the DICOM "
            "slice, or a NIfTI volume that gives its position and has evenly spaced slices."
        )
    if not numbers:
        return np.zeros((segmentation.Rows, segmentation.Columns), bool)
    with decoding(path, undecodable(segmentation)):
        frames = segmentation.get_pixels_by_source_instance(
            sources,
            segment_numbers=numbers,
            ignore_spatial_locations=True,
            assert_missing_frames_are_empty=True,
        )
    return (frames[0] >= 0.5).any(axis=-1)


def _structures(dataset: Dataset, numbers: list[int], grid: _Grid, path: StrPath) -> Mask:
    mask = np.zeros(grid.shape, bool)
    for structure in dataset.ROIContourSequence:
        if int(structure.ReferencedROINumber) not in numbers:
            continue
        own, slices = np.zeros_like(mask), set()
        for axis, index, corners in _contours(structure, grid, path):
            # A contour inside another is a hole.
            plane = np.moveaxis(own, axis, 0)[index]
            plane ^= _filled(corners, plane.shape)
            slices.add(index)
        steps = np.diff(sorted(slices))
        if len(steps) > 1 and steps.min() == steps.max() > 1:
            raise InputError(
                f"{path} has contours on one slice in {steps[0]}. Use the image on which they "
                "were drawn, or fill in the slices between."
            )
        mask |= own
    return mask


def _contours(structure: Dataset, grid: _Grid, path: StrPath) -> Iterator[tuple[int, int, Floats]]:
    """Each closed contour's slice, as an axis and an index, and its corners in that slice."""
    from nibabel.affines import apply_affine

    to_voxels, lone_slice = np.linalg.inv(grid.affine), grid.shape[2] == 1
    for contour in structure.get("ContourSequence", ()):
        points = apply_affine(to_voxels, np.array(contour.ContourData, float).reshape(-1, 3))
        if contour.ContourGeometricType not in _CLOSED or len(points) < 3:
            continue
        axis = 2 if lone_slice else int(np.ptp(points, axis=0).argmin())
        index = 0 if lone_slice else round(points[0, axis])
        in_plane = np.abs(points[:, axis] - index).max() <= _IN_PLANE
        if in_plane and 0 <= index < grid.shape[axis]:
            yield axis, index, np.delete(points, axis, axis=1)
        elif not lone_slice:
            raise InputError(
                f"{path} has contours outside or between its image's slices. Use the image on "
                "which they were drawn, not cropped or resampled."
            )


def _filled(corners: Floats, shape: Shape) -> Mask:
    """The pixels whose centres lie inside a polygon of (row, column) corners."""
    from matplotlib.path import Path

    low = np.clip(np.ceil(corners.min(axis=0)), 0, shape).astype(int)
    high = np.clip(np.floor(corners.max(axis=0)) + 1, low, shape).astype(int)
    centres = np.indices(high - low).reshape(2, -1).T + low
    mask = np.zeros(shape, bool)
    mask[tuple(centres[Path(corners).contains_points(centres)].T)] = True
    return mask
