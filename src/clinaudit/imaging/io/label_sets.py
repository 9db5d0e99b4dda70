"""Reads cells that name several findings at once, such as `Mass|Effusion`."""

import re
from collections.abc import Iterable

from clinaudit.tables import label_key, label_text

_LIST = re.compile(r"\[(.*)\]")


def split_labels(cells: Iterable[str], positive: object) -> dict[str, tuple[str, ...]]:
    """The labels in each cell, each in the spelling that comes first.

    `|` and `;` separate labels, as do the commas of a list in brackets. Other commas may be part
    of a name, so they separate only if that sets `positive` apart somewhere. Nothing is split
    when `positive` is itself such a cell.

    >>> split_labels(["Mass|Effusion", "effusion", "Scar, old"], "Mass")
    {'Mass|Effusion': ('Mass', 'Effusion'), 'effusion': ('Effusion',), 'Scar, old': ('Scar, old',)}
    """
    cells, chosen = list(cells), label_key(positive)
    if chosen and len(_parts(chosen, "|;,")) > 1 and chosen in map(label_key, cells):
        return {cell: (cell,) for cell in cells}
    beside_comma = (part for cell in cells if "," in cell for part in _parts(cell, "|;,"))
    separators = "|;," if chosen in map(label_key, beside_comma) else "|;"
    spellings: dict[str | None, str] = {}
    sets = {}
    for cell in cells:
        parts = _parts(cell, separators) or [cell]
        sets[cell] = tuple(dict.fromkeys(spellings.setdefault(label_key(p), p) for p in parts))
    return sets


def _parts(cell: str, separators: str) -> list[str]:
    if listed := _LIST.fullmatch(cell):
        parts = [part.strip(" '\"") for part in listed[1].split(",")]
    else:
        parts = re.split(f"[{separators}]", cell)
    texts = [text for text in map(label_text, parts) if text]
    # A stray separator is a typo, which is reported as one.
    return texts if listed or len(texts) > 1 else [cell]
