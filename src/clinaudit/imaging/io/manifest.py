"""Reads a manifest: a table of images, their labels and their masks."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from clinaudit.errors import InputError, listing, quoted, suggestion
from clinaudit.files import StrPath, sha256
from clinaudit.tables import (
    find_column,
    label_key,
    label_text,
    match_column,
    name_key,
    open_table,
    to_labels,
)


@dataclass(frozen=True, slots=True)
class Case:
    """One row. Paths are absolute; ``label`` is None where the cell is blank."""

    row: Any
    image: Path
    label: str | None
    positive: bool
    masks: tuple[Path, ...] = ()
    field_of_view: Path | None = None
    patient: str | None = None
    split: str | None = None
    duplicate_of: Path | None = None


@dataclass(frozen=True)
class Manifest:
    """The cases, and in ``table`` every column of the same rows in the same order."""

    name: str
    folder: Path
    cases: tuple[Case, ...]
    table: pd.DataFrame
    labels: tuple[str, ...]
    positive: str
    inputs: dict[str, str]

    @property
    def negative(self) -> str:
        """What a prediction other than ``positive`` is called."""
        others = [label for label in self.labels if label != self.positive]
        return others[0] if len(others) == 1 else f"not {self.positive}"

    def column(self, name: str, role: str) -> pd.Series:
        return self.table[find_column(self.table.columns, name, role=role, source=self.name)]

    def in_split(self, split: str) -> Manifest:
        """The rows whose ``split`` is this one."""
        names = to_labels(self.column("split", "--split")).categories
        keep = [case.split == label_key(split) for case in self.cases]
        if not any(keep):
            hint = suggestion(split, names)
            raise InputError(f"{self.name}: no image is in the split {quoted(split)}. {hint}")
        return replace(self, cases=tuple(compress(self.cases, keep)), table=self.table[keep])


def read_manifest(
    source: Any,
    *,
    positive: object = None,
    patient: str | None = None,
    sheet: str | None = None,
    root: StrPath | None = None,
) -> Manifest:
    """Read a file or a table in memory. No image is opened.

    ``image`` and ``label`` are required; ``mask`` (several separated by ``;``),
    ``field_of_view``, ``patient`` (or ``patient_id``), ``split`` and ``duplicate_of`` are read
    when present. Paths start from ``root``: by default the file's folder, or else the working
    directory. ``patient`` names another column of patients.
    """
    opened = open_table(source, sheet=sheet, as_text=True)
    table, name = opened.read(), opened.name
    is_file = isinstance(source, str | os.PathLike)
    folder = Path(root or (Path(source).parent if is_file else ".")).resolve()

    def cells(column: str, role: str | None = None) -> list[Any]:
        if role:
            return list(table[find_column(table.columns, column, role=role, source=name)])
        match = match_column(table.columns, column)
        return [None] * len(table) if match is None else list(table[match])

    images = [path_in(folder, cell) for cell in cells("image", "the image files")]
    labels = to_labels(pd.Series(cells("label", "the true classes"), dtype=object))
    chosen = _positive_label(list(labels.categories), positive, name)
    masks, fields = cells("mask"), cells("field_of_view")
    usual = "patient" if match_column(table.columns, "patient") else "patient_id"
    patients = cells(patient, "--patient") if patient else cells(usual)
    splits, duplicates = cells("split"), cells("duplicate_of")

    cases = []
    for i, (row, image) in enumerate(zip(table.index, images, strict=True)):
        if image is None:
            raise InputError(f"{name}, row {row}: 'image' is blank. Name a file or remove the row.")
        label = label_text(labels[i])
        cases.append(
            Case(
                row,
                image,
                label,
                label == chosen,
                _paths_in(folder, masks[i]),
                path_in(folder, fields[i]),
                label_key(patients[i]),
                label_key(splits[i]),
                path_in(folder, duplicates[i]),
            )
        )
    inputs = {Path(source).name: sha256(source)} if is_file else {}
    return Manifest(name, folder, tuple(cases), table, tuple(labels.categories), chosen, inputs)


def linked_groups(cases: Sequence[Case]) -> NDArray[np.int32]:
    """A number for each case, shared by the cases of one patient or of one photograph."""
    nodes: dict[str | Path, int] = {}
    links = [
        (index, len(cases) + nodes.setdefault(key, len(nodes)))
        for index, case in enumerate(cases)
        for key in (case.image, case.duplicate_of, case.patient)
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


def _positive_label(labels: Sequence[str], positive: object, source: str) -> str:
    by_key = {label_key(label): label for label in labels}
    if not labels:
        raise InputError(f"{source}: the column 'label' is empty.")
    if positive is None:
        if set(by_key) <= {"0", "1"}:
            return by_key.get("1", "1")
        raise InputError(
            f"{source} has the labels {listing(labels)}. Name the diseased one with --positive."
        )
    if label_key(positive) not in by_key:
        raise InputError(
            f"{source}: no image has the label {quoted(positive)} (--positive). "
            f"{suggestion(positive, labels)}"
        )
    chosen = by_key[label_key(positive)]
    if slips := [label for label in labels if label != chosen and _bare(label) == _bare(chosen)]:
        raise InputError(
            f"{source}: the column 'label' has both {quoted(chosen)} and {listing(slips)}, which "
            "would count as not diseased. Spell them alike."
        )
    return chosen


def _bare(label: str) -> str:
    return name_key(label).rstrip(".,;")
