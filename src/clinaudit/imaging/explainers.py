"""What the audit needs from a model. It says nothing of PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from clinaudit._typing import Floats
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


@runtime_checkable
class Explainer(Protocol):
    """A model with an attribution method. It can be pickled.

    Images arrive already resized by ``geometry``: (H, W, C) floats in 0..1, with 1 or 3
    channels. An image's results must not depend on the others that come with it.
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
