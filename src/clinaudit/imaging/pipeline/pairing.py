"""Builds a manifest from folders of images and masks."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import pandas as pd

from clinaudit.errors import InputError, listing, option
from clinaudit.files import StrPath, naming
from clinaudit.imaging.annotations.file_names import (
    NameIndex,
    has_image_suffix,
    path_parts,
    without_suffix,
)
from clinaudit.imaging.io.columns import standard_columns
from clinaudit.imaging.io.maps import is_array_file
from clinaudit.imaging.io.masks import load_mask
from clinaudit.imaging.io.scans import is_dicom
from clinaudit.tables import find_column, match_column, read_table, write_table

_MASK_WORDS = frozenset({"mask", "masks", "seg", "segmentation", "gt", "label", "roi"})
_IMAGE_WORDS = frozenset({"image", "img"})
_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})
_PATH_COLUMNS = ("mask", "field_of_view", "attribution", "duplicate_of")

Words = tuple[str, ...]


@dataclass(frozen=True)
class Pairing:
    """A manifest built from folders, and what did not fit into it.

    ``table`` has ``image``, ``label`` and ``mask`` (several separated by ``;``), with absolute
    paths. ``labelling`` says where the labels came from. ``unpaired`` lists files by the reason
    that they have no partner. ``endings`` counts what followed the image's name in masks' names.
    """

    table: pd.DataFrame
    labelling: str
    unpaired: dict[str, list[str]]
    endings: dict[str, int]

    def save(self, path: StrPath) -> None:
        """Write a .csv or .xlsx manifest whose paths are relative to itself."""
        folder = Path(path).absolute().parent.resolve()

        def relative(cell: str) -> str:
            names = (Path(os.path.relpath(name, folder)).as_posix() for name in cell.split(";"))
            # A name that a spreadsheet would run as a formula must not gain an apostrophe.
            return ";".join(re.sub(r"^(?=[\s=+\-@'])", "./", name) for name in names)

        paths = {c: self.table[c].map(relative, na_action="ignore") for c in ("image", "mask")}
        write_table(self.table.assign(**paths), path)

    def summary(self) -> str:
        """The counts, the source of the labels, and every file that has no partner."""
        counts = self.table["label"].value_counts().sort_index()
        lines = [
            f"Images: {len(self.table):,}. With a mask: {self.table['mask'].count():,}.",
            f"Labels {self.labelling}: {', '.join(f'{k} {n:,}' for k, n in counts.items())}.",
        ]
        if len(self.endings) > 1:
            kinds = ", ".join(f"{k or 'none'} {n:,}" for k, n in sorted(self.endings.items()))
            lines.append(f"An image's masks are united, whatever their endings: {kinds}.")
        for reason, names in self.unpaired.items():
            lines += [f"{reason} ({len(names):,}):", *(f"  {name}" for name in names)]
        return "\n".join(lines)


def build_manifest(
    images: StrPath,
    masks: StrPath | None = None,
    *,
    labels: object = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Pairing:
    """Pair the images in one folder with the masks in another, subfolders included.

    A mask belongs to the image whose whole name it has, alone or followed by a separator and an
    ending: `86.png` and `86-a.png` belong to `86.jpg`, and never to `8.jpg`.

    Parameters
    ----------
    images : path
        The folder of images.
    masks : path, optional
        The folder of masks. Without it, a folder that holds `images` and `masks` is understood;
        otherwise the masks are the files with a word such as `mask` or `seg` in their names.
    labels : "folders", "masks", path or table, optional
        Where labels come from: each image's subfolder; the masks (`diseased` where one marks
        something, else `healthy`); or a table with `image` and `label`, whose other columns are
        kept. By default it is folders where there are several, and otherwise masks.
    sheet : str, optional
        The sheet, if `labels` is a workbook.
    encoding : str, optional
        The encoding of `labels`, such as `cp1252`, if it is not UTF-8.

    Returns
    -------
    Pairing
        The manifest as `table`, with `save(path)`, and a `summary()` of what has no partner.
    """
    image_root, mask_root = _roots(Path(images), None if masks is None else Path(masks))
    unpaired: dict[str, list[str]] = {}
    image_files, mask_files = _find_files(image_root, mask_root, unpaired)
    matcher = _MaskMatcher(image_files)
    paired: dict[Path, list[Path]] = {image: [] for image in image_files}
    endings: Counter[str] = Counter()
    for mask in mask_files:
        candidates, ending = matcher.images_of(mask)
        if len(candidates) == 1:
            paired[candidates[0]].append(mask_root / mask)
            endings[ending] += 1
        else:
            reason = "Masks that fit several images" if candidates else "Masks without an image"
            unpaired.setdefault(reason, []).append(mask.as_posix())
    if mask_files and not endings:
        raise InputError(
            f"No mask in {mask_root} ({listing(mask_files, 3)}) belongs to exactly one image in "
            f"{image_root} ({listing(image_files, 3)}). Name each mask after its image."
        )
    if mask_files:
        unpaired["Images without a mask"] = [i.as_posix() for i in image_files if not paired[i]]
    read = partial(read_table, sheet=sheet, encoding=encoding, as_text=True)
    table, labelling = _labelled(paired, image_root, labels, read, unpaired)
    table.insert(0, "image", [str(image_root / image) for image in image_files])
    table.insert(2, "mask", [";".join(map(str, own)) or None for own in paired.values()])
    return Pairing(table, labelling, {k: v for k, v in unpaired.items() if v}, dict(endings))


def _roots(images: Path, masks: Path | None) -> tuple[Path, Path]:
    for folder in filter(None, (images, masks)):
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder.")
    with naming(images):
        inside = {path.name.casefold(): path for path in images.iterdir() if path.is_dir()}
    if masks is None and "masks" in inside:
        images, masks = inside.get("images", images), inside["masks"]
    return images.resolve(), (masks or images).resolve()


def _words(path: Path) -> Words:
    stem = without_suffix(path_parts(path.name)[-1]).removesuffix(".npy")
    return tuple(word for word in re.split(r"[-_. ]+", stem) if word)


def _natural_order(path: Path) -> list[tuple[int, str]]:
    pieces = re.findall(r"(\d*)(\D*)", path.as_posix())
    return [(int(digits or -1), text + digits) for digits, text in pieces]


def _files(root: Path) -> Iterable[Path]:
    with naming(root):
        paths = [path.relative_to(root) for path in root.rglob("*") if path.is_file()]
    visible = (path for path in paths if not any(part.startswith(".") for part in path.parts))
    return sorted(visible, key=_natural_order)


def _find_files(
    image_root: Path, mask_root: Path, unpaired: dict[str, list[str]]
) -> tuple[list[Path], list[Path]]:
    """Images and masks, relative to their folders. One folder may be, or be inside, the other."""
    images: list[Path] = []
    masks: list[Path] = []
    for root in dict.fromkeys((image_root, mask_root)):
        other = mask_root if root == image_root else image_root
        for name in _files(root):
            path = root / name
            if other != root and other.is_relative_to(root) and path.is_relative_to(other):
                continue
            words = {*_words(name), *path_parts(name.parent)}
            is_mask = root == mask_root and (other != root or bool(words & _MASK_WORDS))
            if ";" in str(path):
                raise InputError(f"{path} has ';' in it, which separates a manifest's masks.")
            if has_image_suffix(name.name) or (is_mask and is_array_file(path)) or is_dicom(path):
                (masks if is_mask else images).append(name)
            elif name.suffix.lower() not in (".csv", ".xlsx", ".json"):
                unpaired.setdefault("Files that are not images", []).append(name.as_posix())
    if not images:
        raise InputError(f"{image_root} holds no PNG, JPEG, TIFF, DICOM or NIfTI image.")
    return images, masks


def _distinctive(words: Words) -> Words:
    return tuple(word for word in words if word not in _IMAGE_WORDS) or words


def _pattern(words: Words) -> Words:
    return tuple(re.sub(r"\d+", "0", word) for word in words)


class _MaskMatcher:
    """Finds a mask's image by whole words of their names."""

    def __init__(self, images: list[Path]) -> None:
        self.images: dict[Words, list[Path]] = {}
        for image in images:
            self.images.setdefault(_distinctive(_words(image)), []).append(image)
        self.patterns = {_pattern(words) for words in self.images}
        self.folders = {folder for image in images for folder in path_parts(image)[:-1]}

    def images_of(self, mask: Path) -> tuple[list[Path], str]:
        """The images that fit best, and the words of the mask's name that follow theirs."""
        words = _distinctive(_words(mask))
        folders = self.folders.intersection(path_parts(mask)[:-1])
        images, ending = self._longest(words, folders)
        if not images and _MASK_WORDS.intersection(words[:1]):
            return self._longest(words[1:], folders)
        return images, ending

    def _longest(self, words: Words, folders: set[str]) -> tuple[list[Path], str]:
        for length in range(len(words), 0, -1):
            namesakes = self.images.get(words[:length], ())
            fitting = [image for image in namesakes if folders <= set(path_parts(image)[:-1])]
            if fitting:
                return fitting, "-".join(words[length:])
            # Where images have names like 86-2, such a mask has lost its image: it is not 86's.
            if _pattern(words[:length]) in self.patterns:
                break
        return [], ""


