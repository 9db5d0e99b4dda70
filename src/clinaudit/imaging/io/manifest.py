"""Reads a manifest: a table of images, their labels and their masks."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clinaudit._typing import Codes
from clinaudit.cohort.groups import split_groups
from clinaudit.cohort.labels import Classes, match_labels
from clinaudit.cohort.patients import blank_cautions
from clinaudit.errors import InputError, listing, option, quoted, suggestion
from clinaudit.files import StrPath
from clinaudit.imaging.io.columns import how_to_name, standard_columns
from clinaudit.imaging.io.label_sets import split_labels
from clinaudit.imaging.io.mask_names import masks_by_suffix
from clinaudit.tables import (
    find_column,
    identifier_keys,
    label_key,
    label_text,
    match_column,
    open_table,
    to_labels,
)


@dataclass(frozen=True, slots=True)
class Case:
    """One row. Paths are absolute; ``label`` is None where the cell is blank.

    ``labels`` has each class that the cell names: two for `Mass|Effusion`. ``mask_classes`` are
    the classes of its masks that are lesion, to be passed to `load_mask`.
    """

    row: int
    image: Path
    label: str | None
    positive: bool
    masks: tuple[Path, ...] = ()
    field_of_view: Path | None = None
    patient: str | None = None
    split: str | None = None
    duplicate_of: Path | None = None
    labels: tuple[str, ...] = ()
    mask_classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Manifest:
    """The cases, and in ``table`` every column of the same rows in the same order.

    ``labels`` has every single class that a case has. ``mask_classes`` are those that the user
    chose as lesion, and ``notes`` tell how the input was understood.
    """

    name: str
    folder: Path
    cases: tuple[Case, ...]
    table: pd.DataFrame
    labels: tuple[str, ...]
    classes: Classes
    patient_column: str | None
    inputs: dict[str, str]
    mask_classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def multilabel(self) -> bool:
        """Whether any image has several labels."""
        return any(len(case.labels) > 1 for case in self.cases)

    @property
    def positive(self) -> str:
        """The diseased label."""
        return self.classes.names[1]

    @property
    def cautions(self) -> list[str]:
        """The cohort's warnings: labels that may be typos, and images without a patient."""
        blank = sum(case.patient is None for case in self.cases) if self.patient_column else 0
        shared = [case.label for case in self.cases if case.positive and len(case.labels) > 1]
        among_others = (
            f"{len(shared):,} of the images have {quoted(self.positive)} among several labels "
            f"({listing(dict.fromkeys(shared), 3)}), and count as diseased."
        )
        return [
            *self.notes,
            *([among_others] if shared else []),
            *self.classes.cautions,
            *blank_cautions(self.patient_column, blank, len(self.cases)),
        ]

    @property
    def negative(self) -> str:
        """What a prediction other than ``positive`` is called."""
        return self.classes.names[0]

    def column(self, name: str, role: str) -> pd.Series:
        """The column of this name. If there is none, the error says what it is needed for."""
        return self.table[find_column(self.table.columns, name, role=role, source=self.name)]

    def subgroups(self, specs: Sequence[str]) -> dict[str, pd.Series]:
        """Each case's group under each grouping, keyed by the column as the caller spelt it."""
        specs = [specs] if isinstance(specs, str) else specs
        table = self.table.copy(deep=False)
        for spelling in (name for spec in specs for name in (spec, spec.rpartition(":")[0])):
            if spelling and (column := match_column(self.table.columns, spelling)):
                table[spelling] = table[column]
        return split_groups(table, specs, self.name)

    def in_split(self, split: str) -> Manifest:
        """The rows whose ``split`` is this one."""
        names = to_labels(self.column("split", option("split"))).categories
        keep = [case.split == label_key(split) for case in self.cases]
        if not any(keep):
            hint = suggestion(split, names)
            raise InputError(f"{self.name}: no image is in the split {quoted(split)}. {hint}")
        return replace(self, cases=tuple(compress(self.cases, keep)), table=self.table[keep])


