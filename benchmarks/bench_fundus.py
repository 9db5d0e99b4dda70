"""The paper's recipe against guided training on the fundus images: accuracy and erasure.

ResNet18 at 112 px (the paper's 224 px takes four times as long on a CPU), seeds 0 to 4, with the
paper's 15 diseased test images in every test set. Ten runs take about an hour of one core, so
they are kept in a folder, and those that have finished are not made again:

    python benchmarks/bench_fundus.py [FOLDER]
"""

import json
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import fundus
import numpy as np
from harness import Row

from clinaudit.imaging import train, trust

SEEDS = range(5)
RECIPES = {"paper": {}, "guided": {"guided": True}}
DESIGN = {"test_column": "paper_table_a1", "architecture": "resnet18", "size": 112}
RUNS = Path(tempfile.gettempdir(), "fundus-runs")
PAPERS_ACCURACY = 0.94


def audited(folder, seed, options):
    """The model's part of the lesion audit of one run, on that run's own test set."""
    common = {"positive": fundus.POSITIVE, "random_state": seed}
    with warnings.catch_warnings(action="ignore"):
        if not (folder / "results.json").is_file():
            train(fundus.FOLDER / "paper.csv", out=folder, **common, **DESIGN, **options)
        # Erasure needs no map, so the cheapest method will do.
        cheap = {"method": "grad-cam", "randomised": False, "cache": False}
        audit = trust(folder / "test.csv", models={"run": folder}, **common, **cheap)
    trained = json.loads((folder / "results.json").read_text())
    return {**trained["performance"], **audit["models"]["run"]["erasure"]}


def spread(runs, key):
    values = [run[key]["value"] for run in runs]
    return f"{np.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def verdicts(runs):
    return ", ".join(f"{n} `{x}`" for x, n in Counter(run["verdict"] for run in runs).most_common())


def all_runs(folder):
    return {
        name: [audited(folder / f"{name}-{seed}", seed, options) for seed in SEEDS]
        for name, options in RECIPES.items()
    }


def run():
    if fundus.is_missing():
        return
    runs = all_runs(RUNS)
    ours, plain = runs["guided"], runs["paper"]
    yield Row(
        "ResNet18 on the fundus images at 112 px, five seeds",
        f"Guided: accuracy {spread(ours, 'accuracy')}, flips {spread(ours, 'flips')}",
        f"The paper's recipe: accuracy {spread(plain, 'accuracy')}, flips {spread(plain, 'flips')}",
        f"{verdicts(ours)}, against {verdicts(plain)}",
        f"The paper's accuracy, {PAPERS_ACCURACY}",
        np.mean([run["accuracy"]["value"] for run in ours]) >= PAPERS_ACCURACY,
    )


def main(folder):
    runs = all_runs(folder)
    print("| Mean (range) | The paper's recipe | Guided |\n|---|---|---|")
    for key in ("accuracy", "sensitivity", "specificity", "flips", "sham_flips", "drop"):
        cells = " | ".join(spread(own, key) for own in runs.values())
        print(f"| {key.replace('_', ' ').capitalize()} | {cells} |")
    print(f"| Verdicts | {' | '.join(map(verdicts, runs.values()))} |")


if __name__ == "__main__" and not fundus.is_missing():
    main(Path(sys.argv[1]) if sys.argv[1:] else RUNS)
