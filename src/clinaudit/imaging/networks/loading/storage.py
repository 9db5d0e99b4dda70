"""Models and checkpoints as safetensors files, which hold numbers and text and cannot run code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from clinaudit.errors import InputError
from clinaudit.files import naming
from clinaudit.imaging.networks.loading.probing import first_line
from clinaudit.results.train import Epoch

FORMAT = 1
MODEL_FILE = "model.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
_KEY = "clinaudit"

Metadata = TypeVar("Metadata", bound=BaseModel)


class ModelMetadata(BaseModel):
    """What ``train`` stores with a model's weights. The model has one output, a logit."""

    architecture: str
    size: tuple[int, int]
    mean: list[float]
    std: list[float]
    positive: str
    negative: list[str]
    training_hashes: list[str]


class CheckpointMetadata(BaseModel):
    """What identifies a run, and an entry for each epoch that it has finished."""

    run: dict[str, object]
    history: list[Epoch]


def to_bytes(tensors: Mapping[str, Tensor], metadata: BaseModel) -> bytes:
    """A safetensors file of these tensors, with the metadata as JSON in its header."""
    plain = {name: x.detach().cpu().contiguous().clone() for name, x in tensors.items()}
    return save(plain, {_KEY: json.dumps({"format": FORMAT, **metadata.model_dump()})})


def read(path: Path, kind: type[Metadata]) -> tuple[dict[str, Tensor], Metadata | None]:
    """A file's tensors, and its metadata if clinaudit wrote it."""
    try:
        with naming(path), safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get(_KEY)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        metadata = None if text is None else dict(json.loads(text))
    except (SafetensorError, json.JSONDecodeError, TypeError) as error:
        raise InputError(f"{path} is not a whole safetensors file ({error}).") from error
    if metadata is None:
        return tensors, None
    if metadata.get("format") != FORMAT:
        raise InputError(
            f"{path} has format {metadata.get('format')}; this clinaudit reads format {FORMAT}. "
            "A newer format needs a newer clinaudit."
        )
    try:
        return tensors, kind.model_validate(metadata)
    except ValidationError as error:
        raise InputError(
            f"{path} is not the file needed here: `clinaudit train` writes the model as "
            f"{MODEL_FILE} and its progress as {CHECKPOINT_FILE}."
        ) from error


def load_weights(module: nn.Module, tensors: Mapping[str, Tensor], path: Path, name: str) -> None:
    """Fill a network, which must have exactly these tensors."""
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        detail = first_line(RuntimeError(str(error).partition("\n")[2]))
        raise InputError(
            f"The weights in {path} do not fit {name} ({detail}). Name the architecture that "
            "they were trained with."
        ) from error
