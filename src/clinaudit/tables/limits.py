"""The largest tables that are read. Anything past a limit is refused before it fills memory."""

from __future__ import annotations

from clinaudit.errors import InputError

MAX_ROWS = 1_000_000_000
MAX_COLUMNS = 10_000
MAX_CELL_CHARACTERS = 100_000
MAX_ROW_BYTES = 16_000_000
MAX_CELLS_IN_MEMORY = 500_000_000
MAX_GZIP_RATIO = 300
MAX_WORKBOOK_BYTES = 300_000_000
MAX_SHEET_CELLS = 10_000_000


def check(name: str, count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse the table called ``name`` if its ``count`` of ``what`` is over ``limit``."""
    if count > limit:
        raise InputError(f"{name} is over the limit of {limit:,} {what}. {remedy}")


def check_columns(name: str, count: int) -> None:
    """Refuse a table with too many columns."""
    check(name, count, MAX_COLUMNS, "columns", "Export only the columns that you need.")


def check_cell(name: str, length: int) -> None:
    """Refuse an overlong cell."""
    remedy = "Leave out long free text, or close the quotation mark that was left open."
    check(name, length, MAX_CELL_CHARACTERS, "characters in a cell", remedy)
