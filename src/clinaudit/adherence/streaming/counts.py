"""The audit's table of counts. Those of partitions, workers and hospitals add up."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.cohort.groups import Grouping, check_size
from clinaudit.results.audit_decisions import CountTable
from clinaudit.stats.contingency import Cells
from clinaudit.stats.grouping import distinct_rows
from clinaudit.tables import label_key

KEYS = ("rule", "protocol", "truth")


def model_key(position: int) -> str:
    """The column that holds a model's predictions, whatever the model is called."""
    return f"model{position}"


def tabulate(keys: Mapping[str, Codes]) -> pd.DataFrame:
    """Each combination of whole-number keys that occurs, with its number of rows in ``n``."""
    n = len(keys["truth"])
    examples, pattern = distinct_rows((key - key.min(initial=0) for key in keys.values()), n)
    table = {name: key[examples].astype(np.int64) for name, key in keys.items()}
    return pd.DataFrame(table | {"n": np.bincount(pattern, minlength=len(examples))})


@dataclass(frozen=True)
class Counts:
    """Rows by ``KEYS`` and each model's prediction: in all, and in each value of each grouping.

    Labels are positions in the audit's classes. ``protocol`` is -1 where it abstains, and ``rule``
    is then a key of ``ABSTENTIONS``. Where patients repeat, there is also a ``patient`` column.
    A grouping's table has a ``group`` column, of text.
    """

    table: pd.DataFrame
    groups: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __add__(self, other: Counts) -> Counts:
        groups = {}
        for name, table in self.groups.items():
            both = pd.concat([table, other.groups[name]])
            spellings = {label_key(value): value for value in both["group"].unique()[::-1]}
            check_size(name, len(spellings))
            respelt = {value: spellings[label_key(value)] for value in both["group"].unique()}
            groups[name] = _summed(both.assign(group=both["group"].map(respelt)))
        return Counts(_summed(pd.concat([self.table, other.table])), groups)

    def ordered(self, groupings: Sequence[Grouping]) -> Counts:
        """With each grouping's values in the order in which they are shown."""
        groups = {}
        for grouping in groupings:
            table = self.groups[grouping.name]
            rank = {x: i for i, x in enumerate(sorted(table["group"].unique(), key=grouping.order))}
            groups[grouping.name] = table.iloc[np.argsort(table["group"].map(rank), kind="stable")]
        return Counts(self.table, groups)

    def cells(self, keys: Sequence[str], seed: int) -> Cells:
        """The counts by these keys alone, ready to be resampled."""
        return _cells(self.table, keys, seed)

    def group_cells(self, name: str, keys: Sequence[str], seed: int) -> tuple[Cells, list[str]]:
        """Cells with the further key ``group``, a position in the list of values."""
        codes, values = pd.factorize(self.groups[name]["group"], sort=True)
        return _cells(self.groups[name].assign(group=codes), [*keys, "group"], seed), list(values)

    def to_json(self, models: Sequence[str]) -> CountTable:
        """The counts as a result stores them, summed over patients."""
        keys = [*KEYS, *map(model_key, range(len(models)))]

        def rows(table: pd.DataFrame) -> list[list[int]]:
            return table.groupby(keys, as_index=False)["n"].sum().to_numpy().tolist()

        groups = {
            name: {value: rows(part) for value, part in table.groupby("group", sort=False)}
            for name, table in self.groups.items()
        }
        return {"columns": [*KEYS, *models, "n"], "rows": rows(self.table), "groups": groups}

    @classmethod
    def from_json(cls, counts: CountTable) -> Counts:
        """The counts that a result stored."""
        names = [*KEYS, *map(model_key, range(len(counts["columns"]) - len(KEYS) - 1)), "n"]
        groups = {
            name: pd.DataFrame(
                [[*row, value] for value, rows in values.items() for row in rows],
                columns=[*names, "group"],
            )
            for name, values in counts["groups"].items()
        }
        return cls(pd.DataFrame(counts["rows"], columns=names), groups)


def _summed(table: pd.DataFrame) -> pd.DataFrame:
    keys = [name for name in table.columns if name != "n"]
    return table.groupby(keys, as_index=False, sort=False)["n"].sum()


def _cells(table: pd.DataFrame, keys: Sequence[str], seed: int) -> Cells:
    return Cells.count(
        {key: table[key].to_numpy() for key in keys},
        counts=table["n"].to_numpy(),
        patients=table["patient"].to_numpy() if "patient" in table else None,
        seed=seed,
    )
