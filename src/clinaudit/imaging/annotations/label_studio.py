"""Reads Label Studio's JSON export."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from clinaudit._typing import Mask
from clinaudit.errors import listing
from clinaudit.imaging.annotations import regions
from clinaudit.imaging.annotations.file_names import has_image_suffix
from clinaudit.imaging.annotations.json_nodes import JsonNode
from clinaudit.imaging.annotations.regions import CIRCLE, SQUARE, Drawing, Outline, Region
from clinaudit.imaging.geometry import Shape

_PERCENT = (100.0, 100.0)


def read_tasks(root: JsonNode, notes: Counter[str], opacity: float) -> Iterator[Drawing]:
    """Submitted annotations only: drafts, predictions and cancelled ones are not read."""
    single = isinstance(root.value, dict)
    for task in [root] if single else root:
        annotations = task["annotations" if "annotations" in task else "completions"]
        submitted = [a for a in annotations if not a["was_cancelled"] and not a["skipped"]]
        if not submitted:
            continue
        images = _images(task, Path(root.source).stem if single else None)
        for position, annotation in enumerate(submitted, 1):
            annotator = _annotator(annotation["completed_by"]) or str(position)
            drawings = [Drawing(image, annotator) for image in images]
            for result, region in _regions(annotation["result"], notes, opacity):
                item = int(result["item_index"].number(0))
                if not 0 <= item < len(drawings):
                    raise result["item_index"].expected("the position of one of the task's images")
                drawings[item].regions.append(region)
            yield from drawings


def _annotator(user: JsonNode) -> str | None:
    """The user's number where there is one, which keeps e-mail addresses out of results."""
    if isinstance(user.value, dict):
        user = user["id" if "id" in user else "email"]
    return None if user.value is None else user.text()


def _images(task: JsonNode, fallback: str | None) -> list[str]:
    """The task's image or images. Each project chooses its own key under ``data``."""
    texts = {}
    for key, entry in task["data"].entries().items():
        items = entry.value if isinstance(entry.value, list) else [entry.value]
        if items and all(isinstance(item, str) for item in items):
            texts[key] = [_file_name(str(item)) for item in items]
    usual = [key for key in texts if key.casefold() in ("image", "images", "img")]
    pictures = [key for key in texts if has_image_suffix(texts[key][0])]
    keys = [key for key in usual if key in pictures] or pictures or usual or list(texts)
    if len({texts[key][0].rpartition("/")[2] for key in keys}) > 1:
        raise task["data"].fault(
            f"any of {listing(keys)} could be the image. Call the one that was outlined 'image'."
        )
    if keys:
        return texts[keys[0]]
    if fallback is None:
        raise task["data"].expected("the name of an image")
    return [fallback]


def _file_name(address: str) -> str:
    path, _, query = address.partition("?")
    if query.startswith("d="):  # Label Studio's address for local storage.
        path = query[2:].partition("&")[0]
    return unquote(path)


def _regions(
    results: JsonNode, notes: Counter[str], opacity: float
) -> Iterator[tuple[JsonNode, Region]]:
    # A shape and its labels can be separate results that share an id.
    shapes: dict[object, list[JsonNode]] = {}
    for position, result in enumerate(results):
        shapes.setdefault(result["id"].text() if result["id"] else position, []).append(result)
    for parts in shapes.values():
        drawn = ((part, _shape(part["value"], opacity)) for part in parts)
        result, draw = next(((part, draw) for part, draw in drawn if draw), (parts[0], None))
        if draw is None:
            notes["arealess"] += "x" in result["value"] or "points" in result["value"]
            continue
        size = regions.recorded_size(result["original_height"], result["original_width"])
        yield result, Region(result.place, _labels(parts), size, draw)


def _labels(parts: list[JsonNode]) -> tuple[str, ...]:
    """A region's labels, or failing those the choices made for it."""
    for ending in ("labels", "choices"):
        entries = (entry for part in parts for entry in part["value"].entries().items())
        labels = [
            label.text() for key, listed in entries if key.endswith(ending) for label in listed
        ]
        if labels:
            return tuple(labels)
    return ()


def _shape(value: JsonNode, opacity: float) -> Callable[[Shape], Mask] | None:
    """Told by the keys, since a result's ``type`` may be just ``labels``."""
    if "rle" in value:
        return partial(regions.brush_mask, _packed(value["rle"]), opacity)
    if "imageDataURL" in value:
        return partial(regions.embedded_mask, value["imageDataURL"].text(), None, opacity)
    if "vertices" in value:
        raise value.fault("vector paths are not read. Outline the lesion with a polygon or brush.")
    if "points" in value:
        corners = value["points"].points()
        return Outline(corners, _PERCENT) if len(corners) >= 3 else None
    if "radiusX" in value.entries():
        unit, sides = CIRCLE, ("radiusX", "radiusY")
    elif "height" in value.entries():
        unit, sides = SQUARE, ("width", "height")
    else:
        return None
    anchor = (value["x"].number(), value["y"].number())
    corners = unit * [value[side].number() for side in sides] + anchor
    return Outline(corners, _PERCENT, value["rotation"].number(0), anchor)


def _packed(rle: JsonNode) -> bytes:
    if not isinstance(rle.value, list):
        raise rle.expected("a list of bytes")
    try:
        return bytes(rle.value)
    except (TypeError, ValueError) as error:
        raise rle.expected("whole numbers from 0 to 255") from error
