"""Checks the arguments that `monitor` has beyond those of an audit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, ValuesView
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd

from clinaudit.adherence.inputs.specification import AuditSpec
from clinaudit.errors import InputError, listing, option, quoted
from clinaudit.tables import Partition, Table

NO_TRUTH = "(no outcomes)"


def check_share(value: object, parameter: str, most: float, example: float) -> float:
    """A number above 0 and up to ``most``."""
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) <= most):
        raise InputError(
            f"{option(parameter)} must be above 0 and at most {most:g}, such as {example:g}; "
            f"got {quoted(value)}."
        )
    return float(value)


def check_spec(spec: AuditSpec, date: str) -> None:
    """Refuse what an audit allows and a monitor cannot."""
    if spec.classes.positive is None:
        raise InputError(
            "A monitor counts the patients who are flagged, so it needs two outcomes. Set one "
            f"against the rest with {option('positive')}: {listing(spec.classes.names)}."
        )
    if any(part.feature == date for grouping in spec.groupings for part in grouping.parts):
        raise InputError(
            f"{quoted(date)} is the date, so it cannot make {option('groups')}: a report holds no "
            "patient's date. Every figure is given by period already."
        )


def has_series(*arguments: object) -> bool:
    """Whether any is a Series, or a list or mapping that holds one."""
    lists = (x.values() if isinstance(x, Mapping) else x for x in arguments)
    items = (y for x in lists for y in (x if isinstance(x, list | tuple | ValuesView) else [x]))
    return any(isinstance(x, pd.Series) for x in items)


def with_blank_truth(table: Table) -> Table:
    """The table with the further column `NO_TRUTH`, in which no outcome has arrived."""

    def split(columns: list[str]) -> Iterator[Partition]:
        real = [name for name in columns if name != NO_TRUTH] or table.readable[:1]
        for partition in table.partitions(real):
            yield replace(partition, _load=partial(_with_blank, partition, columns))

    columns = [*table.columns, NO_TRUTH]
    return replace(table, columns=columns, _split=split, _reread_as_text=None, as_written=None)


def _with_blank(partition: Partition, columns: list[str]) -> pd.DataFrame:
    return partition.read().assign(**{NO_TRUTH: np.nan})[columns]
