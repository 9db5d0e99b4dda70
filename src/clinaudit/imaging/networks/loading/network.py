"""A classifier in one form: pixels from 0 to 1 in, the positive class's probability out."""

import copy
import hashlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from clinaudit.errors import InputError, listing, quoted
from clinaudit.imaging.geometry import Pixels

# ITU-R BT.601, as Pillow and torchvision turn colour to grey.
_LUMA = np.array([[0.299], [0.587], [0.114]], dtype=np.float32)
# What a classifier's answer is usually called among other outputs, in order of preference.
_ANSWERS = ("logits", "logit", "probabilities", "probability", "probs")


class Normalise(nn.Module):
    """`(pixels - mean) / std`, with one mean and std in all, or one a channel."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: ArrayLike, std: ArrayLike, axes: int = 2) -> None:
        super().__init__()
        for name, value in (("mean", mean), ("std", std)):
            values = torch.tensor(np.ravel(value), dtype=torch.float32)
            self.register_buffer(name, values.view(1, -1, *[1] * axes))

    def forward(self, pixels: Tensor) -> Tensor:
        """Normalise a batch."""
        return (pixels - self.mean) / self.std


class Readout(nn.Module):
    """A model's output as one score an image: the log-odds, or the model's own probability.

    Gradients are taken of the score and multiplied by `slope` in double precision, since
    a sigmoid's gradient in single precision is zero for any confident prediction.
    """

    def __init__(self, outputs: str, width: int, positive: int) -> None:
        super().__init__()
        self.outputs, self.width, self.positive = outputs, width, positive

    def forward(self, output: object) -> Tensor:
        """Each image's score."""
        table = as_tensor(output).reshape(-1, self.width).float()
        chosen = table[:, self.positive]
        if self.outputs != "logits" or self.width == 1:
            return chosen
        others = torch.cat([table[:, : self.positive], table[:, self.positive + 1 :]], dim=1)
        return chosen - (others[:, 0] if self.width == 2 else others.logsumexp(dim=1))

    def all_classes(self, output: object) -> Tensor:
        """Every class's probability, shaped (images, outputs), in double precision."""
        table = as_tensor(output).reshape(-1, self.width).double()
        if self.outputs == "probabilities":
            return table
        return (
            table.softmax(dim=1) if self.outputs == "logits" and self.width > 1 else table.sigmoid()
        )

    def probability(self, score: Tensor) -> Tensor:
        """The positive class's probability for each score, in double precision."""
        return score.double() if self.outputs == "probabilities" else score.double().sigmoid()

    def slope(self, score: Tensor) -> Tensor:
        """The derivative of the probability with respect to the score."""
        if self.outputs == "probabilities":
            return torch.ones_like(score, dtype=torch.float64)
        return self.probability(score) * self.probability(-score)


class Network(nn.Module):
    """Normalisation, a model and its readout. Black is zero in its input."""

    def __init__(self, normalise: Normalise, body: nn.Module, readout: Readout) -> None:
        super().__init__()
        self.normalise, self.body, self.readout = normalise, body, readout

    @property
    def is_function(self) -> bool:
        """Whether the model is a plain function, whose weights cannot be seen or moved."""
        return isinstance(self.model, FunctionModule)

    @property
    def model(self) -> nn.Module:
        """The user's own module, whose layers have the names that they know."""
        return self.body.model if isinstance(self.body, OneOutput) else self.body

    def all_classes(self, pixels: Tensor) -> Tensor:
        """Every class's probability for each image."""
        return self.readout.all_classes(self.body(self.normalise(pixels)))

    def score(self, pixels: Tensor) -> Tensor:
        """Each image's log-odds, or its probability if the model gives only that."""
        return self.readout(self.body(self.normalise(pixels)))

    def forward(self, pixels: Tensor) -> Tensor:
        """Each image's probability of the positive class."""
        return self.readout.probability(self.score(pixels))


class FunctionModule(nn.Module):
    """A plain function as a module. It is given tensors or, if ``arrays`` is set, NumPy arrays."""

    def __init__(
        self, function: Callable[..., object], key: str | int | None, *, arrays: bool = False
    ) -> None:
        super().__init__()
        self.function, self.key, self.arrays = function, key, arrays

    def forward(self, batch: Tensor) -> Tensor:
        """Call the function."""
        output = self.function(batch.detach().cpu().numpy() if self.arrays else batch)
        return as_tensor(_part(output, self.key)).to(batch.device)


