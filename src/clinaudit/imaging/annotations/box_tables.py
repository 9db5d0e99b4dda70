"""Reads a table with a row for each box, as the NIH, RSNA and VinDr chest X-ray sets have."""

import io
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from clinaudit._typing import Floats, Mask
from clinaudit.errors import InputError
from clinaudit.files import naming, read_text
from clinaudit.imaging.annotations.json_nodes import MAX_BYTES
from clinaudit.imaging.annotations.regions import Drawing, Region, box, in_pixels
from clinaudit.imaging.geometry import Shape, shape_text
from clinaudit.imaging.io.decoding import check_size
from clinaudit.tables import label_text, match_column, read_table, to_numbers

_NIH_HEADER = b"Image Index,Finding Label,Bbox [x,y,w,h]"
_NIH_BOX = ("Bbox [x", "y", "w", "h]")
_CORNERS = (("x_min", "y_min", "x_max", "y_max"), ("x1", "y1", "x2", "y2"))
_CORNER_AND_SIZE = (_NIH_BOX, ("x", "y", "width", "height"), ("x", "y", "w", "h"))
# RSNA's files are named after `patientId`, so it comes last: elsewhere it is no file's name.
_IMAGE = ("image", "image_id", "image_index", "image_path", "file_name", "file", "patient_id")
_LABEL = ("label", "finding_label", "class_name", "class", "class_id")
_ANNOTATOR = ("annotator", "rad_id")
_SIZES = (("image_height", "image_width"), ("height", "width"))
# A box drawn by hand may overshoot the edge by this share of the image.
_OVERSHOOT = 0.02


def read_box_table(path: Path, notes: Counter[str], encoding: str | None) -> list[Drawing] | None:
    """A drawing for each row, empty where the box is blank; None if the table has no boxes."""
    table = _read(path, encoding)
    sides = _first_present(table, *_CORNERS, *_CORNER_AND_SIZE)
    images = _first_present(table, *zip(_IMAGE))
    if not sides or not images:
        return None
    boxes = np.column_stack([to_numbers(table[side], str(path)) for side in sides])
    if not _first_present(table, *_CORNERS):
        boxes[:, 2:] += boxes[:, :2]
    if 0 < np.nanmax(boxes, initial=0) <= 1.5:
        raise InputError(f"{path} gives its boxes as shares of the image. Give them in pixels.")
    labels, annotators = (_texts(table, names) for names in (_LABEL, _ANNOTATOR))
    sizes = _image_sizes(table.drop(columns=sides), path)
    # All of the NIH's and the RSNA's images have one size, so any box can show a reduced copy.
    uniform = _first_present(table, _NIH_BOX, ("patientId", "Target"))
    furthest = np.nanmax(boxes[:, 2:], axis=0, initial=0) if uniform else None

    drawings = []
    rows = zip(table.index, table[images[0]], labels, annotators, boxes, sizes, strict=True)
    for row, image, label, annotator, edges, size in rows:
        place, blank = f"{path}, row {row}", np.isnan(edges)
        if label_text(image) is None or blank.any() != blank.all():
            raise InputError(f"{place}: the image or a part of the box is blank. Fill it in.")
        drawings.append(drawing := Drawing(str(image).strip(), annotator))
        if (edges[2:] < edges[:2]).any():
            raise InputError(f"{place}: the box ends before it starts. Check the columns' names.")
        if (edges[2:] == edges[:2]).any():
            notes["arealess"] += 1
        elif not blank.any():
            reach = edges[2:] if furthest is None else furthest
            draw = box(edges, in_pixels(size)) if size else partial(_unscaled, edges, reach)
            drawing.regions.append(Region(place, (label or "",), size, draw))
    return drawings


def _read(path: Path, encoding: str | None) -> pd.DataFrame:
    with naming(path), path.open("rb") as file:
        if file.read(len(_NIH_HEADER)) != _NIH_HEADER:
            return read_table(path, encoding=encoding, as_text=True)
    # The NIH's header ends in three commas, which its rows may lack.
    text = io.StringIO(read_text(path, max_bytes=MAX_BYTES))
    try:
        table = pd.read_csv(text, dtype=str, index_col=False)
    except pd.errors.ParserError as error:
        raise InputError(f"{path} is not a valid CSV file. Download it again.") from error
    return table.set_axis(table.index + 2)


def _first_present(table: pd.DataFrame, *choices: tuple[str, ...]) -> list[str]:
    """The table's spelling of the first set of columns that it has in full."""
    for names in choices:
        found = [column for name in names if (column := match_column(table.columns, name))]
        if len(found) == len(names):
            return found
    return []


def _texts(table: pd.DataFrame, names: tuple[str, ...]) -> list[str | None]:
    found = _first_present(table, *zip(names))
    return list(map(label_text, table[found[0]])) if found else [None] * len(table)


def _image_sizes(table: pd.DataFrame, path: Path) -> list[Shape | None]:
    """The (height, width) of the image on which each box was drawn, where the table says."""
    columns = _first_present(table, *_SIZES)
    if not columns:
        return [None] * len(table)
    sides = np.column_stack([to_numbers(table[column], str(path)) for column in columns])
    sizes = [(round(h), round(w)) if h >= 1 and w >= 1 else None for h, w in sides.tolist()]
    for size in filter(None, set(sizes)):
        check_size(size, f"{path}: an image")
    return list(sizes)


def _unscaled(edges: Floats, reach: Floats, shape: Shape) -> Mask:
    """A box in the image's own pixels. Boxes that `reach` past it were drawn on a larger one."""
    if (reach > np.multiply(shape[::-1], 1 + _OVERSHOOT) + 1).any():
        raise InputError(
            f"the boxes reach {shape_text(tuple(round(side) for side in reach[::-1]))}, but the "
            f"image is {shape_text(shape)}. If it was reduced, add the columns 'image_width' and "
            "'image_height' with the size at which they were drawn."
        )
    return box(edges, None)(shape)
