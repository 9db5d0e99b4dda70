"""Each kind of edit, on tables without noise whose counts are worked out by hand."""

import numpy as np
import pytest

from clinaudit import check_protocol

GLUCOSE, AGES = range(80, 160), range(20, 80, 5)
ONE_CUT = "rules:\n  - {name: High, if: glucose >= 126, then: 1}\notherwise: 0\n"
GAP = "rules:\n  - {name: High, if: glucose >= 140, then: 1}\n  - {if: glucose < 100, then: 0}\n"
SCORE = """scores:
  total:
    items:
      - {name: Sugar, feature: glucose, cuts: [100, 126], points: [0, 1, 3]}
      - {name: Old, if: age >= 60, points: 1}
rules:
  - {name: High, if: total >= %d, then: 1}
otherwise: 0
"""


def proposed(result):
    assert check_protocol(result.protocol).passed
    edits = [x for x in result["amendments"] if x["confirmed"]]
    return [(x["kind"], x["feature"], x["from"], x["to"]) for x in edits]


def counts(effect):
    return {key: n for key, n in effect["changes_in_all"].items() if n}


def rules(rows):
    return [(x["if"], x["then"]) for x in rows]


def test_a_cut_moves_down_and_finds_cases(grid, run):
    table = grid(5, glucose=GLUCOSE)
    result = run(table, table.glucose >= 110, ONE_CUT)
    assert proposed(result) == [("move_cut", "glucose", 126, 110)]
    (edit,) = result["amendments"]
    # 16 values, from 110 to 125, five times each.
    assert counts(edit) == {"changed": 80, "gained": 80, "cases_found": 80}
    assert rules(edit["before"]) == [("glucose ≥ 126", "1")]
    assert rules(edit["after"]) == [("glucose ≥ 110", "1")]
    assert result.to_yaml().endswith(ONE_CUT.replace("126", "110"))
    assert result["finding"] == result["confirming"] == {"rows": 200, "patients": 200, "cases": 125}
    assert result["amended"]["performance"]["found"]["k"] == 125
    assert result["protocol"]["performance"]["missed"]["k"] == edit["changes"]["cases_found"]


def test_a_cut_moves_up_and_each_false_alarm_is_told_once(grid, run):
    table = grid(10, glucose=GLUCOSE)
    result = run(table, table.glucose >= 140, ONE_CUT)
    (edit,) = result["amendments"]
    assert counts(edit) == {"changed": 140, "gained": 140, "false_alarms_removed": 140}
    assert result["findings"][0]["text"] == (
        "Edit 1, a proposal for clinicians: move the cut on glucose from 126 to 140. Among the "
        f"400 patients held out it removes {edit['changes']['changed']} false alarms."
    )


@pytest.mark.parametrize(
    ("written", "amended"),
    [
        ("{if: glucose >= 126, then: 1}, {if: glucose < 126, then: 0}", (">= 110", "< 110")),
        ("{if: glucose >= 126, then: 1}, {if: glucose <= 125, then: 0}", (">= 110", "<= 109")),
        ("{if: 126 <= glucose < 900, then: 1}, {if: not glucose >= 126, then: 0}", ("110 <=",)),
    ],
)
def test_both_sides_of_a_cut_move_together(grid, run, decisions, written, amended):
    table = grid(5, glucose=GLUCOSE)
    result = run(table, table.glucose >= 110, f"rules: [{written}]")
    assert proposed(result) == [("move_cut", "glucose", 126, 110)]
    assert all(x in result.to_yaml() for x in amended)
    assert (decisions(result.to_yaml(), table) == np.where(table.glucose >= 110, "1", "0")).all()


def test_a_name_that_gives_the_old_cut_is_pointed_out(grid, run):
    table = grid(5, glucose=GLUCOSE)
    result = run(table, table.glucose >= 110, ONE_CUT.replace("High", "126 or more"))
    assert "The old cut still stands in the name of “126 or more”." in result.summary()


def test_a_cut_on_a_formula_is_round_in_its_own_units(grid, run):
    table = grid(ast=range(20, 100, 2), alt=range(30, 70, 2))
    text = "features: {ratio: {formula: ast / alt}}\nrules: [{if: ratio >= 1, then: 1}]\n"
    result = run(table, table.ast / table.alt >= 1.5, text + "otherwise: 0")
    assert proposed(result) == [("move_cut", "ratio", 1, 1.5)]


