"""The JSON of a training run (`clinaudit train`)."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from clinaudit.results.criteria import Judged
from clinaudit.stats import Estimate


class NetworkSettings(TypedDict):
    """A network, its number of `parameters`, and the `size`, `mean` and `std` of its input."""

    architecture: str
    pretrained: bool
    parameters: int
    size: list[int]
    mean: list[float]
    std: list[float]


class Hyperparameters(TypedDict):
    """The settings of stochastic gradient descent."""

    epochs: int
    batch_size: int
    learning_rate: float
    momentum: float


class Remedies(TypedDict):
    """The departures from the paper's recipe.

    `guidance` is the share of training images that get another's background, 0 if unguided.
    `class_weights` makes both classes count equally. `keep` says whose weights the model has:
    the last epoch's, or those of the epoch with the lowest validation loss.
    """

    guidance: float
    class_weights: bool
    keep: Literal["last", "best"]


class TrainSettings(NetworkSettings, Hyperparameters):
    """The network, how it was fitted, and the SHA-256 of the model's file."""

    device: str
    model_sha256: str
    remedies: NotRequired[Remedies]
    kept_epoch: NotRequired[int]


class ImageCounts(TypedDict):
    """The manifest's images. No split divides one of the `groups`: a patient or a photograph.

    `outlined` counts the positive training images whose masks guided the training.
    """

    listed: int
    excluded: dict[str, int]
    copies: int
    groups: int
    by_patient: bool
    outlined: NotRequired[int]


class Epoch(TypedDict):
    """One pass over the training set. Without a validation set, its figures are null."""

    epoch: int
    training_loss: float
    validation_loss: float | None
    validation_accuracy: float | None


class TrainData(Judged):
    """A training run. `splits` counts each set's `positive` and `negative` images."""

    positive: str
    threshold: float
    seed: int
    inputs: dict[str, str]
    settings: TrainSettings
    images: ImageCounts
    splits: dict[str, dict[str, int]]
    performance: dict[str, Estimate]
    history: list[Epoch]
