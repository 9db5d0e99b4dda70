"""A table with a rule set's decisions beside it, a partition at a time."""

import warnings
from collections.abc import Iterator
from functools import partial

import pandas as pd

from clinaudit.errors import ClinauditWarning, quoted
from clinaudit.files import StrPath
from clinaudit.rules.evaluation.ranges import Ranges
from clinaudit.rules.ruleset import RuleSet
from clinaudit.tables import MissingValues, open_table


def applied_rows(
    data: StrPath,
    rules: RuleSet,
    *,
    explained: bool = False,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: MissingValues = None,
) -> Iterator[pd.DataFrame]:
    """The rows as they were written, then the columns of ``RuleSet.apply`` or ``explain``."""
    table = open_table(data, sheet=sheet, encoding=encoding, missing=missing)
    with warnings.catch_warnings(action="ignore", category=ClinauditWarning):
        reopen = partial(open_table, data, sheet=sheet, as_text=True, encoding=encoding)
        text = (table.as_written or reopen)()
    rules = rules.bind(table.columns, table.name)
    all_ranges: Ranges | None = None
    moved: dict[str, str] = {}
    for typed, written in zip(table.partitions(rules.columns), text.partitions(), strict=True):
        rows = written.read()
        columns = rules.view(typed.read() if rules.columns else rows, table.name)
        decisions = rules.report(columns, explained=explained)
        ranges = Ranges.of(rules, columns)
        all_ranges = ranges if all_ranges is None else all_ranges + ranges
        moved = _make_room(text.columns, list(decisions.columns))
        yield pd.concat([rows.rename(columns=moved), decisions], axis=1)
    cautions = [
        f"The data's column {quoted(k)} is written as {quoted(x)}." for k, x in moved.items()
    ]
    for caution in [*cautions, *(all_ranges.cautions(rules, table.columns) if all_ranges else ())]:
        warnings.warn(caution, ClinauditWarning, stacklevel=2)


def _make_room(existing: list[str], added: list[str]) -> dict[str, str]:
    """New names for the data's columns that are called like one of the added ones."""
    moved = {}
    for name in (name for name in existing if name in added):
        moved[name] = name
        while moved[name] in (*existing, *added):
            moved[name] += " (data)"
    return moved
