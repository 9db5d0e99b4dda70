"""Finds each image's masks by the ending of their names."""

import re
from collections.abc import Sequence
from pathlib import Path

from clinaudit.errors import InputError, option, quoted
from clinaudit.files import naming

_EXTENSION = r"\.(?:png|jpe?g|tiff?|bmp|gif|webp|ppm|pgm|jp2|dcm|dicom|nii|nii\.gz|npy)"


def masks_by_suffix(images: Sequence[Path], suffix: str) -> list[tuple[Path, ...]]:
    """For `86.jpg` and `_mask`: `86_mask.png`, `86_mask_2.png` and the like, in any letter case.

    They lie beside the image, or in a folder `masks` inside or beside the image's own. A suffix
    that has an extension finds only files with that one.
    """
    ending, extension = _split(suffix)
    numbered = r"(?:[-_ ]\d+)?" if ending else ""
    pattern = re.compile(
        f"(.+?){re.escape(ending)}{numbered}{re.escape(extension) or _EXTENSION}", re.IGNORECASE
    )
    found: dict[Path, dict[str, list[Path]]] = {}
    for home in dict.fromkeys(image.parent for image in images):
        by_name = found[home] = {}
        folders = dict.fromkeys((home, home / "masks", home.parent / "masks"))
        for folder in filter(Path.is_dir, folders):
            with naming(folder):
                for file in sorted(folder.iterdir()):
                    if match := pattern.fullmatch(file.name):
                        by_name.setdefault(match[1].casefold(), []).append(file)
    listed, owners = set(images), dict[Path, Path]()
    masks = []
    for image in images:
        named = found[image.parent].get(_split(image.name)[0].casefold(), ())
        masks.append(tuple(file for file in named if file not in listed))
        for file in masks[-1]:
            if owners.setdefault(file, image) != image:
                raise InputError(
                    f"{file} could be the mask of {owners[file]} or of {image}. "
                    "List the masks in a column 'mask'."
                )
    if not owners:
        example = _split(images[0].name)[0] + ending + (extension or ".png")
        raise InputError(
            f"{option('mask_suffix')} finds no mask such as {quoted(example)}, beside the images "
            "or in a folder 'masks'. Check the suffix."
        )
    return masks


def _split(name: str) -> tuple[str, str]:
    match = re.search(f"{_EXTENSION}$", name, re.IGNORECASE)
    return (name[: match.start()], match[0]) if match else (name, "")
