"""Picks and draws the images on which each model's map fits the lesion worst."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from clinaudit.imaging.pipeline.alignment import Reading, Scene, Task
from clinaudit.imaging.pipeline.pictures import case_pictures, row_geometry
from clinaudit.imaging.pipeline.summary import scored

MAX_GALLERY = 200

_SIDE = 256


def worst_first(
    cases: pd.DataFrame, tasks: Sequence[Task], reading: Reading, count: int
) -> list[dict[str, Any]]:
    """``cases`` is one model's table, indexed by position in ``tasks``."""
    worst = scored(cases).sort_values(["auc", "auc_frame"], kind="stable").head(count)
    entries = []
    for position, row in worst.to_dict("index").items():
        lesion = Scene(tasks[position], reading).lesion(row_geometry(row))
        image, heat_map = case_pictures(row, side=_SIDE, lesion=lesion)
        figures = {key: row[key] for key in ("auc", "p_shift")}
        entries.append(
            {"name": Path(row["image"]).name, "image": image, "heat_map": heat_map, **figures}
        )
    return entries
