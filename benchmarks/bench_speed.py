"""Whole processes beside a peer, or beside the same work at a tenth of the size.

`python benchmarks/bench_speed.py csv pima` runs those rows alone, and `--shrink 10` tries them on
a tenth of the patients. The two sides take turns, after one run that fills the caches, and each
time is the median of `--repeats`. Every run writes its report. The study's networks are timed by
`bench_study.py`.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import speed_inputs as inputs
from harness import Row, measure_command

import clinaudit

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "ce6c872"
PROTOCOL = "src/clinaudit/examples/diabetes.yaml"
MODEL = ["--prediction", "logistic", "--risk", "logistic=logistic_risk"]
GROUP = ["--group", "Age:30,45"]

# The cells from which an audit's figures follow: age band, rule, truth and prediction.
DUCKDB = """
import duckdb, json, sys
print(json.dumps(duckdb.sql(f'''
    SELECT (Age >= 30)::INT + (Age >= 45)::INT,
           CASE WHEN Glucose >= 126 AND BMI >= 30 THEN 1
                WHEN Glucose > 0 AND Glucose <= 100 AND BMI > 0 AND BMI <= 25 THEN 0 ELSE -1 END,
           Outcome, logistic, count(*)
    FROM '{sys.argv[1]}' GROUP BY ALL''').fetchall()))
"""


def command(*words, out, source=ROOT):
    python = ["env", f"PYTHONPATH={source / 'src'}", sys.executable]
    return [*python, "-m", "clinaudit", *words, "--out", out, "--json"]


def audit(table, *options, out, source=ROOT):
    roles = ["--protocol", source / PROTOCOL, "--truth", "Outcome"]
    return command("audit", table, *roles, *options, *GROUP, out=out, source=source)


def compared(work, ours, peer_name, peer, target, repeats):
    """The row, and each side's output as JSON."""
    measure_command(peer, quiet=True)
    turns = [[measure_command(x, quiet=True) for x in (ours, peer)] for _ in range(repeats)]
    first, second = (
        sorted(side, key=lambda timing: timing.seconds)[repeats // 2]
        for side in zip(*turns, strict=True)
    )
    ratios = [a.seconds / b.seconds for a, b in turns]
    ratio = statistics.median(ratios)
    outcome = f"{ratio:.2f}× its time ({min(ratios):.2f} to {max(ratios):.2f})"
    row = Row(work, str(first), f"{peer_name}: {second}", outcome, f"{target}×", ratio <= target)
    return row, json.loads(first.value), json.loads(second.value)


def against_duckdb(path, n, repeats):
    work = f"`audit` of {n:,} rows, {path}"
    ours, peer = audit(path, *MODEL, out="out"), [sys.executable, "-c", DUCKDB, path]
    row, result, cells = compared(work, ours, "DuckDB's count of the cells", peer, 8, repeats)
    counted = {}
    for band, rows in enumerate(result["counts"]["groups"]["Age"].values()):
        for _, *key, count in rows:
            counted[band, *key] = counted.get((band, *key), 0) + count
    assert counted == {tuple(key): count for *key, count in cells}
    return row


def csv(shrink, repeats):
    table = inputs.rows(5_000_000 // shrink)
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), "cohort.csv")
    return against_duckdb("cohort.csv", len(table), repeats)


