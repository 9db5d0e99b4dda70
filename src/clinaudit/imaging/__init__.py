"""Whether an image model needs the lesion, and what its maps show."""

from __future__ import annotations

from typing import TYPE_CHECKING

from clinaudit._lazy import exports

if TYPE_CHECKING:
    from clinaudit.imaging.annotations import read_annotations
    from clinaudit.imaging.geometry import Geometry
    from clinaudit.imaging.io.images import load_image
    from clinaudit.imaging.metrics.map_scores import score_map
    from clinaudit.imaging.networks import ImageModel
    from clinaudit.imaging.pipeline.audit import trust
    from clinaudit.imaging.pipeline.pairing import build_manifest
    from clinaudit.imaging.result import TrustResult
    from clinaudit.imaging.training.api import TrainResult, train

_HOMES = {
    "Geometry": "geometry",
    "ImageModel": "networks",
    "TrainResult": "training.api",
    "TrustResult": "result",
    "build_manifest": "pipeline.pairing",
    "load_image": "io.images",
    "read_annotations": "annotations",
    "score_map": "metrics.map_scores",
    "train": "training.api",
    "trust": "pipeline.audit",
}

__all__ = [
    "Geometry",
    "ImageModel",
    "TrainResult",
    "TrustResult",
    "build_manifest",
    "load_image",
    "read_annotations",
    "score_map",
    "train",
    "trust",
]

__getattr__, __dir__ = exports(__name__, _HOMES)
