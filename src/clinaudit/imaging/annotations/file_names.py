"""Works out which of the images named in an export is a given file."""

from __future__ import annotations

import filecmp
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from clinaudit.errors import InputError, listing

_SUFFIX = re.compile(
    r"\.(?:png|jpe?g|jfif|tiff?|bmp|gif|webp|ppm|pgm|jp2|dcm|dicom|nii|nii\.gz)$", re.I
)
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(?:(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})?(?:-|__)")


def has_image_suffix(name: str) -> bool:
    """Whether a file's name ends in an image format's extension."""
    return bool(_SUFFIX.search(name))


def without_suffix(name: str) -> str:
    """A file's name without its image extension; any other dots stay."""
    return _SUFFIX.sub("", name)


def path_parts(name: object) -> tuple[str, ...]:
    """A path's folders and file name, however the system that wrote it spells them."""
    text = unicodedata.normalize("NFC", str(name)).casefold().replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", ".", "..")) or ("",)


def _as_uploaded(name: str) -> str:
    """Label Studio stores an upload with underscores for spaces, and without punctuation."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


def _shared_ending(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    pairs = zip(reversed(first), reversed(second), strict=False)
    return next((n for n, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))


class NameIndex:
    """The image names of one export. A match is by whole name, never by a part of it."""

    def __init__(self, names: Iterable[str], source: str) -> None:
        self.source = source
        parts = {name: path_parts(name) for name in names}
        # Eight digits and a dash may be a date, unless something else shows them to be a prefix.
        uploaded = any(
            (prefix := _UPLOAD_PREFIX.match(path[-1]))
            and ("upload" in path or not prefix[0][:8].isdigit())
            for path in parts.values()
        )
        self._names: dict[tuple[str, str], list[str]] = {}
        for name, path in parts.items():
            keys = [("name", path[-1]), ("stem", without_suffix(path[-1]))]
            if uploaded and (prefix := _UPLOAD_PREFIX.match(path[-1])):
                bare = _as_uploaded(path[-1][prefix.end() :])
                keys += [("uploaded name", bare), ("uploaded stem", without_suffix(bare))]
            for key in keys:
                self._names.setdefault(key, []).append(name)

    def find(self, image: Path) -> str | None:
        """The export's name for ``image``. Among namesakes, the folders decide."""
        path = path_parts(image)
        stem = without_suffix(path[-1])
        for key in (
            ("name", path[-1]),
            ("uploaded name", _as_uploaded(path[-1])),
            ("stem", stem),
            ("uploaded stem", _as_uploaded(stem)),
        ):
            names = [name for name in self._names.get(key, ()) if not _is_neighbour(name, image)]
            if names:
                return self._closest(names, path, image)
        return None

    def _closest(self, names: list[str], path: tuple[str, ...], image: Path) -> str:
        shared = [_shared_ending(path_parts(name)[:-1], path[:-1]) for name in names]
        best = [name for name, count in zip(names, shared, strict=True) if count == max(shared)]
        if len(best) > 1:
            raise InputError(
                f"{self.source}: {image} could be any of {listing(best, 4)}. Give each image a "
                "name of its own, or keep the folders that the export names."
            )
        return best[0]


def _is_neighbour(name: str, image: Path) -> bool:
    """Whether ``name`` is another file, such as left/1.jpg is to right/1.jpg."""
    folder, file = (["", *name.replace("\\", "/").split("/")])[-2:]
    if folder in ("", ".", "..") or folder.casefold() == image.parent.name.casefold():
        return False
    namesake = image.parent.parent / folder / image.name
    return file in (image.name, without_suffix(image.name)) and files_differ(namesake, image)


def files_differ(first: Path, second: Path) -> bool:
    """Whether both files exist and hold different bytes."""
    try:
        return first.is_file() and second.is_file() and not filecmp.cmp(first, second, False)
    except OSError:
        return False
