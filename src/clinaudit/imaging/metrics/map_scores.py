"""Scores one map against one lesion mask."""

from __future__ import annotations

import math
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from clinaudit._typing import Mask
from clinaudit.errors import InputError, option, quoted, suggestion
from clinaudit.imaging.geometry import Map, Shape, shape_text
from clinaudit.imaging.metrics.rank_tests import (
    ShiftTest,
    bounding_box,
    rank_test,
    rank_test_sorted,
)

SIGNS = ("signed", "absolute")
# Each measure in the results, and the score of single images that it summarises.
MEASURES = {
    "paper": "p_paper",
    "calibrated": "p_shift",
    "auc": "auc",
    "auc_frame": "auc_frame",
    "pointing": "pointing",
    "mass_accuracy": "mass_accuracy",
    "rank_accuracy": "rank_accuracy",
    "overlap": "overlap",
}
# The scores whose chance level depends on the image.
CHANCE_SCORES = ("p_paper", "auc_frame", "pointing", "mass_accuracy", "rank_accuracy", "overlap")


class MapScores(NamedTuple):
    """What `score_map` returns; its docstring defines each field."""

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


def scaled_length(pixels: float, shape: Shape) -> float:
    """A length given for a 224 px image, for one of this shape."""
    return pixels * min(shape[:2]) / 224


class LesionScorer:
    """Scores any number of maps against one lesion, which is neither empty nor the whole frame."""

    def __init__(self, lesion: Mask, field: Mask, tolerance: float | None = None) -> None:
        self.lesion, self.field = lesion, field
        self.shift_test = ShiftTest(lesion, field)
        radius = scaled_length(15, lesion.shape) if tolerance is None else tolerance
        box = bounding_box(lesion, math.ceil(min(radius, max(lesion.shape))))
        self._near = np.zeros_like(lesion)
        self._near[box] = ndimage.distance_transform_edt(~lesion[box]) <= radius

    @property
    def share_of_field(self) -> float:
        """The share of the field of view that the lesion covers."""
        return _share(self.lesion, self.field)

    def score(self, values: Map) -> MapScores:
        """Every score of one map."""
        all_values, lesion_values = np.sort(values, axis=None), np.sort(values[self.lesion])
        paper, shift = rank_test_sorted(all_values, lesion_values), self.shift_test(values)
        hit_share = rank_accuracy(all_values, lesion_values)
        total, within = all_values.sum(dtype=float), lesion_values.sum(dtype=float)
        mass = _positive_sum(all_values)
        varies = all_values[0] < all_values[-1]
        return MapScores(
            p_paper=paper.p,
            p_shift=shift.p,
            auc=shift.auc,
            auc_frame=paper.auc,
            pointing=float(varies and self._near[values == all_values[-1]].mean() > 0.5),
            mass_accuracy=min(_positive_sum(lesion_values) / mass, 1.0) if mass else 0.0,
            rank_accuracy=hit_share,
            # Both sets have k pixels, so their intersection over union follows from the share.
            overlap=hit_share / (2 - hit_share),
            mean_lesion=float(within / len(lesion_values)),
            mean_rest=float((total - within) / (len(all_values) - len(lesion_values))),
        )

    def chance(self, seed: int) -> dict[str, dict[str, float]]:
        """What noise scores when it fills the ``frame``, and when it keeps to the ``field``.

        The paper's test has no fixed level, so it is run on one draw of blurred noise.
        """
        rng = np.random.default_rng([seed, zlib.crc32(np.packbits(self.lesion).tobytes())])
        noise = rng.standard_normal(self.lesion.shape, dtype=np.float32)
        noise = ndimage.gaussian_filter(noise, scaled_length(4, noise.shape), truncate=3)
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


def rank_accuracy(all_values: Map, lesion_values: Map) -> float:
    """The lesion's share of the k highest pixels. Those tied at the cut share its places."""
    k, cut = len(lesion_values), all_values[-len(lesion_values)]

    def above_and_at(ordered: Map) -> tuple[int, int]:
        first, last = (int(np.searchsorted(ordered, cut, side)) for side in ("left", "right"))
        return len(ordered) - last, last - first

    (above, tied), (lesion_above, lesion_tied) = (
        above_and_at(all_values),
        above_and_at(lesion_values),
    )
    return (lesion_above + (k - above) * lesion_tied / tied) / k


def check_scoring(sign: str, tolerance: float | None) -> None:
    """Refuse an unknown sign, or a tolerance that is no distance."""
    if sign not in SIGNS:
        raise InputError(f"Unknown sign {quoted(sign)}. {suggestion(sign, SIGNS)}")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise InputError(f"{option('tolerance')} must be 0 or more pixels; got {tolerance}.")


def apply_sign(values: Map, sign: str) -> Map:
    """The map as it is, or its absolute values."""
    return np.abs(values) if sign == "absolute" else values


def score_map(
    attribution: ArrayLike,
    mask: ArrayLike,
    *,
    field_of_view: ArrayLike | None = None,
    sign: str = "signed",
    tolerance: float | None = None,
) -> MapScores:
    """Score one attribution map against one lesion mask, in 2-D or 3-D.

    Parameters
    ----------
    attribution : array-like
        The map: a finite weight for each pixel.
    mask : array-like
        The lesion as 0 and 1, in the same shape.
    field_of_view : array-like, optional
        The picture without its black surround, as 0 and 1. By default the whole frame.
    sign : {"signed", "absolute"}
        Whether negative weights rank lowest, or count by their size.
    tolerance : float, optional
        Of the pointing game, in pixels. By default 15 for every 224 of the shorter side.

    Returns
    -------
    MapScores
        A named tuple:

        - `p_paper`: the one-sided Mann–Whitney test of lesion pixels against all others. It
          takes pixels as independent, so it passes many maps that know nothing.
        - `p_shift`: the share of the mask's positions in the field at which the mean rank under
          it is at least the true one. NaN with fewer than 100 positions.
        - `auc`, `auc_frame`: the chance that a lesion pixel outranks another pixel of the field,
          or of the frame. 0.5 is chance. `auc` and `p_shift` are NaN if the lesion fills the
          field or lies mostly outside it.
        - `pointing`: 1 if the highest pixel (most of them, if tied) is within `tolerance` of the
          lesion, else 0. A constant map scores 0.
        - `mass_accuracy`: the lesion's share of the positive attribution; 0 if there is none.
        - `rank_accuracy`, `overlap`: take as many of the highest pixels as the lesion has. These
          are the share of them on the lesion, and their intersection over union with it.
        - `mean_lesion`, `mean_rest`: the mean attribution on and off the lesion.

    Raises
    ------
    InputError
        If the mask is empty or full, or the map is not finite.

    Examples
    --------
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
    return LesionScorer(lesion, field, tolerance).score(apply_sign(values, sign))


def _as_mask(array: ArrayLike, name: str, shape: Shape) -> Mask:
    values = np.asarray(array)
    if values.shape != shape:
        raise InputError(
            f"{name} is {shape_text(values.shape)}, but attribution is {shape_text(shape)}."
        )
    if not ((values == 0) | (values == values.max())).all():
        raise InputError(f"{name} has several shades. Threshold it to 0 and 1.")
    return values != 0
