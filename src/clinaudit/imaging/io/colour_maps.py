"""Tells a coloured picture of a heat map from a map with a value for each colour channel."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from clinaudit._typing import Array

# Those with which heat maps are usually drawn. Near-grey ones would fit true maps as well.
_USUAL = (
    "jet",
    "turbo",
    "rainbow",
    "viridis",
    "inferno",
    "magma",
    "plasma",
    "cividis",
    "hot",
    "Reds",
    "YlOrRd",
    "coolwarm",
    "RdBu",
    "bwr",
    "seismic",
)
_SAMPLE = 2_000
_FEWEST_COLOURS = 16
_NEAR = 0.03
_OPPOSED = -0.3


def is_coloured_picture(pixels: Array) -> bool:
    """Whether three channels, on the last axis, are colours to look at and not attributions.

    No sum of such colours is the map: jet, for one, is brightest in the middle of its range.
    """
    rows = pixels.reshape(-1, 3)
    if not (0 <= rows.min() <= rows.max() <= 255) or (rows == rows[:, :1]).all():
        return False
    if rows.dtype == np.uint8:
        return True
    sample = rows[:: max(len(rows) // (50 * _SAMPLE), 1)].astype(np.float64)
    colours = np.unique(sample / (255 if rows.max() > 1 else 1), axis=0)
    if len(colours) < _FEWEST_COLOURS:
        return False
    colours = colours[:: max(len(colours) // _SAMPLE, 1)]
    steps = 255 * colours
    if steps.max() > 1 and np.abs(steps - np.rint(steps)).max() < 1e-3:
        return True
    if np.ptp(colours, axis=0).max() > 0.25 and any(
        (scale.query(order)[0] < _NEAR).mean() > 0.9
        for scale in _colour_scales()
        for order in (colours, colours[:, ::-1])  # OpenCV puts blue first.
    ):
        return True
    # Laid over the image, a scale from blue to red still has one fall where the other rises.
    # The sizes of true attributions rise together.
    red, blue = colours[:, 0], colours[:, 2]
    varied = len(colours) > 200 and red.std() > 0 and blue.std() > 0
    return bool(varied and np.corrcoef(red, blue)[0, 1] < _OPPOSED)


@cache
def _colour_scales() -> list[KDTree]:
    from matplotlib import colormaps

    return [KDTree(colormaps[name](np.arange(256))[:, :3]) for name in _USUAL]
