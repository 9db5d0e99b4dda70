"""Image classifiers of the Transformers library, fed as their own image processors feed them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from clinaudit.errors import InputError, listing, require_extra
from clinaudit.imaging.geometry import Geometry
from clinaudit.imaging.networks.loading.architectures import read_config
from clinaudit.imaging.networks.loading.model import ImageModel, LoadedModel
from clinaudit.imaging.networks.loading.probing import first_line, probe_images

_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors*"]
# ConvNeXt's processor crops only below this size, and stretches from it upwards.
_LARGEST_CROP = 384
# The mean gap, in pixels of 0 to 1, that rounding and resampling explain.
_SAME_INPUT = 0.01


def download(name: str) -> Path:
    """The folder with a hub model's configuration and safetensors weights. No code is fetched."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:
        raise InputError(
            f"There is no file or folder {name}, and the Hugging Face hub does not give a model of "
            f"that name ({first_line(error)})."
        ) from error


def holds_transformers_model(folder: Path) -> bool:
    """Whether `save_pretrained` wrote this folder. timm's has an `architecture` instead."""
    config = read_config(folder)
    return "model_type" in config and "architecture" not in config


def is_transformers_model(model: object) -> bool:
    """Whether this is a model of the Transformers library, which need not be installed."""
    return any(kind.__name__ == "PreTrainedModel" for kind in type(model).__mro__)


def from_folder(described: ImageModel, folder: Path, allow_code: bool) -> LoadedModel:
    """The classifier in a folder. Pickled weights need `allow_code`; its own code never runs."""
    require_extra("transformers", "Opening a Hugging Face model")
    from transformers import AutoModelForImageClassification

    try:
        with _quietly(), torch.random.fork_rng(devices=[]):
            model, loading = AutoModelForImageClassification.from_pretrained(
                folder,
                local_files_only=True,
                trust_remote_code=False,
                use_safetensors=None if allow_code else True,
                # A configuration can name an attention kernel to fetch from the hub.
                attn_implementation="eager",
                output_loading_info=True,
            )
    except Exception as error:
        raise InputError(
            f"{folder} does not load as a Hugging Face image classifier ({first_line(error)})."
        ) from error
    if missing := sorted(loading["missing_keys"]):
        raise InputError(
            f"{folder} has no weights for {listing(missing, 4)}, so its answers would be random. "
            "Give a model that was fine-tuned to classify."
        )
    return from_object(replace(described, model=model))


def from_object(described: ImageModel) -> LoadedModel:
    """Fill in what the model's configuration and its image processor record."""
    config = described.model.config
    labels = [str(config.id2label[index]) for index in sorted(config.id2label)]
    if labels != [f"LABEL_{index}" for index in range(len(labels))]:
        described = described._with_defaults(classes=labels)
    several = config.problem_type == "multi_label_classification"
    if several or config.problem_type == "single_label_classification":
        described = described._with_defaults(outputs="multilabel" if several else "logits")
    if described.size is None or (described.mean is None and described.std is None):
        described = _as_processed(described, config.name_or_path)
    return LoadedModel(described._with_defaults(size=getattr(config, "image_size", None)))


def _as_processed(described: ImageModel, source: str) -> ImageModel:
    """The options left out, from the processor saved with the model, if there is one."""
    from transformers import AutoImageProcessor

    processor = None
    with suppress(OSError, ValueError), _quietly():
        processor = AutoImageProcessor.from_pretrained(
            source, local_files_only=True, trust_remote_code=False
        )
    if processor is None:
        return described
    settings = processor.to_dict()
    mean, std = 0.0, 1.0
    if settings.get("do_normalize"):
        mean, std = settings["image_mean"], settings["image_std"]
    geometry = _geometry(settings)
    picture = (255 * probe_images(1, 3, (300, 400))[0]).byte().permute(1, 2, 0).numpy()
    theirs = processor(Image.fromarray(picture), return_tensors="pt")["pixel_values"][0]
    theirs = theirs.permute(1, 2, 0).numpy() * np.array(std) + np.array(mean)
    ours = geometry.image(picture / np.float32(255))
    if theirs.shape != ours.shape or np.abs(theirs - ours).mean() > _SAME_INPUT:
        raise InputError(
            f"Its {type(processor).__name__} prepares images in a way that cannot be read from "
            "its settings. State size, resize, mean and std in ImageModel or a model file, or "
            "pass a function that does the rest."
        )
    if described.size is None and described.resize is None:
        described = described._with_defaults(**vars(geometry))
    unstated = described.mean is None and described.std is None
    return replace(described, mean=mean, std=std) if unstated else described


def _geometry(settings: dict[str, object]) -> Geometry:
    filtered = "bicubic" if settings.get("resample") == Image.Resampling.BICUBIC else "bilinear"
    size, crop = _sides(settings.get("size")), _sides(settings.get("crop_size"))
    if crop and settings.get("do_center_crop"):
        return Geometry(crop, max(*size, *crop), filtered)
    share = settings.get("crop_pct")
    if size and isinstance(share, float) and size[0] < _LARGEST_CROP:
        return Geometry(size, int(size[0] / share), filtered)
    return Geometry(size or (224, 224), None, filtered)


def _sides(size: object) -> tuple[int, ...]:
    if not isinstance(size, dict):
        return ()
    sides = (size.get(key) or size.get("shortest_edge") for key in ("height", "width"))
    return tuple(side for side in sides if side)


@contextmanager
def _quietly() -> Iterator[None]:
    """Transformers logs what it makes of a model. What matters of that is raised here instead."""
    from transformers.utils import logging

    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()
