"""Reads the data files of SPSS, Stata and SAS."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from clinaudit.errors import InputError, option
from clinaudit.tables import limits
from clinaudit.tables.cells import Block, TypeInference
from clinaudit.tables.codebook import Codebook
from clinaudit.tables.delimited import check_encoding
from clinaudit.tables.markers import Markers
from clinaudit.tables.table import Table
from clinaudit.tables.values import label_text


class Format(NamedTuple):
    """A program's file format: how its files begin, and pyreadstat's function for them."""

    program: str
    signature: bytes
    reader: str


_SAS = Format("SAS", rb"\x00{12}\xc2\xea\x81\x60", "read_sas7bdat")
_FORMATS = (
    Format("SPSS", rb"\$FL[23]", "read_sav"),
    # Before Stata 13: a version number, the byte order and a 1.
    Format("Stata", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "read_dta"),
    _SAS,
    Format("SAS", rb"HEADER RECORD\*{7}LIB", "read_xport"),
)


def statistical_format(head: bytes) -> Format | None:
    """The format of a file that starts with these bytes, if it is one of these."""
    return next((form for form in _FORMATS if re.match(form.signature, head)), None)


def open_statistical(
    path: Path, name: str, form: Format, *, as_text: bool, encoding: str | None, markers: Markers
) -> Table:
    """The file's codes, with its value labels in the codebook and its missing codes blank."""
    import pyreadstat

    check_encoding(encoding)
    read = getattr(pyreadstat, form.reader)
    with _readable(name, form):
        _, about = read(path, metadataonly=True, encoding=encoding)
        limits.check_columns(name, about.number_columns)
        cells, remedy = (about.number_rows or 0) * about.number_columns, "Save it as CSV."
        limits.check(name, cells, limits.MAX_CELLS_IN_MEMORY, "cells held in memory", remedy)
        frame, about = read(path, encoding=encoding)
    label_sets, catalogs = about.value_labels, _catalogs(path) if form is _SAS else []
    for catalog in catalogs:
        with _readable(str(catalog), form):
            label_sets = pyreadstat.read_sas7bcat(catalog, encoding=encoding)[1].value_labels
    value_labels = {
        column: _labels(label_sets[label_set])
        for column, label_set in about.variable_to_label.items()
        if label_set in label_sets
    }
    # As text, the cells get their types and missing markers as those of any other file do.
    single = {column for column, kind in about.readstat_variable_types.items() if kind == "float"}
    columns = []
    for column in frame:
        text = _text(frame[column], single=column in single)
        unknown = markers.codes(value_labels.get(column, {}))
        columns.append(unknown.blanked(text).dictionary_encode())
    block = Block(np.arange(len(frame)) + 1, columns)
    inference = TypeInference(name, list(frame), separator=None, as_text=as_text, markers=markers)
    inference.see(block)
    return inference.in_memory(block, (path, *catalogs), Codebook(value_labels))


@contextmanager
def _readable(name: str, form: Format) -> Iterator[None]:
    from pyreadstat import PyreadstatError, ReadstatError

    try:
        yield
    except InputError:
        raise
    except (PyreadstatError, ReadstatError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} cannot be read as a file of {form.program} ({error}). Export it again or, if "
            f"its text is at fault, give its encoding, as in {option('encoding', 'cp1252')}."
        ) from error


def _catalogs(path: Path) -> list[Path]:
    """SAS keeps value labels apart: in a catalog of the file's name, or the library's `formats`."""
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return [catalog for catalog in beside if catalog.is_file()][:1]


def _labels(label_set: Mapping[object, str]) -> dict[str, str]:
    return {text: label for code, label in label_set.items() if (text := label_text(code))}


def _text(column: pd.Series, *, single: bool) -> pa.Array:
    """Cells as the program shows them in full. ``single`` precision holds 29.9 as 29.8999996."""
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind not in "iuf":
        return pa.array(column.astype(object).where(column.notna(), "").map(str), pa.string())
    numbers, known = pa.array(column), column.dropna()
    if (known % 1 == 0).all() and (known.abs() < 2**63).all():
        numbers = numbers.cast(pa.int64())
    elif single:
        numbers = numbers.cast(pa.float32())
    return numbers.cast(pa.string()).fill_null("")
