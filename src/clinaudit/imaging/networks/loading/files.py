"""Loads a model from a file, a folder or an import path."""

import importlib
import inspect
import re
import runpy
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from clinaudit.errors import InputError, option, quoted
from clinaudit.files import naming
from clinaudit.imaging.networks.loading import architectures, storage
from clinaudit.imaging.networks.loading.model import ImageModel
from clinaudit.imaging.networks.loading.probing import first_line
from clinaudit.imaging.networks.loading.sources import PICKLES, describe, import_path
from clinaudit.tables import label_key

# Where checkpoints keep their weights, and what DataParallel, torch.compile and Lightning
# put in front of each weight's name.
_STATE_KEYS = ("state_dict", "model_state_dict", "model")
_WRAPPERS = re.compile(r"^((module|_orig_mod|model)\.)+")


@dataclass(frozen=True)
class LoadedModel:
    """A description whose ``model`` can be called, and what its file says of it."""

    model: ImageModel
    training_hashes: frozenset[str] = frozenset()
    assumptions: list[str] = field(default_factory=list)


def load(model: object, positive: object, *, allow_code: bool) -> LoadedModel:
    """Open a model in any form that `ImageModel` takes. Code runs only with `allow_code`."""
    described = describe(model)
    source = described.model
    if not isinstance(source, str):
        return _from_object(described, source, positive)
    if imported := import_path(source):
        _require_permission(source, allow_code)
        return _from_object(described, _import(*imported), positive)
    path = Path(source)
    with naming(path):
        path = path / storage.MODEL_FILE if path.is_dir() else path
        path.stat()
    if path.suffix.lower() in PICKLES:
        _require_permission(source, allow_code)
        content = _unpickle(path)
        if isinstance(content, Mapping):
            state = next((content[key] for key in _STATE_KEYS if key in content), content)
            if isinstance(state, Mapping):
                return _from_weights(described, state, path, positive)
            content = state
        return _from_object(described, content, positive)
    if path.suffix.lower() != ".safetensors":
        raise InputError(
            f"{path} is not a kind of model that can be read. Give the folder that `clinaudit "
            "train` wrote, ARCHITECTURE:WEIGHTS.safetensors, module:name, or a .pt or .yaml file."
        )
    tensors, metadata = storage.read(path, storage.ModelMetadata)
    if metadata is None:
        return _from_weights(described, tensors, path, positive)
    return _from_training(described, tensors, metadata, path, positive)


def _require_permission(source: str, allow_code: bool) -> None:
    if not allow_code:
        raise InputError(
            f"Loading {source} can run any code that it holds. If you trust its author, add "
            f"{option('allow_code', True)}; otherwise ask for safetensors weights."
        )


def _import(place: str, attribute: str) -> object:
    """The named object or, if it is a class or a function without arguments, what it makes."""
    is_file = place.endswith(".py")
    folder = str((Path(place).parent if is_file else Path()).resolve())
    sys.path.insert(0, folder)
    try:
        names = runpy.run_path(place) if is_file else vars(importlib.import_module(place))
        first, *rest = attribute.split(".")
        target = reduce(getattr, rest, names[first])
        return target() if _is_factory(target) else target
    except Exception as error:
        raise InputError(f"Cannot import {place}:{attribute} ({first_line(error)}).") from error
    finally:
        sys.path.remove(folder)


def _is_factory(target: object) -> TypeGuard[Callable[[], object]]:
    if inspect.isfunction(target):
        with suppress(TypeError):
            inspect.signature(target).bind()
            return True
    return inspect.isclass(target)


def _unpickle(path: Path) -> object:
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=False)
    except Exception as error:
        raise InputError(f"PyTorch cannot load {path} ({first_line(error)}).") from error


def _from_object(described: ImageModel, target: object, positive: object) -> LoadedModel:
    if isinstance(target, ImageModel):
        merged = replace(described._with_defaults(**vars(target)), model=target.model)
        return load(merged, positive, allow_code=True)
    if not callable(target):
        raise InputError(
            f"A model must be a torch.nn.Module or a function; got a {type(target).__name__}."
        )
    described = replace(described, model=target)
    config = getattr(target, "pretrained_cfg", None)
    return _as_timm_configures(described, config) if config else LoadedModel(described)


def _as_timm_configures(model: ImageModel, config: Mapping[str, Any]) -> LoadedModel:
    """timm records how a network was pretrained, which its later training may not have kept."""
    assumptions = []
    channels, *size = config.get("input_size", (3, 224, 224))
    if model.size is None:
        assumptions.append(f"it takes the whole image stretched to {size[0]} × {size[1]} (size)")
    colour = channels == getattr(model.model, "in_chans", 3) == (model.channels or 3)
    if model.mean is None and model.std is None and colour:
        model = replace(model, mean=config.get("mean"), std=config.get("std"))
        assumptions.append("it is normalised as timm configures its architecture (mean, std)")
    return LoadedModel(model._with_defaults(size=tuple(size)), assumptions=assumptions)


def _from_weights(
    model: ImageModel, tensors: Mapping[str, Tensor], path: Path, positive: object
) -> LoadedModel:
    config = architectures.read_config(path.parent)
    name = model.architecture or config.get("architecture")
    if name is None:
        raise InputError(
            f"{path} holds only weights. Put their timm architecture in front, as in "
            f"resnet18:{path.name}."
        )
    name = architectures.known_architecture(str(name))
    tensors = {_WRAPPERS.sub("", str(key)): value for key, value in tensors.items()}
    module = _fitted_network(name, model.size, tensors, path)
    labels = [label_key(label) for label in config.get("label_names") or []]
    if positive is not None and label_key(positive) in labels:
        model = model._with_defaults(positive_output=labels.index(label_key(positive)))
    stated = {**getattr(module, "pretrained_cfg", {}), **config.get("pretrained_cfg", {})}
    return _as_timm_configures(replace(model, model=module), stated)


def _fitted_network(
    name: str, size: int | tuple[int, int] | None, tensors: Mapping[str, Tensor], path: Path
) -> nn.Module:
    """The architecture with as many outputs and input channels as the weights have."""
    options = {}
    if name not in architectures.OWN:
        import timm

        config = timm.get_pretrained_cfg(name)
        for key, part, axis in (("num_classes", "classifier", 0), ("in_chans", "first_conv", 1)):
            layer = getattr(config, part, None)
            weight = tensors.get(f"{layer[0] if isinstance(layer, tuple) else layer}.weight")
            if weight is not None:
                options[key] = weight.shape[axis]
    with torch.random.fork_rng(devices=[]):
        module = architectures.build(name, size, **options)
    storage.load_weights(module, tensors, path, name)
    return module


def _from_training(
    model: ImageModel,
    tensors: Mapping[str, Tensor],
    metadata: storage.ModelMetadata,
    path: Path,
    positive: object,
) -> LoadedModel:
    assumptions = []
    if positive is not None and label_key(positive) != label_key(metadata.positive):
        if label_key(positive) in map(label_key, metadata.negative):
            raise InputError(
                f"{path} was trained to find {quoted(metadata.positive)}, but {option('positive')} "
                f"is {quoted(positive)}. Audit it for the label that it was trained to find."
            )
        assumptions.append(
            f"{quoted(metadata.positive)}, which it was trained to find, is {quoted(positive)} here"
        )
    name = architectures.known_architecture(metadata.architecture)
    model = replace(model, model=_fitted_network(name, metadata.size, tensors, path))
    recorded = metadata.model_dump(include={"size", "mean", "std"})
    model = model._with_defaults(**recorded, outputs="logits")
    return LoadedModel(model, frozenset(metadata.training_hashes), assumptions)
