"""The audit's table of counts. Those of partitions, workers and hospitals add up."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.cohort.groups import Grouping, check_size
from clinaudit.results.audit_decisions import CountTable
from clinaudit.stats.censored_cells import CensoredCells
from clinaudit.stats.contingency import Cells
from clinaudit.stats.grouping import distinct_rows
from clinaudit.tables import label_key

KEYS = ("rule", "protocol", "truth")
WEIGHTS = ("weight", "squared_weight")

T = TypeVar("T")


def model_key(position: int) -> str:
    """The column that holds a model's predictions, whatever the model is called."""
    return f"model{position}"


def row_keys(rows: Rows, n_rows: int) -> tuple[dict[str, Codes], Codes | None]:
    """What some of a table's ``n_rows`` are counted by, and what the key ``patient`` numbers."""
    keys = {"rule": rows.rule, "protocol": rows.protocol, "truth": rows.truth}
    keys |= {model_key(i): codes for i, codes in enumerate(rows.predictions.values())}
    patients = rows.resampled_units(n_rows)
    if patients is not None:
        keys["patient"], patients = pd.factorize(patients)
    return keys, patients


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

    Under censoring, a censored row's truth is `UNKNOWN`, and there are the sums `WEIGHTS`. Until
    they are stored, such counts also have the ``step`` of follow-up, to estimate weights again.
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
        """The counts by these keys alone, ready to be resampled, and weighted for censoring."""
        return _cells(self.table, keys, seed)

    @property
    def is_weighted(self) -> bool:
        """Whether the outcome is a time to an event."""
        return WEIGHTS[0] in self.table

    def unweighted(self) -> Counts:
        """The real rows, with any that are censored."""
        table, *groups = (
            x.drop(columns=list(WEIGHTS), errors="ignore")
            for x in (self.table, *self.groups.values())
        )
        return Counts(table, dict(zip(self.groups, groups, strict=True)))

    def group_cells(self, name: str, keys: Sequence[str], seed: int) -> tuple[Cells, list[str]]:
        """Cells with the further key ``group``, a position in the list of values."""
        codes, values = pd.factorize(self.groups[name]["group"], sort=True)
        return _cells(self.groups[name].assign(group=codes), [*keys, "group"], seed), list(values)

    def to_json(self, models: Sequence[str]) -> CountTable:
        """The counts as a result stores them, summed over patients."""
        keys = [*KEYS, *map(model_key, range(len(models)))]

        def rows(table: pd.DataFrame) -> list[list[int]]:
            return table.groupby(keys, as_index=False)["n"].sum().to_numpy().tolist()

        def weights(table: pd.DataFrame) -> list[list[float]]:
            return table.groupby(keys)[list(WEIGHTS)].sum().round(9).to_numpy().tolist()

        def by_group(listed: Callable[[pd.DataFrame], T]) -> dict[str, dict[str, T]]:
            return {
                name: {str(value): listed(x) for value, x in table.groupby("group", sort=False)}
                for name, table in self.groups.items()
            }

        columns = [*KEYS, *models, "n"]
        counts = CountTable(columns=columns, rows=rows(self.table), groups=by_group(rows))
        if self.is_weighted:
            counts["weights"] = {"rows": weights(self.table), "groups": by_group(weights)}
        return counts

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
        table = pd.DataFrame(counts["rows"], columns=names)
        if weights := counts.get("weights"):
            table[list(WEIGHTS)] = np.array(weights["rows"], float)
            for name, values in counts["groups"].items():
                sums = [row for value in values for row in weights["groups"][name][value]]
                groups[name][list(WEIGHTS)] = np.array(sums, float).reshape(-1, len(WEIGHTS))
        return cls(table, groups)


def _summed(table: pd.DataFrame) -> pd.DataFrame:
    keys = [name for name in table.columns if name not in ("n", *WEIGHTS)]
    return table.groupby(keys, as_index=False, sort=False).sum()


def _cells(table: pd.DataFrame, keys: Sequence[str], seed: int) -> Cells:
    codes, counts = {key: table[key].to_numpy() for key in keys}, table["n"].to_numpy()
    steps, patients = (table[x].to_numpy() if x in table else None for x in ("step", "patient"))
    if WEIGHTS[0] not in table:
        return Cells.count(codes, counts=counts, patients=patients, seed=seed)
    weights, squares = (table[x].to_numpy() for x in WEIGHTS)
    return CensoredCells.of_entries(
        codes, counts, weights, squares, steps, patients, strata=codes.get("group"), seed=seed
    )
