"""Trials of `mend`, and of what an audit says about remedies.

A study is an independent sample from one of eight synthetic populations of 100,000, which vary as
the cohorts do in protocol and prevalence. What a threshold keeps among fresh patients is then
known exactly: it is the share in the population. The outcome follows the protocol and a `marker`
that the protocol lacks, so that a good model has something to add.
"""

import tempfile
from functools import cache, lru_cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.special import expit

from clinaudit import learning, mend, parse_protocol
from clinaudit.mending.candidates import Chooser
from trials import serious, trial
from trials.cohorts import MEASUREMENTS, TRUTH, cohort, draw_patients, quick_audit

KEEP = 0.95
GUARANTEE = {"seeds": 1000, "clean": True}
GLUCOSE = "format: 1\nrules: [{if: glucose >= 126, then: 1}]"
MODELS = ("good", "timid", "blurred", "tied", "noise", "reversed")


@cache
def population(number):
    """Patients with their outcome, whether the protocol flags them, and each model's risks."""
    source = cohort(number)
    rng, n = source.rng(40), 100_000
    table = draw_patients(n, rng)
    flagged, marker = source.copy(table) == 1, rng.normal(size=n)
    odds = 1.5 * marker + (np.where(flagged, 1, -6.5) if source.rare else np.where(flagged, 1, -3))
    blurred = expit(odds + 2 * rng.normal(size=n))
    return table[[*source.protocol.columns, "sex", "ward"]].assign(
        **{TRUTH: (rng.random(n) < expit(odds)).astype(int)},
        marker=marker.round(2),
        flagged=flagged,
        odds=odds,
        good=expit(odds),
        timid=expit(odds - 2.5),
        blurred=blurred,
        tied=blurred.round(2),
        noise=rng.random(n),
        reversed=expit(-odds),
        # It all but overlooks one ward, which so bears the whole loss that a threshold allows.
        unfair=expit(odds - 3 * (table["ward"] == "E")),
    ), source


def study(seed, stream, share=1.0):
    """A sample, its population, and the protocol."""
    everyone, source = population(seed % 8)
    rng = np.random.default_rng([seed, stream])
    sample = everyone.iloc[rng.integers(len(everyone), size=int(share * source.n))]
    return sample.reset_index(drop=True), everyone, source.protocol


def mended(table, protocol, model, *, extra=(), **options):
    columns = [*protocol.columns, *extra, model]
    if "time" not in options:
        columns, options = [*columns, TRUTH], options | {"truth": TRUTH}
    return mend(table[columns], protocol=protocol, risks=model, **options)


def thresholded(*arguments, **options):
    """The same without a recalibration, which takes most of the time and sets no threshold."""
    with patch.object(Chooser, "recalibration", lambda _: "it is not tried"):
        return mended(*arguments, **options)


def threshold(result):
    return next(iter(result["models"].values()))["remedies"]["threshold"]["value"]


def caught(table):
    return table[table["flagged"] & (table[TRUTH] == 1)]


def keeps(risks, value):
    return value is not None and (risks >= value).mean() >= KEEP


def codes(result):
    return {finding["code"] for finding in result["findings"]}


