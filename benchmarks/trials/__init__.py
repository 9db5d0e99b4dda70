"""Planted trials: synthetic data with a known fault, or known to have none, and the right verdict.

Each module here registers its trials with `trial`. The tests run each on a few seeds, and
`bench_trials.py` counts how often the verdict is right.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Trial:
    """`run(seed)` says whether the product reached `verdict` on data with `planted`."""

    planted: str
    verdict: str
    run: Callable[[int], bool]
    target: float
    seeds: int
    test_seeds: tuple[int, ...]

    @property
    def name(self):
        return f"{self.run.__module__.rpartition('.')[2]}.{self.run.__name__}"


_TRIALS = []


def trial(planted, verdict, *, clean=False, seeds=200, test_seeds=(0, 1)):
    """Register a trial. A fault must be found in 90% of runs, and clean data pass in 95%.

    Seeds run in order, each through all the trials of a module, so trials that read one analysis
    can share it through `functools.lru_cache`.
    """

    def register(run):
        _TRIALS.append(Trial(planted, verdict, run, 0.95 if clean else 0.9, seeds, test_seeds))
        return run

    return register


def all_trials():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return list(_TRIALS)


def serious(result, code=None, **subject):
    """The findings of high or medium severity, or those of them with this code and subject."""
    return [
        finding
        for finding in result["findings"]
        if finding["severity"] != "low"
        and code in (None, finding["code"])
        and subject.items() <= finding["subject"].items()
    ]