def read_manifest(
    source: object,
    *,
    positive: object = None,
    patient: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    root: StrPath | None = None,
    columns: Mapping[str, str] | None = None,
    mask_suffix: str | None = None,
) -> Manifest:
    """Read a file or a table in memory. No image is opened.

    ``image`` and ``label`` are required; ``mask`` (several separated by ``;``),
    ``field_of_view``, ``patient`` (or ``patient_id``), ``split`` and ``duplicate_of`` are read
    when present. Paths start from ``root``: by default the file's folder, or else the working
    directory. ``patient`` names another column of patients, and ``columns`` the table's own
    name for any other. With ``mask_suffix``, a row that lists no mask has those named after its
    image.
    """
    opened = open_table(source, sheet=sheet, encoding=encoding, as_text=True)
    name = opened.name
    table, notes = standard_columns(opened.read(), columns or {}, name)
    folder = Path(root or (opened.paths[0].parent if opened.paths else ".")).resolve()

    def cells(column: str, role: str | None = None) -> pd.Series:
        """A column, which is required if it has a role. An absent one is blank."""
        if role or match_column(table.columns, column):
            return table[find_column(table.columns, column, role=role or "", source=name)]
        return pd.Series([None] * len(table))

    try:
        images, labels = cells("image", "the image files"), cells("label", "the true classes")
    except InputError as error:
        absent = "label" if match_column(table.columns, "image") else "image"
        raise InputError(f"{error} {how_to_name(absent)}") from None
    labels = to_labels(labels)
    sets = split_labels(labels.categories, positive)
    names = tuple(to_labels(pd.Series([one for own in sets.values() for one in own])).categories)
    classes = match_labels(names, {}, positive, binary=True)
    usual = "patient" if match_column(table.columns, "patient") else "patient_id"
    patients = cells(patient, option("patient")) if patient else cells(usual)
    optional = map(cells, ("mask", "field_of_view", "split", "duplicate_of"))
    fields = (table.index, images, labels, identifier_keys(patients), *optional)

    cases = []
    for row, cell, label, person, masks, field, split, original in zip(*fields, strict=True):
        if (image := path_in(folder, cell)) is None:
            raise InputError(f"{name}, row {row}: 'image' is blank. Name a file or remove the row.")
        case = Case(
            row=row,
            image=image,
            label=label_text(label),
            positive=classes.names[1] in sets.get(label, ()),
            masks=_paths_in(folder, masks),
            field_of_view=path_in(folder, field),
            patient=person,
            split=label_key(split),
            duplicate_of=path_in(folder, original),
            labels=sets.get(label, ()),
        )
        cases.append(case)
    if mask_suffix is not None:
        named = masks_by_suffix([case.image for case in cases], mask_suffix)
        cases = [replace(c, masks=c.masks or own) for c, own in zip(cases, named, strict=True)]
    listed = Manifest(
        name, folder, tuple(cases), table, names, classes, patients.name, opened.sha256
    )
    return replace(listed, notes=tuple(notes))


def linked_groups(cases: Sequence[Case], *more: Sequence[Hashable]) -> Codes:
    """A number for each case, shared by the cases of one patient or of one photograph.

    Each of `more` has a further key, or None, for each case, and links those that share one.
    """
    nodes: dict[Hashable, int] = {}
    links = [
        (index, len(cases) + nodes.setdefault(key, len(nodes)))
        for index, case in enumerate(cases)
        for key in (case.image, case.duplicate_of, case.patient, *(keys[index] for keys in more))
        if key is not None
    ]
    size = len(cases) + len(nodes)
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(size, size))
    return connected_components(graph, directed=False)[1][: len(cases)]


def path_in(folder: Path, cell: object) -> Path | None:
    """The file that a cell names, with either kind of slash; None if the cell is blank."""
    if label_text(cell) is None:
        return None
    return Path(os.path.normpath(folder / str(cell).strip().replace("\\", "/")))


def _paths_in(folder: Path, cell: object) -> tuple[Path, ...]:
    paths = (path_in(folder, part) for part in str(cell).split(";")) if label_text(cell) else ()
    return tuple(path for path in paths if path)
