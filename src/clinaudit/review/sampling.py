"""Which cases are shown, and in what order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from clinaudit.errors import InputError, option, quoted


def allocate(populations: Sequence[int], size: int) -> list[int]:
    """Equal shares of ``size``; what a small stratum cannot fill goes to the others."""
    shares = [0] * len(populations)
    for _ in range(min(size, sum(populations))):
        unfilled = [i for i, population in enumerate(populations) if shares[i] < population]
        shares[min(unfilled, key=shares.__getitem__)] += 1
    return shares


def draw(candidates: pd.DataFrame, strata: Sequence[str], size: int, seed: int) -> pd.DataFrame:
    """``size`` cases of each model, each with its stratum's size and its chance of being drawn."""
    rng = np.random.default_rng(seed)
    drawn = []
    for model, cases in candidates.groupby("model", sort=False):
        pools = [pool for name in strata if len(pool := cases[cases["stratum"] == name])]
        if size < len(pools):
            raise InputError(
                f"The cases of {quoted(model)} fall into {len(pools)} strata, and each needs a "
                f"case. Give a {option('size')} of at least {len(pools)}."
            )
        for pool, share in zip(pools, allocate(list(map(len, pools)), size), strict=True):
            picked = pool.iloc[np.sort(rng.choice(len(pool), share, replace=False))]
            drawn.append(picked.assign(population=len(pool), probability=share / len(pool)))
    return pd.concat(drawn)


def balanced_orders(n: int) -> list[list[int]]:
    """A Williams design: each model takes each place, and follows each other, equally often.

    >>> balanced_orders(2)
    [[0, 1], [1, 0]]
    """
    first = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(n)]
    orders = [[(model + shift) % n for model in first] for shift in range(n)]
    return orders + [order[::-1] for order in orders] if n % 2 and n > 1 else orders
