"""Finds the header below any title rows, and names the columns."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence

from clinaudit.errors import ClinauditWarning, InputError, listing, quoted
from clinaudit.tables import limits

SAMPLE_ROWS = 200

_NUMBER = re.compile(r"\s*[+-]?\d+(?:[.,]\d+)?\s*")


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]


def find_header(rows: Sequence[Sequence[str]], name: str) -> int:
    """The position of the header among a file's first rows. Rows skipped above it are reported.

    A title fills at most half of the table's width, or is a ``key, value`` pair set off
    by an empty row.
    """
    counts = [len(_filled(row)) for row in rows]
    width = max(counts, default=0)
    if not width:
        raise InputError(f"{name} is empty, or its first {SAMPLE_ROWS} rows are.")
    first_full = counts.index(width)

    def is_title(at: int) -> bool:
        if counts[at] == width - 1 > 0 and not rows[at][0].strip():
            return False  # The index column that pandas and R leave unnamed.
        return counts[at] <= width / 2 or (counts[at] <= 2 and 0 in counts[at:first_full])

    header = next(at for at in range(len(rows)) if not is_title(at))
    skipped = [_filled(row)[0] for row in rows[:header] if _filled(row)]
    _check_is_header(_filled(rows[header]), f"{name}, row {header + 1}", bool(skipped))
    if skipped:
        warnings.warn(
            f"{name}: row {header + 1} is taken as the header; the text above it is skipped "
            f"({listing(skipped, 3)}).",
            ClinauditWarning,
            stacklevel=2,
        )
    return header


def _check_is_header(cells: list[str], place: str, below_text: bool) -> None:
    numbers = [cell.strip() for cell in cells if _NUMBER.fullmatch(cell)]
    # Questions or features may be numbered 1, 2, 3.
    whole = [int(number) for number in numbers if number.isdecimal() and len(number) < 10]
    numbered = len(whole) == len(numbers) and whole == sorted(set(whole)) and not below_text
    if len(numbers) > len(cells) / 2 and not numbered:
        raise InputError(
            f"{place} holds values ({listing(cells, 4)}) where the header should be. "
            "Put one row that names every column above the data."
        )


def repeat_faults(cells: Sequence[str], names: Sequence[str], name: str) -> dict[str, str]:
    """For each column that shares its header's cell with another, why it cannot be used."""
    positions: dict[str, list[int]] = {}
    for position, cell in enumerate(cells):
        positions.setdefault(cell, []).append(position)
    return {
        names[position]: (
            f"{name}: columns {alike[0] + 1} and {alike[1] + 1} are both called {quoted(cell)}. "
            "Give each column a name of its own."
        )
        for cell, alike in positions.items()
        if cell and len(alike) > 1
        for position in alike
    }


def name_columns(cells: Sequence[str], name: str) -> list[str]:
    """Distinct names: a blank one is ``column 3``, and a repeat is ``Age (2)``."""
    limits.check_columns(name, len(cells))
    written = set(cells)
    positions: dict[str, int] = {}
    copies: dict[str, int] = {}
    for position, cell in enumerate(cells, 1):
        stem = label = cell or f"column {position}"
        while label in positions or (label != cell and label in written):
            copies[stem] = copies.get(stem, 1) + 1
            label = f"{stem} ({copies[stem]})"
        positions[label] = position
    return list(positions)
