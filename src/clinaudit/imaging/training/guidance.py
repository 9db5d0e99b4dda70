"""Guided training: an image keeps its lesion and its label, and gets another image's background.

Whatever lies outside the outlines (a tag, burnt-in text, a camera's frame or tint) then stops
predicting the label. Every pixel shown comes from a real image. The audit's erasure fills a lesion
smoothly from its surround, and no such fill is ever trained on, or its verdict would be empty.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from clinaudit._typing import Codes
from clinaudit.imaging.training.dataset import ImageDataset

# The seam's half-width as a share of the image's side: 4 pixels at 224.
_SEAM = 1 / 56


class BackgroundSwap:
    """Gives a `share` of the images a background drawn at random from the training set."""

    def __init__(self, data: ImageDataset, share: float) -> None:
        self.data, self.share, self.truth = data, share, data.truth
        train = data.indices("train")
        self.outlined = train[data.outlined[train]]
        # A lesion without an outline can be neither kept nor covered, so its image stays whole.
        self.swappable = data.outlined | ~self.truth
        self.usable = train[self.swappable[train]]

    def __call__(self, images: Tensor, indices: Codes) -> Tensor:
        """The batch of the images at `indices`, some of them on a new background."""
        chosen = (torch.rand(len(indices)) < self.share).numpy() & self.swappable[indices]
        if not chosen.any():
            return images
        others = _drawn(self.usable, int(chosen.sum()))
        # The other image's lesion is covered too, or it would come along with its background.
        kept = self._outlines(indices[chosen]) | self._outlines(others)
        backgrounds = torch.from_numpy(self.data.pixels[others]).to(images).permute(0, 3, 1, 2)
        swapped = images.clone()
        swapped[chosen] = blend(images[chosen], backgrounds, kept[:, None].to(images))
        return swapped

    def _outlines(self, indices: Codes) -> Tensor:
        """A healthy image borrows an outline, so that seams are alike in both classes."""
        owners = np.where(self.truth[indices], indices, _drawn(self.outlined, len(indices)))
        return torch.from_numpy(self.data.masks[owners])


def _drawn(pool: Codes, count: int) -> Codes:
    return pool[torch.randint(len(pool), (count,)).numpy()]


def blend(images: Tensor, backgrounds: Tensor, kept: Tensor) -> Tensor:
    """`images` where `kept` is 1 and a little beyond, fading into `backgrounds`.

    What is kept is shifted to the background's mean colour along the seam, which removes a tint.
    """
    radius = max(round(_SEAM * min(images.shape[2:])), 1)
    widened = functional.max_pool2d(kept, 4 * radius + 1, 1, 2 * radius)
    weight = functional.avg_pool2d(widened, 2 * radius + 1, 1, radius, count_include_pad=False)
    seam = weight * (1 - weight)
    seam = seam / seam.sum(dim=(2, 3), keepdim=True).clamp(min=1e-6)
    shift = (seam * (backgrounds - images)).sum(dim=(2, 3), keepdim=True)
    return torch.lerp(backgrounds, images + shift, weight).clamp(0, 1)
