"""Breaks a manifest down by a column's values, or by bands of a number."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import pandas as pd

from clinaudit.errors import InputError, quoted
from clinaudit.imaging.io.manifest import Manifest
from clinaudit.tables import match_column, to_labels, to_numbers

MAX_GROUPS = 50
MISSING = "(missing)"


def grouping(manifest: Manifest, spec: str) -> tuple[str, pd.Series]:
    """The name and each case's group, for ``site`` or ``age:40,65``."""
    name, colon, cuts = spec.rpartition(":")
    if colon and not match_column(manifest.table.columns, spec):
        groups = _bands(to_numbers(manifest.column(name, "--group"), manifest.name), cuts, spec)
    else:
        name, groups = spec, to_labels(manifest.column(spec, "--group"))
    if len(groups.categories) > MAX_GROUPS:
        raise InputError(
            f"{manifest.name}: --group {quoted(spec)} gives {len(groups.categories):,} groups, "
            f"over the limit of {MAX_GROUPS}. Cut a number into bands, as in --group age:40,65."
        )
    if MISSING not in groups.categories:
        groups = groups.add_categories(MISSING)
    return name, pd.Series(groups).fillna(MISSING)


def _bands(numbers: np.ndarray, text: str, spec: str) -> pd.Categorical:
    cuts = [cut.strip() for cut in text.split(",")]
    edges = pd.to_numeric(cuts, errors="coerce")
    if not (np.isfinite(edges).all() and (np.diff(edges) > 0).all()):
        raise InputError(f"--group {quoted(spec)} needs rising cut-offs, as in age:40,65.")
    inner = (f"{low} to under {high}" for low, high in pairwise(cuts))
    names = [f"under {cuts[0]}", *inner, f"{cuts[-1]} or more"]
    return pd.cut(numbers, [-np.inf, *edges, np.inf], right=False, labels=names)
