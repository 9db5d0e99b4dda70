"""Reads a file or a folder of annotations, whichever tool wrote them."""

from __future__ import annotations

import hashlib
import posixpath
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from clinaudit import files
from clinaudit.errors import ClinauditWarning, InputError, listing, option, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.imaging.annotations.box_tables import read_box_table
from clinaudit.imaging.annotations.coco import read_coco
from clinaudit.imaging.annotations.collection import Annotations, RegionsByAnnotator
from clinaudit.imaging.annotations.file_names import files_differ, path_parts
from clinaudit.imaging.annotations.json_nodes import JsonNode
from clinaudit.imaging.annotations.label_studio import read_tasks
from clinaudit.imaging.annotations.labelme import read_labelme
from clinaudit.imaging.annotations.pascal_voc import read_voc
from clinaudit.imaging.annotations.regions import UNLABELLED, Drawing, Region
from clinaudit.imaging.annotations.yolo import YoloReader
from clinaudit.imaging.io.scans import is_dicom
from clinaudit.tables import name_key

MAX_FILES = 200_000
SOLE_ANNOTATOR = "1"

_NOTES = {
    "arealess": "points and lines have no area, and are left out",
    "boxes": "annotations without an outline are taken as their bounding boxes",
    "foreign": "JSON files that hold no annotations are left out",
    "unread": "files that hold no boxes are left out",
    "renamed": "XML files that name another image inside are matched by their own names",
}
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet")
# Such subfolders hold different images, even where their names are alike.
_SPLITS = ("train", "val", "valid", "validation", "test")


@dataclass(frozen=True)
class _ExportFile:
    """One file's drawings. ``local`` tells that its image paths start from the file's folder."""

    path: Path
    drawings: list[Drawing]
    local: bool = False


def read_annotations(
    path: StrPath,
    *,
    labels: Iterable[str] | None = None,
    brush_opacity: float = 0.5,
    encoding: str | None = None,
) -> Annotations:
    """Read the lesions that were outlined or boxed in an annotation tool.

    Points and lines have no area, and are left out with a warning.

    Parameters
    ----------
    path : path
        A file, or a folder of them: JSON from Label Studio, COCO or LabelMe; Pascal VOC's XML;
        YOLO's text; or a table of boxes like those of NIH, RSNA and VinDr. Where a folder's
        subfolders, COCO files or tables cover the same images, each is an annotator.
    labels : list of str, optional
        Keep only these lesion labels, in any letter case.
    brush_opacity : float
        A Label Studio brush counts where it has more than this share of its full opacity. With 0,
        every pixel that it touched counts.
    encoding : str, optional
        The encoding of a table of boxes, such as `cp1252`, if it is not UTF-8.

    Returns
    -------
    Annotations
        Its `for_image(path).mask(shape)` gives one image's lesion.

    Raises
    ------
    InputError
        If a file is malformed, or one of `labels` does not occur.
    """
    if not 0 <= brush_opacity < 1:
        raise InputError(
            f"{option('brush_opacity')} must be at least 0 and under 1; got {brush_opacity}."
        )
    root = Path(path)
    exports, notes = _read_exports(root, brush_opacity, encoding)
    drawings = [drawing for export in exports for drawing in export.drawings]
    if not any(drawing.regions for drawing in drawings):
        raise InputError(
            f"{root} has no outlined region. Drafts, predictions, points and lines do not count."
        )
    _choose_labels(drawings, labels, root)
    for note, count in (+notes).items():
        warnings.warn(f"{root}: {_NOTES[note]} ({count:,}).", ClinauditWarning, stacklevel=2)
    hashes = [files.sha256(export.path) for export in exports]
    digest = hashlib.sha256("".join(hashes).encode()).hexdigest() if root.is_dir() else hashes[0]
    return Annotations(str(root), _by_image(exports, root), {root.resolve().name: digest})


def _read_exports(
    root: Path, opacity: float, encoding: str | None
) -> tuple[list[_ExportFile], Counter[str]]:
    """The files of the first format that `root` has, so that no second copy is read as well."""
    readers: dict[tuple[str, ...], Callable[[Path, Counter[str]], _ExportFile | None]] = {
        (".json",): partial(_read_json, opacity=opacity),
        (".xml",): partial(_read_boxes, read_voc, local=True),
        (".txt",): partial(_read_boxes, YoloReader(root).read, local=True),
        _TABLES: partial(_read_boxes, partial(read_box_table, encoding=encoding), local=False),
    }
    if not root.is_dir():
        if is_dicom(root):
            raise InputError(f"{root} is DICOM. Name a SEG or RTSTRUCT file in the column 'mask'.")
        own = next((ends for ends in readers if root.suffix.lower() in ends), (".json",))
        readers = {own: readers[own]}
    for suffixes, read in readers.items():
        notes: Counter[str] = Counter()
        paths = _files_in(root, suffixes) if root.is_dir() else [root]
        if exports := [export for file in paths if (export := read(file, notes))]:
            return exports, notes
    raise InputError(
        f"{root} holds no Label Studio, COCO or LabelMe annotations, and no Pascal VOC, YOLO or "
        "table of boxes. From Label Studio, export as JSON, not JSON-MIN. A table needs the "
        "column image, with x, y, width and height, or with x_min, y_min, x_max and y_max."
    )