def parquet(shrink, repeats):
    table = inputs.rows(5_000_000 // shrink)
    table.to_parquet("cohort.parquet")
    return against_duckdb("cohort.parquet", len(table), repeats)


def pima(shrink, repeats):
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall("release", filter="data")
    inputs.pima().drop(columns=["forest", "forest_risk"]).to_csv("pima.csv", index=False)
    ours = audit("pima.csv", *MODEL, out="new")
    peer = audit("pima.csv", *MODEL, out="old", source=Path("release").resolve())
    row, new, old = compared("`audit` of Pima", ours, f"release {RELEASE}", peer, 0.7, repeats + 2)
    assert new["counts"]["rows"] == old["counts"]["rows"]
    assert "conditions" in new["models"]["logistic"]
    return row


def models(shrink, repeats):
    table = inputs.with_models(inputs.rows(5000 // shrink), 20)
    runs = []
    for count in (20, 2):
        kept = table.iloc[:, : table.shape[1] - 20 + count]
        kept.to_csv(f"{count}.csv", index=False)
        risks = [word for i in range(count) for word in ("--risk", f"risk{i}")]
        runs.append(audit(f"{count}.csv", *risks, out=f"out{count}"))
    work = f"`audit` of 20 models on {len(table):,} rows"
    row, many, few = compared(work, runs[0], "2 models", runs[1], 12, repeats)
    assert len(many["comparisons"]) == 190
    for name, model in few["models"].items():
        assert model["changes"] == many["models"][name]["changes"]
    return row


def columns(shrink, repeats):
    table = inputs.with_columns(inputs.rows(5000 // shrink), 1000)
    runs = []
    for count in (1000, 100):
        table.iloc[:, :count].to_csv(f"{count}.csv", index=False)
        runs.append(audit(f"{count}.csv", *MODEL, out=f"out{count}"))
    work = f"`audit` of 1,000 columns and {len(table):,} rows"
    row, wide, narrow = compared(work, runs[0], "100 columns", runs[1], 12, repeats)
    assert wide["counts"] == narrow["counts"]
    assert (len(wide["features"]["used"]), len(narrow["features"]["used"])) == (997, 97)
    return row


def stored_audit(table, folder, group):
    """Without features, whose rules a pool does not use, 200 audits are made in good time."""
    roles = {"truth": "Outcome", "predictions": "logistic", "exclude": list(table)}
    with warnings.catch_warnings(action="ignore"):
        result = clinaudit.audit(table, protocol=ROOT / PROTOCOL, groups=[group], **roles)
    Path(f"{folder}.json").write_text(result.to_json(), "utf-8")
    return f"{folder}.json"


def groups(shrink, repeats):
    """Wards of 100 patients, in which many cells are small."""
    runs = []
    for count in (100, 10):
        table = inputs.with_wards(inputs.rows(100 * count // shrink), count)
        stored = stored_audit(table, f"wards{count}", "Ward")
        runs.append(command("pool", stored, "--hide-below", "5", out=f"out{count}"))
    work = "`pool --hide-below 5` of 100 groups"
    row, many, few = compared(work, runs[0], "10 groups", runs[1], 12, repeats)
    for result in (many, few):
        for group in result["models"]["logistic"]["groups"]["Ward"].values():
            shown = [x for x in group["performance"].values() if "k" in x]
            assert not any(0 < count < 5 for x in shown for count in (x["k"], x["n"] - x["k"]))
    return row


def sites(shrink, repeats):
    tables = [inputs.rows(1000 // shrink, seed) for seed in range(200)]
    stored = [stored_audit(x, f"site{i}", "Age:30,45") for i, x in enumerate(tables)]
    runs = [command("pool", *stored[:count], out=f"out{count}") for count in (200, 20)]
    row, many, few = compared("`pool` of 200 sites", runs[0], "20 sites", runs[1], 12, repeats)
    for result in (many, few):
        right = sum((x["logistic"] == x["Outcome"]).sum() for x in tables[: len(result["sites"])])
        assert result["models"]["logistic"]["performance"]["accuracy"]["k"] == right
    return row


def demo(shrink, repeats):
    """Its second process is not in the peak memory, so only the time is given."""
    words = command("demo", out="demo")
    seconds = [measure_command(words, quiet=True).seconds for _ in range(repeats)]
    evidence = json.loads(Path("demo/results.json").read_text("utf-8"))["evidence"]
    work = f"`demo`, with {' and '.join(evidence)}"
    middle, spread = statistics.median(seconds), f"{min(seconds):.1f} to {max(seconds):.1f} s"
    return Row(work, f"{middle:.1f} s", "none", spread, "15 s", middle <= 15)


ROWS = {row.__name__: row for row in (csv, parquet, pima, models, groups, sites, columns, demo)}


def run(names=(), shrink=1, repeats=3):
    # An installed package has its bytecode, so both sides may keep theirs.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "src"], check=True)
    for name in names or ROWS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            yield ROWS[name](shrink, repeats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--shrink", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    for measured in run(**vars(parser.parse_args())):
        print(measured, flush=True)
