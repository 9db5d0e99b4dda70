"""Describes how to feed an image model and how to read it. It does not import PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from clinaudit.errors import InputError, quoted, require_extra, suggestion

OUTPUTS = ("logits", "probabilities", "multilabel")


@dataclass(frozen=True)
class ImageModel:
    """An image classifier, with the preparation that it expects and the meaning of its output.

    An option left out is taken from the model where the model records it, as those of
    `train`, timm and Hugging Face do. Whatever is still assumed is named in the result's
    warnings. The audit works on a copy, so the model itself is never changed.

    Parameters
    ----------
    model : module, function or path
        A ``torch.nn.Module``; a function of a batch shaped (n, channels, height, width); or a
        file, folder, import path or hub name as ``clinaudit trust --model`` takes it.
    architecture : str, optional
        When ``model`` is a file that holds only weights: their timm architecture, or the import
        path of your own class, as in ``nets.py:Retina``.
    size : int or tuple of int, optional
        The input's side, or its (height, width). Default 224. A network for volumes needs three
        sides, in the order of the NIfTI file's axes.
    resize : int, optional
        Scale the shorter side to this, then cut ``size`` from the centre. By default the whole
        image is stretched to ``size``. Masks undergo the same geometry.
    interpolation : str, optional
        ``"bilinear"`` (the default) or ``"bicubic"``.
    mean, std : float or sequence of float, optional
        The model receives ``(pixels - mean) / std``, with pixels from 0 to 1. One number, or one
        a channel. Default 0 and 1.
    channels : int, optional
        3 for colour, 1 for grey. By default, whichever the model accepts.
    outputs : str, optional
        ``"logits"`` (a sigmoid for one output, a softmax for several), ``"probabilities"``, or
        ``"multilabel"`` (several logits, each with a sigmoid of its own). A model that ends in a
        sigmoid or a softmax does not get a second one.
    positive_output : int, optional
        Which output stands for the positive class, counted from 0. Required with more than two,
        unless `classes` names the positive label.
    classes : sequence of str, optional
        The label that each output stands for, in order.
    output_key : str or int, optional
        Which part to read, if the model returns a dict or a tuple, or has several ONNX outputs.

    Examples
    --------
    >>> import torch
    >>> network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 2))
    >>> ImageModel(network, size=32, mean=0.5, std=0.25, positive_output=0).size
    32
    """

    model: Any = field(repr=False)
    _: KW_ONLY
    architecture: str | None = None
    size: int | tuple[int, int] | tuple[int, int, int] | None = None
    resize: int | None = None
    interpolation: str | None = None
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    channels: int | None = None
    outputs: str | None = None
    positive_output: int | None = None
    classes: Sequence[str | int] | None = None
    output_key: str | int | None = None

    def __post_init__(self) -> None:
        require_extra("torch", "Auditing an image model")
        if self.outputs not in (None, *OUTPUTS):
            hint = suggestion(self.outputs, OUTPUTS)
            raise InputError(f"outputs is {quoted(self.outputs)}. {hint}")
        if self.channels not in (None, 1, 3):
            raise InputError(f"channels must be 1 or 3; got {quoted(self.channels)}.")
        index = self.positive_output
        if index is not None and not (isinstance(index, int | np.integer) and index >= 0):
            raise InputError(f"positive_output counts outputs from 0; got {quoted(index)}.")
        if isinstance(self.classes, str):
            raise InputError(f"classes is a list of labels; got {quoted(self.classes)}.")
        _check_scale("mean", self.mean, above=-np.inf)
        _check_scale("std", self.std, above=0)

    def _with_defaults(self, **defaults: Any) -> ImageModel:
        """A copy in which the options that were left out take these values."""
        return replace(self, **{k: v for k, v in defaults.items() if getattr(self, k) is None})


@dataclass(frozen=True)
class LoadedModel:
    """A description whose ``model`` can be called, and what its file says of it."""

    model: ImageModel
    training_hashes: frozenset[str] = frozenset()
    assumptions: list[str] = field(default_factory=list)


def _check_scale(name: str, value: float | Sequence[float] | None, *, above: float) -> None:
    if value is None:
        return
    numbers = np.ravel(value)
    if numbers.dtype.kind not in "iuf" or len(numbers) not in (1, 3):
        raise InputError(f"{name} must be one number or three; got {quoted(value)}.")
    if not (np.isfinite(numbers) & (numbers > above)).all():
        raise InputError(f"{name} must be finite and above {above}; got {quoted(value)}.")
    if numbers.max() > 10:
        raise InputError(
            f"{name} is {quoted(value)}, but pixels run from 0 to 1 here. Divide it by 255."
        )
