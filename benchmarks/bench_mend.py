"""The whole `mend` command beside the whole `audit` command, on the same synthetic rows.

Run as a script, it takes the number of rows.
"""

import json
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
from harness import Row, measure_command
from scipy.stats import binom

from clinaudit.examples.cohort import predicted_cohort


def write(path, n):
    """Pima rows drawn again and jittered. Returns the right threshold, and the caught cases."""
    rng = np.random.default_rng(0)
    rows = predicted_cohort().drop(columns=["logistic", "forest", "forest_risk"])
    rows = rows.sample(n, replace=True, random_state=rng)
    for name in ("Glucose", "BMI", "Insulin", "DiabetesPedigreeFunction"):
        rows[name] = (rows[name] * rng.normal(1, 0.03, n)).round(3)
    rows["logistic_risk"] = (rows["logistic_risk"] ** rng.lognormal(0, 0.1, n)).round(6)
    rows.to_csv(path, index=False)
    caught = rows.query("Glucose >= 126 and BMI >= 30 and Outcome == 1")["logistic_risk"]
    may_lose = (binom.cdf(np.arange(len(caught)), len(caught), 0.05) <= 0.05).sum() - 1
    return np.sort(caught)[may_lose], len(caught)


def run(n=100_000):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "patients.csv")
        threshold, cases = write(path, n)
        options = [path, "--protocol", files("clinaudit.examples") / "diabetes.yaml", "--json"]
        options += ["--truth", "Outcome", "--risk", "logistic_risk", "--group", "Age:30,45"]
        audit, mend = (
            measure_command([sys.executable, "-m", "clinaudit", x, *options, "--out", folder], 3)
            for x in ("audit", "mend")
        )
    audited, mended = (json.loads(x.value)["models"]["logistic_risk"] for x in (audit, mend))
    assert mended["remedies"]["threshold"]["value"] == threshold
    assert mended["as_is"]["kept"]["n"] == audited["relative"]["sensitivity"]["n"] == cases
    assert mended["as_is"]["kept"]["k"] == audited["relative"]["sensitivity"]["k"]
    ratio = mend.seconds / audit.seconds
    yield Row(
        f"mend on {n:,} CSV rows, with five remedies, three groups and the report",
        str(mend),
        f"audit of them: {audit}",
        f"{ratio:.1f}× the time",
        "at most 3×",
        ratio <= 3,
    )


if __name__ == "__main__":
    print(*run(*map(int, sys.argv[1:])))
