"""Finds the protocol's features among the observations, and carries them forward in time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit._typing import Codes
from clinaudit.alerting.placing import SLACK, Moments, Placing
from clinaudit.errors import InputError, nearest, option, quoted
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import Table, find_column, match_column, name_key, with_value_labels

MAX_PARAMETERS = 100_000


@dataclass(frozen=True)
class Observed:
    """Where one table holds some of the protocol's features.

    Each feature is a column, unless the table is long. Then a row holds one ``value``, and
    ``features`` lists the ways in which the column ``parameter`` spells each feature.
    ``lookalikes`` are not read, though only punctuation or brackets set them apart from a feature.
    """

    source: str
    placing: Placing
    features: dict[str, list[str]]
    parameter: str | None = None
    value: str | None = None
    lookalikes: tuple[str, ...] = ()

    @classmethod
    def find(
        cls,
        table: Table,
        placing: Placing,
        rules: RuleSet,
        scores: Table,
        parameter: str | None,
        value: str | None,
    ) -> Observed:
        """The features in a table of observations. The others must be beside the ``scores``."""
        wide = [x for name in rules.columns if (x := match_column(table.columns, name))]
        if wide and not (parameter or value or match_column(table.columns, "parameter")):
            return cls(table.name, placing, {name: [] for name in wide})
        parameter, value = (
            find_column(table.columns, name or role, role=option(role), source=table.name)
            for role, name in (("parameter", parameter), ("value", value))
        )
        spellings = _parameters(table, parameter)
        names, features = [x[0] for x in spellings.values()], {}
        for name in rules.columns:
            if match := match_column(names, name):
                features[match] = spellings[name_key(match)]
            elif not match_column(scores.columns, name):
                # The other values are not listed: a column named by mistake could hold identifiers.
                hint = nearest(name, names)
                raise InputError(
                    f"The protocol {quoted(rules.name)} reads {quoted(name)}, which is neither a "
                    f"value of {table.name}, column {quoted(parameter)}, nor a column of "
                    f"{scores.name}. "
                    + (f"Did you mean {quoted(hint)}?" if hint else "Spell them alike.")
                )
        if not features:
            raise InputError(
                f"{table.name}, column {quoted(parameter)}, names nothing that the protocol reads. "
                f"Spell them alike, or leave out {option('observations')}."
            )
        stems = {_stem(name) for name in features} - {""}
        alike = tuple(name for name in names if name not in features and _stem(name) in stems)
        return cls(table.name, placing, features, parameter, value, alike)

    @property
    def columns(self) -> list[str]:
        """The columns to read."""
        held = [self.parameter, self.value] if self.parameter and self.value else self.features
        return [*self.placing.columns, *held]

    def values(
        self, rules: RuleSet, rows: pd.DataFrame, places: pd.DataFrame
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each feature's ``stay``, ``time`` and ``value``, wherever it is not missing.

        Cells stay as they were written, so that categories and limits such as <0.1 survive.
        """
        parameters = with_value_labels(rows[self.parameter]) if self.parameter else None
        for name, spellings in self.features.items():
            cells, at = rows, places
            if parameters is not None:
                mine = parameters.isin(spellings)
                cells, at = rows[self.value][mine].to_frame(name), places[mine]
            # A value that the protocol declares missing must not hide the one before it.
            recorded = ~rules.view(cells, self.source).missing(name)
            yield name, at.assign(value=cells[name].array)[recorded]


def _parameters(table: Table, column: str) -> dict[str, list[str]]:
    """The spellings of each parameter, by what they have in common."""
    seen: dict[str, None] = {}
    for partition in table.partitions([column]):
        seen |= dict.fromkeys(with_value_labels(partition.read()[column]).categories)
        if len(seen) > MAX_PARAMETERS:
            raise InputError(
                f"{table.name}, column {quoted(column)}, has more than the limit of "
                f"{MAX_PARAMETERS:,} parameters. Is it the column that names what was measured?"
            )
    spellings: dict[str, list[str]] = {}
    for name in seen:
        spellings.setdefault(name_key(name), []).append(name)
    return spellings


def _stem(name: str) -> str:
    return re.sub(r"[(\[].*|[\W_]", "", name_key(name))


def last_known(observed: Moments, at: Moments, carry: float) -> Codes:
    """For each moment, the position of its stay's last observation at most ``carry`` before it.

    It is -1 where there is none. ``observed`` is sorted. A later one is never chosen.

    >>> last_known(np.array([0 + 1j, 0 + 5j]), np.array([0, 1j, 4j, 5j, 1 + 5j]), 2).tolist()
    [-1, 0, -1, 1, -1]
    """
    if not len(observed):
        return np.full(len(at), -1)
    last = np.searchsorted(observed, at, "right") - 1
    age = at - observed[last]
    return np.where((age.real == 0) & (age.imag <= carry * (1 + SLACK)), last, -1)
