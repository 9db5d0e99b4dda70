"""The attribution methods that Captum computes, and a user's own."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from captum import attr
from torch import Tensor, nn

from clinaudit.errors import InputError, option, quoted, suggestion
from clinaudit.imaging.geometry import shape_text
from clinaudit.imaging.networks.attribution import propagation
from clinaudit.imaging.networks.attribution.options import MapFunction
from clinaudit.imaging.networks.loading.network import Network, as_tensor
from clinaudit.results.trust import ExplainerSettings

# The occluding square's side is this share of the image's, and it moves by half its side.
_WINDOW = 1 / 8


@dataclass(frozen=True)
class AttributionMethod:
    """``maps(image, batch)`` takes one image, shaped (1, C, H, W), and gives (1, H, W)."""

    maps: Callable[[Tensor, int], Tensor]
    settings: ExplainerSettings


def bind(
    method: str | MapFunction, network: Network, probe: Tensor, layer: str | None
) -> AttributionMethod:
    """A method made ready for one network. `probe` is a synthetic image that it accepts."""
    if callable(method):
        return _custom(method, network)
    if method == "grad-cam":
        return _grad_cam(network, layer or _last_feature_map(network, probe))
    if method == "occlusion":
        return _occlusion(network, probe)
    methods = {"gradient-x-input": _gradient_x_input, "deeplift": _deeplift, "lrp": _lrp}
    return methods[method](network)


def _gradient_x_input(network: Network) -> AttributionMethod:
    def maps(image: Tensor, _: int) -> Tensor:
        of_score = attr.InputXGradient(network.score).attribute(image.requires_grad_())
        slope = network.readout.slope(network.score(image.detach())).clamp(min=1e-20)
        return of_score.sum(dim=1) * slope

    return AttributionMethod(maps, {"target": "probability"})


def _deeplift(network: Network) -> AttributionMethod:
    steps = [network.normalise, propagation.for_deeplift(network.body), network.readout]
    scorer = nn.Sequential(*steps)

    def maps(image: Tensor, _: int) -> Tensor:
        black = torch.zeros_like(image)
        scores = scorer(torch.cat([black, image]))
        with warnings.catch_warnings(action="ignore"):
            of_score = attr.DeepLift(scorer).attribute(image.requires_grad_(), black)
        # The rescale rule for the final sigmoid.
        rise, run = network.readout.probability(scores).diff(), scores.diff()
        slope = rise / run if run.abs() > 1e-6 else network.readout.slope(scores[1])
        return of_score.sum(dim=1) * slope.clamp(min=1e-20)

    return AttributionMethod(maps, {"target": "probability", "baseline": "black"})


class _Columns(nn.Module):
    """A model whose output is always (n, classes). A module of its own would need a rule."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, inputs: Tensor) -> Tensor:
        return as_tensor(self.body(inputs)).reshape(len(inputs), -1)


def _lrp(network: Network) -> AttributionMethod:
    body = _Columns(propagation.for_lrp(network.body))

    def maps(image: Tensor, _: int) -> Tensor:
        propagation.attach_epsilon_rules(body)
        inputs = network.normalise(image).requires_grad_()
        return attr.LRP(body).attribute(inputs, target=network.readout.positive).sum(dim=1)

    return AttributionMethod(maps, {"target": "logit", "rule": "epsilon"})


def _grad_cam(network: Network, layer: str) -> AttributionMethod:
    layers = {name: module for name, module in network.body.named_modules() if name}
    if layer not in layers:
        raise InputError(f"The model has no module {quoted(layer)}. {suggestion(layer, layers)}")

    def maps(image: Tensor, _: int) -> Tensor:
        coarse = attr.LayerGradCam(network.score, layers[layer]).attribute(
            image.requires_grad_(), relu_attributions=True
        )
        return _enlarged(coarse, image, f"Grad-CAM at {quoted(layer)}")

    return AttributionMethod(maps, {"target": "score", "layer": layer})


def _last_feature_map(network: Network, probe: Tensor) -> str:
    """The last module, called once, whose output is shaped like the last convolution's."""
    if isinstance(network.body, torch.jit.ScriptModule):
        raise InputError(f"Grad-CAM cannot see inside TorchScript. Use another {option('method')}.")
    calls: list[tuple[nn.Module, tuple[int, ...]]] = []
    names = {module: name for name, module in network.body.named_modules() if name}

    def record(module: nn.Module, _: object, output: object) -> None:
        calls.append((module, tuple(getattr(output, "shape", ()))))

    hooks = [module.register_forward_hook(record) for module in names]
    network(probe)
    for hook in hooks:
        hook.remove()
    shapes = [shape for m, shape in calls if isinstance(m, nn.Conv2d) and min(shape[2:]) > 1]
    called = [module for module, _ in calls]
    for module, shape in reversed(calls):
        if shape in shapes[-1:] and called.count(module) == 1:
            return names[module]
    raise InputError(f"Grad-CAM finds no convolution. Name a module with {option('layer')}.")


def _occlusion(network: Network, probe: Tensor) -> AttributionMethod:
    channels, *size = probe.shape[1:]
    window = [max(round(side * _WINDOW), 1) for side in size]
    stride = [max(side // 2, 1) for side in window]

    def maps(image: Tensor, batch: int) -> Tensor:
        # Captum adds up in single precision, so it is given the change from the whole image.
        whole = network(image)
        falls = attr.Occlusion(lambda pixels: (network(pixels) - whole).float()).attribute(
            image, (channels, *window), (channels, *stride), perturbations_per_eval=batch
        )
        return falls[:, 0]

    settings = ExplainerSettings(
        target="probability", baseline="black", window=window, stride=stride
    )
    return AttributionMethod(maps, settings)


def _custom(function: MapFunction, network: Network) -> AttributionMethod:
    def maps(image: Tensor, _: int) -> Tensor:
        output = as_tensor(function(network, image.clone())).float()
        return _enlarged(output[:, None] if output.ndim == 3 else output, image, "The method")

    return AttributionMethod(maps, {})


def _enlarged(maps: Tensor, image: Tensor, maker: str) -> Tensor:
    """(1, channels, h, w) summed over its channels, at the image's size."""
    height, width = image.shape[2:]
    fits = maps.ndim == 4 and maps.shape[0] == 1 and maps.shape[1] in (1, image.shape[1])
    if not fits or abs(maps.shape[2] * width - maps.shape[3] * height) >= max(height, width):
        raise InputError(
            f"{maker} gives a map shaped {shape_text(maps.shape)} for images shaped "
            f"{shape_text(image.shape)}. It must be (n, H, W) or (n, C, H, W), or a smaller map "
            "of the same proportions."
        )
    summed = maps.sum(dim=1, keepdim=True)
    return nn.functional.interpolate(summed, (height, width), mode="bilinear")[:, 0]
