"""Which sites' subgroups can be added together, and the order in which to show them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from clinaudit.adherence.streaming.counts import Counts
from clinaudit.cohort.groups import CROSS, MISSING
from clinaudit.results.audit_decisions import CountTable
from clinaudit.tables import label_key
from clinaudit.tables.values import label_order

_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
_BAND = re.compile(rf"(?:{_NUMBER} to )?under {_NUMBER}|{_NUMBER} or more")


def shared(sites: Sequence[CountTable]) -> list[str]:
    """The groupings that every site has, and cuts at the same places."""
    stored = [counts["groups"] for counts in sites]
    return [
        name
        for name in stored[0]
        if all(name in groups for groups in stored)
        and _disjoint([value for groups in stored for value in groups[name]])
    ]


def ordered(counts: Counts) -> Counts:
    """Bands upwards and missing values last, even if the first site lacks some."""

    def sort_key(value: str) -> list[tuple[bool, tuple[float, object]]]:
        parts = value.split(CROSS)
        return [(x == MISSING, (b[0], "") if (b := _band(x)) else _label_order(x)) for x in parts]

    groups = {
        name: table.sort_values("group", key=lambda column: column.map(sort_key), kind="stable")
        for name, table in counts.groups.items()
    }
    return Counts(counts.table, groups)


def _label_order(value: str) -> tuple[float, str]:
    return label_order(label_key(value) or "")


def _disjoint(values: list[str]) -> bool:
    """Whether no patient could belong to two of these groups."""
    for parts in zip_longest(*(value.split(CROSS) for value in values), fillvalue=MISSING):
        known = set(parts) - {MISSING}
        bands = sorted(filter(None, map(_band, known)))
        numbers = any(math.isfinite(_label_order(value)[0]) for value in known)
        if (bands and numbers) or any(one[1] > other[0] for one, other in pairwise(bands)):
            return False
    return True


def _band(value: str) -> tuple[float, float] | None:
    if match := _BAND.fullmatch(value):
        return float(match[1] or match[3] or "-inf"), float(match[2] or "inf")
    return None