def _read_boxes(
    read: Callable[[Path, Counter[str]], list[Drawing] | None],
    path: Path,
    notes: Counter[str],
    *,
    local: bool,
) -> _ExportFile | None:
    drawings = read(path, notes)
    notes["unread"] += drawings is None and path.name.casefold() != "classes.txt"
    return None if drawings is None else _ExportFile(path, drawings, local)


def _files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    with files.naming(folder):
        files_found = (p for p in folder.rglob("*") if p.suffix.lower() in suffixes and p.is_file())
        paths = sorted(islice(files_found, MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise InputError(f"{folder} is over the limit of {MAX_FILES:,} files. Split it.")
    return [p for p in paths if not any(x.startswith(".") for x in p.relative_to(folder).parts)]


def _read_json(path: Path, notes: Counter[str], opacity: float) -> _ExportFile | None:
    root = JsonNode.read(path)
    if "shapes" in root:
        return _ExportFile(path, list(read_labelme(root, notes)), local=True)
    if "images" in root and "annotations" in root:
        return _ExportFile(path, list(read_coco(root, notes)))
    tasks = root if isinstance(root.value, list) else [root]
    if any("annotations" in task or "completions" in task for task in tasks):
        return _ExportFile(path, list(read_tasks(root, notes, opacity)))
    notes["foreign"] += 1
    return None


def _choose_labels(drawings: list[Drawing], wanted: Iterable[str] | None, root: Path) -> None:
    """Give each label one spelling, and drop the regions that have none of those wanted."""

    def tidied(region: Region) -> list[str]:
        return [" ".join(text.split()) for text in region.labels if text.strip()] or [UNLABELLED]

    regions = (region for drawing in drawings for region in drawing.regions if not region.erases)
    spellings: dict[str, str] = {}
    for text, _ in Counter(text for region in regions for text in tidied(region)).most_common():
        spellings.setdefault(name_key(text), text)
    chosen = [wanted] if isinstance(wanted, str) else list(wanted or spellings.values())
    for label in chosen:
        if name_key(label) not in spellings:
            hint = suggestion(label, sorted(spellings.values()))
            raise InputError(f"{root} has no lesion labelled {quoted(label)}. {hint}")
    kept = {name_key(label): spellings[name_key(label)] for label in chosen}
    for drawing in drawings:
        relabelled = (
            replace(
                region, labels=tuple(kept[k] for k in map(name_key, tidied(region)) if k in kept)
            )
            for region in drawing.regions
        )
        drawing.regions = [region for region in relabelled if region.labels or region.erases]


def _owner(export: _ExportFile, root: Path) -> str:
    """The subfolder or file, directly inside ``root``, that an export belongs to."""
    parts = export.path.relative_to(root).parts
    if len(parts) > 1 and not (export.local and parts[0].casefold() in _SPLITS):
        return parts[0]
    return SOLE_ANNOTATOR if export.local or not parts else export.path.stem


def _has_several_annotators(exports: list[_ExportFile], root: Path) -> bool:
    """Whether owners cover the same images, rather than holding namesakes such as 1.jpg."""
    first: dict[str, tuple[str, Path]] = {}
    overlap = False
    for export in exports:
        owner = _owner(export, root)
        for drawing in export.drawings:
            image = export.path.parent / drawing.image.replace("\\", "/")
            other, namesake = first.setdefault(path_parts(drawing.image)[-1], (owner, image))
            overlap |= (
                other != owner and drawing.annotator is None and not files_differ(image, namesake)
            )
    return overlap


def _by_image(exports: list[_ExportFile], root: Path) -> list[dict[str, RegionsByAnnotator]]:
    """Regions by image and annotator; apart for each owner, since each may name images its way."""
    several = _has_several_annotators(exports, root)
    owners: dict[str, dict[str, RegionsByAnnotator]] = {}
    for export in exports:
        owner = _owner(export, root) if several else SOLE_ANNOTATOR
        images = owners.setdefault(owner, {})
        for drawing in export.drawings:
            name = drawing.image.replace("\\", "/")
            if export.local:
                name = posixpath.normpath(export.path.absolute().parent / name)
            drawn = images.setdefault(name, {}).setdefault(drawing.annotator or owner, [])
            drawn.extend(drawing.regions)
    if several:
        message = f"{root}: {listing(owners)} cover the same images, so each is an annotator."
        warnings.warn(message, ClinauditWarning, stacklevel=3)
    return list(owners.values())
