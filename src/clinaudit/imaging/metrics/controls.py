"""Maps made without any model. A model's maps say little until they beat these."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from clinaudit.imaging.geometry import Pixels
from clinaudit.imaging.metrics.map_scores import scaled_length

PLAIN_CONTROLS = ("edges", "brightness", "centre")
CONTROLS = (*PLAIN_CONTROLS, "randomised")


def control_maps(image: Pixels) -> Iterator[tuple[str, Pixels]]:
    """Edge strength, brightness and nearness to the centre, one at a time."""
    channels = image.shape[-1]
    grey = np.add.reduce([image[..., channel] for channel in range(channels)]) / channels
    sigma = max(scaled_length(2, grey.shape), 1)
    yield "edges", ndimage.gaussian_gradient_magnitude(grey, sigma, truncate=3)
    yield "brightness", grey
    offsets = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in grey.shape)
    distance = np.sqrt(
        sum(axis * axis for axis in np.meshgrid(*offsets, indexing="ij", sparse=True))
    )
    yield "centre", distance.max() - distance
