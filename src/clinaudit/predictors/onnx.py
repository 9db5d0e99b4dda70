"""A classifier in an ONNX file, run by ONNX Runtime with its telemetry off."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from clinaudit._typing import Array
from clinaudit.errors import quoted, require_extra
from clinaudit.predictors import onnx_graph
from clinaudit.predictors.base import Predictor, are_probabilities
from clinaudit.predictors.dense import likeliest
from clinaudit.tables import to_numbers

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_NUMBERS = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(bool)": np.bool_,
}
_SCORES = ("tensor(float)", "tensor(double)")


def open_session(content: bytes) -> InferenceSession:
    """A model's bytes, ready to run on the CPU with telemetry off."""
    # The variable is read once, as the library starts; the call covers Windows.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


class OnnxPredictor(Predictor):
    """Takes one matrix of features or one input a column. Gives labels, probabilities or both."""

    def __init__(self, path: Path, name: str) -> None:
        require_extra("onnx", "Opening an ONNX model")
        import onnx

        model = onnx.load(path, format="protobuf")
        self.name, self._bytes = name, model.SerializeToString()
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        by_column = all(port.shape[1:] in ([], [1]) for port in inputs)
        if len(inputs) > 1 and not by_column:
            raise ValueError("its inputs must be one matrix of features, or one input a column")
        self.columns = [port.name for port in inputs] if len(inputs) > 1 else None
        scores = [p for p in outputs if p.type in _SCORES or p.type.startswith("seq(map(")]
        labels = [p for p in outputs if p not in scores and p.type.startswith("tensor(")]
        if not (scores or labels) or onnx_graph.is_regressor(model):
            raise ValueError("it gives neither labels nor probabilities, so it is no classifier")
        self._labels = labels[0].name if labels else None
        self._scores = scores[0].name if scores else None
        self.classes = onnx_graph.stored_classes(model)
        if not (self.classes or labels):
            width = scores[0].shape[1] if len(scores[0].shape) > 1 else 1
            self.classes = list(range(max(width, 2)))
        if not self.classes or (
            labels and scores and not onnx_graph.gives_risks(model, scores[0].name)
        ):
            self._scores = None
        texts = [port for port in inputs if port.type == "tensor(string)"]
        held = {x.name: [x.name] if self.columns else range(_width(x.shape)) for x in texts}
        self.categories = onnx_graph.text_categories(model, held)

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_session"}

    @cached_property
    def _session(self) -> InferenceSession:
        return open_session(self._bytes)

    def _answer(self, frame: pd.DataFrame) -> tuple[Array, Array | None]:
        outputs = self._run(self._feed(frame), len(frame))
        probabilities = None if self._scores is None else self._matrix(outputs[self._scores])
        if self._labels is not None:
            # Beside labels, other scores are margins. A NaN goes on, to be reported.
            is_margin = probabilities is not None and not are_probabilities(probabilities)
            return outputs[self._labels], None if is_margin else probabilities
        assert probabilities is not None
        return np.array(self.classes)[likeliest(probabilities)], probabilities

    def _feed(self, frame: pd.DataFrame) -> dict[str, Array]:
        ports = self._session.get_inputs()
        if self.columns is None:
            self._check_width(frame, ports[0].shape[1] if len(ports[0].shape) > 1 else 1)
        feed = {}
        for port in ports:
            part = frame if self.columns is None else frame[[port.name]]
            matrix = np.column_stack([self._cells(cells, port.type) for _, cells in part.items()])
            feed[port.name] = matrix.ravel() if len(port.shape) == 1 else matrix
        return feed

    def _cells(self, column: pd.Series, kind: str) -> Array:
        if kind == "tensor(string)":
            return column.astype("string").to_numpy(dtype=object, na_value="")
        if kind not in _NUMBERS:
            raise ValueError(f"its inputs are of type {kind}, which is not supported")
        numbers = to_numbers(column, f"Input of model {quoted(self.name)}")
        if kind not in _SCORES and (numbers % 1 != 0).any():
            raise ValueError(
                f"it takes whole numbers for {quoted(column.name)}, "
                "but the column has fractions or missing values"
            )
        return numbers.astype(_NUMBERS[kind])

    def _run(self, feed: dict[str, Array], rows: int) -> dict[str, Array]:
        """The outputs by name. A model exported for a fixed number of rows gets that many."""
        fixed = self._session.get_inputs()[0].shape[0]
        size = fixed if isinstance(fixed, int) and fixed > 0 else rows
        names = [name for name in (self._labels, self._scores) if name is not None]
        batches = []
        for start in range(0, rows, size):
            batch = np.arange(start, start + size) % rows
            batches.append(self._session.run(names, {key: x[batch] for key, x in feed.items()}))
        parts = zip(names, zip(*batches, strict=True), strict=True)
        # Some exporters give the labels as one row.
        return {
            name: np.concatenate([np.ravel(x) if name == self._labels else x for x in part])[:rows]
            for name, part in parts
        }

    def _matrix(self, scores: Array) -> Array:
        if scores.dtype == object:
            return np.array([[row[label] for label in self.classes] for row in scores])
        scores = scores.reshape(len(scores), -1)
        return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


def _width(shape: list[object]) -> int:
    return shape[1] if len(shape) > 1 and isinstance(shape[1], int) else 1