class OneOutput(nn.Module):
    """A model that returns a dict or a tuple, cut down to the part at `key`."""

    def __init__(self, model: nn.Module, key: str | int) -> None:
        super().__init__()
        self.model, self.key = model, key

    def forward(self, batch: Tensor) -> object:
        """Call the model."""
        return _part(self.model(batch), self.key)


def _part(output: object, key: str | int | None) -> object:
    if key is None:
        return output
    parts = dict(output.items()) if isinstance(output, Mapping) else {}
    if isinstance(output, tuple | list):
        parts = dict(enumerate(output)) | dict(
            zip(getattr(output, "_fields", ()), output, strict=False)
        )
    if key not in parts:
        raise InputError(
            f"output_key is {quoted(key)}, but the model's parts are: {listing(parts)}."
        )
    return parts[key]


def as_tensor(output: object) -> Tensor:
    """The numbers in what a model returned: a tensor, an array, or the answer among its parts."""
    output = getattr(output, "logits", output)
    if isinstance(output, Mapping):
        keys = [key for key in _ANSWERS if key in output][:1] or list(output)
        if len(keys) != 1:
            raise InputError(
                f"The model returns a dict of {listing(keys)}. Name its answer with output_key, "
                "in ImageModel or in a model file."
            )
        output = output[keys[0]]
    if isinstance(output, tuple | list) and len(output) == 1:
        output = output[0]
    if isinstance(output, Tensor):
        return output
    if isinstance(output, np.ndarray | np.number | float) or (
        isinstance(output, list) and not any(isinstance(part, Tensor) for part in output)
    ):
        return torch.tensor(np.asarray(output, dtype=np.float64))
    raise InputError(
        f"The model returns a {type(output).__name__}. Choose its answer with output_key, or "
        "wrap it so that it returns one tensor, shaped (n,), (n, 1) or (n, classes)."
    )


def as_batch(images: Sequence[Pixels], channels: int, device: torch.device) -> Tensor:
    """(H, W, C) images as one (n, channels, H, W) tensor, and volumes likewise."""
    shape = (*images[0].shape[:-1], channels)
    fitted = [image @ _LUMA if image.shape[-1] > channels else image for image in images]
    stack = np.stack([np.broadcast_to(image, shape) for image in fitted], dtype=np.float32)
    return torch.from_numpy(stack).to(device).movedim(-1, 1).contiguous()


def interpolated(batch: Tensor, size: Sequence[int]) -> Tensor:
    """A batch of images or volumes, resized linearly."""
    mode = "bilinear" if len(size) == 2 else "trilinear"
    return nn.functional.interpolate(batch, tuple(size), mode=mode)


def private_copy(module: nn.Module) -> nn.Module:
    """A frozen single-precision copy in eval mode on the CPU. The original is only read."""
    module = getattr(module, "_orig_mod", module)
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    # Tensors that a module computed and kept, as weight_norm does, refuse to be deep-copied.
    kept = (value for part in module.modules() for value in vars(part).values())
    memo: dict[int, object] = {
        id(value): value.detach().clone()
        for value in kept
        if isinstance(value, Tensor) and not value.is_leaf
    }
    try:
        clone = copy.deepcopy(module, memo)
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"The model cannot be copied ({error}). Put it in eval mode and pass a function "
            "that calls it."
        ) from error
    for parameter in clone.parameters():
        parameter.detach_().grad = None
    return clone.to("cpu", torch.float32).eval()


def with_random_weights(network: Network, seed: int) -> Network:
    """A copy that has learnt nothing: LeCun-normal weights, unit scales and zero biases."""
    clone = copy.deepcopy(network).cpu()
    generator = torch.Generator().manual_seed(seed)
    for name, parameter in clone.body.named_parameters():
        if parameter.ndim > 1:
            parameter.normal_(0, parameter[0].numel() ** -0.5, generator=generator)
        else:
            parameter.fill_(0 if "bias" in name.rpartition(".")[2] else 1)
    for name, buffer in clone.body.named_buffers():
        if name.endswith(("running_mean", "running_var")):
            buffer.fill_(name.endswith("var"))
    return clone


def weights_hash(module: nn.Module) -> str:
    """The SHA-256 of a module's parameters and buffers."""
    digest = hashlib.sha256()
    for name, tensor in (*module.named_parameters(), *module.named_buffers()):
        digest.update(f"{name}{tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().numpy().reshape(-1).data)
    return digest.hexdigest()