@trial("Any of six models, keep 0.95", "The threshold keeps 95% of fresh cases", **GUARANTEE)
def guarantee(seed):
    table, everyone, protocol = study(seed, 1)
    model = MODELS[seed // 8 % len(MODELS)]
    return keeps(caught(everyone)[model], threshold(thresholded(table, protocol, model)))


@trial("Two groups, and a guarantee in each", "It keeps 95% in both at once", **GUARANTEE)
def guarantee_in_groups(seed):
    table, everyone, protocol = study(seed, 2, share=1 if seed % 8 == 4 else 2)
    # Alike groups are the hardest to hold together; in odd turns one has lower risks.
    power = {"female": 1, "male": 1 + seed // 8 % 2}
    table, fresh = (
        x.assign(risk=x["blurred"] ** x["sex"].map(power)) for x in (table, caught(everyone))
    )
    result = thresholded(table, protocol, "risk", extra=["sex"], groups=["sex"], every_group=True)
    return all(keeps(x, threshold(result)) for _, x in fresh.groupby("sex")["risk"])


@trial("Each patient has four like rows", "The threshold keeps 95% of fresh cases", **GUARANTEE)
def guarantee_with_repeats(seed):
    table, everyone, protocol = study(seed, 3, share=0.6)
    table = table.loc[table.index.repeat(4)].rename_axis("patient").reset_index()
    result = thresholded(table, protocol, "blurred", extra=["patient"], patient="patient")
    return keeps(caught(everyone)["blurred"], threshold(result))


@trial("Low risks are censored most", "The threshold keeps 95% of fresh cases", **GUARANTEE)
def guarantee_under_censoring(seed):
    table, everyone, protocol = study(seed, 4)
    rng, low = np.random.default_rng([seed, 41]), table["blurred"] < 0.3
    # Leaving the censored out, or weighting for them, would so set the threshold too high.
    due = np.where(table[TRUTH] == 1, rng.uniform(0, 5, len(table)), 6)
    lost = rng.exponential(np.where(low, 4, 40))
    table = table.assign(years=np.minimum(due, lost), event=((due < lost) & (due < 5)) * 1)
    options = {"extra": ["years", "event"], "time": "years", "event": "event", "horizon": 5}
    result = thresholded(table, protocol, "blurred", **options)
    return keeps(caught(everyone)["blurred"], threshold(result))


@trial("40 cases caught by the protocol", "No guarantee; says that 59 are needed")
def too_few_cases(seed):
    table, _, protocol = study(seed, 5)
    result = mended(table[: caught(table).index[40]], protocol, "good")
    found = serious(result, "too_few_cases")
    return threshold(result) is None and any("40 cases, and 59 are" in x["text"] for x in found)


@lru_cache(maxsize=1)
def timid(seed):
    table, _, protocol = study(seed, 6)
    return table, protocol, mended(table, protocol, "timid", threshold=0.3)


@trial("A good model whose risks are far too low", "A remedy that keeps 95% of fresh cases")
def recommends_a_remedy(seed):
    result = timid(seed)[2]
    model = result["models"]["timid"]
    if not serious(result, "remedy_recommended"):
        return False
    steps = model["remedies"][model["saved"]]["steps"]
    fresh = caught(population(seed % 8)[0])
    if steps["remedy"] == "recalibration":
        return keeps(expit(steps["intercept"] + steps["slope"] * (fresh["odds"] - 2.5)), 0.3)
    return steps["remedy"] != "threshold" or keeps(fresh["timid"], steps["threshold"])


@trial("A good model whose risks are far too low", "Recalibration helps")
def recalibration_helps(seed):
    return "recalibration_helps" in codes(timid(seed)[2])


@trial("A model that undoes the flagging rule alone", "Only that rule overrules it")
def names_the_undone_rule(seed):
    _, protocol, result = timid(seed)
    steps = result["models"]["timid"]["remedies"]["overrule_undone"]["steps"]
    return steps is not None and steps["rules"] == [
        rule.name for rule in protocol.rules if rule.outcome == "1"
    ]


@lru_cache(maxsize=1)
def sound(seed):
    table, _, protocol = study(seed, 7)
    return mended(table, protocol, "good", extra=["ward"], groups=["ward"], threshold=0.1)


@trial("True risks, a low threshold, five like wards", "No serious finding", clean=True)
def no_false_finding(seed):
    return not serious(sound(seed))


@trial("True risks and a low threshold", "No remedy is needed")
def no_remedy_needed(seed):
    return "no_remedy_needed" in codes(sound(seed))


@trial("True risks", "No claim that recalibration helps", clean=True)
def no_needless_recalibration(seed):
    return "recalibration_helps" not in codes(sound(seed))


@trial("A model that is noise", "No remedy helps, or the model adds little", clean=True)
def noise_earns_no_recommendation(seed):
    table, _, protocol = study(seed, 8)
    result = mended(table, protocol, "noise", threshold=0.3)
    return bool(codes(result) & {"no_remedy_helps", "model_adds_little"})


@trial("A model whose risks run backwards", "No remedy helps")
def no_remedy_helps(seed):
    table, _, protocol = study(seed, 13)
    return bool(serious(mended(table, protocol, "reversed", threshold=0.3), "no_remedy_helps"))


@lru_cache(maxsize=1)
def referring(seed):
    table, _, protocol = study(seed, 14, share=0.5)
    table = table[[*protocol.columns, TRUTH]].assign(flag=(table["timid"] >= 0.3) * 1)
    options = {"protocol": protocol, "truth": TRUTH, "predictions": "flag"}
    return table, options, mend(table, choose="referral", **options)


@trial("A model without risks, and referral chosen", "No guarantee, and referral is saved")
def without_risks(seed):
    result = referring(seed)[2]
    return threshold(result) is None and codes(result) >= {"no_guarantee", "remedy_chosen"}


@trial("An audit under referral", "Says that referred cases count as found")
def audit_counts_referrals(seed):
    table, options, result = referring(seed)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "remedy.yaml").write_text(result.to_yaml(), "utf-8")
        return bool(serious(quick_audit(table, remedy=folder, **options), "referrals"))


@trial("A study's model, on its own patients and on others", "No guarantee on its own alone")
def trained_on(seed):
    source = cohort(5 * seed)  # None of these has a rare outcome.
    own, others = (x[[*MEASUREMENTS, TRUTH]][:300] for x in (source.table, source.training))
    options = {"protocol": parse_protocol(GLUCOSE), "truth": TRUTH}
    design = {"estimator": "logistic", "alphas": [0], "leaves": [], "folds": 2, "repeats": 1}
    model = learning.study(own, **options, **design).final_model(0)
    results = [mend(x, models=model, **options) for x in (own, others)]
    return [bool(serious(x, "trained_on")) for x in results] == [True, False]


@trial("Risks far too low in one of five wards", "The threshold does not keep that ward's cases")
def group_not_kept(seed):
    table, _, protocol = study(seed, 9, share=1 if seed % 8 == 4 else 5)
    result = mended(table, protocol, "unfair", extra=["ward"], groups=["ward"], threshold=0.3)
    return bool(serious(result, "group_not_kept", value="E"))


@trial("Repeated patients, and no --patient", "Each is counted once, and the report says so")
def unnamed_repeats(seed):
    table, _, protocol = study(seed, 10, share=0.5)
    rows = table.loc[table.index.repeat(3)].rename_axis("mrn").reset_index()
    result = mended(rows, protocol, "good", extra=["mrn"])
    counted = result["models"]["good"]["remedies"]["threshold"]["cases"]
    return "repeated_patients" in codes(result) and counted == len(caught(table))


def audited(table, protocol, model, **options):
    table = table[[*protocol.columns, TRUTH, model]]
    return quick_audit(table, protocol=protocol, truth=TRUTH, risks=model, **options)


@trial("An audit of a model that misses the protocol's cases", "Points to mend")
def audit_points_to_mend(seed):
    table, protocol, _ = timid(seed)
    return "try_mend" in codes(audited(table, protocol, "timid", threshold=0.3))


@trial("An audit of a model that knows more than the protocol", "Points to amend")
def audit_points_to_amend(seed):
    table, _, protocol = study(seed, 11)
    return "try_amend" in codes(audited(table, protocol, "good"))


@trial("An audit of the best model, which is the protocol", "Points to neither", clean=True)
def audit_points_nowhere(seed):
    source = cohort(seed)
    result = source.audit(risks={"model": source.true_risk(source.table)})
    return not codes(result) & {"try_mend", "try_amend"}


def under_remedy(seed, table):
    own, protocol, result = timid(seed)
    if (model := result["models"]["timid"])["saved"] is None:
        best = model["recommendation"]["best"]
        result = mended(own, protocol, "timid", threshold=0.3, choose=best)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "remedy.yaml").write_text(result.to_yaml(), "utf-8")
        return audited(table, protocol, "timid", remedy=folder)


@trial("A remedy audited on the patients who chose it, shuffled", "Says so")
def audit_on_the_same_patients(seed):
    table = timid(seed)[0].sample(frac=1, random_state=seed)
    return bool(serious(under_remedy(seed, table), "under_remedy"))


@trial("A remedy audited on other patients", "No doubt, and no missed cases", clean=True)
def audit_on_other_patients(seed):
    result = under_remedy(seed, study(seed, 12)[0])
    faults = serious(result, "under_remedy") + serious(result, "misses_cases")
    return "under_remedy" in codes(result) and not faults
