"""Trials of what an audit concludes from decisions and risks: cases, groups and calibration."""

from functools import lru_cache

import numpy as np
from scipy.special import expit, logit

from trials import serious, trial
from trials.cohorts import TRUTH, cohort, quick_audit

# Each clinic's share of the non-cases, and of the cases. Clinic A has the lowest prevalence.
CLINICS = {"A": (0.35, 0.12), "B": (0.3, 0.2), "C": (0.2, 0.28), "D": (0.15, 0.4)}


def some(rng, among, n):
    """A mask of `n` patients drawn from those in `among`, or of all if there are fewer."""
    chosen = np.zeros(len(among), dtype=bool)
    chosen[rng.permutation(np.flatnonzero(among))[: round(n)]] = True
    return chosen


def first_about(result, model):
    """The code of the first finding that is not about another model."""
    return next(x["code"] for x in result["findings"] if x["subject"].get("model", model) == model)


def recorded_audit(c, columns, **options):
    """An audit against the protocol's recorded decisions, which skips the slow work on reasons."""
    table = c.table[[TRUTH]].assign(protocol=c.protocol.apply(c.table)["outcome"], **columns)
    return quick_audit(table, truth=TRUTH, protocol_column="protocol", **options)


@trial("A 2% outcome, and a model that flags nobody or next to nobody", "Says so first")
def flags_nobody(seed):
    c = cohort(5 * seed + 4)
    # None at all, ten patients at random, or ten of those whom the protocol flags.
    among = (np.zeros(c.n), np.ones(c.n), c.copy(c.table))[seed % 3] == 1
    result = c.audit(predictions={"model": 1 * some(c.rng(20), among, 10)})
    return result["findings"][0]["code"] == "flags_nobody"


@lru_cache(maxsize=1)
def blunt_models(seed):
    c = cohort(seed)
    rng, truth, copy = c.rng(21), c.table[TRUTH].to_numpy(), c.copy(c.table)
    base, found = c.flipped(copy), (copy == 1) & (truth == 1)
    lost = some(rng, found & (base == 1), found.sum() / 3 - (found & (base == 0)).sum())
    mended = some(rng, ~found & (base != truth), lost.sum())
    return c.audit(predictions={"everybody": np.ones(c.n), "third": base ^ lost ^ mended})


@trial("A model that flags everybody", "Says so first")
def flags_everybody(seed):
    return first_about(blunt_models(seed), "everybody") == "flags_everybody"


@trial("A third of the protocol's right cases missed, and accuracy unchanged", "Leads with them")
def misses_a_third(seed):
    return first_about(blunt_models(seed), "third") == "misses_cases"


@lru_cache(maxsize=1)
def clinics(seed):
    """One model misses a fifth of the cases everywhere, and one half of those at clinic A."""
    c = cohort(seed)
    rng, case = c.rng(22), c.table[TRUTH].to_numpy() == 1
    drawn = [rng.choice(list(CLINICS), c.n, p=x) for x in zip(*CLINICS.values(), strict=True)]
    clinic, base = np.where(case, drawn[1], drawn[0]), c.flipped(c.copy(c.table))
    at_a = case & (clinic == "A")
    models = {
        "alike": base & ~(case & (rng.random(c.n) < 0.2)),
        "half": base & ~some(rng, at_a, at_a.sum() / 2),
        "alarms": base | (~case & (rng.random(c.n) < 0.2)),
    }
    columns = {"clinic": clinic, "sex": c.table["sex"]}
    return recorded_audit(c, columns, predictions=models, groups=list(columns))


@trial("Groups that differ in prevalence alone", "No group named", clean=True)
def prevalence_alone(seed):
    return not clinics(seed)["models"]["alike"]["harms"]["harmed"]


@trial("Half of the cases missed in a group of low prevalence", "Names that group, among cases")
def harmed_group(seed):
    subject = {"model": "half", "group": "clinic", "value": "A", "among": "cases"}
    return bool(serious(clinics(seed), "harmed_group", **subject))


@trial("A fifth of the non-cases flagged", "Names the new false alarms")
def new_false_alarms(seed):
    return bool(serious(clinics(seed), "new_false_alarms", model="alarms"))


@lru_cache(maxsize=1)
def sound_and_shifted(seed):
    c = cohort(seed)
    risks = {
        "fitted": c.fitted.predict_proba(c.table.drop(columns=TRUTH))[:, 1],
        "shifted": expit(logit(c.true_risk(c.table)) + np.log(2)),
    }
    columns, flipped = dict(c.table[["sex", "ward"]]), c.flipped(c.copy(c.table))
    return recorded_audit(
        c, columns, predictions={"flipped": flipped}, risks=risks, groups=list(columns)
    )


@trial("Risks whose odds are twice the true ones", "Too high")
def miscalibrated(seed):
    found = serious(sound_and_shifted(seed), "miscalibrated", model="shifted")
    return any("too high" in x["text"] for x in found)


@trial("A copy with 5% flipped, in seven groups", "No fault in cases or groups", clean=True)
def flipped_copy(seed):
    return not serious(sound_and_shifted(seed), model="flipped")


@trial("A well-fitted model, in seven groups", "No fault in cases, groups or risks", clean=True)
def well_fitted(seed):
    return not serious(sound_and_shifted(seed), model="fitted")
