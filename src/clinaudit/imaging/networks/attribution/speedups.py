"""Faster forms of a network for Integrated Gradients, used only if they agree with the original."""

import copy
from contextlib import suppress

import torch
from torch import Tensor, nn

from clinaudit.imaging.networks.attribution import rewriting
from clinaudit.imaging.networks.attribution.integrator import Integrator
from clinaudit.imaging.networks.attribution.tracing import finish, trace
from clinaudit.imaging.networks.loading.network import Network

# Allowed error in scores and in maps. Rounding tips a few ReLUs the other way, which moves a
# single gradient far more than it moves the score, or the sum over a whole path.
_TOLERANCES = {torch.float32: (1e-3, 0.02), torch.float16: (0.05, 0.3)}


def fastest_integrator(
    network: Network, probe: Tensor, dtype: torch.dtype = torch.float32
) -> Integrator:
    """The first rewriting that gives the network's own scores and gradients on ``probe``."""
    plain = Integrator.plain(network)
    expected_maps, expected_scores = _integrate_probe(plain, probe)
    in_scores, in_maps = _TOLERANCES[dtype]
    attempts = [(_rewritten, torch.channels_last), (_whole, torch.channels_last)]
    attempts = attempts if probe.ndim == 4 else []  # That layout is for pictures only.
    for cut, layout in [*attempts, (_whole, torch.contiguous_format)]:
        # A user's model may reject a rewriting, a layout or a precision with an error of any kind.
        with suppress(Exception):
            stem, tail = cut(network)
            fast = Integrator(stem, _laid_out(tail, layout, dtype), network.readout, layout, dtype)
            maps, scores = _integrate_probe(fast, probe)
            same_maps = (maps - expected_maps).norm() <= in_maps * expected_maps.norm()
            if same_maps and torch.allclose(scores, expected_scores, in_scores, in_scores):
                return fast
    return plain


def _rewritten(network: Network) -> tuple[nn.Module, nn.Module]:
    traced = trace(network.body)
    return nn.Sequential(network.normalise, rewriting.simplify(traced)), finish(traced)


def _whole(network: Network) -> tuple[nn.Module, nn.Module]:
    return network.normalise, copy.deepcopy(network.body)


def _laid_out(tail: nn.Module, layout: torch.memory_format, dtype: torch.dtype) -> nn.Module:
    for weight in tail.to(dtype).parameters():
        if weight.ndim == 4:
            weight.data = weight.data.contiguous(memory_format=layout)
    return tail


def _integrate_probe(integrator: Integrator, probe: Tensor) -> tuple[Tensor, Tensor]:
    alphas = torch.tensor([[0.3, 0.9]], dtype=torch.float64, device=probe.device)
    return integrator.integrate(probe, alphas, torch.ones_like(alphas), batch=2, of_score=True)