def _labelled(
    paired: dict[Path, list[Path]],
    root: Path,
    labels: object,
    read: Callable[[object], pd.DataFrame],
    unpaired: dict[str, list[str]],
) -> tuple[pd.DataFrame, str]:
    """A row for each image, beginning with ``label``, and where the labels came from."""
    if labels is not None and not (isinstance(labels, str) and labels in ("folders", "masks")):
        table = _from_table(list(paired), root, labels, read, unpaired)
        labelling = "from the table"
    else:
        classes, splits = zip(*map(_class_and_split, paired), strict=True)
        if labels == "folders" or (labels is None and len(set(classes) - {None}) > 1):
            table, labelling = pd.DataFrame({"label": classes}), "from the subfolders"
        elif any(paired.values()):
            marked = (any(load_mask(mask).any() for mask in own) for own in paired.values())
            table = pd.DataFrame({"label": ["diseased" if m else "healthy" for m in marked]})
            labelling = "from the masks, so an image that nobody outlined counts as healthy"
        else:
            raise InputError(
                f"Nothing in {root} tells the labels. Give a folder of masks, sort the images "
                f"into a subfolder for each class, or give a table with {option('labels')}."
            )
        if any(splits):
            table["split"] = splits
    blank = table["label"].isna()
    if blank.all():
        raise InputError(f"No image in {root} ({listing(paired, 3)}) gets a label {labelling}.")
    unpaired["Images without a label"] = [image.as_posix() for image in compress(paired, blank)]
    return table, labelling


