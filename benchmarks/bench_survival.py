"""A time-to-event audit against scikit-survival in a bootstrap loop, and against a plain audit.

Run as a script, it takes a factor by which to shrink both tables.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import Row, measure, measure_command
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.util import Surv
from trials.time_to_event import HORIZON, THRESHOLD, followed

from clinaudit import audit
from clinaudit.stats.resampling import RESAMPLES

TIMED_RESAMPLES = 20  # scikit-survival's time is scaled up from so many
PROTOCOL = """format: 1
name: Two cuts
rules:
  - {if: x >= 0.4, then: 1}
  - {if: x <= -0.3, then: 0}
"""


def _sksurv(outcomes, risk):
    area = cumulative_dynamic_auc(outcomes, outcomes, risk, [HORIZON])[0][0]
    return area, brier_score(outcomes, outcomes, 1 - risk, [HORIZON])[1][0]


def against_a_loop(n, protocol):
    table = followed(0, n).drop(columns=["case", "naive", "rule"])
    outcomes, risk = Surv.from_arrays(table["status"] == 1, table["years"]), table["risk"].values
    options = {"time": "years", "event": "status", "horizon": HORIZON, "threshold": THRESHOLD}
    ours = measure(lambda: audit(table, protocol=protocol, risks="risk", **options))
    model = ours.value["models"]["risk"]
    found = model["performance"]["roc_auc"], model["calibration"]["brier"]
    np.testing.assert_allclose([x["value"] for x in found], _sksurv(outcomes, risk), atol=1e-6)

    def loop():
        draws = np.random.default_rng(0).integers(n, size=(TIMED_RESAMPLES, n))
        return [_sksurv(outcomes[drawn], risk[drawn]) for drawn in draws]

    theirs = measure(loop, 1)
    # So few resamples give a standard error to within about a third.
    errors = [(x["high"] - x["low"]) / 3.92 for x in found]
    np.testing.assert_allclose(np.std(theirs.value, axis=0, ddof=1), errors, rtol=0.5)
    scaled = theirs.seconds * RESAMPLES / TIMED_RESAMPLES
    return Row(
        f"Whole audit of {n:,} patients with censoring, {RESAMPLES:,} resamples",
        str(ours),
        f"scikit-survival's AUC and Brier score alone: {scaled:,.0f} s, scaled from "
        f"{TIMED_RESAMPLES} resamples",
        f"{scaled / ours.seconds:,.0f}× faster",
        "20×",
        scaled >= 20 * ours.seconds,
    )


def against_a_plain_audit(n, protocol):
    path = protocol.with_name("cohort.csv")
    followed(1, n).drop(columns=["naive", "rule"]).round(5).to_csv(path, index=False)
    command = [sys.executable, "-m", "clinaudit", "audit", path, "--protocol", protocol, "--json"]
    command += ["--risk", "risk", "--threshold", THRESHOLD, "--group", "site", "--features", "x,z"]
    plain, timed = (
        measure_command([*command, *outcome], 3, quiet=True)
        for outcome in (
            ["--truth", "case"],
            ["--time", "years", "--event", "status", "--horizon", HORIZON],
        )
    )
    # The plain audit knows the outcomes that the other must estimate.
    areas = [
        json.loads(x.value)["models"]["risk"]["performance"]["roc_auc"] for x in (plain, timed)
    ]
    assert abs(areas[0]["value"] - areas[1]["value"]) < areas[1]["high"] - areas[1]["low"]
    return Row(
        f"`audit --time` on a CSV file of {n:,} rows",
        str(timed),
        f"`audit --truth`: {plain}",
        f"{timed.seconds / plain.seconds:.2f}× the time",
        "2× at most, and 1,500 MB",
        timed.seconds <= 2 * plain.seconds and timed.megabytes <= 1500,
    )


def run(shrink=1):
    with tempfile.TemporaryDirectory() as folder:
        protocol = Path(folder, "protocol.yaml")
        protocol.write_text(PROTOCOL)
        yield against_a_loop(100_000 // shrink, protocol)
        yield against_a_plain_audit(1_000_000 // shrink, protocol)


if __name__ == "__main__":
    for row in run(*map(int, sys.argv[1:])):
        print(row, flush=True)
