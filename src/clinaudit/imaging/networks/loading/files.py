"""Loads a model from a file, a folder, an import path or the Hugging Face hub."""

import copy
import importlib
import inspect
import runpy
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.files import naming
from clinaudit.imaging.geometry import Shape
from clinaudit.imaging.networks.loading import (
    architectures,
    checkpoints,
    hugging_face,
    onnx,
    storage,
)
from clinaudit.imaging.networks.loading.model import ImageModel, LoadedModel
from clinaudit.imaging.networks.loading.probing import first_line
from clinaudit.imaging.networks.loading.sources import HUB_PREFIX, PICKLES, describe, import_path
from clinaudit.tables import label_key

# The arguments with which timm reads a file or a URL, which a configuration may not set.
_LOADING_ARGUMENTS = ("pretrained", "checkpoint_path", "cache_dir")


def load(model: object, positive: object, *, allow_code: bool) -> LoadedModel:
    """Open a model in any form that `ImageModel` takes. Code runs only with `allow_code`."""
    described = describe(model)
    source = described.model
    if not isinstance(source, str):
        return _from_object(described, source, positive)
    if imported := import_path(source):
        _require_permission(source, allow_code)
        return _from_object(described, _import(*imported), positive)
    if import_path(described.architecture or ""):
        _require_permission(str(described.architecture), allow_code)
    on_hub = source.startswith(HUB_PREFIX)
    path = hugging_face.download(source.removeprefix(HUB_PREFIX)) if on_hub else Path(source)
    with naming(path):
        if path.is_dir() and hugging_face.holds_transformers_model(path):
            return hugging_face.from_folder(described, path, allow_code)
        path = path / storage.MODEL_FILE if path.is_dir() else path
        path.stat()
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        return onnx.from_file(described, path)
    if suffix in PICKLES:
        _require_permission(source, allow_code)
        return _from_pickle(described, path, positive)
    if suffix != ".safetensors":
        raise InputError(
            f"{path} is not a kind of model that can be read. Give the folder that `clinaudit "
            "train` wrote, a Hugging Face folder or name, ARCHITECTURE:WEIGHTS.safetensors, "
            "module:name, or an .onnx, .pt or .yaml file."
        )
    tensors, metadata = storage.read(path, storage.ModelMetadata)
    if metadata is not None:
        return _from_training(described, tensors, metadata, path, positive)
    beside_config = path.name == storage.MODEL_FILE and described.architecture is None
    if beside_config and hugging_face.holds_transformers_model(path.parent):
        return hugging_face.from_folder(described, path.parent, allow_code)
    return _from_weights(described, tensors, path)


def _from_pickle(described: ImageModel, path: Path, positive: object) -> LoadedModel:
    content = _unpickle(path)
    if isinstance(content, Mapping):
        content = checkpoints.model_in(content, path)
    if isinstance(content, Mapping):
        return _from_weights(described, content, path)
    return _from_object(described, content, positive)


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
    if hugging_face.is_transformers_model(target):
        return hugging_face.from_object(described)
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
    names = config.get("label_names") or None
    if isinstance(names, Mapping):
        names = [names[index] for index in sorted(names, key=int)]
    # A new last layer leaves the names of the classes that the network was pretrained on.
    if names and len(names) == getattr(model.model, "num_classes", None):
        model = model._with_defaults(classes=names)
    return LoadedModel(model._with_defaults(size=tuple(size)), assumptions=assumptions)


def _from_weights(model: ImageModel, tensors: Mapping[str, Tensor], path: Path) -> LoadedModel:
    if imported := import_path(model.architecture or ""):
        module = _import(*imported)
        if not isinstance(module, nn.Module):
            raise InputError(f"The architecture {model.architecture} makes no torch.nn.Module.")
        module = copy.deepcopy(module)
        weights = checkpoints.renamed(tensors, like=module.state_dict())
        storage.load_weights(module, weights, path, str(model.architecture))
        return _from_object(model, module, None)
    config = architectures.read_config(path.parent)
    name = model.architecture or config.get("architecture")
    if name is None:
        raise InputError(
            f"{path} holds only weights. Put their timm architecture in front, as in "
            f"resnet18:{path.name}, or name your own class as the architecture in a model file."
        )
    name = architectures.known_architecture(str(name))
    # A configuration of another architecture belongs to another file in the folder.
    if str(config.get("architecture", name)).partition(".")[0] != name.partition(".")[0]:
        config = {}
    arguments = _model_arguments(config, path.parent)
    if side := arguments.pop("img_size", None):
        model = model._with_defaults(size=side if isinstance(side, int) else tuple(side))
    stated = {**config.get("pretrained_cfg", {}), **config}
    size = model.size or tuple(stated.get("input_size", ())[1:]) or None
    module = _fitted_network(name, size, checkpoints.renamed(tensors), path, arguments)
    stated = {**getattr(module, "pretrained_cfg", {}), **stated}
    return _as_timm_configures(replace(model, model=module), stated)


def _model_arguments(config: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """How timm was asked to build the network. Many such arguments leave no trace in weights."""
    arguments = dict(config.get("model_args") or {})
    if refused := [key for key in arguments if key.startswith(_LOADING_ARGUMENTS)]:
        raise InputError(
            f"{folder / 'config.json'}: model_args has {listing(refused)}, which would load "
            "another file. Remove it."
        )
    pooling = {"global_pool": config["global_pool"]} if config.get("global_pool") else {}
    return pooling | arguments


def _fitted_network(
    name: str,
    size: int | Shape | None,
    tensors: Mapping[str, Tensor],
    path: Path,
    arguments: Mapping[str, object],
) -> nn.Module:
    """The architecture with as many outputs and input channels as the weights have."""
    options = dict(arguments)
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
    model = replace(model, model=_fitted_network(name, metadata.size, tensors, path, {}))
    recorded = metadata.model_dump(include={"size", "mean", "std"})
    model = model._with_defaults(**recorded, outputs="logits")
    return LoadedModel(model, frozenset(metadata.training_hashes), assumptions)
