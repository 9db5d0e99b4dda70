"""Grad-CAM (Selvaraju et al. 2017) on a convolution's feature map or a transformer's patches."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from clinaudit.errors import InputError, option
from clinaudit.imaging.networks.loading.network import Network

# Class, distillation and register tokens stand in front of the patches.
_MOST_EXTRA_TOKENS = 8


class _Call(NamedTuple):
    """A module's output in one pass, and the score's gradient with respect to it."""

    module: nn.Module
    output: Tensor
    gradient: Tensor


def class_activation(network: Network, layer: nn.Module, image: Tensor) -> Tensor:
    """The layer's channels, weighted by their mean gradients and summed: (1, 1, h, w)."""
    calls = _calls(network, [layer], image)
    if not calls:
        raise InputError(f"That {option('layer')} gives no tensor that the model's answer uses.")
    features, gradient = (_channels_first(x, layer, image) for x in calls[-1][1:])
    weights = gradient.mean(dim=tuple(range(2, gradient.ndim)), keepdim=True)
    return (weights * features).sum(dim=1, keepdim=True).relu()


def default_layer(network: Network, probe: Tensor) -> str:
    """The name of the last layer that still knows where things are, and that the answer uses."""
    if isinstance(network.model, torch.jit.ScriptModule):
        raise InputError(f"Grad-CAM cannot see inside TorchScript. Use another {option('method')}.")
    names = {module: name for name, module in network.model.named_modules() if name}
    calls = _calls(network, names, probe)
    called = [call.module for call in calls]
    convolutions = [
        index
        for index, (module, output, _) in enumerate(calls)
        if isinstance(module, nn.Conv2d | nn.Conv3d) and sum(x > 1 for x in output.shape[2:]) > 1
    ]
    last = convolutions[-1] if convolutions else 0
    later = [call for call in reversed(calls[last:]) if called.count(call.module) == 1]
    if any("Attention" in type(module).__name__ for module in called[last:]):
        # A transformer's only convolution cuts the patches, before anything is recognised. Its
        # last layers are no use either if it answers from the class token: no gradient reaches
        # their patches. So take the last normalisation whose patches do have one.
        for module, _, gradient in later:
            if "Norm" in type(module).__name__ and _is_grid(gradient, module, probe):
                return names[module]
    for module, output, _ in later if convolutions else ():
        if output.shape == calls[last].output.shape:
            return names[module]
    raise InputError(f"Grad-CAM finds no convolution. Name a module with {option('layer')}.")


def _is_grid(gradient: Tensor, module: nn.Module, image: Tensor) -> bool:
    """Whether it lies on a grid like the image's, and is not zero all over it."""
    grid = _channels_first(gradient, module, image)
    if grid.ndim != image.ndim or len(grid) != 1 or math.prod(grid.shape[2:]) == 1:
        return False
    return (image.ndim > 4 or in_proportion(grid.shape[2:], image.shape[2:])) and bool(grid.any())


def _calls(network: Network, modules: Iterable[nn.Module], image: Tensor) -> list[_Call]:
    """Each call of these modules that the score depends on, in the order that they return."""
    outputs: list[tuple[nn.Module, Tensor]] = []

    def record(module: nn.Module, _: object, output: object) -> Tensor | None:
        first = output[0] if isinstance(output, tuple) and output else output
        if not (isinstance(first, Tensor) and first.requires_grad):
            return None
        outputs.append((module, first))
        # The next layer may work in place.
        return output.clone() if isinstance(output, Tensor) else None

    hooks = [module.register_forward_hook(record) for module in modules]
    try:
        score = network.score(image.detach().requires_grad_())
    finally:
        for hook in hooks:
            hook.remove()
    if not outputs:
        return []
    gradients = torch.autograd.grad(score.sum(), [x for _, x in outputs], allow_unused=True)
    pairs = zip(outputs, gradients, strict=True)
    return [_Call(module, x.detach(), slope) for (module, x), slope in pairs if slope is not None]


def _channels_first(values: Tensor, module: nn.Module, image: Tensor) -> Tensor:
    """(1, C, h, w), from that, from (1, h, w, C) as in Swin, or from (1, tokens, C) as in ViT."""
    size = image.shape[2:]
    if values.ndim == 3:
        for extra in range(min(_MOST_EXTRA_TOKENS + 1, values.shape[1])):
            patches = values.shape[1] - extra
            scale = (patches / math.prod(size)) ** (1 / len(size))
            grid = [round(side * scale) for side in size]
            if math.prod(grid) == patches and in_proportion(grid, size):
                return values[:, extra:].unflatten(1, grid).movedim(-1, 1)
    if values.ndim == image.ndim == 4 and in_proportion(values.shape[1:3], size):
        over_last_axis = isinstance(module, nn.LayerNorm) and "2d" not in type(module).__name__
        if over_last_axis or not in_proportion(values.shape[2:], size):
            return values.movedim(-1, 1)
    return values


def in_proportion(grid: Sequence[int], size: Sequence[int]) -> bool:
    """Whether a grid's first two sides are in the image's proportions, to within a cell."""
    return abs(grid[0] * size[1] - grid[1] * size[0]) < max(size[:2])
