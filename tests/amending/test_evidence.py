"""The weighing, the test on the held-out half, `keep`, groups, patients and models."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from trials.amendments import searched_half

from clinaudit import check_protocol
from clinaudit.amending.evidence import p_no_gain
from clinaudit.amending.round_cuts import round_cuts
from clinaudit.amending.worth import Worth

GLUCOSE, AGES = range(80, 160), range(20, 80, 5)
ONE_CUT = "rules:\n  - {name: High, if: glucose >= 126, then: 1}\notherwise: 0\n"


def codes(result):
    return [x["code"] for x in result["findings"]]


@pytest.mark.parametrize(
    ("wins", "losses", "cost"), [(9, 0, 1), (15, 5, 1), (60, 40, 1), (40, 2, 9), (30, 0, 50)]
)
def test_with_one_gain_and_one_loss_the_p_value_is_binomial(wins, losses, cost):
    n, gains = wins + losses, np.repeat([1.0, -cost], [wins, losses])
    exact = binomtest(wins, n, cost / (1 + cost), alternative="greater").pvalue
    assert p_no_gain(gains, np.full(n, cost), np.arange(n)) == pytest.approx(exact, rel=0.04)


def test_copies_of_a_patient_add_no_evidence():
    gains = np.repeat([1.0, -1.0], [15, 5])
    once = p_no_gain(gains, np.ones(20), np.arange(20))
    assert p_no_gain(np.tile(gains, 8), np.ones(160), np.arange(160) % 20) == pytest.approx(once)


def test_the_test_holds_its_level_where_an_edit_breaks_even():
    rng, passed = np.random.default_rng(0), 0
    for _ in range(1000):
        # Patients have one to four rows, and one in ten is a case that costs nine false alarms.
        patients = np.repeat(np.arange(60), rng.integers(1, 5, 60))
        gains = np.where(rng.random(60) < 0.1, -9.0, 1.0)[patients]
        passed += p_no_gain(gains, np.full(len(gains), 9.0), patients) <= 0.025
    assert passed <= 25


def test_the_cautious_rates():
    # 90 non-cases with 12 false alarms, and 10 cases of which 8 are found.
    truth, protocol = (
        np.repeat([0, 0, 1, 1], [78, 12, 8, 2]),
        np.repeat([0, 1, 1, 0], [78, 12, 8, 2]),
    )
    worth = Worth.of(truth, protocol, 2, None)
    assert (worth.found[1], worth.lost[1]) == (2 * 12 / 8, 90 / 10)
    # A case is found, is lost, and is left undecided; an undecided non-case is flagged.
    changes = [(1, 0, 1), (1, 1, 0), (1, 1, -1), (0, -1, 1)]
    assert [worth.gains[x] for x in changes] == pytest.approx([3, -9, -3, -2 / 3])


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(-4, 6), st.sampled_from(["normal", "lognormal"]))
def test_cuts_are_round_and_single_nobody_out(seed, power, shape):
    values = getattr(np.random.default_rng(seed), shape)(size=300) * 10.0**power
    cuts = round_cuts(values)
    assert len(cuts) >= 10
    assert (np.diff(cuts) > 0).all()
    assert all(len(Decimal(repr(x)).normalize().as_tuple().digits) <= 3 for x in cuts.tolist())
    assert min((values <= cuts[0]).sum(), (values >= cuts[-1]).sum()) >= 5


def test_a_p_value_is_multiplied_by_the_number_of_edits_tested(grid, run):
    table = grid(glucose=range(80, 160, 2), age=AGES)
    ill = (table.glucose >= 140) | (table.glucose >= 100) & (table.age >= 50)
    result = run(
        table, ill, "rules: [{if: glucose >= 140, then: 1}, {if: glucose < 100, then: 0}]", worth=1
    )
    assert len(result["amendments"]) == 2
    for edit in result["amendments"]:
        # All are right, where an edit that breaks even is right two times in three.
        assert edit["p"] == pytest.approx(2 * (2 / 3) ** edit["changes"]["gained"], rel=0.1)
    assert result["search"]["tried"] > 20


def test_the_held_out_patients_do_not_shape_an_edit(run):
    rng = np.random.default_rng(0)
    ill = pd.Series(rng.random(600) < 0.5)
    searched = searched_half(ill.astype(int), 0)
    # The true cut is 110 in the searched half, and 140 in the other.
    glucose = np.where(searched, 110, 140) + np.where(ill, 0, -30) + rng.integers(0, 30, 600)
    table = pd.DataFrame({"patient": range(600), "glucose": glucose})
    result = run(table, ill, ONE_CUT, patient="patient")
    (edit,) = result["amendments"]
    assert (edit["to"], edit["verdict"], edit["confirmed"]) == (110, "no_clear_gain", False)
    assert edit["changes"]["false_alarms_added"] == (~searched & (glucose < 126)).sum()
    assert result.to_yaml() == f"format: 1\n{ONE_CUT}"
    assert codes(result)[:2] == ["nothing_confirmed", "not_confirmed"]
    assert "Edit 1, not proposed" in result.to_html()


@pytest.fixture
def few_cases_low(grid):
    """From 126 to 144, 38 of 380 are cases. They are 11% of the 338 that the protocol catches."""
    table = grid(glucose=GLUCOSE, copy=range(20))
    return table[["glucose"]], (table.glucose >= 145) | (table.glucose >= 126) & (table["copy"] < 2)


def test_lost_cases_are_said_first(run, few_cases_low):
    result = run(*few_cases_low, ONE_CUT, keep=0.8)
    (edit,) = result["amendments"]
    assert (edit["to"], edit["changes_in_all"]["cases_lost"]) == (145, 38)
    assert (edit["kept"]["n"], edit["kept"]["k"]) == (169, 169 - edit["changes"]["cases_lost"])
    assert result.summary().startswith("High: Edit 1, on glucose, loses 38 cases that the protocol")


@pytest.mark.parametrize("keep", [0.95, 1])
def test_keep_bounds_the_lost_cases(run, few_cases_low, keep):
    result = run(*few_cases_low, ONE_CUT, keep=keep)
    assert result["amended"]["changes_in_all"]["cases_lost"] <= (1 - keep) * 338
    assert "held_back" in codes(result)


def test_few_cases_do_not_show_that_none_would_be_lost(grid, run):
    table = grid(10, glucose=range(100, 144))
    finding = run(table, table.glucose >= 140, ONE_CUT, worth=1)["findings"][1]
    assert (finding["code"], finding["severity"]) == ("kept_unsure", "medium")
    # Wilson's lower limit for n of n is n / (n + 1.96²).
    assert "20 of 20; 95% interval 83.9% to 100%" in finding["text"]


def test_a_case_that_is_worth_more_is_not_traded(run, few_cases_low):
    result = run(*few_cases_low, ONE_CUT, keep=0, worth=20)
    assert result["amendments"] == []
    assert result["worth"] == {"1": {"found": 20, "lost": 20}}


def test_groups_add_up_and_a_harmed_one_is_named(grid, run):
    table = grid(6, glucose=GLUCOSE, ward=["general", "general", "general", "renal", None])
    ill = table.glucose >= np.where(table.ward == "renal", 126, 110)
    result = run(table, ill, ONE_CUT, groups="ward", bar="ward")
    whole, groups = result["amended"]["changes"], result["amended"]["groups"]["ward"]
    assert list(groups) == ["general", "renal", "(missing)"]
    assert {key: sum(x["changes"][key] for x in groups.values()) for key in whole} == whole
    assert groups["renal"]["changes"]["false_alarms_added"] == whole["lost"] > 0
    assert result["findings"][0]["subject"] == {"group": "ward", "value": "renal"}


@pytest.mark.parametrize("patient", ["patient_id", None])
def test_a_patients_rows_stay_in_one_half(grid, run, patient):
    people = grid(glucose=GLUCOSE, sex=["female", "male"]).assign(patient_id=np.arange(160) + 7000)
    table = people.loc[people.index.repeat(4)]
    result = run(table, table.glucose >= 110, ONE_CUT, patient=patient)
    assert result["patient"] == "patient_id"
    assert result["confirming"] == {"rows": 320, "patients": 80, "cases": 200}
    (edit,) = result["amendments"]
    assert edit["p"] == pytest.approx(0.5 ** (edit["changes"]["gained"] / 4), rel=0.1)
    assert "320 rows held out" in result.summary()


def test_the_share_of_a_models_advantage(grid, run):
    table = grid(2, glucose=GLUCOSE, age=AGES)
    ill = (table.glucose >= 110) | (table.age >= 70)
    models = {"knows": ill.astype(int), "same": (table.glucose >= 126).astype(int)}
    result = run(table, ill, ONE_CUT, predictions=models, bar="age", groups="age:70")
    before, share = result["protocol"]["performance"], result["amended"]["recovered"]["knows"]
    # The model mends every miss. The cut mends 16 values by 12 ages, and not 30 by 2.
    found = result["amended"]["changes"]["cases_found"]
    assert share["value"] == pytest.approx(found / before["missed"]["k"])
    assert share["low"] < 16 * 12 / (16 * 12 + 30 * 2) < share["high"]
    assert result["models"]["knows"]["advantage"]["value"] == pytest.approx(
        2 * before["missed"]["k"] / 960
    )
    assert result["amended"]["recovered"]["same"]["value"] is None
    assert result["search"]["guide"] == "knows"


def noisy(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "glucose": rng.normal(120, 25, 900).round(),
            "bmi": rng.normal(30, 5, 900).round(1),
            "ward": rng.choice(["general", "renal", "surgical"], 900),
        }
    )
    odds = (table.glucose - rng.uniform(95, 145)) / 5 + rng.normal(0, 0.5) * (table.bmi - 30)
    odds += rng.normal(0, 4) * (table.ward == "renal") + rng.logistic(size=900)
    return table.mask(rng.random(table.shape) < 0.06), odds > 0


FORMS = [
    "rules:\n- {name: A, if: glucose >= 126 and bmi >= 28, then: 1} # a\n"
    "- {if: glucose < 95, then: 0}",
    'ordered: true\nrules:\n- {name: A, if: ward == "renal" or bmi > 38, then: 1} # a\n'
    "- {if: glucose >= 126, then: 1}\notherwise: 0",
    "scores: {total: {items: [{feature: glucose, cuts: [100, 126], points: [0, 2, 4]}, "
    "{if: bmi >= 30, points: 1}]}}\nrules:\n- {name: A, if: total >= 5, then: 1} # a\n"
    "- {if: total <= 1, then: 0}",
]


@pytest.mark.parametrize("seed", range(12))
def test_the_counts_are_those_of_the_written_file(run, decisions, seed):
    (table, ill), text, keep = noisy(seed), FORMS[seed % 3], (1, 0.8)[seed % 2]
    locked = seed % 4 == 3
    result = run(table, ill, text, keep=keep, lock=["A"] * locked, random_state=seed)
    assert (not locked) <= result["amended"]["edits"] <= len(result["amendments"]) <= 3
    assert check_protocol(result.protocol, table).passed
    assert "# a" in result.to_yaml()
    truth = np.where(ill, "1", "0")
    old, new = decisions(f"format: 1\n{text}", table), decisions(result.to_yaml(), table)
    expected = {
        "changed": old != new,
        "gained": (old != truth) & (new == truth),
        "lost": (old == truth) & (new != truth),
        "cases_found": ill & (old != "1") & (new == "1"),
        "cases_lost": ill & (old == "1") & (new != "1"),
        "cases_cleared": ill & (old == "-") & (new == "0"),
        "non_cases_cleared": ~ill & (old == "-") & (new == "0"),
        "false_alarms_added": ~ill & (old != "1") & (new == "1"),
        "false_alarms_removed": ~ill & (old == "1") & (new != "1"),
        "newly_decided": (old == "-") & (new != "-"),
        "newly_undecided": (old != "-") & (new == "-"),
    }
    assert result["amended"]["changes_in_all"] == {k: x.sum() for k, x in expected.items()}
    assert expected["cases_lost"].sum() <= (1 - keep) * (ill & (old == "1")).sum()
    if locked:
        assert next(x for x in text.splitlines() if "name: A" in x) in result.to_yaml()


def test_the_order_of_the_rows_and_a_poor_model_change_nothing(run):
    table, ill = noisy(1)
    first = run(table, ill, FORMS[0], groups="ward")
    shuffled = table.assign(model=np.arange(900) % 2).sample(frac=1, random_state=0)
    again = run(shuffled, ill, FORMS[0], groups="ward", predictions="model")
    for key in ("yaml", "changes", "groups"):
        assert again["amended"][key] == first["amended"][key]
