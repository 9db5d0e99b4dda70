"""Picks and draws the images on which each model's map fits the lesion worst."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from clinaudit.imaging.pipeline.alignment import CaseImage, MaskOptions, Task
from clinaudit.imaging.pipeline.pictures import case_pictures, row_geometry
from clinaudit.imaging.pipeline.summary import scored

MAX_GALLERY = 200

_SIDE = 256


def worst_first(
    cases: pd.DataFrame, tasks: Sequence[Task], options: MaskOptions, count: int
) -> list[dict[str, object]]:
    """Pictures of one model's `count` worst images. `cases` is indexed by position in `tasks`."""
    worst = scored(cases).sort_values(["auc", "auc_frame"], kind="stable").head(count)
    entries = []
    for position, row in worst.to_dict("index").items():
        lesion = CaseImage(tasks[position], options).lesion(row_geometry(row))
        image, heat_map = case_pictures(row, side=_SIDE, lesion=lesion)
        caption = {"name": Path(row["image"]).name, "auc": row["auc"], "p_shift": row["p_shift"]}
        entries.append({**caption, "image": image, "heat_map": heat_map})
    return entries