def test_a_calculated_cut_is_left_as_it_is_written(grid, run):
    table = grid(5, glucose=GLUCOSE)
    result = run(table, table.glucose >= 110, ONE_CUT.replace("126", "1.5 * 84"))
    assert "glucose >= 1.5 * 84" in result.to_yaml()
    assert proposed(result) == [("exception", "glucose", None, 110)]


def test_the_cut_on_a_total_moves(grid, run):
    table = grid(glucose=GLUCOSE, age=AGES)
    result = run(
        table, (table.glucose >= 126) | (table.glucose >= 100) & (table.age >= 60), SCORE % 4
    )
    assert proposed(result) == [("move_cut", "total", 4, 2)]
    # 3 points: 34 values of glucose by 8 ages. 2 points: 26 values by 4 ages.
    assert counts(result["amended"])["cases_found"] == 34 * 8 + 26 * 4


def test_the_band_of_an_item_moves(grid, run):
    table = grid(glucose=GLUCOSE, age=AGES)
    result = run(table, table.glucose >= 110, SCORE % 3)
    assert proposed(result) == [("move_cut", "glucose", 126, 110)]
    (edit,) = result["amendments"]
    assert edit["item"] == "Sugar"
    assert [x["if"] for x in edit["after"]] == ["100 ≤ glucose < 110", "glucose ≥ 110"]
    assert result.to_yaml().endswith((SCORE % 3).replace("126", "110"))


def test_the_condition_of_an_item_moves(grid, run):
    table = grid(2, glucose=GLUCOSE, age=AGES)
    result = run(table, (table.glucose >= 126) & (table.age >= 40), SCORE % 4)
    assert proposed(result) == [("move_cut", "age", 60, 40)]
    assert result.to_yaml().endswith((SCORE % 4).replace("60", "40"))


def test_a_band_moves_in_a_table_of_points_that_is_closed_on_the_right(grid, run):
    table = grid(4, glucose=GLUCOSE, sex=["female", "male"])
    text = """scores:
  total:
    items:
      - name: Sugar
        by:
          - {feature: sex, categories: [female, male]}
          - {feature: glucose, cuts: [125], closed: right}
        points: [[0, 2], [0, 3]]
rules: [{if: total >= 2, then: 1}]
otherwise: 0"""
    result = run(table, table.glucose > 110, text)
    assert result.to_yaml().endswith(text.replace("125", "110"))
    assert counts(result["amended"])["cases_found"] == 15 * 2 * 4


@pytest.mark.parametrize("order", ["", "ordered: true\n"])
def test_new_rules_decide_only_the_undecided(grid, run, decisions, order):
    table = grid(glucose=GLUCOSE, age=AGES)
    ill = (table.glucose >= 140) | (table.glucose >= 100) & (table.age >= 50)
    result = run(table, ill, order + GAP)
    assert proposed(result) == [("new_rule", "age", None, 50)] * 2
    assert all(x["before"] == [] for x in result["amendments"])
    assert counts(result["amended"]) == {
        "changed": 480,
        "newly_decided": 480,
        "gained": 480,
        "cases_found": 240,
        "non_cases_cleared": 240,
    }
    assert (decisions(result.to_yaml(), table) == np.where(ill, "1", "0")).all()


def test_a_new_rule_can_serve_those_who_lack_a_value(grid, run, decisions):
    table = grid(glucose=[*range(80, 160, 2), *[np.nan] * 30], age=AGES)
    ill = (table.glucose >= 126) | table.glucose.isna() & (table.age >= 50)
    result = run(table, ill, ONE_CUT)
    assert "because glucose is missing" in result["amendments"][0]["summary"]
    assert (decisions(result.to_yaml(), table) == np.where(ill, "1", "0")).all()
    assert proposed(run(table, ill, ONE_CUT, bar="glucose")) == []


def test_a_new_rule_keeps_to_the_eligible(grid, run, decisions):
    table = grid(2, glucose=GLUCOSE, age=AGES)
    ill = (table.glucose >= 140) | (table.glucose >= 100) & (table.age >= 50)
    result = run(table, ill, "eligible: age < 70\n" + GAP)
    expected = np.where(table.age >= 70, "-", np.where(ill, "1", "0"))
    assert (decisions(result.to_yaml(), table) == expected).all()


