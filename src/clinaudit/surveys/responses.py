"""Gathers the responses of every file into one table: a row for each person and system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd

from clinaudit._typing import Array
from clinaudit.errors import InputError, option
from clinaudit.results.survey import ItemMapping, RepeatedValues
from clinaudit.surveys.answers import Coding, Ratings, is_legend, read_ratings
from clinaudit.surveys.exports import REDCAP, TOOLKIT, Export
from clinaudit.surveys.items import ItemSet, find_item_sets, reworded
from clinaudit.surveys.repeats import repeated_values
from clinaudit.surveys.scales import ITEMS, Scale
from clinaudit.tables import find_column, identifier_keys, label_key, name_key, to_labels

ITEM_COLUMNS = [f"item_{number}" for number in range(1, ITEMS + 1)]
MAX_GROUPS = 30
_EMPTY = ("blank", "preview")


@dataclass
class Responses:
    """Collects exports under one set of options, with how each was read."""

    scale: Scale
    items: Sequence[str] | None
    systems: Mapping[str, str] | None
    by: str | None
    respondent: str | None
    coding: Coding
    mappings: list[ItemMapping] = field(default_factory=list)
    repeated: list[RepeatedValues] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    _parts: list[pd.DataFrame] = field(default_factory=list)

    def add(self, name: str, export: Export) -> None:
        """Take in one file; ``name`` is its group's name if nothing else gives one."""
        by = self.by or ("System" if export.tool == TOOLKIT else None)
        people = pd.DataFrame(
            {
                "file": name,
                "row": export.responses.index,
                "respondent": _optional_column(export, self.respondent, "respondent"),
                "by": _optional_column(export, by, "by"),
            }
        )
        people["split"] = bool(self.by) or people["by"].map(label_key).nunique() > 1
        item_sets = find_item_sets(export, self.scale, self.items, self.systems)
        for item_set in item_sets:
            cells = export.responses[item_set.columns]
            if len(cells) > 1 and is_legend(cells.iloc[0]):
                cells = cells.astype(object)
                cells.iloc[0] = None
            ratings = read_ratings(cells, export.source, self.coding, export.choices)
            system = item_set.name if self.systems or len(item_sets) > 1 else ""
            skipped = np.isnan(ratings.values).sum(axis=1)
            flagged = export.exclusions(item_set.columns).to_numpy()
            left_out = np.select(
                [flagged != "", skipped == ITEMS, skipped > 0], [flagged, "blank", "incomplete"], ""
            )
            answers = dict(zip(ITEM_COLUMNS, ratings.values.T, strict=True))
            self._parts.append(people.assign(system=system, left_out=left_out, **answers))
            self._check(name, export, item_set, ratings)
            mapping = ItemMapping(
                file=name,
                system=system or None,
                tool=export.tool,
                found_by=item_set.found_by,
                columns=item_set.columns,
                assumed_coding=str(self.coding) if ratings.assumed else None,
            )
            self.mappings.append(mapping)
        if self.respondent is None:
            # Any one system's scores will do to show that rows are alike within a person.
            items = {column for item_set in item_sets for column in item_set.columns}
            others = [x for x in export.responses if x not in items and name_key(x) != name_key(by)]
            counted = left_out == ""
            scores = self.scale.score(ratings.values)[counted]
            self.repeated += repeated_values(name, export.responses.loc[counted, others], scores)

    def table(self) -> pd.DataFrame:
        """Every response, with its ``group``, its ``person`` and, if it counts, its ``score``.

        A row of units, a preview or the like founds no group, and may so belong to none.
        """
        table = pd.concat(self._parts, ignore_index=True)
        table["group"] = self._groups(table)
        identifiers = identifier_keys(table["respondent"])
        # Without an identifier, only the systems rated on one row are known to share a person.
        rows = table.groupby(["file", np.concatenate([p.index for p in self._parts])]).ngroup()
        table["person"] = np.where(pd.isna(identifiers), -1 - rows, pd.factorize(identifiers)[0])
        counted = table["left_out"] == ""
        table["score"] = self.scale.score(table[ITEM_COLUMNS].to_numpy())
        table["score"] = table["score"].where(counted)
        return table

    def _groups(self, table: pd.DataFrame) -> pd.Categorical:
        labels = to_labels(table["by"])
        by = pd.Series(labels.astype(object)).fillna("(missing)").where(table["split"], "")
        several_files = table["file"].nunique() > 1
        pooled = self.by is not None or bool(self.systems)
        file = table["file"] if several_files and not pooled else [""] * len(table)
        parts = list(zip(file, table["system"], by, strict=True))
        # Files and systems keep the order given; a column's values are sorted.
        outer = list(dict.fromkeys(part[:2] for part in parts))
        inner = {label: place for place, label in enumerate(labels.categories)}
        named = np.where(labels.isna(), table["left_out"] == "", ~table["left_out"].isin(_EMPTY))
        founding = dict.fromkeys(compress(parts, named | (by == "")))
        names = {part: " / ".join(filter(None, part)) or "all" for part in founding}
        if len(names) > MAX_GROUPS:
            raise InputError(
                f"The responses fall into {len(names):,} groups; the limit is {MAX_GROUPS}. "
                f"Give {option('by')} a column with fewer values."
            )
        order = sorted(names, key=lambda p: (outer.index(p[:2]), inner.get(p[2], len(inner))))
        categories = list(dict.fromkeys(names[part] for part in order))
        groups = pd.Categorical([names.get(part) for part in parts], categories)
        if table.groupby(groups, observed=True)["file"].nunique().max() > 1:
            self.cautions.append(
                "The files were pooled within each group. To compare the files, leave out "
                f"{option('by')} and {option('systems', flag='--system')}."
            )
        return groups

    def _check(self, name: str, export: Export, item_set: ItemSet, ratings: Ratings) -> None:
        """Add a caution for each sign that the columns or their codes were misread."""
        standard_layout = export.tool == TOOLKIT and self.scale.key == "sus"
        if item_set.found_by == "numbering" and not standard_layout:
            self.cautions.append(
                f"In {name}, the items were found by their numbers alone. Check in the report "
                f"that they are the {self.scale.name}, in its order."
            )
        if unlike := reworded(item_set, export, self.scale):
            self.cautions.append(
                f"In {name}, these items are not worded as in the {self.scale.name}: "
                f"{', '.join(map(str, unlike))}. If one is turned round, the scores are wrong."
            )
        used = set(np.unique(ratings.values))
        if ratings.assumed and 5 not in used and self.coding == Coding():
            remedy = option("dictionary") if export.tool == REDCAP else option("coding", "0-4")
            self.cautions.append(
                f"No answer in {name} is a 5. If its codes start at 0, these scores are wrong: "
                f"give {remedy}."
            )
        if 3 not in used and np.isfinite(ratings.values).sum() >= 10 * ITEMS:
            self.cautions.append(
                f"No answer in {name} is neutral. If the form offered only four choices, these "
                "scores are not valid."
            )


def _optional_column(export: Export, name: str | None, parameter: str) -> Array | None:
    if name is None:
        return None
    column = find_column(export.responses, name, role=option(parameter), source=export.source)
    return export.responses[column].to_numpy(dtype=object)
