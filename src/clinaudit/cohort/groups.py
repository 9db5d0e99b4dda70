"""Subgroups: a column's values, bands of a number, or an intersection of those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.errors import InputError, option, quoted
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.language.conditions import value_source
from clinaudit.stats.grouping import distinct_rows
from clinaudit.tables import find_column, label_key, match_column, to_labels, to_numbers
from clinaudit.tables.values import label_order

MISSING = "(missing)"
CROSS = " × "
MAX_GROUPS = 200


@dataclass(frozen=True)
class _Part:
    """One column of a grouping, with the cut-offs of its bands if it has any."""

    feature: str
    cuts: tuple[float, ...] = ()

    @property
    def bands(self) -> list[str]:
        """The bands' names, upwards. A cut-off belongs to the band above it."""
        cuts = [value_source(cut) for cut in self.cuts]
        inner = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        return [f"under {cuts[0]}", *inner, f"{cuts[-1]} or more"] if cuts else []

    def split(self, columns: Columns) -> tuple[Codes, list[str]]:
        """Each row's position among the values, the last of which is ``MISSING``."""
        declared = self.feature in columns.features or self.feature not in columns.frame
        column = columns.series(self.feature) if declared else columns.frame[self.feature]
        if self.cuts:
            numbers = to_numbers(column, columns.source)
            codes = np.searchsorted(self.cuts, numbers, side="right")
            return np.where(np.isnan(numbers), len(self.cuts) + 1, codes), [*self.bands, MISSING]
        check_size(self.feature, column.nunique() // 2)  # Spellings may yet merge.
        labels = to_labels(column)
        names = [*labels.categories, MISSING]
        return labels.codes.astype(np.intp) % len(names), names


@dataclass(frozen=True)
class Grouping:
    """One way of dividing the patients, such as by sex, or by sex and age together."""

    name: str
    parts: tuple[_Part, ...]

    def split(self, columns: Columns) -> tuple[Codes, list[str]]:
        """Each row's position among the groups that occur, and their names."""
        codes, names = zip(*(part.split(columns) for part in self.parts), strict=True)
        examples, group = distinct_rows(codes, columns.n)
        check_size(self.name, len(examples))
        return group, [
            CROSS.join(name[code[row]] for code, name in zip(codes, names, strict=True))
            for row in examples
        ]

    def order(self, group: str) -> list[tuple[bool, tuple[float, str]]]:
        """Sorts bands upwards, labels as usual, and missing values last."""
        values = group.split(CROSS, len(self.parts) - 1)
        return [
            (
                value == MISSING,
                (part.bands.index(value), "")
                if value in part.bands
                else label_order(label_key(value) or ""),
            )
            for part, value in zip(self.parts, values, strict=True)
        ]


def check_size(name: str, count: int) -> None:
    """Refuse a grouping with too many groups to show."""
    if count > MAX_GROUPS:
        raise InputError(
            f"{option('groups')} {quoted(name)} gives more than the limit of {MAX_GROUPS} groups. "
            f"Cut a number into bands, as in {option('groups', 'Age:40,65')}."
        )


def parse_groups(specs: Iterable[str], names: Sequence[str], source: str) -> list[Grouping]:
    """Read ``Sex``, ``Age:30,50`` and ``Sex*Age:50``. ``names`` are the features on offer."""
    groupings: dict[tuple[_Part, ...], Grouping] = {}
    for spec in [specs] if isinstance(specs, str) else specs:
        parts = tuple(_parts(spec, names, source))
        name = CROSS.join(part.feature for part in parts)
        taken = {grouping.name for grouping in groupings.values()}
        # The same column may come twice, with other bands or with none.
        if name in taken:
            name = f"{name} (each value)" if spec in taken else spec
        groupings.setdefault(parts, Grouping(name, parts))
    return list(groupings.values())


def split_groups(frame: pd.DataFrame, specs: Iterable[str], source: str) -> dict[str, pd.Series]:
    """Each row's group under each grouping, by the grouping's name, for a table in memory.

    The categories are the groups that occur, in the order in which they are shown.
    """
    groups, columns = {}, Columns(frame, source=source)
    for grouping in parse_groups(specs, list(frame.columns), source):
        codes, names = grouping.split(columns)
        shown = sorted(set(names), key=grouping.order)
        groups[grouping.name] = pd.Series(pd.Categorical(np.array(names, object)[codes], shown))
    return groups


def _parts(spec: str, names: Sequence[str], source: str) -> Iterator[_Part]:
    for text in [spec] if match_column(names, spec) else spec.split("*"):
        feature, colon, cuts = text.strip().rpartition(":")
        if not colon or match_column(names, text.strip()):
            feature, cuts, colon = text.strip(), "", ""
        feature = find_column(names, feature.strip(), role=option("groups"), source=source)
        numbers = pd.to_numeric(cuts.split(",") if colon else [], errors="coerce")
        if not np.isfinite(numbers).all() or (np.diff(numbers) <= 0).any():
            raise InputError(
                f"{option('groups')} {quoted(spec)}: after the colon, give rising cut-offs "
                "separated by commas, as in Age:40,65."
            )
        yield _Part(feature, tuple(map(float, numbers)))
