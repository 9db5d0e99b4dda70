"""A case in one frame, and the row of figures that a map gets there."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any

import numpy as np

from clinaudit.imaging.geometry import Geometry, Mask
from clinaudit.imaging.io.maps import Map
from clinaudit.imaging.metrics.annotator_agreement import agreement
from clinaudit.imaging.metrics.controls import control_maps
from clinaudit.imaging.metrics.map_scores import MapScores, Target, with_sign
from clinaudit.imaging.pipeline.alignment import Scene

Row = dict[str, Any]

# What is kept of a control's scores.
CONTROL_SCORES = tuple(name for name in MapScores._fields if not name.startswith("mean_"))


class View:
    """Holds nothing at the image's own size, unless that is the frame."""

    def __init__(
        self, scene: Scene, geometry: Geometry | None, tolerance: float | None, seed: int
    ) -> None:
        self._picture, self._seed = scene.picture(geometry), seed
        lesion = scene.lesion(geometry)
        self._target = Target(lesion, scene.field(geometry, self._picture), tolerance)
        self._facts = {
            "lesion_share": self._target.share_of_field,
            "mask_surrounds": _surrounds(lesion),
            "rotation_assumed": scene.rotation_assumed,
        }
        self._outlines = scene.outlines(geometry)

    def row(self, values: Map, sign: str) -> Row:
        """A model's scores, with all that they are compared with."""
        values = with_sign(values, sign)
        scores = self._target.score(values)._asdict()
        constant = bool(values.min() == values.max())
        human = agreement(self._outlines, values, self._target.field)
        return {**scores, "map_constant": constant, **human, **self._facts, **self._baselines}

    def control(self, name: str, values: Map) -> Row:
        scores = self._target.score(values)._asdict()
        return {f"{name}_{score}": scores[score] for score in CONTROL_SCORES}

    @cached_property
    def _baselines(self) -> Row:
        row: Row = {}
        for name, values in control_maps(self._picture):
            row |= self.control(name, values)
        for region, levels in self._target.chance(self._seed).items():
            row |= {f"chance_{region}_{score}": level for score, level in levels.items()}
        return row


def geometry_text(geometry: Geometry | None) -> str | None:
    return json.dumps(geometry.to_dict()) if geometry else None


def _surrounds(lesion: Mask) -> bool:
    """Whether the mask holds every corner and most of the frame, as an inverted one does."""
    return bool(lesion[np.ix_(*[[0, -1]] * lesion.ndim)].all() and lesion.mean() > 0.5)
