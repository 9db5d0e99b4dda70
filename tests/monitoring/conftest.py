import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from clinaudit import monitor


@pytest.fixture(autouse=True)
def _quick(quick_surrogates):
    """No test here rests on the refits."""


@pytest.fixture(scope="session")
def visits():
    """Draws stable synthetic months from January 2024. The index is the month, from 1."""

    def draw(months=8, rows=200, seed=0):
        rng, n = np.random.default_rng(seed), months * rows
        month = np.repeat(np.arange(1, months + 1), rows)
        first, following = (
            (np.datetime64(x) + month).astype("M8[D]") for x in ("2023-12", "2024-01")
        )
        step = np.tile(np.arange(rows), months) * (following - first).astype(int) // rows
        glucose, marker = rng.normal(120, 25, n).round(), rng.normal(size=n).round(2)
        risk = expit((glucose - 128) / 12 + marker).round(4)
        columns = {
            "day": (first + step).astype(str),
            "glucose": glucose.astype(int),
            "marker": marker,
            "ward": rng.choice(["North", "South"], n),
            "risk": risk,
            "ill": (rng.random(n) < risk).astype(int),
        }
        return pd.DataFrame(columns, index=month)

    return draw


@pytest.fixture(scope="session")
def watch(protocol):
    """`monitor`, with the first three months as the reference."""
    defaults = {"protocol": protocol, "truth": "ill", "risks": "risk", "threshold": 0.4}
    defaults |= {"date": "day", "reference_until": "2024-03-31"}

    def run(table, **options):
        if isinstance(table, pd.DataFrame):
            table = table.reset_index(drop=True)
        return monitor(table, **defaults | options)

    return run


@pytest.fixture(scope="session")
def told():
    """A result's findings of one code."""
    return lambda result, code: [x for x in result["findings"] if x["code"] == code]
