"""Builds the networks that can be trained: two of our own, and any of timm's."""

from __future__ import annotations

import json
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import nn

from clinaudit.errors import ON_COMMAND_LINE, InputError, nearest, option, quoted
from clinaudit.files import StrPath, read_text
from clinaudit.imaging.geometry import Geometry, Shape, shape_text
from clinaudit.imaging.networks.loading import storage
from clinaudit.imaging.networks.loading.network import Network, Normalise, Readout
from clinaudit.imaging.networks.loading.probing import first_line, probe_images
from clinaudit.results.train import NetworkSettings


def six_layer_cnn() -> nn.Module:
    """A reconstruction of the "vanilla CNN" of Parra et al. (2021), who give only its depth
    and its 5.6 million parameters: four 3 × 3 convolutions and two dense layers."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for i, (before, after) in enumerate(pairwise((3, 32, 64, 128, 256)), start=1):
        layers[f"conv{i}"] = nn.Conv2d(before, after, 3, padding=1)
        layers[f"relu{i}"] = nn.ReLU()
        layers[f"pool{i}"] = nn.MaxPool2d(2)
    layers.update(
        average=nn.AdaptiveAvgPool2d(7),
        flatten=nn.Flatten(),
        hidden=nn.Linear(256 * 7 * 7, 416),
        relu5=nn.ReLU(),
        output=nn.Linear(416, 1),
    )
    # PyTorch's own start shrinks the signal at each layer, and the paper's recipe never recovers.
    for layer in list(layers.values())[:-1]:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return nn.Sequential(layers)


def tiny_cnn() -> nn.Module:
    """Scores every patch, and answers with the highest. It trains in seconds, for trying things."""
    layers = OrderedDict(
        conv=nn.Conv2d(3, 8, 4, stride=2, padding=1),
        relu=nn.ReLU(),
        average=nn.AvgPool2d(4, stride=1),
        evidence=nn.Conv2d(8, 1, 1),
        highest=nn.AdaptiveMaxPool2d(1),
        flatten=nn.Flatten(),
    )
    return nn.Sequential(layers)


OWN = {"cnn": six_layer_cnn, "tiny": tiny_cnn}
_OWN_INPUT = {
    "cnn": {"input_size": (3, 224, 224), "mean": (0.5,) * 3, "std": (0.25,) * 3},
    "tiny": {"input_size": (3, 64, 64), "mean": (0.5, 0.25, 0.12), "std": (0.25,) * 3},
}


def known_architecture(name: str) -> str:
    """The name as timm spells it, or an error that offers the nearest."""
    spelt = name.strip().lower().removeprefix("timm/")
    if spelt in OWN:
        return spelt
    import timm

    # timm raises if the architecture exists, but has no weights under that tag.
    with suppress(RuntimeError):
        if timm.is_model(spelt) and (timm.get_pretrained_cfg(spelt) or "." not in spelt):
            return spelt
    match = nearest(spelt, [*OWN, *timm.list_models(), *timm.list_pretrained()])
    hint = f"Did you mean {quoted(match)}?" if match else "Use cnn, or a name of timm's."
    raise InputError(f"There is no architecture {quoted(name)}. {hint}")


def build(architecture: str, size: int | Shape | None = None, **options: Any) -> nn.Module:
    """A network, by default with one output and random weights."""
    if architecture in OWN:
        return OWN[architecture]()
    import timm

    if size and getattr(timm.get_pretrained_cfg(architecture), "fixed_input_size", False):
        options["img_size"] = size
    options.setdefault("num_classes", 1)
    return timm.create_model(architecture, **options)


def _build_pretrained(architecture: str, size: int | None, weights: StrPath | None) -> nn.Module:
    """A timm network with a new last layer, its other weights from the hub or from ``weights``."""
    overlay: dict[str, object] = {}
    if weights is not None:
        file = Path(weights, "model.safetensors") if Path(weights).is_dir() else Path(weights)
        if file.suffix != ".safetensors" or not file.is_file():
            raise InputError(
                f"{option('weights')} is {weights}. Give a .safetensors file, or a folder that "
                "holds model.safetensors."
            )
        stated = read_config(file.parent).get("pretrained_cfg", {})
        overlay = {key: stated[key] for key in ("mean", "std") if key in stated}
        overlay |= {"file": str(file), "custom_load": False}
    try:
        return build(architecture, size, pretrained=True, pretrained_cfg_overlay=overlay)
    except Exception as error:
        raise InputError(
            f"Cannot load pretrained weights for {architecture} from "
            f"{weights or 'the Hugging Face hub'} ({first_line(error)}). Name a folder of this "
            f"architecture's weights with {option('weights')}, or give {_no_pretraining()}."
        ) from error


def _no_pretraining() -> str:
    return "--no-pretrained" if ON_COMMAND_LINE.get() else "pretrained=False"


def read_config(folder: Path) -> dict[str, Any]:
    """The ``config.json`` that timm saves beside weights; empty if there is none."""
    path = folder / "config.json"
    if not path.is_file():
        return {}
    try:
        return dict(json.loads(read_text(path, max_bytes=10_000_000)))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a timm configuration: {error}") from error


@dataclass(frozen=True)
class InitialNetwork:
    """A network to train, with one logit, the input that suits it, and a record of both."""

    network: Network
    geometry: Geometry
    settings: NetworkSettings

    def to_bytes(self, positive: str, negative: list[str], training_hashes: list[str]) -> bytes:
        """The model's file, with the weights as they are now and what they were trained on."""
        trained_on = {
            "positive": positive,
            "negative": negative,
            "training_hashes": training_hashes,
        }
        metadata = storage.ModelMetadata.model_validate({**self.settings, **trained_on})
        return storage.to_bytes(self.network.body.state_dict(), metadata)


def initial_network(
    name: str, size: int | None, pretrained: bool, weights: StrPath | None
) -> InitialNetwork:
    """Build the network that training starts from, and check that it takes this size."""
    name = known_architecture(name)
    pretrained = pretrained and name not in OWN
    if weights is not None and not pretrained:
        raise InputError(
            f"{option('weights')} is for timm networks, and not with {_no_pretraining()}."
        )
    stated = None if size is None else Geometry((size, size))
    body = _build_pretrained(name, size, weights) if pretrained else build(name, size)
    config: Any = _OWN_INPUT.get(name) or body.pretrained_cfg
    geometry = stated or Geometry(config["input_size"][1:])
    network = Network(Normalise(config["mean"], config["std"]), body, Readout("logits", 1, 0))
    try:
        with torch.no_grad():
            network.eval()(probe_images(1, 3, geometry.size))
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"{name} cannot take images of {shape_text(geometry.size)} ({first_line(error)}). "
            f"Leave out {option('size')}."
        ) from error
    settings: NetworkSettings = {
        "architecture": name,
        "pretrained": pretrained,
        "parameters": sum(parameter.numel() for parameter in body.parameters()),
        "size": list(geometry.size),
        "mean": list(config["mean"]),
        "std": list(config["std"]),
    }
    return InitialNetwork(network, geometry, settings)
