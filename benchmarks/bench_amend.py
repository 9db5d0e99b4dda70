"""The whole amend command on 100,000 synthetic rows, against an audit of the same rows.

Run as a script, it takes another number of rows.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, measure_command

RULES = """format: 1
rules:
  - {if: glucose >= 126 and bmi >= 25, then: 1}
  - {if: glucose < 90, then: 0}
"""
SCORE = """format: 1
scores:
  total:
    items:
      - {feature: glucose, cuts: [90, 126], points: [0, 2, 6]}
      - {feature: bmi, cuts: [25, 35], points: [0, 2, 3]}
      - {feature: age, cuts: [40, 55, 70], points: [0, 1, 1, 2]}
      - {feature: lab_0, cuts: [80, 120], points: [1, 0, 1]}
rules:
  - {if: total >= 8, then: 1}
  - {if: total <= 3, then: 0}
"""


def cohort(n):
    """15 features, of which two have gaps. The true cut on glucose is 110."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"lab_{i}": rng.normal(100, 20, n).round(1) for i in range(10)}).assign(
        glucose=rng.normal(118, 25, n).round(),
        bmi=rng.normal(30, 5, n).round(1),
        age=rng.integers(20, 90, n),
        sex=rng.choice(["female", "male"], n),
        ward=rng.choice(list("ABCDEF"), n),
    )
    chance = np.where((table.glucose >= 110) & (table.bmi >= 25), 0.9, 0.05)
    table["risk"] = (chance + rng.normal(0, 0.03, n)).clip(0, 1).round(3)
    table["ill"] = (rng.random(n) < chance).astype(int)
    for name in ("lab_0", "lab_1"):
        table[name] = table[name].mask(rng.random(n) < 0.1)
    return table


def run(n=100_000):
    with tempfile.TemporaryDirectory() as folder:
        table, protocol = Path(folder, "cohort.csv"), Path(folder, "protocol.yaml")
        cohort(n).to_csv(table, index=False)
        options = [table, "--protocol", protocol, "--truth", "ill", "--risk", "risk", "--json"]
        options += ["--group", "sex", "--out", Path(folder, "out")]
        for kind, text in (("two rules", RULES), ("a points score", SCORE)):
            protocol.write_text(text)
            audit, amend = (
                measure_command([sys.executable, "-m", "clinaudit", name, *options], 3, quiet=True)
                for name in ("audit", "amend")
            )
            edits = json.loads(amend.value)["amendments"]
            assert ("glucose", 110, True) in [
                (x["feature"], x["to"], x["confirmed"]) for x in edits
            ]
            ratio = amend.seconds / audit.seconds
            yield Row(
                f"Amendments to {kind} on {n:,} rows, with report",
                str(amend),
                f"An audit of them: {audit}",
                f"{ratio:.1f}× the time",
                "at most 3×",
                ratio <= 3,
            )


if __name__ == "__main__":
    for row in run(*map(int, sys.argv[1:])):
        print(row, flush=True)
