"""Protocols with a planted fault for `amend`, and protocols that are already the best rule.

The seed picks the protocol's form and the outcome's noise. One seed in five has a rare outcome.
"""

from functools import lru_cache

import numpy as np
import pandas as pd

from clinaudit import amend, check_protocol, parse_protocol
from clinaudit.adherence.inputs.preparation import prepare_audit
from clinaudit.adherence.whole_table import read_whole
from clinaudit.amending.cohort import AmendCohort

from . import serious, trial

_FORMS = (
    "rules: [{if: glucose >= 126, then: 1}]\notherwise: 0",
    "rules: [{if: glucose >= 126, then: 1}, {if: glucose <= 125, then: 0}]",
    "ordered: true\nrules: [{if: glucose < 126, then: 0}, {if: bmi > 0, then: 1}]",
    "scores: {total: {items: [{feature: glucose, cuts: [126], points: [0, 3]},"
    " {feature: age, cuts: [60], points: [0, 1]}]}}\n"
    "rules: [{if: total >= 3, then: 1}]\notherwise: 0",
    "features: {doubled: {formula: 2 * glucose}}\n"
    "rules: [{if: doubled >= 252, then: 1}]\notherwise: 0",
)
_WITH_GAP = (
    "rules: [{if: glucose >= 140, then: 1}, {if: glucose < 100, then: 0}]",
    "ordered: true\nrules: [{if: glucose >= 140, then: 1}, {if: glucose < 100, then: 0}]",
    "scores: {total: {items: [{feature: glucose, cuts: [100, 140], points: [0, 1, 2]}]}}\n"
    "rules: [{if: total >= 2, then: 1}, {if: total < 1, then: 0}]",
)


def _patients(rng, n=2000, mean=118):
    shared = rng.normal(size=n)

    def measured(centre, spread, digits=0):
        return (centre + spread * (0.5 * shared + 0.87 * rng.normal(size=n))).round(digits)

    return pd.DataFrame(
        {
            "glucose": measured(mean, 25),
            "bmi": measured(30, 5, 1),
            "age": measured(55, 12),
            "pressure": measured(130, 15),
            "sex": rng.choice(["female", "male"], n),
        }
    )


def _noisy(rng, ill):
    return (ill ^ (rng.random(len(ill)) < rng.uniform(0.03, 0.12))).astype(int)


def _amend(table, truth, rules, seed, **options):
    protocol = parse_protocol(f"format: 1\n{rules}")
    return amend(
        table.assign(ill=truth), protocol=protocol, truth="ill", random_state=seed, **options
    )


def _confirmed(result):
    return [edit for edit in result["amendments"] if edit["confirmed"]]


def _codes(result):
    return [finding["code"] for finding in result["findings"]]


def _verdicts(result):
    return {edit["feature"]: edit["verdict"] for edit in result["amendments"]}


def searched_half(truth, seed):
    """The rows that `amend` searches, if `patient` numbers them. Their values play no part."""
    table = {"patient": np.arange(len(truth)), "ill": truth, "x": np.arange(len(truth)) % 7}
    protocol = parse_protocol("{format: 1, rules: [{if: x >= 3, then: 1}], otherwise: 0}")
    options = {"truth": "ill", "patient": "patient", "random_state": seed, "needs_model": False}
    cohort = AmendCohort.of(read_whole(prepare_audit(table, protocol=protocol, **options)), None)
    return np.isin(table["patient"], cohort.finding)


