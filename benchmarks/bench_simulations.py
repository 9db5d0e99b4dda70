"""Seeded simulations: do the intervals cover the truth, and are planted harms found?

All data here is synthetic. The tests run the same functions with fewer replicates.
"""

import numpy as np
from harness import Row
from scipy.special import expit
from sklearn import metrics

from clinaudit.adherence.decisions.deployment import net_benefits
from clinaudit.adherence.risks.calibration import calibration
from clinaudit.adherence.risks.discrimination import roc_auc
from clinaudit.adherence.risks.distribution import Risks
from clinaudit.metrics.estimates import model_estimates
from clinaudit.metrics.harms import find_harms
from clinaudit.stats.contingency import Cells

TRUE_VALUES = (0.8, 0.9, 0.96)
GAP = 0.04  # the second model's relative accuracy is this much lower than the first's
# Each design has 200 rows: every row's patient, and how often a row copies its patient's fate.
# Two rows of one patient then correlate by the square of that share.
DESIGNS = {
    "independent rows": (None, 0.0),
    "50 patients with 4 rows, correlation 0.3": (np.repeat(np.arange(50), 4), 0.3**0.5),
    "80 patients with 1 to 4 rows, correlation 0.5": (
        np.repeat(np.arange(80), np.tile([1, 2, 3, 4], 20)),
        0.5**0.5,
    ),
}
FEW_PATIENTS = {"25 patients with 8 rows, correlation 0.5": (np.repeat(np.arange(25), 8), 0.5**0.5)}


def uniforms(rng, n, patients, copied):
    """Uniform numbers, which a patient's rows share with chance ``copied``."""
    own = rng.random(n)
    if patients is None:
        return own
    return np.where(rng.random(n) < copied, rng.random(patients.max() + 1)[patients], own)


def two_models(rng, value, patients, copied):
    """Which of 200 right decisions each model keeps. They share their errors half of the time."""
    first, own, shared = (uniforms(rng, 200, patients, copied) for _ in range(3))
    return first < value, np.where(shared < 0.5, first, own) < value - GAP


def coverage(design, value, replicates):
    """How often the intervals for relative accuracy and for a paired difference hold the truth."""
    patients, copied = (DESIGNS | FEW_PATIENTS)[design]
    rng, covered = np.random.default_rng(0), np.zeros(2)
    for seed in range(replicates):
        first, second = two_models(rng, value, patients, copied)
        cells = Cells.count({"a": first * 1, "b": second * 1}, patients=patients, seed=seed)
        a, b = cells["a"] == 1, cells["b"] == 1
        covered += [holds(cells.proportion(a), value), holds(cells.difference(a, b), GAP)]
    return covered / replicates


