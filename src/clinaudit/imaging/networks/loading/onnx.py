"""An image classifier in an ONNX file, as a function of a batch. It has no gradients."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from clinaudit._typing import Array
from clinaudit.errors import InputError, listing, require_extra
from clinaudit.imaging.networks.loading.model import ImageModel, LoadedModel
from clinaudit.imaging.networks.loading.probing import first_line
from clinaudit.predictors.onnx import open_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


class OnnxModel:
    """Takes (n, channels, ...) whatever the file's layout and batch size, and gives its outputs."""

    def __init__(self, content: bytes) -> None:
        self._content, self.sha256 = content, hashlib.sha256(content).hexdigest()
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) not in (4, 5) or inputs[0].type not in _TYPES:
            found = listing(f"{port.name}: {port.type} {port.shape}" for port in inputs)
            raise ValueError(f"it must take one batch of images as floats, but takes {found}")
        # A side that the file leaves open is a name or None.
        self._batch, *sides = (x if isinstance(x, int) and x > 0 else None for x in inputs[0].shape)
        # TensorFlow and Keras put the channels last.
        self._channels_last = sides[-1] in (1, 3) and sides[0] not in (1, 3)
        self.channels = sides.pop(-1 if self._channels_last else 0)
        self.size = tuple(sides) if all(sides) else None

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_session"}

    @cached_property
    def _session(self) -> InferenceSession:
        return open_session(self._content)

    def __call__(self, images: ArrayLike) -> dict[str, Array]:
        """The outputs that are floats, by name. A last short batch is filled up with repeats."""
        port = self._session.get_inputs()[0]
        batch = np.asarray(images).astype(_TYPES[port.type])
        batch = np.moveaxis(batch, 1, -1) if self._channels_last else batch
        names = [output.name for output in self._session.get_outputs() if output.type in _TYPES]
        count, size = len(batch), self._batch or len(batch)
        runs = [
            self._session.run(names, {port.name: batch[np.arange(start, start + size) % count]})
            for start in range(0, count, size)
        ]
        parts = zip(names, zip(*runs, strict=True), strict=True)
        return {name: np.concatenate(list(map(np.atleast_1d, x)))[:count] for name, x in parts}


def from_file(described: ImageModel, path: Path) -> LoadedModel:
    """The model, with the size and the channels that its input fixes."""
    require_extra("onnx", "Opening an ONNX model")
    import onnx

    try:
        model = OnnxModel(onnx.load(path, format="protobuf").SerializeToString())
    except Exception as error:
        raise InputError(f"{path} is not an ONNX image model ({first_line(error)}).") from error
    fixed = replace(described, model=model)._with_defaults(size=model.size, channels=model.channels)
    return LoadedModel(fixed)
