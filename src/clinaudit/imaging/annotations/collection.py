"""The annotations of a set of images, and of one image."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from clinaudit._typing import Mask
from clinaudit.errors import InputError, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.imaging.annotations.file_names import NameIndex, files_differ
from clinaudit.imaging.annotations.regions import Region
from clinaudit.imaging.geometry import Shape, shape_text
from clinaudit.imaging.io.decoding import check_size
from clinaudit.tables import name_key

MAX_REGIONS_ON_AN_IMAGE = 2_000

RegionsByAnnotator = dict[str, list[Region]]


def _labels(regions: Iterable[Region]) -> list[str]:
    return sorted({label for region in regions if not region.erases for label in region.labels})


@dataclass(frozen=True)
class ImageAnnotations:
    """What was drawn on one image. An annotator who saw it and drew nothing is still listed."""

    _regions: RegionsByAnnotator = field(repr=False)

    @property
    def annotators(self) -> list[str]:
        """Everyone who saw the image."""
        return sorted(self._regions)

    @property
    def labels(self) -> list[str]:
        """The lesion labels on the image."""
        return _labels(region for drawn in self._regions.values() for region in drawn)

    def mask(self, shape: Shape, *, annotator: str | None = None, label: str | None = None) -> Mask:
        """The union of the regions, as booleans shaped (height, width).

        ``annotator`` and ``label`` narrow it; a label that is not on this image gives an empty
        mask. Raises ``InputError`` if the regions were drawn on an image of other proportions.
        """
        shape = tuple(int(side) for side in shape)
        if len(shape) != 2 or min(shape) < 1:
            raise InputError(f"Outlines fit flat images, not {shape_text(shape)}. Use a mask file.")
        check_size(shape, "The image")
        if annotator is not None and annotator not in self._regions:
            hint = suggestion(annotator, self.annotators)
            raise InputError(f"{quoted(annotator)} did not annotate this image. {hint}")
        union = np.zeros(shape, dtype=bool)
        for name in self.annotators if annotator is None else [annotator]:
            union |= _painted(self._regions[name], shape, label)
        return union


def _painted(regions: list[Region], shape: Shape, label: str | None) -> Mask:
    if len(regions) > MAX_REGIONS_ON_AN_IMAGE:
        raise InputError(
            f"{regions[0].place}: one annotator drew more than the limit of "
            f"{MAX_REGIONS_ON_AN_IMAGE:,} regions on this image. Use a mask file."
        )
    # Most regions come column by column, and combining like with like is many times faster.
    mask = np.zeros(shape, dtype=bool, order="F")
    for region in regions:
        if region.erases:
            mask &= ~region.mask(shape)
        elif label is None or name_key(label) in map(name_key, region.labels):
            mask |= region.mask(shape)
    return mask


class Annotations:
    """Lesions by image, label and annotator, from `read_annotations`.

    ``labels`` and ``annotators`` list those that occur. ``sha256`` maps the base name of the
    file or folder to a hash of its annotation files.
    """

    def __init__(
        self,
        source: str,
        exports: Sequence[Mapping[str, RegionsByAnnotator]],
        sha256: dict[str, str],
    ) -> None:
        self._source = source
        self._exports = [(NameIndex(images, source), images) for images in exports]
        drawings = [drawn for images in exports for drawn in images.values()]
        self.annotators = sorted({annotator for drawn in drawings for annotator in drawn})
        self.labels = _labels(
            r for drawn in drawings for regions in drawn.values() for r in regions
        )
        self.sha256 = sha256

    def for_image(self, image: StrPath) -> ImageAnnotations | None:
        """The annotations of an image file, or None if it has none.

        It is found by its name, in any letter case, without an upload prefix, or failing that
        with another extension. A name that fits several annotated images is an error.
        """
        return self.for_images([image])[0]

    def for_images(self, images: Iterable[StrPath]) -> list[ImageAnnotations | None]:
        """As `for_image`; two different images that fit one entry are also an error."""
        claims: dict[tuple[NameIndex, str], Path] = {}
        matches: list[ImageAnnotations | None] = []
        for image in (Path(image).absolute() for image in images):
            merged: RegionsByAnnotator = {}
            for index, entries in self._exports:
                if (name := index.find(image)) is None:
                    continue
                if files_differ(other := claims.setdefault((index, name), image), image):
                    raise InputError(
                        f"{self._source}: {quoted(name)} could be {other} or {image}. "
                        "Give each image a name of its own, in the export too."
                    )
                for annotator, regions in entries[name].items():
                    merged[annotator] = merged.get(annotator, []) + regions
            matches.append(ImageAnnotations(merged) if merged else None)
        return matches
