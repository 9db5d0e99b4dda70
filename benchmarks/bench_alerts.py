"""The whole alerts command on 1 and 10 million synthetic scores, with long observations.

Run as a script, it takes the smaller number of scores, for a quick check at another size.
"""

import json
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Row, measure_command
from scipy.special import expit

HOURS, ROUNDS, WINDOW, SNOOZE, THRESHOLD = 100, 4, 12, 4, 0.05
PROTOCOL = """format: 1
features: {shock_index: {formula: pulse / sbp}}
rules: [{if: shock_index >= 1, then: 1}]
otherwise: 0
"""


def ward(rng, first, stays):
    """The tables of some stays, hour by hour as a feed writes them, and their right counts."""
    hour = np.arange(HOURS)[:, None]
    event = np.where(rng.random(stays) < 0.1, rng.integers(WINDOW, HOURS, stays), np.inf)
    lead = event - hour
    illness = rng.normal(0, 0.7, stays) + 2 * (1 - lead / 20).clip(0, 1)
    risk = expit(illness + rng.normal(0, 0.4, lead.shape) - 5)
    vitals = {
        name: (usual + step * illness[::ROUNDS] + rng.normal(0, 8, lead[::ROUNDS].shape)).round()
        for name, usual, step in (("pulse", 80, 14), ("sbp", 125, -10))
    }
    shocked = np.repeat(vitals["pulse"] >= vitals["sbp"], ROUNDS, axis=0)
    in_window, flagged = (lead > 0) & (lead <= WINDOW), risk >= THRESHOLD
    protocol, model = ((x & in_window).any(axis=0) for x in (shocked, flagged))
    alerts, awake_from = 0, np.zeros(stays)
    for now in range(HOURS):
        sounds = flagged[now] & (lead[now] > 0) & (now >= awake_from)
        alerts, awake_from = alerts + sounds.sum(), np.where(sounds, now + SNOOZE, awake_from)
    counts = {"kept": protocol & model, "newly_missed": protocol & ~model}

    stay = first + np.arange(stays)
    time = np.datetime64("2025-01-01", "s") + (stay % 8000 + hour) * 3600
    stay_of, had = np.broadcast_to(stay, time.shape), np.isfinite(event)
    rounds = {"stay": stay_of[::ROUNDS].ravel(), "time": time[::ROUNDS].ravel()}
    tables = {
        "scores": pa.table(
            {"stay": stay_of.ravel(), "time": time.ravel(), "risk": risk.ravel()}
            | {"age": 18 + stay_of.ravel() % 70}
        ),
        "observations": pa.concat_tables(
            pa.table(rounds | {"parameter": pa.repeat(name, x.size), "value": x.ravel()})
            for name, x in vitals.items()
        ),
        "events": pa.table({"stay": stay[had], "time": time[event[had].astype(int), had]}),
    }
    return tables, Counter({key: x.sum() for key, x in counts.items()} | {"alerts": alerts})


def write(folder, scores, pieces):
    rng, expected, writers = np.random.default_rng(0), Counter(), {}
    with ExitStack() as stack:
        for piece in range(pieces):
            tables, counts = ward(rng, piece * scores // HOURS, scores // HOURS)
            expected += counts
            for name, table in tables.items():
                if name not in writers:
                    writer = pq.ParquetWriter(folder / f"{name}.parquet", table.schema)
                    writers[name] = stack.enter_context(writer)
                writers[name].write_table(table)
    (folder / "protocol.yaml").write_text(PROTOCOL)
    return expected


def timed(folder, scores, pieces):
    expected = write(folder, scores, pieces)
    command = [sys.executable, "-m", "clinaudit", "alerts", folder / "scores.parquet", "--json"]
    for name in ("events.parquet", "observations.parquet", "protocol.yaml"):
        command += [f"--{Path(name).stem}", folder / name]
    command += ["--encounter", "stay", "--time", "time", "--risk", "risk", "--group", "age:65"]
    command += ["--threshold", THRESHOLD, "--window", f"{WINDOW}h", "--snooze", f"{SNOOZE}h"]
    timing = measure_command([*command, "--carry", f"{ROUNDS}h", "--out", folder], repeats=3)
    model = json.loads(timing.value)["models"]["risk"]
    assert expected.items() <= (model["events"] | model["burden"]).items()
    assert model["matched"]["burden"]["burden"]["alert_ratio"]["value"] > 0.99
    assert (folder / "report.html").stat().st_size < 2e6
    return timing


def run(scores=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        small, large = (timed(Path(folder), scores, pieces) for pieces in (1, 10))
    ratio = large.seconds / small.seconds
    yield Row(
        f"Alerts on {10 * scores:,} scores and half as many observations, with snooze and report",
        str(large),
        f"{scores:,} scores: {small}",
        f"{ratio:.1f}× the time",
        "1.5 GB; at most 12×",
        large.megabytes <= 1500 and ratio <= 12,
    )


if __name__ == "__main__":
    print(*run(*map(int, sys.argv[1:])))
