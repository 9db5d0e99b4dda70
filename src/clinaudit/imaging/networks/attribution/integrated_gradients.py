"""Integrated Gradients (Sundararajan et al. 2017) of the probability, from a black image."""

from functools import cache

import numpy as np
import torch
from scipy.special import roots_legendre
from torch import Tensor

from clinaudit._typing import Array
from clinaudit.imaging.networks.attribution.integrator import Integrator
from clinaudit.imaging.networks.loading.network import Readout

# Black itself is left out: on a flat image every max pool is a tie, and the gradient arbitrary.
_FIRST_POINTS = np.linspace(0, 1, 8).clip(min=1 / 512)
_ADDED_A_ROUND, _MOST_POINTS = 4, 100
# On fundus photographs, a map of this roughness lies about a fifth of its norm from the limit.
_ROUGHNESS = 0.6
_FINE_GRID = (np.arange(4096) + 0.5) / 4096


def integrate(
    integrator: Integrator, images: Tensor, steps: int | None, batch: int
) -> tuple[Tensor, list[int]]:
    """The maps, and the steps that each took. Without ``steps`` they are chosen for each image."""
    if steps is None:
        return _adaptive(integrator, images, batch)
    alphas, weights = _gauss_legendre(steps).to(images.device)[:, None].expand(2, len(images), -1)
    return integrator.integrate(images, alphas, weights, batch)[0], [steps] * len(images)


@cache
def _gauss_legendre(steps: int) -> Tensor:
    """Points from 0 to 1 and their weights, as Captum places them by default."""
    points, weights = roots_legendre(steps)
    return torch.stack([torch.from_numpy(points) + 1, torch.from_numpy(weights)]) / 2


def _adaptive(integrator: Integrator, images: Tensor, batch: int) -> tuple[Tensor, list[int]]:
    paths = [_AdaptiveIntegral(integrator.readout, image) for image in images]
    while any(counts := [len(path.pending) for path in paths]):
        owners = torch.from_numpy(np.repeat(np.arange(len(paths)), counts))
        alphas = torch.from_numpy(np.concatenate([path.pending for path in paths]))
        alphas = alphas.to(images.device)[:, None]
        maps, scores = integrator.integrate(
            images[owners], alphas, torch.ones_like(alphas), batch, of_score=True
        )
        for path, *parts in zip(paths, maps.split(counts), scores.split(counts), strict=True):
            if len(path.pending):
                path.add(*parts)
    return torch.stack([path.total for path in paths]), [len(path.alphas) for path in paths]


class _AdaptiveIntegral:
    """One image's integral. Each round halves the intervals that leave it least certain."""

    def __init__(self, readout: Readout, image: Tensor) -> None:
        self.readout, self.pending = readout, _FIRST_POINTS
        self.alphas, self.scores = np.empty(0), np.empty(0)
        self.maps, self.total = image[:0], image[0]

    def add(self, maps: Tensor, scores: Tensor) -> None:
        """Take in the score and its gradient × image at each pending point."""
        self.alphas, order = np.unique(np.append(self.alphas, self.pending), return_index=True)
        self.scores = np.append(self.scores, scores.cpu().numpy())[order]
        self.maps = torch.cat([self.maps, maps])[torch.from_numpy(order)]
        of_points, of_intervals = self._weights()
        total = torch.tensordot(torch.from_numpy(of_points).to(maps.device), self.maps.double(), 1)
        # An interval's likely error: its weight, times how far the gradient moves across it.
        errors = of_intervals * self.maps.diff(dim=0).flatten(1).norm(dim=1).cpu().numpy()
        rough = np.linalg.norm(errors) > _ROUGHNESS * float(total.norm())
        count = _ADDED_A_ROUND if rough and len(self.alphas) < _MOST_POINTS else 0
        worst = np.argsort(-errors)[:count]
        self.total, self.pending = total.float(), (self.alphas[worst] + self.alphas[worst + 1]) / 2

    def _weights(self) -> tuple[Array, Array]:
        """The trapezoid rule, with the probability's slope integrated apart on a fine grid, so
        that a steep rise between two points is not missed."""
        count = len(self.alphas)
        scores = torch.from_numpy(np.interp(_FINE_GRID, self.alphas, self.scores))
        slopes = self.readout.slope(scores).numpy() / len(_FINE_GRID)
        place = np.interp(_FINE_GRID, self.alphas, np.arange(count))
        left = np.minimum(place.astype(int), count - 2)
        to_right = slopes * (place - left)
        to_left = np.bincount(left, slopes - to_right, count)
        of_points = to_left + np.bincount(left + 1, to_right, count)
        return of_points, np.bincount(left, slopes, count - 1)