def _class_and_split(image: Path) -> tuple[str | None, str | None]:
    folders = [part for part in image.parts[:-1] if part.casefold() != "images"]
    classes = (folder for folder in folders if folder.casefold() not in _SPLITS)
    splits = (folder for folder in folders if folder.casefold() in _SPLITS)
    return next(classes, None), next(splits, None)


def _from_table(
    images: list[Path],
    root: Path,
    source: object,
    read: Callable[[object], pd.DataFrame],
    unpaired: dict[str, list[str]],
) -> pd.DataFrame:
    table = read(source)
    name = str(source) if isinstance(source, str | os.PathLike) else "The table of labels"
    table, _ = standard_columns(table, {}, name)
    key = find_column(table.columns, "image", role="the images' names", source=name)
    label = find_column(table.columns, "label", role="their classes", source=name)
    table = table.dropna(subset=key).drop_duplicates()
    names = table[key].str.strip()
    if names.duplicated().any():
        repeated = listing(names[names.duplicated()].unique(), 5)
        raise InputError(f"{name} has rows that disagree for {repeated}. Keep one row an image.")
    index = NameIndex(names, name)
    entries = [index.find(root / image) for image in images]
    for entry, count in Counter(filter(None, entries)).items():
        if count > 1:
            namesakes = listing((i for i, f in zip(images, entries, strict=True) if f == entry), 4)
            raise InputError(f"{name}: {entry!r} could be any of {namesakes}. Give its whole path.")
    unpaired["Rows of the table without an image"] = list(names[~names.isin(entries)])
    # Its own paths would no longer start from the right folder.
    paths = [match_column(table.columns, column) for column in _PATH_COLUMNS]
    others = [column for column in table if column not in (key, label, *paths)]
    rows = table.set_axis(names)[[label, *others]].rename(columns={label: "label"})
    return rows.reindex(entries).reset_index(drop=True)