def holds(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


def calibrated_risks(rng, n, rows_each):
    """True risks and outcomes. A patient's rows share their risk, and often their luck."""
    patient = np.arange(n) // rows_each
    risk = expit(rng.normal(-1, 1.5, n))[patient]
    return risk, (uniforms(rng, n, patient, 0.5**0.5) < risk) * 1, patient


def other_coverage(rows_each, replicates):
    """The coverage of the remaining kinds of interval, on 600 rows."""
    rng = np.random.default_rng(0)
    risk, truth, _ = calibrated_risks(rng, 2_000_000, 1)
    called, worth = risk >= 0.5, np.where(truth, 1, -0.3 / 0.7)
    true = {
        "F1": metrics.f1_score(truth, called),
        "MCC": metrics.matthews_corrcoef(truth, called),
        "ROC AUC": metrics.roc_auc_score(truth, risk),
        "intercept": 0,
        "slope": 1,
        "Brier score": np.mean(risk * (1 - risk)),
        "net benefit": np.mean(called * worth),
        "gain over treating all": -np.mean(~called * worth),
    }
    covered = np.zeros(len(true))
    for seed in range(replicates):
        risk, truth, patient = calibrated_risks(rng, 600, rows_each)
        patients = patient if rows_each > 1 else None
        keys = {"truth": truth, "protocol": truth, "model": (risk >= 0.5) * 1}
        cells = Cells.count(keys, patients=patients, seed=seed)
        risks, treated = Risks.exact(risk, truth, truth, patients, seed), cells["model"] == 1
        counted, fitted = model_estimates(cells, "model", 2, 1)["performance"], calibration(risks)
        estimates = [
            *(counted[name] for name in ("f1", "mcc")),
            roc_auc(risks),
            *(fitted[name] for name in ("intercept", "slope", "brier")),
            *net_benefits(cells, treated, (0.3,)),
            *net_benefits(cells, treated, (0.3,), np.ones_like(treated)),
        ]
        covered += [holds(*pair) for pair in zip(estimates, true.values(), strict=True)]
    return dict(zip(true, covered / replicates, strict=True))


def cohort(seed, harmed, rows_each=1):
    """5,000 rows. The protocol covers 60% and is right on 80% of those.

    The model's relative accuracy is 0.95, but ``harmed`` at site 0, which has a fifth of them.
    """
    rng, n = np.random.default_rng(seed), 5000
    patient = np.arange(n) // rows_each
    sizes = {"site": 5, "sex": 2, "age": 4, "ward": 9}
    table = {name: rng.integers(size, size=n)[patient] for name, size in sizes.items()}
    truth = rng.integers(2, size=n)
    protocol = np.where(rng.random(n) < 0.6, truth ^ (rng.random(n) < 0.2), -1)
    kept = uniforms(rng, n, patient, 0.9) < np.where(table["site"] == 0, harmed, 0.95)
    return table, {"truth": truth, "protocol": protocol, "model": truth ^ ~kept}, patient


def named_harms(seed, harmed, rows_each=1, *, by_patient=True):
    """The subgroups named, of 20. Ignoring patients shows what allowing for them prevents."""
    table, keys, patient = cohort(seed, harmed, rows_each)
    patients = patient if rows_each > 1 and by_patient else None
    groups = {
        name: (
            Cells.count({"group": group, **keys}, patients=patients, seed=seed, resamples=100),
            [str(value) for value in range(group.max() + 1)],
        )
        for name, group in table.items()
    }
    return [(harm["group"], harm["value"]) for harm in find_harms(groups, "model", "01")["harmed"]]


def coverage_row(work, shares, *, targeted=True):
    shown = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
    met = all(0.93 <= share <= 0.98 for share in shares.values())
    target = ("93% to 98%", met) if targeted else ("none", True)
    return Row(f"Coverage, {work}", shown, "", "", *target)


def run():
    for design in DESIGNS | FEW_PATIENTS:
        shares = np.array([coverage(design, value, 5000) for value in TRUE_VALUES])
        for figure, covered in zip(
            ("relative accuracy", "paired difference"), shares.T, strict=True
        ):
            by_value = {f"at {v}:": x for v, x in zip(TRUE_VALUES, covered, strict=True)}
            yield coverage_row(f"{figure}, {design}", by_value, targeted=design in DESIGNS)
    for rows_each, design in ((1, "600 independent rows"), (4, "150 patients with 4 rows")):
        yield coverage_row(design, other_coverage(rows_each, 1000), targeted=False)
    for rows_each, design in ((1, "independent rows"), (5, "1,000 patients with 5 rows")):
        found = np.mean([("site", "0") in named_harms(s, 0.75, rows_each) for s in range(200)])
        yield Row(f"Planted harm named, {design}", f"{found:.1%}", "", "", "80%", found >= 0.8)
        false = np.mean([bool(named_harms(s, 0.95, rows_each)) for s in range(200)])
        work = f"A harm claimed with none planted, {design}"
        yield Row(work, f"{false:.1%}", "", "", "5% at most", false <= 0.05)
