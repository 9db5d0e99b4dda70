"""Layers that pass over a GPU's memory less often than PyTorch's own. Weights get no gradient."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn


class ConvolutionReLU(nn.Module):
    """A convolution, its bias, a residual if given and a ReLU, in one call of cuDNN."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.convolution = convolution

    def forward(self, features: Tensor, residual: Tensor | None = None) -> Tensor:
        return _Fused.apply(features, residual, self.convolution)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, residual: Tensor | None, c: Any) -> Tensor:
        rest = (c.bias, c.stride, c.padding, c.dilation, c.groups)
        if residual is None:
            output = torch.cudnn_convolution_relu(features, c.weight, *rest)
        else:
            output = torch.cudnn_convolution_add_relu(features, c.weight, residual, 1, *rest)
        context.convolution = c
        context.save_for_backward(features, output)
        return output

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (features, output), c = context.saved_tensors, context.convolution
        passed = torch.ops.aten.threshold_backward(gradients[0], output, 0)
        layout = (c.stride, c.padding, c.dilation, False, (0, 0), c.groups)
        of_features, _, _ = torch.ops.aten.convolution_backward(
            passed, features, c.weight, None, *layout, (True, False, False)
        )
        return of_features, passed if context.needs_input_grad[1] else None, None


class TiledMaxPool(nn.Module):
    """A 2 × 2 max pool of stride 2. No two windows share a pixel, so the way back is a scatter.

    ``bias`` is that of the convolution before it, which is cheaper to add after pooling.
    """

    def __init__(self, bias: Tensor | None) -> None:
        super().__init__()
        self.register_buffer("bias", bias)

    def forward(self, features: Tensor) -> Tensor:
        return _Pooled.apply(features, self.bias)


class _Pooled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, bias: Tensor | None) -> Tensor:
        pooled, context.places = nn.functional.max_pool2d(features, 2, return_indices=True)
        context.shape = features.shape
        return pooled if bias is None else pooled.add_(bias[:, None, None])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        n, channels, height, width = context.shape
        places, values = (x.permute(0, 2, 3, 1).flatten(1, 2) for x in (context.places, *gradients))
        spread = values.new_zeros(n, height * width, channels).scatter_(1, places, values)
        return spread.view(n, height, width, channels).permute(0, 3, 1, 2), None