@lru_cache(maxsize=4)
def _cut_at(seed, cut, keep=0.95):
    """The truth follows glucose at `cut`, under a protocol that cuts it at 126."""
    rng, form = np.random.default_rng(seed), _FORMS[seed // 5 % len(_FORMS)]
    if seed % 5 == 4 and cut <= 126:
        # About 2% are cases: a third or so of those above the cut, and few of the others.
        table = _patients(rng, 20_000, mean=cut - 42)
        truth = (rng.random(len(table)) < np.where(table.glucose >= cut, 0.35, 0.003)).astype(int)
    else:
        table = _patients(rng)
        truth = _noisy(rng, table.glucose >= cut)
    table["model"] = (table.glucose + rng.normal(0, 3, len(table)) >= cut).astype(int)
    options = {"predictions": "model"} if seed % 2 else {"exclude": ["model"]}
    return _amend(table, truth, form, seed, keep=keep, groups="sex", **options)


@trial("The truth's cut is 110 and the protocol's 126", "One amendment, within 5 of 110")
def cut_too_high(seed):
    result = _cut_at(seed, 110)
    edits = _confirmed(result)
    return (
        len(edits) == 1
        and edits[0]["kind"] == "move_cut"
        and abs(edits[0]["to"] / (2 if edits[0]["feature"] == "doubled" else 1) - 110) <= 5
        and bool(serious(result, "amendment"))
        and check_protocol(result.protocol).passed
    )


@trial("An edit that helps every group and loses no case", "No high finding", clean=True)
def harmless_edit(seed):
    return all(x["severity"] != "high" for x in _cut_at(seed, 110)["findings"])


@trial("A model knows the true cut", "The edit recovers most of its advantage")
def recovered(seed):
    result = _cut_at(seed | 1, 110)
    share = result["amended"]["recovered"]["model"]["value"]
    return "recovered" in _codes(result) and share > 0.8


@trial("The protocol is already the best rule", "Nothing confirmed", clean=True)
def already_best(seed):
    result = _cut_at(seed, 126)
    return not _confirmed(result) and not serious(result) and "nothing_confirmed" in _codes(result)


@trial("The truth follows a second feature where the protocol abstains", "A new rule on it")
def second_feature(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng)
    ill = (table.glucose >= 140) | ((table.glucose >= 100) & (table.bmi >= 32))
    result = _amend(table, _noisy(rng, ill), _WITH_GAP[seed % 3], seed)
    edits = _confirmed(result)
    right = all((x["kind"], x["feature"]) == ("new_rule", "bmi") for x in edits)
    return bool(edits) and right and check_protocol(result.protocol).passed


@trial("The truth is a coin's toss where the protocol abstains", "Nothing confirmed", clean=True)
def rightly_abstains(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng)
    ill = (table.glucose >= 140) | ((table.glucose >= 100) & (rng.random(len(table)) < 0.5))
    return not _confirmed(_amend(table, _noisy(rng, ill), _WITH_GAP[seed % 3], seed))


@trial("A rule is wrong for the young", "An exception on age; the lost cases come first")
def wrong_for_the_young(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng)
    truth = _noisy(rng, (table.glucose >= 126) & (table.age >= 50))
    result = _amend(table, truth, _FORMS[seed % 2], seed, keep=0.8)
    kinds = [(x["kind"], x["feature"]) for x in _confirmed(result)]
    return kinds == [("exception", "age")] and _codes(result)[0] == "cases_lost"


@trial("The best edit would lose cases, and none may be lost", "It is held back")
def held_back(seed):
    result = _cut_at(seed, 145, keep=1)
    return "held_back" in _codes(result) and result["amended"]["changes_in_all"]["cases_lost"] == 0


@trial("A tenth of those whom a new rule clears are cases", "It misses cases")
def misses_undecided_cases(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng)
    chance = np.select(
        [table.glucose >= 140, table.glucose < 100, table.bmi < 29], [0.95, 0.05, 0.1], 0.5
    )
    result = _amend(table, (rng.random(len(table)) < chance).astype(int), _WITH_GAP[seed % 3], seed)
    return bool(serious(result, "cases_missed"))


@trial("A lower cut is right for all but a barred group", "That group is harmed")
def harmed_group(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng).assign(ward=rng.choice(["general", "renal"], 2000, p=[0.85, 0.15]))
    truth = _noisy(rng, table.glucose >= np.where(table.ward == "renal", 126, 110))
    result = _amend(table, truth, _FORMS[seed % 5], seed, groups=["ward", "sex"], bar="ward")
    return [x["subject"]["value"] for x in serious(result, "group_harmed")] == ["renal"]


@trial("A column was recorded after the outcome", "The edit that uses it is doubted")
def leaky_feature(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng)
    truth = _noisy(rng, table.glucose >= 110)
    table["insulin_dose"] = (truth * rng.uniform(10, 40, len(table))).round()
    result = _amend(table, truth, _FORMS[seed % 5], seed)
    return bool(serious(result, "leaky_feature", feature="insulin_dose"))


@trial("40 patients under the best rule", "Too few to tell")
def too_few(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng, 40)
    codes = _codes(_amend(table, _noisy(rng, table.glucose >= 126), _FORMS[seed % 5], seed))
    return "too_few" in codes and "nothing_confirmed" not in codes


@trial("Each patient is copied into 8 rows under the best rule", "Nothing confirmed", clean=True)
def repeated_patients(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng, 250).assign(patient_id=np.arange(250))
    table["ill"] = table.glucose.ge(126).ne(rng.random(250) < 0.3).astype(int)
    rows = table.loc[table.index.repeat(8)]
    return not _confirmed(_amend(rows, rows.ill, _FORMS[seed % 5], seed, patient="patient_id"))


@trial("A score's total is cut at 7, and the truth's at 5", "The cut on the total moves to 5")
def total_too_high(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng)
    items = {"glucose": [100, 120, 140], "bmi": [25, 30, 35], "age": [45, 55, 65]}
    total = sum(np.digitize(table[name], cuts) for name, cuts in items.items())
    listed = [{"feature": x, "cuts": cuts, "points": [0, 1, 2, 3]} for x, cuts in items.items()]
    rules = f"scores: {{total: {{items: {listed}}}}}\nrules: [{{if: total >= 7, then: 1}}]"
    result = _amend(table, _noisy(rng, total >= 5), rules + "\notherwise: 0", seed)
    return [(x["feature"], x["to"]) for x in _confirmed(result)] == [("total", 5)]


@trial("30 features of noise, and every new rule just breaks even", "Nothing confirmed", clean=True)
def many_tried(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng).assign(**{f"lab_{i}": rng.normal(size=2000).round(2) for i in range(30)})
    # Leaving a patient undecided costs a third of an error, as does flagging them at this chance.
    chance = np.select([table.glucose >= 140, table.glucose < 100], [0.95, 0.05], 2 / 3)
    truth = (rng.random(2000) < chance).astype(int)
    return not _confirmed(_amend(table, truth, _WITH_GAP[seed % 3], seed, worth=1))


@trial("A model is no better than the best rule", "No advantage to recover")
def no_advantage(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng)
    table["model"] = (table.glucose >= 130).astype(int)
    truth = _noisy(rng, table.glucose >= 110)
    codes = _codes(_amend(table, truth, _FORMS[seed % 5], seed, predictions="model"))
    return "no_advantage" in codes and "recovered" not in codes


@trial("Glucose is in mmol/L, and the protocol in mg/dL", "The units are doubted first")
def other_units(seed):
    rng = np.random.default_rng(seed)
    table = _patients(rng)
    truth = _noisy(rng, table.glucose >= 126)
    table["glucose"] = (table.glucose / 18).round(1)
    return _codes(_amend(table, truth, _FORMS[seed % 5], seed))[0] == "suspect_input"


def _halves(seed):
    """Patients whose values are still to be drawn, given their outcome and their half."""
    rng = np.random.default_rng(seed)
    ill = rng.random(2000) < 0.5
    table = pd.DataFrame({"patient": np.arange(2000), "ill": ill.astype(int)})
    return rng, table, ill, searched_half(table.ill, seed)


@trial("A marker works only in the half that is searched", "It is not confirmed")
def fluke(seed):
    rng, table, ill, searched = _halves(seed)
    in_gap = rng.random(2000) < 0.6
    table["glucose"] = np.where(in_gap, 100, np.where(ill, 140, 60)) + rng.integers(0, 40, 2000)
    table["marker"] = (rng.random(2000) < np.where(searched, 0.95 * ill, 0.5)).astype(int)
    result = _amend(table, table.ill, _WITH_GAP[seed % 3], seed, patient="patient")
    return (
        "marker" in _verdicts(result)
        and "not_confirmed" in _codes(result)
        and not _confirmed(result)
    )


@trial("A sound rule decides only those whom a fluke leaves", "It rests on an unconfirmed edit")
def rests_on_fluke(seed):
    rng, table, ill, searched = _halves(seed)
    marked = rng.random(2000) < np.where(searched, 0.65 * ill, 0.5)
    young = rng.random(2000) < np.where(marked, 0.5, np.where(ill, 0.01, 0.45))
    table = table.assign(glucose=rng.integers(100, 140, 2000), marker=marked * 1, young=young * 1)
    result = _amend(table, table.ill, _WITH_GAP[seed % 3], seed, patient="patient")
    return _verdicts(result).get("young") == "rests_on_unconfirmed"


@trial("A higher cut loses 10% of cases, in the held-out half only", "It loses too many")
def loses_too_many(seed):
    rng, table, ill, searched = _halves(seed)
    between = rng.random(2000) < np.where(ill, 0.1 * ~searched, 0.5)
    lowest = np.where(between, 126, np.where(ill, 150, 102))
    table["glucose"] = lowest + rng.integers(0, 24, 2000)
    result = _amend(table, table.ill, _FORMS[seed % 2], seed, patient="patient", worth=1)
    return _verdicts(result) == {"glucose": "loses_too_many"} and not _confirmed(result)


def _clean_higher_cut(seed, n):
    table = _patients(np.random.default_rng(seed), n)
    return _amend(table, (table.glucose >= 145).astype(int), _FORMS[seed % 5], seed)


@trial("A higher cut loses no case, among about 30 held out", "Too few to show that 95% are kept")
def kept_unsure(seed):
    return bool(serious(_clean_higher_cut(seed, 400), "kept_unsure"))


@trial("The same, among about 140", "An amendment, and no doubt of the cases kept", clean=True)
def kept_surely(seed):
    return [x["code"] for x in serious(_clean_higher_cut(seed, 2000))] == ["amendment"]
