"""Notices rows that are not cases: units, totals, and REDCap's repeating instruments."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from clinaudit.errors import ClinauditWarning, InputError, listing, quoted
from clinaudit.tables.values import LIMIT, MISSING_LABELS

_DIGITS = re.compile(r"[+-]?\d[\d.,]*")
_UNIT = re.compile(
    r"-{2,}|[(\[].+[)\]]|%|°[cf]|(?:[mµμunpk]?(?:g|mol|eq|i?u)|ml|mm|cells|beats|breaths)?/[a-zµμ]+[²2³3]?"
    r"|years?|yrs?|months|days|mm ?hg|kpa|bpm|kg|cm|mm"
)
_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean", "average"})
_REPEAT_COLUMNS = ("redcap_repeat_instrument", "repeat instrument")


def refuse_units_row(name: str, row: int, columns: Sequence[pa.DictionaryArray]) -> None:
    """Refuse a first row with no number, and above numbers either a unit or several words."""
    if len(columns[0]) < 2:
        return
    first, second = ([cells[at].as_py().strip() for cells in columns] for at in (0, 1))
    words = [
        cell
        for cell, below in zip(first, second, strict=True)
        if _DIGITS.fullmatch(below) and cell.casefold() not in MISSING_LABELS
    ]
    is_case = any(_DIGITS.fullmatch(cell) or LIMIT.fullmatch(cell) for cell in first)
    if not is_case and (len(words) > 2 or any(_UNIT.fullmatch(word.lower()) for word in words)):
        raise InputError(
            f"{name}, row {row} looks like units or a second header ({listing(words, 4)}), "
            "which would count as a case. Delete that row."
        )
    if set(first) - {""} == {"-"}:
        message = f"{name}, row {row} holds only dashes, and counts as a case. Is it one?"
        warnings.warn(message, ClinauditWarning, stacklevel=2)


def refuse_summary_row(name: str, row: int, columns: Sequence[pa.DictionaryArray]) -> None:
    """Refuse a last row that starts with a word such as ``Total``, which no other row has."""
    cells = next((cells for cells in columns if cells[-1].as_py().strip()), columns[0])
    label = cells[-1].as_py()
    alone = pc.index(cells.indices, cells.indices[-1]).as_py() == len(cells) - 1
    if alone and label.strip().rstrip(":").casefold() in _SUMMARIES:
        raise InputError(
            f"{name}, row {row}: {quoted(label)} starts a row of totals or averages, which would "
            "count as a case. Delete that row."
        )


def repeat_column(header: Sequence[str]) -> int | None:
    """The position of the column in which REDCap names a row's repeating instrument."""
    return next((at for at, cell in enumerate(header) if cell.casefold() in _REPEAT_COLUMNS), None)


def repeat_caution(name: str, column: str, n_rows: int) -> str:
    """The warning for a REDCap export with this many rows of repeating instruments."""
    counted = "1 row belongs" if n_rows == 1 else f"{n_rows:,} rows belong"
    return (
        f"{name}: {counted} to a repeating instrument of REDCap (see {quoted(column)}). Such a row "
        "counts as a case, and lacks the values of the record's other forms. For one row a "
        "patient, export without the repeating instruments."
    )
