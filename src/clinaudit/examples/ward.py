"""A synthetic ward: hourly risks, the observations of NEWS2, and transfers to intensive care.

A patient declines either in circulation or in breathing. The model reads the circulation and a
blood test, so it catches more than NEWS2 does, and yet misses patients whose breathing fails.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

STAYS, LONGEST = 1000, 72
_HOURS_BETWEEN_ROUNDS, _HOURS_OF_DECLINE = 4, 16


class _Ward(NamedTuple):
    scores: pd.DataFrame
    observations: pd.DataFrame
    events: pd.DataFrame


def scores() -> pd.DataFrame:
    """Each stay's risk at every hour, with its unit and the patient's age."""
    return _ward().scores.copy()


def observations() -> pd.DataFrame:
    """A row for each measurement. They are taken every four hours, and one in 30 is skipped."""
    return _ward().observations.copy()


def events() -> pd.DataFrame:
    """The transfers."""
    return _ward().events.copy()


@cache
def _ward() -> _Ward:
    rng = np.random.default_rng(0)
    names = np.array([f"S{number:04}" for number in range(1, STAYS + 1)])
    admitted = np.datetime64("2025-01-01T00:00") + rng.integers(0, 180 * 24, STAYS) * 60
    hours, transferred = rng.integers(8, LONGEST, STAYS), rng.random(STAYS) < 0.25
    unit = rng.choice(["medical", "respiratory", "surgical"], STAYS)
    in_breathing = rng.random(STAYS) < np.where(unit == "respiratory", 0.7, 0.08)
    steepness = transferred * rng.uniform(0.8, 3.2, STAYS)

    stay = np.repeat(np.arange(STAYS), hours)
    hour = np.concatenate([np.arange(n) for n in hours])
    decline = steepness[stay] * (1 - (hours[stay] - hour) / _HOURS_OF_DECLINE).clip(0)

    def sign(declining: np.ndarray) -> np.ndarray:
        return declining * decline + rng.normal(0, 0.55, STAYS)[stay] + noise(0.35)

    def noise(spread: float) -> np.ndarray:
        return rng.normal(0, spread, len(stay))

    def written(times: np.ndarray) -> np.ndarray:
        return np.char.replace(np.datetime_as_string(times, "m"), "T", " ")

    circulation, breathing = sign(~in_breathing[stay]), sign(in_breathing[stay])
    blood_test = sign(np.where(in_breathing, 0.3, 1.2)[stay])
    times = admitted[stay] + hour * 60
    rows = pd.DataFrame({"stay": names[stay], "time": written(times)})
    risk = expit(-4.2 + 0.9 * circulation + 0.8 * blood_test).round(4)
    age = rng.integers(18, 95, STAYS)
    measured = pd.DataFrame(
        {
            "stay": rows["stay"],
            "time": written(times - rng.integers(0, 30, len(stay))),
            "respiration": (17 + 3.5 * breathing + circulation + noise(1)).round().astype(int),
            "spo2": (96.5 - 2.5 * breathing + noise(0.7)).clip(max=100).round().astype(int),
            "spo2_scale": 1,
            "oxygen": np.where(breathing + noise(0.4) > 1.1, "yes", "no"),
            "sbp": (120 - 12 * circulation + noise(7)).round().astype(int),
            "pulse": (84 + 13 * circulation + 5 * breathing + noise(6)).round().astype(int),
            "consciousness": np.where(circulation + noise(0.6) > 2.6, "confusion", "alert"),
            "temperature": (37 + 0.3 * blood_test + noise(0.4)).round(1),
        }
    )[hour % _HOURS_BETWEEN_ROUNDS == 0]
    long = measured.astype(str).melt(["stay", "time"], var_name="parameter")
    long = long[rng.random(len(long)) > 1 / 30].sort_values(["stay", "time"], ignore_index=True)
    ends = admitted + hours * 60 - rng.integers(0, 59, STAYS)
    transfers = pd.DataFrame({"stay": names, "time": written(ends)})[transferred]
    return _Ward(
        rows.assign(unit=unit[stay], age=age[stay], risk=risk),
        long,
        transfers.reset_index(drop=True),
    )
