"""The study's 900 networks beside a loop of MLPClassifier, and the whole default study.

The loop would take minutes, so it trains the 90 networks of one repeat and its time is
multiplied by ten. Both sides get the same folds, inputs and sample weights.
"""

import json
import sys
import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, measure, measure_command
from joblib import Parallel, delayed
from sklearn.impute import SimpleImputer
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import clinaudit
from clinaudit.learning.alpha import sample_weights
from clinaudit.learning.training import Hyperparameters, TrainingSet, train_networks
from clinaudit.predictors.dense import class_probabilities

EXAMPLES = Path(clinaudit.__file__).parent / "examples"
WORK = "Training the study's 900 networks"


def pima_folds():
    """The 100 training sets, and the inputs and truth of their test folds."""
    table = pd.read_csv(EXAMPLES / "pima.csv")
    x, y = table.iloc[:, :8].astype(float), table["Outcome"].to_numpy()
    x.iloc[:, 1:6] = x.iloc[:, 1:6].replace(0, np.nan)
    says_1, says_0 = x.eval("BMI >= 30 & Glucose >= 126"), x.eval("BMI <= 25 & Glucose <= 100")
    weights = sample_weights(np.arange(9) / 2, np.where(y == 1, says_1, says_0))
    splitter = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    sets, tests = [], []
    for seed, (train, test) in enumerate(splitter.split(x, y)):
        prepare = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        inputs = prepare.fit(x.iloc[train]).transform(x).astype(np.float32)
        sets.append(TrainingSet(inputs[train], y[train], weights[:, train], seed))
        tests.append((inputs[test], y[test]))
    return sets, tests


def stacked(sets, device="cpu"):
    return train_networks(sets, 2, Hyperparameters(), device)


def looped(sets):
    options = {"alpha": 0, "batch_size": 20, "max_iter": 25, "n_iter_no_change": 25}
    trained = []
    with warnings.catch_warnings(action="ignore"):
        for inputs, targets, weightings, seed in sets:
            models = [
                MLPClassifier((12, 8), random_state=seed, **options).fit(inputs, targets, weights)
                for weights in weightings
            ]
            trained.append([list(map(np.vstack, zip(m.coefs_, m.intercepts_))) for m in models])  # noqa: B905
    return trained


def on_two_cores(train, sets):
    halves = sets[: len(sets) // 2], sets[len(sets) // 2 :]
    first, second = Parallel(2)(delayed(train)(half) for half in halves)
    return first + second


def accuracy(trained, tests):
    return np.mean(
        [
            np.mean(class_probabilities(network, inputs).argmax(axis=1) == truth)
            for networks, (inputs, truth) in zip(trained, tests, strict=False)
            for network in networks
        ]
    )


def against_loop(work, ours, loop, peer, tests, target):
    scores = accuracy(ours.value[:10], tests), accuracy(loop.value, tests)
    assert abs(scores[0] - scores[1]) < 0.02, scores
    ratio = 10 * loop.seconds / ours.seconds
    outcome = f"{ratio:.0f}×; accuracy {scores[0]:.3f} against {scores[1]:.3f}"
    peer = f"{peer}: {10 * loop.seconds:.0f} s (90 timed, × 10), {loop.megabytes:,.0f} MB"
    return Row(work, str(ours), peer, outcome, f"{target}×", ratio >= target)


def on_cpu(sets, tests):
    with threadpool_limits(1):
        ours, loop = measure(lambda: stacked(sets)), measure(lambda: looped(sets[:10]), repeats=1)
    yield against_loop(f"{WORK}, one core", ours, loop, "`MLPClassifier` loop", tests, 100)
    for train in (stacked, looped):  # Starts the workers and their imports before the clock.
        on_two_cores(train, sets[:2])
    ours = measure(lambda: on_two_cores(stacked, sets))
    loop = measure(lambda: on_two_cores(looped, sets[:10]), repeats=1)
    yield against_loop(f"{WORK}, two cores", ours, loop, "the loop on two cores", tests, 100)


def on_gpu(sets, tests):
    import torch

    if not torch.cuda.is_available():
        return
    stacked(sets[:2], "cuda")
    gpu, cpu = measure(lambda: stacked(sets, "cuda")), measure(lambda: stacked(sets))
    assert abs(accuracy(gpu.value, tests) - accuracy(cpu.value, tests)) < 0.002
    work, ratio = f"{WORK}, {torch.cuda.get_device_name()}", cpu.seconds / gpu.seconds
    yield Row(work, str(gpu), f"ours on its CPU: {cpu}", f"{ratio:.1f}×", "1×", ratio >= 1)


def whole_study():
    command = [sys.executable, "-m", "clinaudit", "study", EXAMPLES / "pima.csv", "--json"]
    command += ["--protocol", EXAMPLES / "diabetes.yaml", "--truth", "Outcome"]
    command += ["--features", ",".join(pd.read_csv(EXAMPLES / "pima.csv").columns[:8])]
    with tempfile.TemporaryDirectory() as folder:
        timing = measure_command([*command, "--out", folder])
    results = json.loads(timing.value)
    assert (len(results["alphas"]), len(results["explanations"])) == (9, 11)
    met = timing.seconds < 40 and timing.megabytes < 2000
    work = "The default study on Pima, with its report, in one process"
    return Row(work, str(timing), "none", "900 networks, 2,200 rule sets", "40 s, 2 GB", met)


def run():
    yield whole_study()
    folds = pima_folds()
    yield from on_cpu(*folds)
    if find_spec("torch"):
        yield from on_gpu(*folds)
