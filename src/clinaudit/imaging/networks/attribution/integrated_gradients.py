"""Integrated Gradients (Sundararajan et al. 2017) of the probability, from a black image."""

from __future__ import annotations

from functools import cache

import numpy as np
import torch
from scipy.special import roots_legendre
from torch import Tensor

from clinaudit.imaging.networks.attribution.paths import Plan
from clinaudit.imaging.networks.loading.network import Readout

# Black itself is left out: on a flat image every max pool is a tie, and the gradient arbitrary.
_FIRST_POINTS = np.linspace(0, 1, 8).clip(min=1 / 512)
_ADDED_A_ROUND, _MOST_POINTS = 4, 100
# On fundus photographs, a map of this roughness lies about a fifth of its norm from the limit.
_ROUGHNESS = 0.6
_FINE_GRID = (np.arange(4096) + 0.5) / 4096


def integrate(
    plan: Plan, images: Tensor, steps: int | None, batch: int
) -> tuple[Tensor, list[int]]:
    """The maps, and the steps that each took. Without ``steps`` they are chosen for each image."""
    if steps is None:
        return _adaptive(plan, images, batch)
    alphas, weights = _gauss_legendre(steps).to(images.device)[:, None].expand(2, len(images), -1)
    return plan.integrate(images, alphas, weights, batch)[0], [steps] * len(images)


@cache
def _gauss_legendre(steps: int) -> Tensor:
    """Points from 0 to 1 and their weights, as Captum places them by default."""
    points, weights = roots_legendre(steps)
    return torch.stack([torch.from_numpy(points) + 1, torch.from_numpy(weights)]) / 2


def _adaptive(plan: Plan, images: Tensor, batch: int) -> tuple[Tensor, list[int]]:
    paths = [_Path(plan.readout, image) for image in images]
    while any(counts := [len(path.wanted) for path in paths]):
        owners = torch.from_numpy(np.repeat(np.arange(len(paths)), counts))
        alphas = torch.from_numpy(np.concatenate([path.wanted for path in paths]))
        alphas = alphas.to(images.device)[:, None]
        maps, scores = plan.integrate(
            images[owners], alphas, torch.ones_like(alphas), batch, of_score=True
        )
        for path, *found in zip(paths, maps.split(counts), scores.split(counts), strict=True):
            if len(path.wanted):
                path.add(*found)
    return torch.stack([path.total for path in paths]), [len(path.alphas) for path in paths]


class _Path:
    """One image's integral. Each round halves the intervals that leave it least certain."""

    def __init__(self, readout: Readout, image: Tensor) -> None:
        self.readout, self.wanted = readout, _FIRST_POINTS
        self.alphas, self.scores = np.empty(0), np.empty(0)
        self.maps, self.total = image[:0], image[0]

    def add(self, maps: Tensor, scores: Tensor) -> None:
        """Take in the score and its gradient × image at each wanted point."""
        self.alphas, order = np.unique(np.append(self.alphas, self.wanted), return_index=True)
        self.scores = np.append(self.scores, scores.cpu().numpy())[order]
        self.maps = torch.cat([self.maps, maps])[torch.from_numpy(order)]
        of_points, of_intervals = self._weights()
        total = torch.tensordot(torch.from_numpy(of_points).to(maps.device), self.maps.double(), 1)
        doubts = of_intervals * self.maps.diff(dim=0).flatten(1).norm(dim=1).cpu().numpy()
        rough = np.linalg.norm(doubts) > _ROUGHNESS * float(total.norm())
        count = _ADDED_A_ROUND if rough and len(self.alphas) < _MOST_POINTS else 0
        worst = np.argsort(-doubts)[:count]
        self.total, self.wanted = total.float(), (self.alphas[worst] + self.alphas[worst + 1]) / 2

    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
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
