"""Scores one map against one lesion mask."""

from __future__ import annotations

import math
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from clinaudit.errors import InputError, quoted, suggestion
from clinaudit.imaging.geometry import Mask, Shape, shape_text
from clinaudit.imaging.io.maps import Map
from clinaudit.imaging.metrics.rank_tests import (
    ShiftTest,
    bounding_box,
    rank_test,
    rank_test_sorted,
)

SIGNS = ("signed", "absolute")
# The scores whose chance level depends on the image.
CHANCE_SCORES = ("p_paper", "auc_frame", "pointing", "mass_accuracy", "rank_accuracy", "overlap")


class MapScores(NamedTuple):
    """What :func:`score_map` returns; its docstring defines each field."""

    p_paper: float
    p_shift: float
    auc: float
    auc_frame: float
    pointing: float
    mass_accuracy: float
    rank_accuracy: float
    overlap: float
    mean_lesion: float
    mean_rest: float


def at_scale(pixels: float, shape: Shape) -> float:
    """A length given for a 224 px image, for one of this shape."""
    return pixels * min(shape[:2]) / 224


class Target:
    """A lesion, neither empty nor the whole frame, ready to have maps scored against it."""

    def __init__(self, lesion: Mask, field: Mask, tolerance: float | None = None) -> None:
        self.lesion, self.field = lesion, field
        self.shift_test = ShiftTest(lesion, field)
        reach = at_scale(15, lesion.shape) if tolerance is None else tolerance
        box = bounding_box(lesion, math.ceil(min(reach, max(lesion.shape))))
        self._near = np.zeros_like(lesion)
        self._near[box] = ndimage.distance_transform_edt(~lesion[box]) <= reach

    @property
    def share_of_field(self) -> float:
        return _share(self.lesion, self.field)

    def score(self, values: Map) -> MapScores:
        everything, inside = np.sort(values, axis=None), np.sort(values[self.lesion])
        paper, shift = rank_test_sorted(everything, inside), self.shift_test(values)
        found = among_highest(everything, inside)
        total, within = everything.sum(dtype=float), inside.sum(dtype=float)
        mass = _positive_sum(everything)
        varies = everything[0] < everything[-1]
        return MapScores(
            p_paper=paper.p,
            p_shift=shift.p,
            auc=shift.auc,
            auc_frame=paper.auc,
            pointing=float(varies and self._near[values == everything[-1]].mean() > 0.5),
            mass_accuracy=min(_positive_sum(inside) / mass, 1.0) if mass else 0.0,
            rank_accuracy=found,
            overlap=found / (2 - found),
            mean_lesion=float(within / len(inside)),
            mean_rest=float((total - within) / (len(everything) - len(inside))),
        )

    def chance(self, seed: int) -> dict[str, dict[str, float]]:
        """What noise scores when it fills the ``frame``, and when it keeps to the ``field``.

        The paper's test has no fixed level, so it is run on one draw of blurred noise.
        """
        rng = np.random.default_rng([seed, zlib.crc32(np.packbits(self.lesion).tobytes())])
        noise = rng.standard_normal(self.lesion.shape, dtype=np.float32)
        noise = ndimage.gaussian_filter(noise, at_scale(4, noise.shape), truncate=3)
        return {
            "frame": self._chance_within(np.ones_like(self.field), noise),
            "field": self._chance_within(self.field, np.abs(noise) * self.field),
        }

    def _chance_within(self, region: Mask, noise: Map) -> dict[str, float]:
        share = _share(self.lesion, region)
        lead = _share(region, self.lesion) - _share(region, ~self.lesion)
        return {
            "p_paper": rank_test(noise, self.lesion).p,
            "auc_frame": 0.5 + lead / 2,
            "pointing": _share(self._near, region),
            "mass_accuracy": share,
            "rank_accuracy": share,
            "overlap": share / (2 - share),
        }


def _share(part: Mask, whole: Mask) -> float:
    return int(np.count_nonzero(part & whole)) / max(int(np.count_nonzero(whole)), 1)


def _positive_sum(ordered: Map) -> float:
    return float(ordered[np.searchsorted(ordered, ordered.dtype.type(0)) :].sum(dtype=float))


