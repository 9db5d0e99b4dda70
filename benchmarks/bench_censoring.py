"""How often the 95% intervals of a time-to-event audit cover the truth.

The truth is each figure on four million patients whom nobody censors. Run as a script, it takes
the number of runs.
"""

import sys
from collections import Counter

import numpy as np
from harness import Row
from sklearn.metrics import roc_auc_score
from trials.time_to_event import DEATHS, HORIZON, THRESHOLD, followed

from clinaudit.adherence.decisions.deployment import net_benefits
from clinaudit.adherence.risks.censored import CensoredRisks
from clinaudit.adherence.streaming.rows import UNKNOWN, Rows
from clinaudit.metrics.estimates import model_estimates

RUNS, PATIENTS = 2000, 1000
ODDS = THRESHOLD / (1 - THRESHOLD)


def true_figures(deaths):
    table = followed(10**6, 4_000_000, deaths=deaths)
    case, flagged, rule = table["case"] == 1, table["risk"] >= THRESHOLD, table["rule"]
    right = case == flagged
    return {
        "risk": case.mean(),
        "O/E": 1,
        "intercept": 0,
        "slope": 1,
        "Brier": ((table["risk"] - case) ** 2).mean(),
        "ROC AUC": roc_auc_score(case, table["risk"]),
        "sensitivity": flagged[case].mean(),
        "specificity": right[~case].mean(),
        "precision": case[flagged].mean(),
        "accuracy": right.mean(),
        "F1": 2 * (case & flagged).sum() / (case.sum() + flagged.sum()),
        "relative accuracy": right[rule == case].mean(),
        "relative sensitivity": flagged[case & (rule == 1)].mean(),
        "net benefit": (flagged * np.where(case, 1, -ODDS)).mean(),
    }


def estimates(table, seed):
    """The audit's own estimates, without its rules, its groups and its findings."""
    time, status, risk = (table[x].to_numpy() for x in ("years", "status", "risk"))
    truth = np.where((status == 0) & (time < HORIZON), UNKNOWN, (status == 1) & (time <= HORIZON))
    protocol = table["rule"].fillna(-1).to_numpy(int)
    rows = Rows(truth, protocol, protocol, {}, {}, time=time)
    keys = {"truth": truth, "protocol": protocol, "model": 1 * (risk >= THRESHOLD)}
    cells, risks = rows.cells(keys, seed), CensoredRisks.of(rows, risk)
    metrics, calibration = model_estimates(cells, "model", 2, 1), risks.calibration()
    return {
        **metrics["performance"],
        **{f"relative {name}": x for name, x in metrics["relative"].items()},
        **calibration,
        "risk": calibration["observed"],
        "O/E": calibration["observed_expected"],
        "Brier": calibration["brier"],
        "F1": metrics["performance"]["f1"],
        "ROC AUC": risks.roc_auc(),
        "net benefit": net_benefits(cells, cells["model"] == 1, [THRESHOLD])[0],
    }


def run(runs=RUNS):
    for deaths, kind in ((0, ""), (DEATHS, " and a competing event")):
        truths, covered, censored = true_figures(deaths), Counter(), 0
        for seed in range(runs):
            table = followed(seed, PATIENTS, deaths=deaths)
            found = estimates(table, seed)
            covered.update(k for k, x in truths.items() if found[k]["low"] <= x <= found[k]["high"])
            censored += 1 - found["risk"]["n"] / PATIENTS
        shares = {name: covered[name] / runs for name in truths}
        yield Row(
            f"Intervals on {PATIENTS:,} patients, {censored / runs:.0%} censored{kind}",
            f"{min(shares.values()):.1%} to {max(shares.values()):.1%} of {runs:,} runs",
            "",
            "; ".join(f"{name} {share:.1%}" for name, share in shares.items()),
            "93% to 98%",
            all(0.93 <= share <= 0.98 for share in shares.values()),
        )


if __name__ == "__main__":
    for row in run(*map(int, sys.argv[1:])):
        print(row, flush=True)
