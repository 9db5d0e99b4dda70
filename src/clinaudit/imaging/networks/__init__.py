"""PyTorch image models: loading and attribution. PyTorch is imported on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING

from clinaudit.errors import require_extra
from clinaudit.imaging.networks.attribution.options import (
    INTEGRATED,
    METHODS,
    AttributionOptions,
    MapFunction,
)
from clinaudit.imaging.networks.loading.model import ImageModel
from clinaudit.imaging.networks.loading.sources import model_name

if TYPE_CHECKING:
    from clinaudit.imaging.networks.attribution.explainer import NetworkExplainer

__all__ = ["METHODS", "ImageModel", "make_explainer", "model_name"]


def make_explainer(
    model: object,
    *,
    name: str | None = None,
    positive: object = None,
    multilabel: bool = False,
    method: str | MapFunction | None = None,
    steps: int | str = 50,
    layer: str | None = None,
    allow_code: bool = False,
    device: str | None = None,
    half: bool = False,
) -> NetworkExplainer:
    """Load a model and pair it with an attribution method; a pair that cannot work is refused.

    ``model`` is anything that `ImageModel` takes, or one. ``method`` is one of
    ``METHODS``, or a function ``(network, images) -> maps``. By default it is Integrated
    Gradients, or occlusion for a model without gradients. ``multilabel`` says that an image can
    have several labels, so that logits which are not described each get their own sigmoid.
    """
    require_extra("torch", "Auditing an image model")
    options = AttributionOptions.checked(
        INTEGRATED if method is None else method, steps, layer, device, half
    )
    from clinaudit.imaging.networks.attribution.explainer import load_explainer

    return load_explainer(
        model,
        name or model_name(model),
        positive,
        options,
        allow_code=allow_code,
        multilabel=multilabel,
        method_chosen=method is not None,
    )
