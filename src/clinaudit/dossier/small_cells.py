"""The warning for results that hold counts small enough to point to patients."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

SMALL = 5


def caution(data: Mapping[str, Any]) -> str | None:
    """What to tell someone about to share these results; None if no count is small."""
    small = sum(0 < n < SMALL for n in _cells(data))
    if not small:
        return None
    return (
        f"results.json holds {small:,} {'count' if small == 1 else 'counts'} of 1 to {SMALL - 1} "
        "patients, which could point to individuals. Check your disclosure rules before it or "
        f"the report leaves your site. 'clinaudit pool' and 'clinaudit dossier' take --hide-below "
        f"{SMALL} for a report without such counts."
    )


def _cells(data: Mapping[str, Any]) -> Iterator[int]:
    for part in (*data.get("evidence", {}).values(), *data.get("sites", {}).values()):
        yield from _cells(part)
    if "rows" in (counts := data.get("counts", {})):
        groups = [rows for column in counts["groups"].values() for rows in column.values()]
        yield from (row[-1] for rows in (counts["rows"], *groups) for row in rows)
