"""Sums a network's gradients along the straight line from black to each image."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from clinaudit.imaging.networks.loading.network import Network, Readout

# Lifts gradients clear of the smallest numbers that half precision holds.
_GRADIENT_SCALE = 256.0


@dataclass(frozen=True)
class Integrator:
    """A network cut in two. ``stem`` is affine, so it maps the line from black to an image
    onto another line: it runs once an image, and only ``tail`` runs at every step."""

    stem: nn.Module
    tail: nn.Module
    readout: Readout
    layout: torch.memory_format = torch.contiguous_format
    dtype: torch.dtype = torch.float32

    @classmethod
    def plain(cls, network: Network) -> Integrator:
        """The network as it came, run whole at every step."""
        return cls(nn.Identity(), nn.Sequential(network.normalise, network.body), network.readout)

    def integrate(
        self, images: Tensor, alphas: Tensor, weights: Tensor, batch: int, *, of_score: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Σ weight × gradient × pixel, summed over channels, and the score at each step.

        ``alphas`` and ``weights`` are (images, steps). The gradient is that of the probability,
        unless ``of_score``. At most ``batch`` points are in the network at once.
        """
        steps = alphas.shape[1]
        group = max(batch // steps, 1)
        integrate = partial(self._integrate_group, stride=min(batch, steps), of_score=of_score)
        parts = map(integrate, images.split(group), alphas.split(group), weights.split(group))
        maps, scores = zip(*parts, strict=True)
        return torch.cat(maps), torch.cat(scores)

    def _integrate_group(
        self, images: Tensor, alphas: Tensor, weights: Tensor, stride: int, of_score: bool
    ) -> tuple[Tensor, Tensor]:
        images = images.detach().requires_grad_()
        end = self._to_rows(self.stem(images))
        start = self._to_rows(self.stem(torch.zeros_like(images[:1])))
        start, change = start.to(self.dtype), (end.detach() - start).to(self.dtype)
        total = torch.zeros_like(end)
        scores = []
        for alpha, weight in zip(alphas.split(stride, 1), weights.split(stride, 1), strict=True):
            score, gradient = self._gradients(start, change, alpha.to(self.dtype))
            weight = weight if of_score else weight * self.readout.slope(score)
            total += _weighted_sum(weight, gradient)
            scores.append(score)
        (gradient,) = torch.autograd.grad((end * total).sum(), images)
        return (gradient * images.detach()).sum(dim=1) / _GRADIENT_SCALE, torch.cat(scores, dim=1)

    def _gradients(self, start: Tensor, change: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
        along = alpha.view(*alpha.shape, *[1] * (change.ndim - 1))
        points = torch.addcmul(start, along, change[:, None])
        flat = points.requires_grad_().flatten(0, 1)
        if self.layout == torch.channels_last:
            flat = flat.permute(0, 3, 1, 2)
        score = self.readout(self.tail(flat))
        (gradient,) = torch.autograd.grad(score.sum() * _GRADIENT_SCALE, points)
        return score.detach().view_as(alpha), gradient

    def _to_rows(self, features: Tensor) -> Tensor:
        """Features with their axes in the order of the integrator's memory layout."""
        last = self.layout == torch.channels_last
        return (features.permute(0, 2, 3, 1) if last else features).contiguous()


def _weighted_sum(weights: Tensor, gradients: Tensor) -> Tensor:
    """Σ over steps, in one pass. Weights are scaled to at most 1 so that none underflows."""
    scale = weights.amax(dim=1, keepdim=True).clamp(min=1e-30)
    scaled = torch.nn.functional.threshold(weights / scale, 1e-12, 0).to(gradients.dtype)
    total = torch.bmm(scaled[:, None], gradients.flatten(2))[:, 0] * scale.float()
    return total.view_as(gradients[:, 0])