def among_highest(everything: Map, inside: Map) -> float:
    """The lesion's share of the k highest pixels. Those tied at the cut share its places."""
    k, cut = len(inside), everything[-len(inside)]

    def above_and_at(ordered: Map) -> tuple[int, int]:
        first, last = (int(np.searchsorted(ordered, cut, side)) for side in ("left", "right"))
        return len(ordered) - last, last - first

    (above, tied), (lesion_above, lesion_tied) = above_and_at(everything), above_and_at(inside)
    return (lesion_above + (k - above) * lesion_tied / tied) / k


def check_scoring(sign: str, tolerance: float | None) -> None:
    if sign not in SIGNS:
        raise InputError(f"Unknown sign {quoted(sign)}. {suggestion(sign, SIGNS)}")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"The tolerance must be 0 or more pixels; got {tolerance}.")


def with_sign(values: Map, sign: str) -> Map:
    return np.abs(values) if sign == "absolute" else values


def score_map(
    attribution: ArrayLike,
    mask: ArrayLike,
    *,
    field_of_view: ArrayLike | None = None,
    sign: str = "signed",
    tolerance: float | None = None,
) -> MapScores:
    """Score one attribution map against one lesion mask of the same shape, in 2-D or 3-D.

    ``mask`` and ``field_of_view`` hold 0 and 1; the field is the whole frame by default.
    ``sign`` is ``"signed"`` or ``"absolute"``. ``tolerance`` is in pixels, by default 15 for
    every 224 of the shorter side. The result is a named tuple:

    - ``p_paper``: the one-sided Mann–Whitney test of lesion pixels against all others. It takes
      pixels as independent, so it passes many maps that know nothing.
    - ``p_shift``: the share of the mask's positions in the field at which the mean rank under it
      is at least the true one. NaN with fewer than 100 positions.
    - ``auc``, ``auc_frame``: the chance that a lesion pixel outranks another pixel of the field,
      or of the frame. 0.5 is chance. ``auc`` and ``p_shift`` are NaN if the lesion fills the
      field or lies mostly outside it.
    - ``pointing``: 1 if the highest pixel (most of them, if tied) is within ``tolerance`` of the
      lesion, else 0. A constant map scores 0.
    - ``mass_accuracy``: the lesion's share of the positive attribution; 0 if there is none.
    - ``rank_accuracy``, ``overlap``: take as many of the highest pixels as the lesion has. These
      are the share of them on the lesion, and their intersection over union with it.
    - ``mean_lesion``, ``mean_rest``: the mean attribution on and off the lesion.

    Raises ``InputError`` for an empty or full mask, or a map that is not finite.

    >>> mask = np.zeros((32, 32), bool)
    >>> mask[8:16, 8:16] = True
    >>> scores = score_map(mask * 3.0 - 1, mask)
    >>> scores.auc, scores.mass_accuracy, scores.p_shift < 0.05
    (1.0, 1.0, True)
    """
    check_scoring(sign, tolerance)
    values = np.asarray(attribution)
    values = values if values.dtype == np.float32 else values.astype(np.float64)
    if values.ndim not in (2, 3) or not np.isfinite(values).all():
        raise InputError("attribution must be a 2-D or 3-D array of finite numbers.")
    lesion = _as_mask(mask, "mask", values.shape)
    if lesion.all() or not lesion.any():
        raise InputError("mask must mark some pixels and leave some unmarked.")
    field = np.ones_like(lesion)
    if field_of_view is not None:
        field = _as_mask(field_of_view, "field_of_view", values.shape)
    return Target(lesion, field, tolerance).score(with_sign(values, sign))


def _as_mask(array: ArrayLike, name: str, shape: Shape) -> Mask:
    values = np.asarray(array)
    if values.shape != shape:
        raise InputError(
            f"{name} is {shape_text(values.shape)}, but attribution is {shape_text(shape)}."
        )
    if not ((values == 0) | (values == values.max())).all():
        raise InputError(f"{name} has several shades. Threshold it to 0 and 1.")
    return values != 0
