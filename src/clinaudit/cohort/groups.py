"""Subgroups: a column's values, bands of a number, or an intersection of those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.cohort.patients import identifier_hashes
from clinaudit.errors import InputError, option, quoted
from clinaudit.rules.evaluation.columns import Columns
from clinaudit.rules.evaluation.disclosure import MIN_PATIENTS, RARE, is_short_code
from clinaudit.rules.language.conditions import value_source
from clinaudit.rules.language.scores import Cuts
from clinaudit.stats.grouping import distinct_rows
from clinaudit.tables import find_column, label_key, match_column, with_value_labels
from clinaudit.tables.values import label_order

MISSING = "(missing)"
CROSS = " × "
MAX_GROUPS = 200

# In a table of fewer rows every group is small, so a few small ones keep their names.
_MIN_ROWS, _FEW_GROUPS = 50, 10


@dataclass(frozen=True)
class _Part:
    """One column of a grouping, with the cut-offs of its bands if it has any.

    ``rare`` holds the `label_key` of each value that is counted under `RARE`.
    """

    feature: str
    cuts: tuple[float, ...] = ()
    rare: frozenset[str | None] = frozenset()

    @property
    def bands(self) -> list[str]:
        """The bands' names, upwards. A cut-off belongs to the band above it."""
        cuts = [value_source(cut) for cut in self.cuts]
        inner = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        return [f"under {cuts[0]}", *inner, f"{cuts[-1]} or more"] if cuts else []

    def split(self, columns: Columns) -> tuple[Codes, list[str]]:
        """Each row's position among the values, the last of which is ``MISSING``."""
        if self.cuts:
            numbers = columns
            if columns.is_categorical(self.feature):
                text = columns.series(self.feature).to_frame()
                numbers = Columns(text, categorical={self.feature: False}, source=columns.source)
            codes = numbers.band(Cuts(self.feature, self.cuts))
            return codes % (len(self.cuts) + 2), [*self.bands, MISSING]
        declared = self.feature in columns.features or self.feature not in columns.frame
        column = columns.series(self.feature) if declared else columns.frame[self.feature]
        check_size(self.feature, column.nunique() // 2)  # Spellings may yet merge.
        labels = with_value_labels(column)
        shown = [RARE if label_key(x) in self.rare else x for x in labels.categories]
        codes, names = pd.factorize(np.array([*shown, MISSING], object))
        return codes[labels.codes], list(names)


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

    def order(self, group: str) -> list[tuple[bool, bool, tuple[float, str]]]:
        """Sorts bands upwards, labels as usual, then rare and missing values."""
        values = group.split(CROSS, len(self.parts) - 1)
        return [
            (
                value == MISSING,
                value == RARE,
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


def pool_rare_values(
    groupings: Sequence[Grouping], views: Iterable[Columns], patient: str | None = None
) -> list[Grouping]:
    """The groupings with the values that few patients share under one name, which is `RARE`.

    ``views`` are the table's partitions, and ``patient`` is its column of identifiers.
    """
    holders: dict[_Part, dict[str | None, set[int]]] = {
        part: {} for grouping in groupings for part in grouping.parts if not part.cuts
    }
    rows = 0
    for columns in views if holders else ():
        for part, known in holders.items():
            codes, names = part.split(columns)
            for code, name in enumerate(names[:-1]):
                patients = known.setdefault(label_key(name), set())
                if len(patients) < MIN_PATIENTS:
                    at = np.flatnonzero(codes == code)
                    who: Codes = rows + at
                    if patient is not None:
                        who = identifier_hashes(columns.frame[patient].iloc[at], who)[0]
                    patients.update(pd.unique(who)[:MIN_PATIENTS].tolist())
            check_size(part.feature, len(known))
        rows += columns.n

    def pooled(part: _Part) -> _Part:
        known = holders.get(part, {})
        rare = [key for key, patients in known.items() if len(patients) < MIN_PATIENTS]
        rare = [key for key in rare if not is_short_code(key or "", len(known))]
        few = rows < _MIN_ROWS and len(rare) < _FEW_GROUPS
        return part if few else replace(part, rare=frozenset(rare))

    return [replace(x, parts=tuple(map(pooled, x.parts))) for x in groupings]


def rare_cautions(groupings: Iterable[Grouping]) -> Iterator[str]:
    """A warning for each column whose rare values are pooled."""
    for part in dict.fromkeys(x for grouping in groupings for x in grouping.parts if x.rare):
        yield (
            f"Values of {quoted(part.feature)} that fewer than {MIN_PATIENTS} patients share could "
            f"identify them, so they form the one group {RARE}."
        )


def split_groups(frame: pd.DataFrame, specs: Iterable[str], source: str) -> dict[str, pd.Series]:
    """Each row's group under each grouping, by the grouping's name, for a table in memory.

    The categories are the groups that occur, in the order in which they are shown.
    """
    groups, columns = {}, Columns(frame, source=source)
    for grouping in pool_rare_values(parse_groups(specs, list(frame.columns), source), [columns]):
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
