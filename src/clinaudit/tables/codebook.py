"""What a file says about its columns beyond their values: value labels and percent formats."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from clinaudit.tables.values import label_key, label_text, to_labels

ATTRIBUTE = "clinaudit.codebook"


@dataclass(frozen=True)
class Codebook:
    """It travels in the ``attrs`` of every frame and column that is read from the file.

    ``value_labels`` gives, by column, each code's label. ``percentages`` names the columns that a
    workbook shows as 100 times what they hold.
    """

    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    percentages: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.value_labels or self.percentages)

    def __deepcopy__(self, memo: object) -> Codebook:
        return self  # pandas copies `attrs` at every step, and nothing here ever changes.

    @staticmethod
    def of(rows: pd.DataFrame | pd.Series) -> Codebook:
        """The codebook that came with these rows; an empty one if none did."""
        return rows.attrs.get(ATTRIBUTE) or Codebook()

    def meanings(self, column: str) -> dict[str | None, list[str]]:
        """The codes that each code or label of a column can stand for, by its `label_key`."""
        codes: dict[str | None, list[str]] = {}
        for code, label in self.value_labels.get(column, {}).items():
            for key in {label_key(code), label_key(label)} - {None}:
                codes.setdefault(key, []).append(code)
        return codes

    def names(self, column: str) -> dict[str | None, str]:
        """Each code's label, by the code's `label_key`, unless it could mean another code too."""
        labels = self.value_labels.get(column, {})
        uses = Counter({key: len(codes) for key, codes in self.meanings(column).items()})
        return {
            label_key(code): label_text(label) or code
            for code, label in labels.items()
            if uses[label_key(label)] == 1
        }


def with_value_labels(column: pd.Series) -> pd.Categorical:
    """As `to_labels`, but a code that the file has labelled is shown as its label."""
    codes, names = to_labels(column), Codebook.of(column).names(str(column.name))
    shown = [names.get(label_key(code), code) for code in codes.categories]
    # A code without a label may be spelt like another's label, and must stay apart from it.
    return codes.rename_categories(shown) if names and len(set(shown)) == len(shown) else codes
