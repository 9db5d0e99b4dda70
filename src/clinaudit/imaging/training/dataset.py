"""A manifest's images, read once into a scratch file at a network's size, and their splits."""

import os
import tempfile
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clinaudit._typing import Codes, Mask
from clinaudit.errors import ClinauditWarning, InputError, option, quoted
from clinaudit.files import StrPath
from clinaudit.imaging.geometry import Geometry, Shape
from clinaudit.imaging.io.images import image_hash, load_image
from clinaudit.imaging.io.manifest import Case, Manifest, linked_groups
from clinaudit.imaging.io.mask_classes import choose_mask_classes
from clinaudit.imaging.pipeline.alignment import CaseImage, Excluded, MaskOptions
from clinaudit.imaging.pipeline.lesions import make_tasks, read_outlines
from clinaudit.imaging.training import splits
from clinaudit.parallel import progress
from clinaudit.tables import label_key, match_column

_MARKS = {"1": True, "yes": True, "0": False, "no": False, None: False}

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True)
class ImageDataset:
    """The usable images. `rows` are their positions in the manifest.

    Images of one photograph share a number in `copies`. Those that a chain of patients and
    copies connects share one in `groups`, and so their `split`, a position in `SPLITS`.
    `with_masks` fills in the `masks` of the images that are `outlined`.
    """

    manifest: Manifest
    rows: list[int]
    pixels: NDArray[np.float16]
    hashes: list[str]
    copies: Codes
    groups: Codes
    split: Codes
    excluded: dict[str, int]
    masks: Mask
    outlined: Mask

    @property
    def cases(self) -> list[Case]:
        """The manifest's row for each image."""
        return [self.manifest.cases[row] for row in self.rows]

    @property
    def truth(self) -> Mask:
        """Whether each image has the positive label."""
        return np.array([case.positive for case in self.cases])

    def indices(self, split: str) -> Codes:
        """The positions of the images in the split of this name."""
        return np.flatnonzero(self.split == splits.SPLITS.index(split))

    def as_manifest(self, folder: Path) -> pd.DataFrame:
        """The usable rows with their splits, their paths starting from ``folder``."""
        table, cases = self.manifest.table.iloc[self.rows].copy(), self.cases

        def paths(*files: Path | None) -> str:
            return ";".join(_relative(file, folder) for file in files if file)

        cells: dict[str, list[str | None]] = {
            "image": [paths(case.image) for case in cases],
            "mask": [paths(*case.masks) for case in cases],
            "field_of_view": [paths(case.field_of_view) for case in cases],
            "duplicate_of": [paths(case.duplicate_of) for case in cases],
            "patient": [case.patient for case in cases],
            "split": [splits.SPLITS[index] for index in self.split],
        }
        for name, values in cells.items():
            if any(values):
                table[match_column(table.columns, name) or name] = values
        of_another_model = [match_column(table.columns, c) for c in ("prediction", "attribution")]
        return table.drop(columns=[column for column in of_another_model if column])


def _relative(file: Path, folder: Path) -> str:
    """A path that starts with a dot, so that no spreadsheet takes it for a formula."""
    if file.anchor != folder.resolve().anchor:
        return file.as_posix()
    path = Path(os.path.relpath(file, folder.resolve())).as_posix()
    return path if path.startswith(".") else f"./{path}"


