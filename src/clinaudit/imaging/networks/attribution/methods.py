"""The attribution methods that Captum computes, and a user's own."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from captum import attr
from torch import Tensor, nn

from clinaudit.errors import InputError, quoted, suggestion
from clinaudit.imaging.geometry import shape_text
from clinaudit.imaging.networks.attribution import grad_cam, propagation
from clinaudit.imaging.networks.attribution.options import MapFunction
from clinaudit.imaging.networks.loading.network import Network, as_tensor, interpolated
from clinaudit.results.trust import ExplainerSettings

# The occluding square's side is this share of the image's, and it moves by half its side.
# A volume's cube is larger, or one map would take 3,375 passes.
_WINDOW = {2: 1 / 8, 3: 1 / 4}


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
        return _grad_cam(network, probe, layer)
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


def _grad_cam(network: Network, probe: Tensor, layer: str | None) -> AttributionMethod:
    name = layer or grad_cam.default_layer(network, probe)
    layers = {name: module for name, module in network.model.named_modules() if name}
    if name not in layers:
        raise InputError(f"The model has no module {quoted(name)}. {suggestion(name, layers)}")

    def maps(image: Tensor, _: int) -> Tensor:
        coarse = grad_cam.class_activation(network, layers[name], image)
        return _enlarged(coarse, image, f"Grad-CAM at {quoted(name)}")

    return AttributionMethod(maps, {"target": "score", "layer": name})


def _occlusion(network: Network, probe: Tensor) -> AttributionMethod:
    channels, *size = probe.shape[1:]
    window = [max(round(side * _WINDOW[len(size)]), 1) for side in size]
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
        output = output[:, None] if output.ndim == image.ndim - 1 else output
        return _enlarged(output, image, "The method")

    return AttributionMethod(maps, {})


def _enlarged(maps: Tensor, image: Tensor, maker: str) -> Tensor:
    """(1, channels, h, w) summed over its channels, at the image's size."""
    fits = maps.ndim == image.ndim and maps.shape[0] == 1 and maps.shape[1] in (1, image.shape[1])
    # A network for volumes often shrinks its axes unequally.
    if not fits or (
        image.ndim == 4 and not grad_cam.in_proportion(maps.shape[2:], image.shape[2:])
    ):
        raise InputError(
            f"{maker} gives a map shaped {shape_text(maps.shape)} for images shaped "
            f"{shape_text(image.shape)}. It must be (n, H, W) or (n, C, H, W), or a smaller map "
            "of the same proportions."
        )
    return interpolated(maps.sum(dim=1, keepdim=True), image.shape[2:])[:, 0]
