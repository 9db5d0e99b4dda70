"""Reads a Pascal VOC file, which describes one image."""

import math
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from clinaudit.errors import InputError, quoted
from clinaudit.files import naming
from clinaudit.imaging.annotations.file_names import path_parts, without_suffix
from clinaudit.imaging.annotations.regions import Drawing, Region, box, in_pixels
from clinaudit.imaging.io.decoding import check_size

MAX_BYTES = 10_000_000


def read_voc(path: Path, notes: Counter[str]) -> list[Drawing] | None:
    """The file's one drawing; None if it is other XML. Its image has the file's own name."""
    root = _root(path)
    if root.tag != "annotation":
        return None
    # Renaming a pair of files leaves the old name inside, so the file's own name decides.
    inside = without_suffix(path_parts(root.findtext("filename", "").strip())[-1])
    notes["renamed"] += inside not in ("", without_suffix(path_parts(path.stem)[-1]))
    height, width = (round(_number(root, f"size/{side}", path, 0)) for side in ("height", "width"))
    size = (height, width) if min(height, width) > 0 else None
    check_size(size or (0, 0), f"{path}: the image")
    drawing = Drawing(path.stem, None)
    for position, item in enumerate(root.findall("object"), 1):
        place = f"{path}, object {position}"
        edges = [_number(item, f"bndbox/{e}", place) for e in ("xmin", "ymin", "xmax", "ymax")]
        if edges[2] < edges[0] or edges[3] < edges[1]:
            raise InputError(f"{place}: the box ends before it starts. Export it again.")
        # The first pixel is number 1, and a box includes both of its ends.
        outline = box(np.subtract(edges, [1, 1, 0, 0]), in_pixels(size))
        drawing.regions.append(Region(place, (item.findtext("name", ""),), size, outline))
    return [drawing]


def _root(path: Path) -> ElementTree.Element:
    with naming(path), path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    # Entities can expand without bound, and no annotation tool writes any.
    if b"<!ENTITY" in raw.replace(b"\0", b""):
        raise InputError(f"{path} declares XML entities, which are not read. Export it again.")
    try:
        return ElementTree.fromstring(raw)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not valid XML ({error}). Export it again.") from error


def _number(
    parent: ElementTree.Element, tag: str, place: object, default: float | None = None
) -> float:
    text = parent.findtext(tag, "").strip()
    if not text and default is not None:
        return default
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    found = quoted(text) if text else "nothing"
    raise InputError(f"{place}: expected a number in {tag}, but found {found}. Export it again.")
