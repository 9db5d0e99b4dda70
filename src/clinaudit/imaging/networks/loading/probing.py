"""Finds out what a model takes and what it returns, by running it on fixed synthetic images."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from clinaudit.errors import InputError
from clinaudit.imaging.geometry import Geometry, Shape, shape_text
from clinaudit.imaging.networks.loading import network
from clinaudit.imaging.networks.loading.model import ImageModel
from clinaudit.imaging.networks.loading.network import Network, Normalise, Readout, as_tensor

# Steps of the autograd graph, by what they say of the value that they produce.
_RESHAPING = ("View", "Squeeze", "Unsqueeze", "Select", "Slice", "Reshape", "Clone", "ToCopy")
_SQUASHING = ("Sigmoid", "Softmax")
_LINEAR = ("Addmm", "Mm", "Mv", "Linear", "Convolution")


@dataclass(frozen=True)
class ProbedModel:
    """A model made ready, with the sentences that say what was assumed about it."""

    network: Network
    geometry: Geometry
    channels: int
    differentiable: bool
    assumptions: list[str]

    def probe(self) -> Tensor:
        """One synthetic image that the model accepts."""
        return probe_images(1, self.channels, self.geometry.size)


def probe_images(count: int, channels: int, size: Shape) -> Tensor:
    """Blotches with fine noise, each image brighter than the one before."""
    generator = torch.Generator().manual_seed(0)
    coarse = torch.rand(count, channels, 6, 6, generator=generator)
    fine = torch.rand(count, channels, *size, generator=generator)
    blotches = nn.functional.interpolate(coarse, size, mode="bilinear")
    return (0.9 * blotches + 0.1 * fine) * (torch.arange(1, count + 1) / count).view(-1, 1, 1, 1)


def probe_model(model: ImageModel) -> ProbedModel:
    """Copy a loaded model, and settle every option that its description leaves open."""
    assumptions = []
    if model.size is None:
        assumptions.append("it takes the whole image stretched to 224 × 224 pixels (size)")
    if model.mean is None and model.std is None:
        assumptions.append("it takes pixels from 0 to 1 with no normalisation (mean, std)")
    size = 224 if model.size is None else model.size
    sides = (size, size) if isinstance(size, int) else size
    geometry = Geometry(sides, model.resize, model.interpolation or "bilinear")
    mean, std = (0 if model.mean is None else model.mean), (1 if model.std is None else model.std)
    normalise = Normalise(mean, std)
    body, inputs, output = _first_call(model, normalise, geometry.size)
    width = _width(output, len(inputs))
    _check_repeatable(body, inputs, output.detach().reshape(-1, width))
    outputs = model.outputs or _kind_of_output(body, inputs, width, assumptions)
    readout = Readout(outputs, width, _positive_output(model, width, assumptions))
    whole = Network(normalise, body, readout).eval()
    return ProbedModel(whole, geometry, inputs.shape[1], output.requires_grad, assumptions)


def _first_call(
    model: ImageModel, normalise: Normalise, size: Shape
) -> tuple[nn.Module, Tensor, Tensor]:
    """The model as a module, a batch that it accepts, and its output for that batch."""
    bodies: list[nn.Module] = [network.FunctionModule(model.model, arrays=x) for x in (False, True)]
    if isinstance(model.model, nn.Module):
        bodies = [network.private_copy(model.model)]
    widest = max(normalise.mean.numel(), normalise.std.numel())
    if model.channels == 1 and widest == 3:
        raise InputError("A model with one channel takes one mean and one std; got three.")
    failures = []
    for channels in [model.channels] if model.channels else [3] if widest == 3 else [3, 1]:
        inputs = normalise(probe_images(2, channels, size))
        for body in bodies:
            for gradients in (True, False):
                try:
                    batch = inputs.clone().requires_grad_(gradients).clone()
                    return body, inputs, as_tensor(body(batch))
                except InputError:
                    raise
                except Exception as error:
                    failures.append((inputs.shape, error))
    shape, cause = failures[0]
    raise InputError(
        f"The model fails on a batch shaped {shape_text(shape)} ({first_line(cause)}). "
        "Give its size and channels."
    ) from cause


def first_line(error: BaseException) -> str:
    """An error's type and the start of its message, short enough to quote."""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:200]}"


def _width(output: Tensor, n: int) -> int:
    shape = tuple(output.shape)
    if not shape or shape[0] != n or sum(side != 1 for side in shape[1:]) > 1:
        raise InputError(
            f"For {n} images the model returns the shape {shape}. "
            "A classifier's is (n,), (n, 1) or (n, classes)."
        )
    if not output.is_floating_point():
        raise InputError("The model returns classes. The audit needs logits or probabilities.")
    if not output.isfinite().all():
        raise InputError("The model returns NaN or infinity. Check its weights, mean and std.")
    return output.numel() // n


def _check_repeatable(body: nn.Module, inputs: Tensor, together: Tensor) -> None:
    with torch.no_grad():
        alone = as_tensor(body(inputs[:1].clone())).reshape(-1)
    if not torch.allclose(alone, together[0], rtol=1e-3, atol=1e-3):
        raise InputError(
            "The model's output for an image changes between calls, or with the other images of "
            "its batch. Turn off dropout and batch statistics, as eval mode does."
        )


def _kind_of_output(body: nn.Module, inputs: Tensor, width: int, assumptions: list[str]) -> str:
    """Logits or probabilities: by the values where they tell, or else by the last operation."""
    with torch.no_grad():
        extremes = torch.cat([inputs, 50 * inputs[-1:], -50 * inputs[-1:]])
        table = as_tensor(body(extremes)).reshape(-1, width)
    if ((table < -1e-6) | (table > 1 + 1e-6)).any():
        if width > 2:
            assumptions.append("its classes exclude each other, as under a softmax (outputs)")
        return "logits"
    if width > 1 and np.allclose(table.sum(dim=1), 1, atol=1e-3):
        return "probabilities"
    last = _last_operation(body, inputs)
    if last.startswith(_LINEAR):
        return "logits"
    if not last.startswith(_SQUASHING):
        assumptions.append("it returns probabilities, as every value tried lay in 0 to 1 (outputs)")
    return "probabilities"


def _last_operation(body: nn.Module, inputs: Tensor) -> str:
    try:
        step = as_tensor(body(inputs.clone().requires_grad_().clone())).grad_fn
    except RuntimeError:
        return ""
    while step is not None and step.name().startswith(_RESHAPING):
        step = step.next_functions[0][0]
    return step.name() if step else ""


def _positive_output(model: ImageModel, width: int, assumptions: list[str]) -> int:
    if model.positive_output is not None:
        if model.positive_output >= width:
            raise InputError(
                f"positive_output is {model.positive_output}, but the model's outputs are "
                f"numbered 0 to {width - 1}."
            )
        return int(model.positive_output)
    if width > 2:
        raise InputError(
            f"The model has {width:,} outputs. Say which is the positive class with "
            "positive_output, in ImageModel or in a model file."
        )
    if width == 2:
        assumptions.append("the second of its two outputs is the positive class (positive_output)")
    return width - 1
