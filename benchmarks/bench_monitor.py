"""`monitor` against NannyML: the time for a million rows, and the false flags on stable data.

NannyML runs in an environment of its own, with its usage logging off. `NANNYML_PYTHON` names that
environment's interpreter; without it, one is made in build/nannyml. Run as a script, this takes
the number of rows and of stable runs.

Both tools get the same table in memory, the first 6 of 24 months as the reference, and one thread.
Imports are not timed. NannyML measures each input's drift by its default method, and the model's
accuracy, sensitivity, specificity, precision and ROC AUC.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from harness import Row, measure
from trials.cohorts import MEASUREMENTS, TRUTH, cohort

from clinaudit import ClinauditWarning, monitor

NANNYML = ["nannyml==0.13.1", "statsmodels"]  # It imports the second without declaring it.
NO_TELEMETRY = {"NML_DISABLE_USAGE_LOGGING": "1", "NML_DISABLE_USER_ANALYTICS": "1"}
CATEGORIES = ["smoker", "sex", "ward", "insurer"]
UNTIL = "2023-06-30"
STABLE_ROWS = 24_000

PEER = """
import json, sys, time, warnings
warnings.simplefilter("ignore")
import nannyml, pandas

numbers, categories, truth, until, paths = json.loads(sys.argv[1])
for path in paths:
    table = pandas.read_parquet(path)
    start = time.perf_counter()
    early = table["date"] <= until
    reference, later = table[early], table[~early]
    shared = {"timestamp_column_name": "date", "chunk_period": "M"}
    drift = nannyml.UnivariateDriftCalculator(
        numbers + categories, treat_as_categorical=categories, **shared
    )
    performance = nannyml.PerformanceCalculator(
        ["accuracy", "recall", "specificity", "precision", "roc_auc"], y_true=truth,
        y_pred="model", y_pred_proba="risk", problem_type="classification_binary", **shared
    )
    tables = [
        x.fit(reference).calculate(later).filter(period="analysis").to_df()
        for x in (drift, performance)
    ]
    seconds = time.perf_counter() - start
    flags = sum(int(x[key].sum()) for x in tables for key in x if key[-1] == "alert")
    found = {"seconds": seconds, "flags": flags, "recall": list(tables[1]["recall", "value"])}
    print(json.dumps(found | {"version": nannyml.__version__}))
"""


def peer_python():
    if given := os.environ.get("NANNYML_PYTHON"):
        return given
    folder = Path(__file__).parents[1] / "build" / "nannyml"
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *NANNYML], check=True)
        (folder / "ready").touch()
    return python


def peer(tables):
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{i}.parquet" for i in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_parquet(path)
        arguments = json.dumps([MEASUREMENTS, CATEGORIES, TRUTH, UNTIL, paths])
        environment = os.environ | NO_TELEMETRY | {"OMP_NUM_THREADS": "1"}
        command = [peer_python(), "-I", "-c", PEER, arguments]
        printed = subprocess.check_output(command, env=environment, cwd=folder, text=True)
    return [json.loads(line) for line in printed.splitlines()]


def stable_table(rows, seed):
    c, rng = cohort(0), np.random.default_rng([seed, 70])
    table = c.draw(rows, rng)
    risk = (1 / (1 + np.exp(2 - 4 * c.copy(table) - rng.normal(size=rows)))).round(4)
    days = np.sort(rng.integers(0, 731, rows))
    date = (np.datetime64("2023-01-01") + days).astype("datetime64[ns]")
    return table.assign(date=date, risk=risk, model=(risk >= 0.5).astype(int))


def ours(table):
    return monitor(
        table,
        protocol=cohort(0).protocol,
        truth=TRUTH,
        predictions="model",
        risks={"model": "risk"},
        date="date",
        reference_until=UNTIL,
    )


def run(rows=1_000_000, runs=20):
    warnings.simplefilter("ignore", ClinauditWarning)
    small = [stable_table(STABLE_ROWS, seed) for seed in range(1, runs + 1)]
    flags = [len(ours(table)["flags"]) for table in small]
    large = stable_table(rows, 0)
    timing = measure(lambda: ours(large))
    *theirs, timed = peer([*small, large])
    result, name = timing.value, f"NannyML {timed['version']}"
    later = [x["models"]["model"]["performance"] for x in result["periods"][6:]]
    assert sorted(result["watched"]) == sorted(MEASUREMENTS + CATEGORIES)
    assert np.allclose([x["sensitivity"]["value"] for x in later], timed["recall"])
    ratio = timed["seconds"] / timing.seconds
    yield Row(
        f"Monitor 12 inputs and a model, {rows:,} rows over 24 months",
        f"{timing}; {len(result['flags'])} false flags",
        f"{name}: {timed['seconds']:.3g} s; {timed['flags']} false flags",
        f"{ratio:.1f}× faster",
        "5×",
        ratio >= 5,
    )

    def tally(counts):
        return f"{np.count_nonzero(counts)} of {runs} runs; {sum(counts)} flags in all"

    share = np.count_nonzero(flags) / runs
    yield Row(
        f"Stable runs with a false flag, {STABLE_ROWS:,} rows over 24 months",
        tally(flags),
        f"{name}: {tally([x['flags'] for x in theirs])}",
        f"{share:.0%}",
        "at most 5%",
        share <= 0.05,
    )


if __name__ == "__main__":
    for row in run(*map(int, sys.argv[1:])):
        print(row, flush=True)
