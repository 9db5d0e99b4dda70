"""Writes a command's files, so that a folder never mixes two runs. Imports nothing heavy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from clinaudit.files import write_files

if TYPE_CHECKING:
    import pandas as pd

    from clinaudit.results import Result

# The columns by which the case lists of audit, alerts, trust and survey are known.
_CASE_LISTS = (
    {"row", "model", "truth", "protocol_rule", "change"},
    {"event_row", "encounter", "protocol_lead", "model", "highest_risk"},
    {"row", "image", "model", "excluded", "lesion_share"},
    {"file", "row", "respondent", "score", "left_out"},
)


def write_run(
    result: Result, out: Path | None, cases: tuple[Path, pd.DataFrame] | None
) -> Path | None:
    """Write the report and the case list together.

    An earlier case list may hold a reviewer's notes, so it is not deleted. It moves with its own
    report into a subfolder, which is returned.
    """
    from clinaudit.tables.export import table_content

    files: dict[Path, str | bytes] = {}
    if cases:
        files[cases[0]] = table_content(cases[1], cases[0])
    if out is None:
        write_files(files)
        return None
    report = {out / name: content for name, content in result._files().items()}
    stale = list(_earlier_case_lists(out, result, cases and cases[0]))
    earlier = next(x for n in count(1) if not (x := out / f"earlier-{n}").exists())
    moved = [*stale, *filter(Path.exists, report)] if stale else []
    write_files(files | report, keep={path: earlier / path.name for path in moved})
    return earlier if stale else None


def _earlier_case_lists(folder: Path, result: Result, current: Path | None) -> Iterator[Path]:
    if not (folder / "results.json").is_file():
        return
    for path in sorted(folder.iterdir()):
        is_current = current is not None and path.resolve() == current.resolve()
        if not is_current and path.name not in result.get("inputs", ()) and _is_case_list(path):
            yield path


def _is_case_list(path: Path) -> bool:
    import pandas as pd

    # Any other file that the user keeps in the folder is none of our business.
    with suppress(Exception):
        if path.suffix.lower() == ".csv":
            header = pd.read_csv(path, nrows=0)
        elif path.suffix.lower() == ".xlsx":
            header = pd.read_excel(path, nrows=0, engine="calamine")
        else:
            return False
        return any(columns <= set(header) for columns in _CASE_LISTS)
    return False
