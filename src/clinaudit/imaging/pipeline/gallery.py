"""Picks and draws the images that speak worst for each model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from clinaudit.imaging.metrics.erasure import Eraser
from clinaudit.imaging.pipeline.alignment import CaseImage, MaskOptions, Task
from clinaudit.imaging.pipeline.pictures import case_pictures, erased_picture, row_geometry
from clinaudit.imaging.pipeline.summary import scored

MAX_GALLERY = 200

_SIDE = 256
_CAPTION = ("auc", "p_shift", "probability", "erased_probability", "erased_flip")


def worst_first(
    cases: pd.DataFrame, tasks: Sequence[Task], options: MaskOptions, count: int
) -> list[dict[str, object]]:
    """Pictures of the `count` images on which erasing the lesion does least, then of those on
    which the map fits it worst. `cases` is one model's, indexed by position in `tasks`."""
    cases = scored(cases).assign(
        fall=lambda x: (x.sham_probability - x.erased_probability).round(2)
    )
    worst = cases.sort_values(["fall", "auc", "auc_frame"], kind="stable").head(count)
    entries = []
    for position, row in worst.to_dict("index").items():
        case, geometry, erased = CaseImage(tasks[position], options), row_geometry(row), None
        lesion = case.lesion(geometry)
        image, heat_map = case_pictures(row, side=_SIDE, lesion=lesion)
        if pd.notna(row["erased_flip"]):
            pixels = case.model_input(geometry)
            erased = erased_picture(
                Eraser(pixels, lesion, case.field_of_view(geometry, pixels)), _SIDE
            )
        caption = {"name": Path(row["image"]).name, **{key: row[key] for key in _CAPTION}}
        entries.append({**caption, "image": image, "erased": erased, "heat_map": heat_map})
    return entries
