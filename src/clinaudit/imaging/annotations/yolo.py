"""Reads YOLO's text files: one for each image, with a line for each box or polygon."""

import re
from collections import Counter
from functools import cached_property
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML, YAMLError

from clinaudit._typing import Floats
from clinaudit.errors import InputError, quoted
from clinaudit.files import read_text
from clinaudit.imaging.annotations.regions import Drawing, Outline, Region, box

MAX_BYTES = 10_000_000

_SHARES = (1.0, 1.0)
_LISTS_OF_NAMES = ("classes.txt", "obj.names")
_STARTS_LIKE_LABELS = re.compile(r"\s*(?:\d+(?:\.0+)?[ \t]+-?\.?\d|$)")
# Rounding, and a box that overshoots the edge, leave shares slightly outside 0..1.
_OVERSHOOT = 0.05


class YoloReader:
    """Reads the files in or under `root`, whose classes are named in or just above it."""

    def __init__(self, root: Path) -> None:
        self._root = root.absolute() if root.is_dir() else root.absolute().parent

    def read(self, path: Path, notes: Counter[str]) -> list[Drawing] | None:
        """The file's one drawing; None if it is other text. An empty file found nothing."""
        text = read_text(path, max_bytes=MAX_BYTES)
        if path.name.casefold() in _LISTS_OF_NAMES or not _STARTS_LIKE_LABELS.match(text):
            return None
        # The image lies beside the file, or at the same place under `images`.
        folders = ["images" if part == "labels" else part for part in path.absolute().parent.parts]
        drawing = Drawing(str(Path(*folders, path.stem)), None)
        for number, line in enumerate(text.splitlines(), 1):
            if line.strip():
                place = f"{path}, line {number}"
                code, shares = _numbers(line, place)
                if self._names and code not in self._names:
                    raise InputError(f"{place}: the list of classes has no number {code}.")
                if len(shares) == 4 and not shares[2:].all():
                    notes["arealess"] += 1
                    continue
                label = self._names.get(code, str(code))
                drawing.regions.append(Region(place, (label,), None, _outline(shares)))
        return [drawing]

    @cached_property
    def _names(self) -> dict[int, str]:
        # From `labels/train` or `train/labels`, the dataset's description is two folders up.
        levels = 2 if "labels" in self._root.parts[-2:] else 1
        for folder in (self._root, *self._root.parents[:levels]):
            for listed in filter(Path.is_file, (folder / name for name in _LISTS_OF_NAMES)):
                return dict(enumerate(read_text(listed, max_bytes=MAX_BYTES).strip().splitlines()))
            for described in sorted(folder.glob("data*.y*ml")):
                if names := _names_in_yaml(described):
                    return names
        return {}


def _names_in_yaml(path: Path) -> dict[int, str]:
    try:
        content = YAML(typ="base").load(read_text(path, max_bytes=MAX_BYTES))
    except (YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML. Export it again.") from error
    names = content.get("names") if isinstance(content, dict) else None
    if isinstance(names, list):
        names = {str(code): name for code, name in enumerate(names)}
    pairs = names.items() if isinstance(names, dict) else ()
    return {int(k): name for k, name in pairs if str(k).isdecimal() and isinstance(name, str)}


def _numbers(line: str, place: str) -> tuple[int, Floats]:
    try:
        code, *values = map(float, line.split())
    except ValueError:
        code, values = np.nan, []
    if not code.is_integer() or len(values) < 4 or len(values) % 2:
        raise InputError(
            f"{place}: expected a class and a box's centre, width and height, or a polygon's "
            f"corners; found {quoted(line)}. A detector's output, with its confidence, is not read."
        )
    shares = np.array(values)
    if not (np.abs(shares - 0.5) <= 0.5 + _OVERSHOOT).all():
        raise InputError(f"{place}: YOLO's numbers are shares of the image, from 0 to 1.")
    return int(code), shares


def _outline(shares: Floats) -> Outline:
    if len(shares) > 4:
        return Outline(shares.reshape(-1, 2), _SHARES)
    centre, half = shares[:2], shares[2:] / 2
    return box(np.concatenate([centre - half, centre + half]), _SHARES)