@pytest.mark.parametrize("order", ["", "ordered: true\n"])
def test_an_exception_spares_those_who_lack_its_value(grid, run, decisions, order):
    table = grid(3, glucose=GLUCOSE, ward=["general", "surgical", "renal: #2", None])
    ill = (table.glucose >= 126) & (table.ward != "renal: #2")
    result = run(table, ill, order + ONE_CUT)
    assert proposed(result) == [("exception", "ward", None, "renal: #2")]
    assert counts(result["amended"]) == {"changed": 102, "gained": 102, "false_alarms_removed": 102}
    assert (decisions(result.to_yaml(), table) == np.where(ill, "1", "0")).all()


def test_an_exception_to_otherwise_on_a_column_with_an_awkward_name(grid, run, decisions):
    table = grid(glucose=GLUCOSE, **{"Age (years)": AGES})
    ill = (table.glucose >= 126) | (table["Age (years)"] >= 70)
    result = run(table, ill, ONE_CUT)
    assert proposed(result) == [("exception", "Age (years)", None, 70)]
    assert (decisions(result.to_yaml(), table) == np.where(ill, "1", "0")).all()


def test_there_are_at_most_three_edits(grid, run):
    table = grid(**dict.fromkeys("abcd", range(12)))
    listed = ", ".join(f"{{if: {name} >= 11, then: 1}}" for name in "abcd")
    result = run(table, (table >= 10).any(axis=1), f"rules: [{listed}]\notherwise: 0")
    assert [x[2:] for x in proposed(result)] == [(11, 10)] * 3


def test_a_cut_never_moves_past_everybody(grid, run):
    table = grid(20, grade=range(8), copy=range(10))
    result = run(
        table[["grade"]], table["copy"] > 0, ONE_CUT.replace("glucose >= 126", "grade >= 7")
    )
    assert proposed(result) == [("move_cut", "grade", 7, 1)]


def test_three_classes_keep_their_own_words(grid, run):
    table = grid(10, tsh=np.arange(1, 100) / 10)
    truth = table.tsh.case_when(
        [(table.tsh < 1, "low"), (table.tsh > 8, "high"), (table.tsh > 0, "fine")]
    )
    text = "rules: [{if: tsh < 1, then: low}, {if: tsh > 6, then: high}]\notherwise: fine"
    result = run(table, truth, text)
    assert proposed(result) == [("move_cut", "tsh", 6, 8)]
    assert (result["non_case"], set(result["worth"])) == ("fine", {"low", "high"})
    assert counts(result["amended"])["false_alarms_removed"] == 200


def test_mapped_outcomes_are_written_in_the_protocols_words(grid, run, decisions):
    table = grid(glucose=GLUCOSE, age=AGES)
    ill = (table.glucose >= 140) | (table.glucose >= 100) & (table.age >= 50)
    text = GAP.replace("then: 1", "then: refer").replace("then: 0", "then: home")
    result = run(table, ill, text, outcome_map={"refer": 1, "home": 0})
    assert (decisions(result.to_yaml(), table) == np.where(ill, "refer", "home")).all()


def test_a_locked_rule_keeps_its_cut_and_its_patients(grid, run):
    table = grid(glucose=GLUCOSE, age=AGES)
    too_wide = (table.glucose >= 140) & (table.age >= 40)
    assert proposed(run(table, too_wide, ONE_CUT))
    result = run(table, too_wide, ONE_CUT, lock="high")
    assert (result["amendments"], result["search"]["locked"]) == ([], ["High"])
    assert result.to_yaml() == f"format: 1\n{ONE_CUT}"


def test_a_locked_score_keeps_its_bands_while_its_total_may_move(grid, run):
    table = grid(glucose=GLUCOSE, age=AGES)
    result = run(table, table.glucose >= 105, SCORE % 3, lock="total", features=["age"])
    assert proposed(result)[0] == ("move_cut", "total", 3, 1)
    assert "cuts: [100, 126]" in result.to_yaml()
    assert "total >= 3" in run(table, table.glucose >= 105, SCORE % 3, lock="High").to_yaml()


@pytest.mark.parametrize("option", ["bar", "exclude"])
def test_a_barred_feature_is_not_used_even_through_a_formula(grid, run, option):
    table = grid(glucose=GLUCOSE, age=AGES)
    ill = (table.glucose >= 126) & (table.age >= 40)
    text = "features: {months: {formula: 12 * age}}\n" + ONE_CUT
    assert proposed(run(table, ill, text))
    result = run(table, ill, text, **{option: ["AGE"]})
    assert (result["amendments"], result["search"]["barred"]) == ([], ["age"])
