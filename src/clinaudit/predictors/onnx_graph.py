"""What an ONNX graph shows of its classes, its categories and the meaning of its scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from clinaudit.predictors.categories import Categories, Input

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto

_RESHAPING = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
_SQUASHING = ("Exp", "Sigmoid", "Softmax")


def _settings(node: NodeProto) -> dict[str, Any]:
    from onnx import helper

    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _constants(model: ModelProto) -> dict[str, Any]:
    from onnx import numpy_helper

    return {table.name: numpy_helper.to_array(table) for table in model.graph.initializer}


def is_regressor(model: ModelProto) -> bool:
    """Whether it predicts a quantity, and not a class."""
    kinds = {node.op_type for node in model.graph.node}
    return any(kind.endswith("Regressor") for kind in kinds) and not stored_classes(model)


def stored_classes(model: ModelProto) -> list[object]:
    """The class labels: an attribute of the last classifier node, or a table to look them up in."""
    tables = _constants(model)
    for node in reversed(model.graph.node):
        labels = [x for name, x in _settings(node).items() if name.startswith("classlabels_")]
        if node.op_type == "ArrayFeatureExtractor" and "classes" in node.input[0]:
            labels += [tables[name].tolist() for name in node.input if name in tables]
        if labels:
            return [label.decode() if isinstance(label, bytes) else label for label in labels[0]]
    return []


def gives_risks(model: ModelProto, scores: str) -> bool:
    """False if this output is made of margins or of votes, with no calibration after them."""
    makers = {name: node for node in model.graph.node for name in node.output}
    pending, visited = [scores], set()
    while pending:
        name = pending.pop()
        # ArgMin looks a score up in an isotonic calibration's table.
        if name in visited or name not in makers or makers[name].op_type in (*_SQUASHING, "ArgMin"):
            continue
        visited.add(name)
        node = makers[name]
        if node.op_type == "ArgMax":
            return False
        if not node.op_type.endswith("Classifier"):
            pending += node.input
        elif name == node.output[0] or _gives_margins(node):
            return False
    return True


def _gives_margins(node: NodeProto) -> bool:
    settings = _settings(node)
    if node.op_type == "LinearClassifier":
        return settings.get("post_transform", b"NONE") == b"NONE"
    return node.op_type == "SVMClassifier" and "prob_a" not in settings


def text_categories(
    model: ModelProto, inputs: Mapping[str, Sequence[Input]]
) -> dict[Input, Categories]:
    """The categories of each text input, given the inputs that each of the graph's ports holds."""
    flows, tables = {port: list(names) for port, names in inputs.items()}, _constants(model)
    categories: dict[Input, Categories] = {}
    for node in model.graph.node:
        sources = [flows[name] for name in node.input if name in flows]
        if not sources:
            continue
        settings = _settings(node)
        # A LabelEncoder is an ordinal encoder, or an imputer's test for its missing marker.
        if values := settings.get("cats_strings", settings.get("keys_strings")):
            for name in sources[0]:
                known = categories.setdefault(name, Categories(text=True))
                known.add([value.decode() for value in values])
                known.strict |= settings.get("zeros") == 0
        elif node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in tables:
            flows[node.output[0]] = [sources[0][i] for i in tables[node.input[1]].ravel()]
        elif node.op_type == "Slice" and set(node.input[1:3]) <= tables.keys():
            start, stop = (tables[name].ravel()[-1] for name in node.input[1:3])
            flows[node.output[0]] = sources[0][start:stop]
        elif node.op_type == "Concat" and len(sources) == len(node.input):
            flows[node.output[0]] = [name for source in sources for name in source]
        elif node.op_type in (*_RESHAPING, "Where"):
            flows[node.output[0]] = sources[0]
    return categories
