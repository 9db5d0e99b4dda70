"""Finds out what a model takes and what it returns, by running it on fixed synthetic images."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from clinaudit.errors import InputError
from clinaudit.imaging.explainers import ClassOutputs
from clinaudit.imaging.geometry import Geometry, Shape, shape_text
from clinaudit.imaging.networks.loading import network
from clinaudit.imaging.networks.loading.model import ImageModel
from clinaudit.imaging.networks.loading.network import Network, Normalise, Readout, as_tensor
from clinaudit.imaging.networks.loading.outputs import class_outputs, kind_of_output


class RejectedInput(InputError):
    """The model raised an error on every batch that it was offered."""


@dataclass(frozen=True)
class ProbedModel:
    """A model made ready, with the sentences that say what was assumed about it."""

    network: Network
    geometry: Geometry
    channels: int
    outputs: ClassOutputs
    differentiable: bool
    assumptions: list[str]

    def probe(self) -> Tensor:
        """One synthetic image that the model accepts."""
        return probe_images(1, self.channels, self.geometry.size)


def probe_images(count: int, channels: int, size: Shape) -> Tensor:
    """Blotches with fine noise, each image brighter than the one before."""
    generator = torch.Generator().manual_seed(0)
    coarse = torch.rand(count, channels, *[6] * len(size), generator=generator)
    fine = torch.rand(count, channels, *size, generator=generator)
    blotches = network.interpolated(coarse, size)
    brightness = (torch.arange(1, count + 1) / count).view(-1, 1, *[1] * len(size))
    return (0.9 * blotches + 0.1 * fine) * brightness


def probe_model(
    model: ImageModel, positive: object, multilabel: bool, device: torch.device
) -> ProbedModel:
    """Copy a loaded model, and settle every option that its description leaves open.

    It is tried on the `device` that it will run on, since some code runs nowhere else.
    """
    assumptions: list[str] = []
    geometry = _geometry(model, assumptions)
    if model.mean is None and model.std is None:
        assumptions.append("it takes pixels from 0 to 1 with no normalisation (mean, std)")
    mean, std = (0 if model.mean is None else model.mean), (1 if model.std is None else model.std)
    normalise = Normalise(mean, std, axes=len(geometry.size))
    body, inputs, output = _first_call(model, normalise, geometry.size, device)
    width = _width(output, len(inputs))
    _check_repeatable(body, inputs, output.detach().reshape(-1, width))
    kind, exclusive = kind_of_output(body, inputs, model.outputs, multilabel, assumptions)
    outputs = class_outputs(model, width, exclusive, positive, assumptions)
    whole = Network(normalise, body.cpu(), Readout(kind, width, outputs.positive)).eval()
    return ProbedModel(whole, geometry, inputs.shape[1], outputs, output.requires_grad, assumptions)


def _geometry(model: ImageModel, assumptions: list[str]) -> Geometry:
    size = model.size
    if size is None:
        assumptions.append("it takes the whole image stretched to 224 × 224 pixels (size)")
    if size is None or isinstance(size, int):
        layers = model.model.modules() if isinstance(model.model, nn.Module) else ()
        first = next((x for x in layers if isinstance(x, nn.Conv2d | nn.Conv3d)), None)
        if size is None and isinstance(first, nn.Conv3d):
            raise InputError("A network for volumes needs its size, as three sides.")
        size = (size, size, size) if size and isinstance(first, nn.Conv3d) else size
    sides = (224, 224) if size is None else (size, size) if isinstance(size, int) else size
    geometry = Geometry(sides, model.resize, model.interpolation or "bilinear")
    if len(geometry.size) == 3:
        assumptions.append(
            "it takes a volume with its axes in the file's order, and its values stretched from "
            "the lowest (0) to the highest (1)"
        )
    return geometry


def _first_call(
    model: ImageModel, normalise: Normalise, size: Shape, device: torch.device
) -> tuple[nn.Module, Tensor, Tensor]:
    """The model as a module, a batch that it accepts, and its output for that batch."""
    widest = max(normalise.mean.numel(), normalise.std.numel())
    if model.channels == 1 and widest == 3:
        raise InputError("A model with one channel takes one mean and one std; got three.")
    likeliest = [3] if widest == 3 else [3, 1] if len(size) == 2 else [1, 3]
    bodies, failures = _as_modules(model, device), []
    for channels in [model.channels] if model.channels else likeliest:
        inputs = normalise(probe_images(2, channels, size)).to(device)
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
    raise RejectedInput(
        f"The model fails on a batch shaped {shape_text(shape)} ({first_line(cause)}). "
        "Give its size and channels."
    ) from cause


def _as_modules(model: ImageModel, device: torch.device) -> list[nn.Module]:
    """The ways to call the model: a function may want tensors or arrays."""
    key = model.output_key
    if not isinstance(model.model, nn.Module):
        return [network.FunctionModule(model.model, key, arrays=x) for x in (False, True)]
    body = network.private_copy(model.model).to(device)
    return [body if key is None else network.OneOutput(body, key)]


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
