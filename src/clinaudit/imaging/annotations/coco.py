"""Reads COCO JSON, as CVAT and others export it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial

from clinaudit.errors import quoted
from clinaudit.imaging.annotations import run_lengths
from clinaudit.imaging.annotations.json_nodes import JsonNode
from clinaudit.imaging.annotations.regions import (
    SQUARE,
    Drawing,
    Outline,
    Region,
    in_pixels,
    recorded_size,
)
from clinaudit.imaging.geometry import Shape

_ANNOTATOR_KEYS = ("annotator", "annotator_id", "creator")


def read_coco(root: JsonNode, notes: Counter[str]) -> Iterator[Drawing]:
    """A drawing for each annotation. `notes` counts what was left out or approximated."""
    images, categories = _by_id(root["images"]), _by_id(root["categories"])
    unannotated = dict(images)
    for annotation in root["annotations"]:
        if "segments_info" in annotation:
            raise annotation.fault(
                "panoptic COCO keeps its shapes in PNG files. Use them as masks."
            )
        image = _referred(annotation["image_id"], images, "image")
        unannotated.pop(annotation["image_id"].text(), None)
        labels: tuple[str, ...] = ()
        if categories and "category_id" in annotation:
            labels = (_referred(annotation["category_id"], categories, "category")["name"].text(),)
        size = recorded_size(image["height"], image["width"])
        regions = list(_regions(annotation, labels, size, notes))
        yield Drawing(image["file_name"].text(), _annotator(annotation), regions)
    if not any(_annotator(annotation) for annotation in root["annotations"]):
        yield from (Drawing(image["file_name"].text(), None) for image in unannotated.values())


def _by_id(entries: JsonNode) -> dict[str, JsonNode]:
    by_id: dict[str, JsonNode] = {}
    for entry in entries:
        if by_id.setdefault(entry["id"].text(), entry).value != entry.value:
            raise entry.fault(f"the id {quoted(entry['id'].text())} is used twice. Renumber it.")
    return by_id


def _referred(reference: JsonNode, entries: dict[str, JsonNode], what: str) -> JsonNode:
    if reference.text() not in entries:
        raise reference.fault(f"no {what} has the id {quoted(reference.text())}. Export it again.")
    return entries[reference.text()]


def _attributes(annotation: JsonNode) -> JsonNode:
    attributes = annotation["attributes"]
    return attributes if isinstance(attributes.value, dict) else annotation


def _annotator(annotation: JsonNode) -> str | None:
    holders = (annotation, _attributes(annotation))
    return next((h[key].text() for h in holders for key in _ANNOTATOR_KEYS if key in h), None)


def _regions(
    annotation: JsonNode, labels: tuple[str, ...], size: Shape | None, notes: Counter[str]
) -> Iterator[Region]:
    """Told by the segmentation's form, since ``iscrowd`` does not tell it reliably."""
    segmentation = annotation["segmentation"]
    if isinstance(segmentation.value, dict):
        yield _run_lengths(segmentation, labels, size)
        return
    parts = list(segmentation)
    if parts and not isinstance(parts[0].value, list):
        parts = [segmentation]
    for part in filter(None, parts):
        coordinates = part.numbers()
        if len(coordinates) % 2:
            raise part.expected("x and y in pairs")
        if len(coordinates) >= 6:
            yield Region(
                part.place, labels, size, Outline(coordinates.reshape(-1, 2), in_pixels(size))
            )
        else:
            notes["arealess"] += 1
    if any(parts):
        return
    if annotation["bbox"] and not annotation["keypoints"]:
        notes["boxes"] += 1
        yield Region(annotation.place, labels, size, _box(annotation, size))
    else:
        notes["arealess"] += 1


def _run_lengths(segmentation: JsonNode, labels: tuple[str, ...], size: Shape | None) -> Region:
    sides = list(segmentation["size"])
    mask_size = recorded_size(*sides) if len(sides) == 2 else None
    if mask_size is None or size not in (None, mask_size):
        raise segmentation["size"].expected("the image's [height, width]")
    counts = segmentation["counts"]
    lengths = counts.value if isinstance(counts.value, str) else tuple(map(int, counts.numbers()))
    return Region(segmentation.place, labels, mask_size, partial(run_lengths.coco_mask, lengths))


def _box(annotation: JsonNode, size: Shape | None) -> Outline:
    box = annotation["bbox"].numbers()
    if len(box) != 4:
        raise annotation["bbox"].expected("[x, y, width, height]")
    x, y = box[:2] + box[2:] / 2
    degrees = _attributes(annotation)["rotation"].number(0)  # CVAT turns a box about its centre.
    return Outline(SQUARE * box[2:] + box[:2], in_pixels(size), degrees, (x, y))
