"""The ways to name a model on the command line. It does not import PyTorch."""

from __future__ import annotations

import os
import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import ConfigDict, create_model

from clinaudit.documents import Document
from clinaudit.errors import InputError
from clinaudit.imaging.networks.loading.model import ImageModel

PICKLES = (".pt", ".pth", ".ckpt", ".bin", ".pkl")
HUB_PREFIX = "hf:"

_WEIGHTS = re.compile(r"([\w.\-/]{2,}):(.+\.(?:safetensors|pt|pth|ckpt|bin|pkl))", re.IGNORECASE)
_IMPORT = re.compile(r"(.+\.py|\w+(?:\.\w+)*):(\w+(?:\.\w+)*)")
_HUB = re.compile(r"(hf:|hf-hub:)?(\w[\w.\-]*/\w[\w.\-]*)")
_SUFFIXES = (*PICKLES, ".safetensors", ".onnx", ".yaml", ".yml", ".py", ".h5", ".keras", ".json")


# A model file has ImageModel's options, and names its model as text.
_OPTIONS = get_type_hints(ImageModel)
_FIELDS: dict[str, Any] = {x.name: (_OPTIONS[x.name], None) for x in fields(ImageModel)}
_FIELDS |= {"format": (int, 1), "model": (str, ...)}
_ModelFile = create_model("ModelFile", __config__=ConfigDict(extra="forbid"), **_FIELDS)


def import_path(source: str) -> tuple[str, str] | None:
    """The module or file, and the attribute, if this is ``module:name`` or ``file.py:name``."""
    match = None if _WEIGHTS.fullmatch(source) else _IMPORT.fullmatch(source)
    return (match[1], match[2]) if match and not os.path.exists(source) else None  # noqa: PTH110


def _hub_name(source: str, folder: Path) -> str | None:
    """`owner/name` on the Hugging Face hub: after `hf:`, or bare if no folder `owner` is here."""
    if not (match := _HUB.fullmatch(source)):
        return None
    is_path = source.lower().endswith(_SUFFIXES) or (folder / source).parent.exists()
    return match[2] if match[1] or not is_path else None


def describe(model: object) -> ImageModel:
    """Any way of giving a model as an `ImageModel` that holds an object, a path or `hf:NAME`."""
    described = model if isinstance(model, ImageModel) else ImageModel(model)
    if not isinstance(described.model, str | os.PathLike):
        return described
    source = os.fspath(described.model)
    if Path(source).suffix.lower() not in (".yaml", ".yml"):
        return _located(described, source, Path(), is_text=isinstance(described.model, str))
    document = Document.read(source)
    options = document.validate(_ModelFile).model_dump(exclude={"format"})
    target = options.pop("model")
    try:
        return _located(
            described._with_defaults(**options), target, Path(source).parent, is_text=True
        )
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def _located(model: ImageModel, source: str, folder: Path, *, is_text: bool) -> ImageModel:
    if model.architecture and import_path(model.architecture):
        model = replace(model, architecture=_from_folder(folder, model.architecture))
    match = _WEIGHTS.fullmatch(source)
    if match:
        return replace(model, model=str(folder / match[2]))._with_defaults(architecture=match[1])
    name = _hub_name(source, folder) if is_text else None
    return replace(model, model=HUB_PREFIX + name if name else _from_folder(folder, source))


def _from_folder(folder: Path, source: str) -> str:
    imported = import_path(source)
    is_module = imported is not None and not imported[0].endswith(".py")
    return source if is_module else str(folder / source)


def model_name(model: object) -> str:
    """What a model is called in results: its file's stem, its folder, or its class or function.

    >>> model_name("runs/resnet18/model.safetensors"), model_name("nets.retina:build")
    ('resnet18', 'build')
    """
    model = model.model if isinstance(model, ImageModel) else model
    if not isinstance(model, str | os.PathLike):
        return str(getattr(model, "__name__", type(model).__name__)).strip("<>")
    source = os.fspath(model)
    if imported := import_path(source):
        return imported[1]
    if name := _hub_name(source, Path()):
        return name.partition("/")[2]
    match = _WEIGHTS.fullmatch(source)
    path = Path(os.path.abspath(match[2] if match else source))  # noqa: PTH100
    if path.name == "model.safetensors":
        return path.parent.name
    return path.name if os.path.isdir(path) else path.stem  # noqa: PTH112
