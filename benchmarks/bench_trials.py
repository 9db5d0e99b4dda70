"""How often each planted trial gets the right verdict.

Run as a script, it takes a word from the trials' names, `--seeds N` and `--first SEED`.
"""

import argparse
import warnings
from itertools import groupby

from harness import Row
from trials import all_trials

from clinaudit import ClinauditWarning


def run(word="", seeds=None, first=0):
    warnings.simplefilter("ignore", ClinauditWarning)
    chosen = [trial for trial in all_trials() if word in trial.name]
    for _, module in groupby(chosen, lambda trial: trial.run.__module__):
        runs = {trial: seeds or trial.seeds for trial in module}
        wrong = {trial: [] for trial in runs}
        for turn in range(max(runs.values())):
            for trial, n in runs.items():
                if turn < n and not trial.run(first + turn):
                    wrong[trial].append(first + turn)
        for trial, n in runs.items():
            right = n - len(wrong[trial])
            outcome = f"{right} of {n}" + (f"; not {wrong[trial][:8]}" if seeds else "")
            met = right / n >= trial.target
            yield Row(trial.planted, trial.verdict, "", outcome, f"{trial.target:.0%}", met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--first", type=int, default=0)
    for row in run(**vars(parser.parse_args())):
        print(row, flush=True)
