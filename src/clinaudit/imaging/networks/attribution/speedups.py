"""Faster plans for Integrated Gradients. One is used only if it agrees with the plain plan."""

from __future__ import annotations

import copy
from contextlib import suppress

import torch
from torch import Tensor, nn
from torch.fx.proxy import TraceError

from clinaudit.imaging.networks.attribution import rewriting
from clinaudit.imaging.networks.attribution.paths import Plan
from clinaudit.imaging.networks.attribution.tracing import finish, trace
from clinaudit.imaging.networks.loading.network import Network

# Allowed error in scores and in maps. Rounding tips a few ReLUs the other way, which moves a
# single gradient far more than it moves the score, or the sum over a whole path.
_TOLERANCES = {torch.float32: (1e-3, 0.02), torch.float16: (0.05, 0.3)}


def fastest_plan(network: Network, probe: Tensor, dtype: torch.dtype = torch.float32) -> Plan:
    """The first rewriting that gives the network's own scores and gradients on ``probe``."""
    plain = Plan.plain(network)
    expected = _trial(plain, probe)
    attempts = [(_rewritten, torch.channels_last), (_whole, torch.channels_last)]
    for cut, layout in [*attempts, (_whole, torch.contiguous_format)]:
        # A model may reject a rewriting, a layout or a precision with an error of any kind.
        with suppress(Exception):
            stem, tail = cut(network, probe.device)
            plan = Plan(stem, _laid_out(tail, layout, dtype), network.readout, layout, dtype)
            if _agree(_trial(plan, probe), expected, *_TOLERANCES[dtype]):
                return plan
    return plain


def _rewritten(network: Network, device: torch.device) -> tuple[nn.Module, nn.Module]:
    traced = trace(network.body)
    if traced is None:
        raise TraceError
    stem = nn.Sequential(network.normalise, rewriting.simplify(traced))
    if device.type == "cuda":
        rewriting.for_gpu(traced)
    return stem, finish(traced)


def _whole(network: Network, _: torch.device) -> tuple[nn.Module, nn.Module]:
    return network.normalise, copy.deepcopy(network.body)


def _laid_out(tail: nn.Module, layout: torch.memory_format, dtype: torch.dtype) -> nn.Module:
    for weight in tail.to(dtype).parameters():
        if weight.ndim == 4:
            weight.data = weight.data.contiguous(memory_format=layout)
    return tail


def _trial(plan: Plan, probe: Tensor) -> tuple[Tensor, Tensor]:
    alphas = torch.tensor([[0.3, 0.9]], dtype=torch.float64, device=probe.device)
    return plan.integrate(probe, alphas, torch.ones_like(alphas), batch=2, of_score=True)


def _agree(
    found: tuple[Tensor, Tensor], expected: tuple[Tensor, Tensor], in_scores: float, in_maps: float
) -> bool:
    close = torch.allclose(found[1], expected[1], rtol=in_scores, atol=in_scores)
    return close and bool((found[0] - expected[0]).norm() <= in_maps * expected[0].norm())
