"""What the audit needs from a model. It says nothing of PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from clinaudit._typing import Floats, Mask
from clinaudit.imaging.geometry import Geometry, Pixels
from clinaudit.results.trust import ExplainerSettings


@dataclass(frozen=True)
class Attribution:
    """One image's map: the signed sum over channels, shaped like the geometry's ``size``.

    ``completeness_error`` is the absolute gap between the map's sum and the change in the
    model's probability from the baseline, for the methods that promise none.
    """

    map: Pixels
    completeness_error: float | None = None
    steps: int | None = None


@dataclass(frozen=True)
class ClassOutputs:
    """What a model's outputs stand for, and how their probabilities become its calls.

    `names` has a class for each output, if known. `exclusive` classes share one softmax;
    otherwise each output answers a question of its own.
    """

    names: tuple[str, ...] | None = None
    positive: int = 0
    exclusive: bool = False
    count: int = 1

    def by_largest(self, threshold: float | None) -> bool:
        """Whether the call is the largest output, and no threshold applies."""
        return threshold is None and self.exclusive and self.count > 2

    def calls(self, probabilities: Floats, threshold: float | None = None) -> Mask:
        """Which classes the model calls in each image, shaped like `probabilities`.

        >>> ClassOutputs(positive=0, exclusive=True, count=3).calls(np.array([[0.4, 0.3, 0.3]]))
        array([[ True, False, False]])
        """
        reached = probabilities >= (0.5 if threshold is None else threshold)
        if not self.exclusive:
            return reached
        ranked = probabilities.copy()
        if not self.by_largest(threshold):
            ranked[:, self.positive] = np.where(reached[:, self.positive], np.inf, -np.inf)
        return ranked.argmax(axis=1)[:, None] == np.arange(self.count)


@runtime_checkable
class Explainer(Protocol):
    """A model with an attribution method. It can be pickled.

    Images arrive already resized by ``geometry``: (H, W, C) floats in 0..1, with 1 or 3
    channels, or (X, Y, Z, 1) for volumes. An image's results must not depend on the others that
    come with it.
    """

    @property
    def name(self) -> str:
        """What the results call the model."""

    @property
    def geometry(self) -> Geometry:
        """How an image becomes the model's input."""

    @property
    def fingerprint(self) -> str:
        """Changes with the weights and with any setting that changes a map or a prediction."""

    @property
    def settings(self) -> ExplainerSettings:
        """Recorded in the results: JSON types, ``method`` among them, and no paths."""

    @property
    def batch_images(self) -> int:
        """How many images it likes at once."""

    @property
    def training_hashes(self) -> frozenset[str]:
        """The ``image_hash`` of each image that the model was fitted or tuned on, if known."""

    @property
    def cautions(self) -> Sequence[str]:
        """What was assumed about the model, as sentences for the report."""

    def predict(self, images: Sequence[Pixels]) -> Floats:
        """The probability of the positive class for each image."""

    def attribute(self, images: Sequence[Pixels]) -> list[Attribution]:
        """The maps for the positive class."""

    def randomised(self, seed: int) -> Explainer | None:
        """The same with random weights and its own fingerprint; None if it has no weights."""


@runtime_checkable
class Classifier(Protocol):
    """A model that gives every class's probability. `as_classifier` makes any explainer one."""

    @property
    def outputs(self) -> ClassOutputs:
        """What the columns of `predict_classes` stand for."""

    def predict_classes(self, images: Sequence[Pixels]) -> Floats:
        """Every class's probability, shaped (images, outputs). It needs no gradients."""


@dataclass(frozen=True)
class _PositiveOnly:
    explainer: Explainer
    outputs: ClassOutputs = field(default_factory=ClassOutputs)

    def predict_classes(self, images: Sequence[Pixels]) -> Floats:
        return np.asarray(self.explainer.predict(images), float).reshape(-1, 1)


def as_classifier(explainer: Explainer) -> Classifier:
    """The explainer itself or, if it knows only the positive class, a classifier of one output."""
    return explainer if isinstance(explainer, Classifier) else _PositiveOnly(explainer)
