"""The pictures of the erasure test: an image without its lesion, a sham, or a part of its frame."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from clinaudit._typing import Codes, Mask
from clinaudit.imaging.geometry import Pixels
from clinaudit.imaging.metrics.inpainting import inpaint
from clinaudit.imaging.metrics.rank_tests import bounding_box

# Pixels by which an outline is widened, so that no rim of the lesion is left.
WIDENING = 2
SHAMS = 8
REGIONS = ("corners", "border", "field")

# Shares of each side.
_BORDER, _CORNER = 1 / 6, 1 / 4
# The healthy field must hold a sham, and something to fill it from.
_ROOM = 1.25


@dataclass(frozen=True)
class Eraser:
    """Erases parts of one image or volume, which is in the model's frame."""

    image: Pixels
    lesion: Mask
    field: Mask

    @cached_property
    def hole(self) -> Mask:
        """The widened lesion. It does not spread into the black surround."""
        widened = ndimage.binary_dilation(self.lesion, iterations=WIDENING)
        return self.lesion | (widened & self.field)

    @cached_property
    def healthy(self) -> Mask:
        """Where shams go, and what every fill is made from."""
        return self.field & ~self.hole

    @property
    def has_room(self) -> bool:
        """Whether a sham fits beside the lesion."""
        return bool(self.healthy.sum() >= _ROOM * self.hole.sum())

    def without(self, hole: Mask) -> Pixels:
        """The image with the lesion's `hole`, or any other, filled from healthy tissue."""
        return inpaint(self.image, hole, self.healthy)

    def shams(self, rng: np.random.Generator) -> Iterator[Mask]:
        """The hole's shape at random places in the healthy field.

        A large or scattered lesion may fit nowhere. Its shams are compact patches of its area.
        """
        shape = self.hole[bounding_box(self.hole)]
        starts = _places(shape, self.healthy)
        if len(starts) >= SHAMS:
            for start in rng.choice(starts, SHAMS, replace=False):
                sham = np.zeros_like(self.hole)
                sham[tuple(map(slice, start, start + shape.shape))] = shape
                yield sham
            return
        points, area = np.argwhere(self.healthy), int(shape.sum())
        for centre in rng.choice(points, SHAMS):
            nearest = np.argsort(((points - centre) ** 2).sum(axis=1), kind="stable")[:area]
            sham = np.zeros_like(self.hole)
            sham[tuple(points[nearest].T)] = True
            yield sham

    def without_region(self, region: str) -> Pixels:
        """The image without one of `REGIONS`.

        The corners and the border spare the lesion. The field is what lies inside the border.
        The field of view keeps its outline, and its overall colour.
        """
        rows, columns = self._near_edges(_CORNER if region == "corners" else _BORDER)
        if region == "field":
            return self.without(self.field & ~(rows | columns))
        part = (rows & columns if region == "corners" else rows | columns) & ~self.hole
        erased, outside = self.without(part & self.field), part & ~self.field
        if outside.any():
            erased[outside] = np.median(self.image[~self.field], axis=0)
        return erased

    def _near_edges(self, share: float) -> list[Mask]:
        """The bands along the ends of each of the first two axes; in a volume, in every slice."""
        places: list[Codes] = list(np.indices(self.hole.shape, sparse=True)[:2])
        return [np.minimum(x, x.size - 1 - x) < share * x.size for x in places]


def _places(shape: Mask, free: Mask) -> Codes:
    """Each first corner at which `shape` lies wholly on `free` pixels: a correlation, by FFT."""
    spectrum = fft.rfftn(~free) * fft.rfftn(shape, free.shape).conj()
    blocked = fft.irfftn(spectrum, free.shape)
    inside = tuple(slice(n - own + 1) for n, own in zip(free.shape, shape.shape, strict=True))
    return np.argwhere(blocked[inside] < 0.5)
