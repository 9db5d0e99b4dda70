"""The row of figures that one image gets from one model, wherever the map comes from."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clinaudit._typing import Mask
from clinaudit.imaging.geometry import Geometry, Map
from clinaudit.imaging.io.manifest import Case
from clinaudit.imaging.metrics.annotator_agreement import agreement
from clinaudit.imaging.metrics.controls import control_maps
from clinaudit.imaging.metrics.erasure import Eraser
from clinaudit.imaging.metrics.map_scores import MEASURES, LesionScorer, apply_sign
from clinaudit.imaging.pipeline.alignment import CaseImage, Excluded, MaskOptions
from clinaudit.imaging.pipeline.case_table import Row


@dataclass(frozen=True)
class ScoringOptions(MaskOptions):
    """The options that are the same for every image and model."""

    positive: str
    negative: str
    sign: str
    tolerance: float | None
    seed: int

    def new_row(self, case: Case, model: str, geometry: Geometry | None) -> Row:
        """A row with what is known before the image is opened."""
        return {
            "row": case.row,
            "image": str(case.image),
            "model": model,
            "label": case.label,
            "diseased": case.positive,
            "geometry": json.dumps(geometry.to_dict()) if geometry else None,
            "sign": self.sign,
            "excluded": None if case.label else "no_label",
        }

    def record_prediction(self, row: Row, prediction: str) -> None:
        """Write a predicted label into a row, and whether it is right."""
        row["prediction"] = prediction
        row["correct"] = (prediction == self.positive) == row["diseased"]


def finish_row(row: Row) -> Row:
    """Say why a row is outside the score. A missed case is that, whatever else is amiss."""
    if row["diseased"] and row.get("correct") is False:
        row["excluded"] = "misclassified"
    elif row["excluded"] is None:
        if not row["diseased"]:
            row["excluded"] = "not_diseased"
        elif pd.isna(row["p_shift"]):
            row["excluded"] = "untestable"
    return row


@contextmanager
def recording_exclusion(*rows: Row) -> Iterator[None]:
    """Write an exclusion into the rows that have none yet, and go on."""
    try:
        yield
    except Excluded as fault:
        for row in rows:
            if row["excluded"] is None:
                row |= {"excluded": fault.reason, "problem": fault.problem or None}


class ImageScorer:
    """Scores maps of one image in one model's frame. It keeps nothing at the image's own size."""

    def __init__(self, image: CaseImage, geometry: Geometry | None, options: ScoringOptions):
        self._pixels, self._options = image.model_input(geometry), options
        lesion = image.lesion(geometry)
        field = image.field_of_view(geometry, self._pixels)
        self._scorer = LesionScorer(lesion, field, options.tolerance)
        self.eraser = Eraser(self._pixels, lesion, field)
        self._mask_columns = {
            "lesion_share": self._scorer.share_of_field,
            "mask_surrounds": _looks_inverted(lesion),
            "rotation_assumed": image.rotation_assumed,
        }
        self._outlines = image.outlines(geometry)

    def model_columns(self, values: Map) -> Row:
        """The scores of a model's map, with all that they are compared with."""
        values = apply_sign(values, self._options.sign)
        scores = self._scorer.score(values)._asdict()
        constant = bool(values.min() == values.max())
        human = agreement(self._outlines, values, self._scorer.field)
        return {**scores, "map_constant": constant, **human, **self._mask_columns} | self._baselines

    def control_columns(self, name: str, values: Map) -> Row:
        """The scores of a control's map, each under the control's name."""
        scores = self._scorer.score(apply_sign(values, self._options.sign))._asdict()
        return {f"{name}_{score}": scores[score] for score in MEASURES.values()}

    @cached_property
    def _baselines(self) -> Row:
        row: Row = {}
        for name, values in control_maps(self._pixels):
            row |= self.control_columns(name, values)
        for region, levels in self._scorer.chance(self._options.seed).items():
            row |= {f"chance_{region}_{score}": level for score, level in levels.items()}
        return row


def _looks_inverted(lesion: Mask) -> bool:
    """Whether the mask holds every corner and most of the frame."""
    return bool(lesion[np.ix_(*[[0, -1]] * lesion.ndim)].all() and lesion.mean() > 0.5)
