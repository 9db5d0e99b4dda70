"""Reads a LabelMe file, which describes one image."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from clinaudit._typing import Mask
from clinaudit.errors import quoted
from clinaudit.imaging.annotations import regions
from clinaudit.imaging.annotations.json_nodes import JsonNode
from clinaudit.imaging.annotations.regions import CIRCLE, SQUARE, Drawing, Outline, Region
from clinaudit.imaging.geometry import Shape

_AREALESS = ("point", "points", "line", "linestrip")
_POLYGONS = ("polygon", "oriented_rectangle", "rotation")


def read_labelme(root: JsonNode, notes: Counter[str]) -> Iterator[Drawing]:
    """The file's one drawing. `notes` counts the shapes that have no area."""
    size = regions.recorded_size(root["imageHeight"], root["imageWidth"])
    image = root["imagePath"].text() if root["imagePath"] else Path(root.source).stem
    drawing = Drawing(image, None)
    for shape in root["shapes"]:
        label = "" if shape["label"].value is None else shape["label"].text()
        if label == "__ignore__":
            continue
        if draw := _shape(shape, size):
            erases = label == "_background_"
            drawing.regions.append(Region(shape.place, (label,), size, draw, erases))
        else:
            notes["arealess"] += 1
    yield drawing


def _shape(shape: JsonNode, size: Shape | None) -> Callable[[Shape], Mask] | None:
    kind = shape["shape_type"].text() if shape["shape_type"] else "polygon"
    if kind in _AREALESS:
        return None
    points, units = shape["points"].points(), regions.in_pixels(size)
    if kind in _POLYGONS or (kind == "rectangle" and len(points) == 4):
        return Outline(points, units) if len(points) >= 3 else None
    if kind not in ("rectangle", "circle", "mask"):
        raise shape.fault(f"shapes of type {quoted(kind)} are not read. Draw a polygon instead.")
    if len(points) != 2:
        raise shape["points"].expected(f"the two points of a {kind}")
    first, across = points[0], points[1] - points[0]
    if kind == "rectangle":
        return Outline(SQUARE * across + first, units)
    if kind == "circle":
        return Outline(CIRCLE * np.hypot(*across) + first, units)
    left, top = points.min(axis=0)
    return partial(regions.embedded_mask, shape["mask"].text(), (int(left), int(top)), 0.5)