def read_dataset(
    manifest: Manifest, geometry: Geometry, test_column: str | None, seed: int
) -> ImageDataset:
    """Read and split the images. One that cannot be read is named in a warning and left out."""
    marked = zip(manifest.cases, _test_marks(manifest, test_column), strict=True)
    stated = np.array([splits.stated_split(case, mark, manifest.name) for case, mark in marked])
    pixels = _on_disk(np.float16, (len(stated), *geometry.size, 3))
    rows: list[int] = []
    hashes, signatures = [], []
    excluded: Counter[str] = Counter()
    for row, case in enumerate(progress(manifest.cases, "Reading images")):
        if case.label is None:
            excluded["no_label"] += 1
            continue
        try:
            image = load_image(case.image)
        except InputError as error:
            message = f"{manifest.name}, row {case.row} is left out. {error}"
            warnings.warn(message, ClinauditWarning, stacklevel=3)
            excluded["unreadable_image"] += 1
            continue
        pixels[len(rows)] = geometry.image(image)
        rows.append(row)
        hashes.append(image_hash(image))
        signatures.append(splits.signature(image))
    if not rows:
        raise InputError(f"{manifest.name} has no labelled image that can be read.")
    cases = [manifest.cases[row] for row in rows]
    copies = splits.find_copies(hashes, np.stack(signatures))
    groups = linked_groups(cases, copies.tolist())
    split = splits.assign(cases, groups, stated[rows], seed, manifest.name)
    masks, outlined = np.empty(0, bool), np.zeros(len(rows), bool)
    dataset = ImageDataset(
        manifest, rows, pixels, hashes, copies, groups, split, dict(excluded), masks, outlined
    )
    _check_splits(dataset)
    return dataset


def _on_disk(dtype: type[Scalar], shape: Shape) -> NDArray[Scalar]:
    with tempfile.TemporaryFile() as scratch:
        return np.memmap(scratch, dtype, "w+", shape=shape)


def with_masks(
    dataset: ImageDataset,
    geometry: Geometry,
    annotations: StrPath | None,
    lesions: Sequence[str],
    encoding: str | None = None,
) -> ImageDataset:
    """Read the lesions of the positive images outside the test set, as the audit reads them."""
    manifest, train = dataset.manifest, dataset.indices("train")
    wanted = np.flatnonzero(dataset.truth & (dataset.split != splits.TEST))
    outlines, _ = read_outlines(
        manifest, annotations, lesions, annotator=None, brush_opacity=0.5, encoding=encoding
    )
    manifest = manifest if outlines else choose_mask_classes(manifest, lesions)
    tasks = make_tasks(manifest, outlines, {})
    options = MaskOptions(field_of_view="whole", stored_frame=False, annotator=None)
    masks = _on_disk(np.bool_, (len(dataset.rows), *geometry.size))
    outlined = dataset.outlined.copy()
    for index in progress(wanted.tolist(), "Reading masks"):
        task = tasks[dataset.rows[index]]
        try:
            masks[index], outlined[index] = CaseImage(task, options).lesion(geometry), True
        except Excluded as error:
            if error.problem:
                message = f"{manifest.name}, row {task.case.row} is not guided. {error.problem}"
                warnings.warn(message, ClinauditWarning, stacklevel=3)
    if not outlined[train].any():
        raise InputError(
            f"{option('guided', True)} needs lesion masks, but no training image with the label "
            f"{quoted(manifest.positive)} in {manifest.name} has one that can be used."
        )
    return replace(dataset, manifest=manifest, masks=masks, outlined=outlined)


def _test_marks(manifest: Manifest, column: str | None) -> list[bool]:
    if column is None:
        return [False] * len(manifest.cases)
    cells = manifest.column(column, option("test_column"))
    for row, cell in cells.items():
        if label_key(cell) not in _MARKS:
            raise InputError(
                f"{manifest.name}, column {quoted(column)}, row {row}: {quoted(cell)} is not a "
                "mark. Write 1 for an image of the test set, and 0 or nothing for the others."
            )
    return [_MARKS[label_key(cell)] for cell in cells]


def _check_splits(dataset: ImageDataset) -> None:
    if len(set(dataset.truth[dataset.indices("train")])) == 2 and len(dataset.indices("test")):
        return
    raise InputError(
        f"{dataset.manifest.name} cannot be split: training needs images with and without the "
        f"label {quoted(dataset.manifest.positive)}, and testing needs others. Usable images: "
        f"{len(dataset.rows):,}; with that label: {dataset.truth.sum():,}; separate patients or "
        f"photographs: {dataset.groups.max() + 1:,}; for testing: {len(dataset.indices('test')):,}."
    )
