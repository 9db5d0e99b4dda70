"""Works out what a model's outputs mean: logits or probabilities, and of which classes."""

import torch
from torch import Tensor, nn

from clinaudit.errors import InputError, listing, quoted, suggestion
from clinaudit.imaging.explainers import ClassOutputs
from clinaudit.imaging.networks.loading.model import ImageModel
from clinaudit.imaging.networks.loading.network import as_tensor
from clinaudit.tables import label_key

# Steps of the autograd graph, by what they say of the value that they produce.
_KEEPING_RANGE = (
    *("View", "Squeeze", "Unsqueeze", "Select", "Slice", "Reshape", "Clone", "ToCopy"),
    *("Index", "Mean", "Max", "Amax", "AdaptiveAvgPool", "AdaptiveMaxPool"),
)
_SQUASHING = ("Sigmoid", "Softmax")
_LINEAR = ("Addmm", "Mm", "Mv", "Linear", "Convolution")


def kind_of_output(
    body: nn.Module, inputs: Tensor, stated: str | None, multilabel: bool, assumptions: list[str]
) -> tuple[str, bool]:
    """One of `OUTPUTS`, and whether the classes exclude each other.

    The values tell if they leave 0 to 1 or sum to 1; otherwise the last operation does. What the
    user `stated` holds, unless it would squash probabilities a second time.
    """
    with torch.no_grad():
        extremes = torch.cat([inputs, 50 * inputs[-1:], -50 * inputs[-1:]])
        table = as_tensor(body(extremes)).reshape(len(extremes), -1)
    table, width = table[table.isfinite().all(dim=1)], table.shape[1]
    sums_to_one = width > 1 and bool(((table.sum(dim=1) - 1).abs() < 1e-2).all())
    bounded = not ((table < -1e-6) | (table > 1 + 1e-6)).any()
    if stated == "probabilities" or (
        bounded and _are_probabilities(body, inputs, table, sums_to_one, stated, assumptions)
    ):
        return "probabilities", sums_to_one
    if stated is None and width > 2:
        stated = "multilabel" if multilabel else "logits"
        assumptions.append(
            "each output has a sigmoid of its own, as images have several labels (outputs)"
            if multilabel
            else "its classes exclude each other, as under a softmax (outputs)"
        )
    return stated or "logits", stated != "multilabel" and width > 1


def _are_probabilities(
    body: nn.Module,
    inputs: Tensor,
    table: Tensor,
    sums_to_one: bool,
    stated: str | None,
    assumptions: list[str],
) -> bool:
    """Whether outputs that all lay in 0 to 1 are probabilities, or logits that happen to."""
    last = _last_operation(body, inputs)
    if sums_to_one or last.startswith(_SQUASHING):
        if stated == "logits":
            assumptions.append(
                "it returns probabilities, as it ends in a sigmoid or softmax (outputs)"
            )
        return True
    # A sigmoid flattens against its limits on an extreme image, which logits have no cause to.
    saturates = bool((torch.minimum(table, 1 - table) < 1e-3).any())
    if last.startswith(_LINEAR) or (stated == "logits" and not saturates):
        assumptions.append("it returns logits, though every value tried lay in 0 to 1 (outputs)")
        return False
    assumptions.append("it returns probabilities, as every value tried lay in 0 to 1 (outputs)")
    return True


def _last_operation(body: nn.Module, inputs: Tensor) -> str:
    try:
        step = as_tensor(body(inputs.clone().requires_grad_().clone())).grad_fn
    except RuntimeError:
        return ""
    while step is not None and step.name().startswith(_KEEPING_RANGE):
        step = step.next_functions[0][0]
    return step.name() if step else ""


def class_outputs(
    model: ImageModel, width: int, exclusive: bool, positive: object, assumptions: list[str]
) -> ClassOutputs:
    """The outputs' classes, and which of them is the `positive` label."""
    names = None if model.classes is None else tuple(map(str, model.classes))
    if names is not None and len(names) != width:
        raise InputError(
            f"The model has {width:,} outputs, but classes names {len(names):,}: {listing(names)}."
        )
    key = label_key(positive)
    named = [i for i, name in enumerate(names or ()) if key and label_key(name) == key]
    if (index := model.positive_output) is not None:
        if index >= width:
            raise InputError(
                f"positive_output is {index}, but the model's outputs are "
                f"numbered 0 to {width - 1}."
            )
        if names and named and index not in named:
            assumptions.append(
                f"output {index}, which it calls {quoted(names[index])}, is {quoted(positive)}, "
                f"though that is its name for output {named[0]} (positive_output)"
            )
    elif len(named) == 1:
        index = named[0]
    elif width > 2:
        lacking = (
            f" None alone is {quoted(positive)}. {suggestion(positive, names)}" if names else ""
        )
        raise InputError(
            f"The model has {width:,} outputs.{lacking} Say which is the positive class with "
            "positive_output, in ImageModel or in a model file."
        )
    else:
        index = width - 1
        if width == 2:
            called = f", {quoted(names[1])}," if names else ""
            assumptions.append(
                f"the second of its two outputs{called} is the positive class (positive_output)"
            )
    return ClassOutputs(names, int(index), exclusive, width)
