"""Every planted trial in benchmarks/trials gets its verdict on a few fixed seeds."""

import pytest
from trials import all_trials

# By seed first, so that trials which share an analysis run it once.
RUNS = sorted(((seed, x) for x in all_trials() for seed in x.test_seeds), key=lambda run: run[0])


@pytest.mark.parametrize(("seed", "trial"), RUNS, ids=lambda x: getattr(x, "name", x))
def test_the_verdict_is_right(seed, trial):
    assert trial.run(seed), f"{trial.planted}: {trial.verdict}"
