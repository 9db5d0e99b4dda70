"""Settles which classes of a manifest's masks are the lesion."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from clinaudit.errors import InputError, listing, option, quoted, suggestion
from clinaudit.imaging.io.manifest import Manifest
from clinaudit.imaging.io.masks import classes_in, ignored_classes
from clinaudit.parallel import map_tasks, progress
from clinaudit.tables import name_key
from clinaudit.tables.values import label_order


def choose_mask_classes(
    manifest: Manifest, lesions: Sequence[object] = (), *, jobs: int = 1
) -> Manifest:
    """The manifest with `mask_classes` on its cases, and cautions about what is left unchosen.

    The masks are looked at together, because one alone cannot show what its values mean: 255 is
    the lesion in a mask of 0 and 255, but not in a set where other masks have 0, 1 and 255.
    """
    wanted = [lesions] if isinstance(lesions, str | int) else lesions
    files = list(dict.fromkeys(p for case in manifest.cases if case.positive for p in case.masks))
    read = progress(map_tasks(_classes_or_none, files, jobs=jobs), "Reading masks", len(files))
    held = {file: names for file, names in zip(files, read, strict=True) if names is not None}
    spellings = {name_key(name): name for names in held.values() for name in names}
    present = sorted(spellings.values(), key=label_order)
    if wanted:
        chosen = tuple(dict.fromkeys(_spelt(str(name), present, manifest) for name in wanted))
        cases = tuple(replace(case, mask_classes=chosen) for case in manifest.cases)
        return replace(manifest, cases=cases, mask_classes=chosen)

    notes, choose = list(manifest.notes), option("lesions", flag="--lesion")
    ignored = ignored_classes(present)
    # Masks of 0 and 1 beside masks of 0 and 255 are two ways of saving one class.
    ignored = ignored if any(ignored_classes(names) for names in held.values()) else set()
    kept = tuple(name for name in present if name not in ignored)
    affected = {file for file, names in held.items() if ignored.intersection(names)}
    if affected:
        notes.append(
            f"In {len(affected):,} of the masks, {listing(sorted(ignored))} is taken to mean "
            f"'ignore', and is not lesion. If it is a class, choose the classes with {choose}."
        )
    several = sum(len(set(names) - ignored) > 1 for names in held.values())
    if several or len(set(kept) - {"255", "65535"}) > 1:
        notes.append(
            f"The masks have several classes ({listing(kept)}), and all count as lesion. "
            f"If some are normal anatomy or another disease, choose with {choose}."
        )
    cases = tuple(
        replace(case, mask_classes=kept) if affected.intersection(case.masks) else case
        for case in manifest.cases
    )
    return replace(manifest, cases=cases, notes=tuple(notes))


def _classes_or_none(path: Path) -> tuple[str, ...] | None:
    """A mask that cannot be read is reported later, with its image."""
    try:
        return classes_in(path)
    except InputError:
        return None


def _spelt(name: str, present: Sequence[str], manifest: Manifest) -> str:
    for known in present:
        if name_key(known) == name_key(name):
            return known
    hint = suggestion(name, present) if present else "None of them is a label map."
    raise InputError(
        f"{manifest.name}: no mask of a diseased image has the class {quoted(name)} "
        f"({option('lesions', flag='--lesion')}). {hint}"
    )
