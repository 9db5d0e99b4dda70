import json

import pytest

from clinaudit.rules.checking.analysis import check_protocol

FLAWED = """
format: 1
name: <script>alert(1)</script>
rules:
  - {name: "Obese\\e[2J", if: BMI >= 30, then: high}
  - {name: Young, if: Age < 40, then: low}
  - {name: Slip, if: 60 < Age < 50, then: high}
"""


def places(found):
    return [x["where"] for x in found]


def test_the_diabetes_rules_on_pima(cli, cli_json, examples):
    arguments = ("check", examples / "diabetes.yaml", examples / "pima.csv")
    found = cli_json(*arguments)
    assert (found["format"], found["kind"], found["passed"]) == (1, "check", True)
    assert places(found["gaps"]) == [
        "25 < BMI < 30 kg/m²",
        "BMI ≤ 25 kg/m² and Glucose > 100 mg/dL",
        "BMI ≥ 30 kg/m² and Glucose < 126 mg/dL",
    ]
    assert [rule["n"] for rule in found["protocol"]["rules"]] == [216, 48]
    assert sum(found["data"]["abstentions"].values()) == 504
    assert "if BMI ≥ 30 kg/m² and Glucose ≥ 126 mg/dL, then 1." in cli(*arguments).stdout


def test_flaws_exit_1_and_are_counted_in_the_data(cli, write, tmp_path, open_report):
    data = write("t.csv", "BMI,Age\n35,20\n31,39\n35,50\n20,50\n20,\n")
    result = cli("check", write("p.yaml", FLAWED), data, "--out", tmp_path / "out", code=1)
    assert "“Young” says low where BMI ≥ 30 and Age < 40 (2 rows)." in result.stdout
    assert "Unreachable: “Slip”, because no patient can meet it." in result.stdout
    assert "Gap: no rule applies where BMI < 30 and Age ≥ 40 (1 row)." in result.stdout
    assert "\x1b" not in result.stdout
    assert json.loads((tmp_path / "out/results.json").read_text())["data"]["conflicts"] == 2
    assert "<script>" in open_report(tmp_path / "out/report.html").inner_text("h1")


def test_a_syntax_error_exits_2(cli, write):
    path = write("p.yaml", "format: 1\nrules:\n- if: BMI >\n  then: 1\n")
    assert "p.yaml, line 3" in cli("check", path, code=2).stderr


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("eligible: A < 18\nrules: [{if: A > 65, then: x}]", "no eligible patient"),
        ("ordered: true\nrules: [{if: A > 1, then: x}, {if: a > 2, then: y}]", "earlier rules"),
        ("ordered: true\nrules: [{if: A > 1, then: x}, {if: A is missing, then: y}]", "move"),
    ],
)
def test_why_a_rule_is_unreachable(protocol, text, reason):
    (found,) = check_protocol(protocol(text))["unreachable"]
    assert reason in found["reason"]


def test_gaps_among_categories(protocol):
    rules = protocol('rules: [{if: Sex == "f" and Age > 50, then: x}, {if: Sex == "m", then: y}]')
    assert set(places(check_protocol(rules)["gaps"])) == {
        "Sex is not (f or m)",
        "Sex is f and Age ≤ 50",
    }


def test_a_conflict_across_formulas_is_only_possible_until_a_row_shows_it(protocol):
    rules = protocol("rules: [{if: A / B > 2, then: x}, {if: A < B, then: y}]")
    assert check_protocol(rules).passed
    assert "Possible conflict" in check_protocol(rules).summary()
    assert not check_protocol(rules, {"A": [-9], "B": [-1]}).passed


def test_a_score_with_five_to_the_sixtieth_combinations(protocol):
    items = (f"{{feature: x{i}, cuts: [1, 2, 3, 4], points: [0, 2, 4, 6, 8]}}" for i in range(60))
    rules = protocol(f"""
    scores: {{S: {{items: [{", ".join(items)}]}}}}
    rules:
      - {{if: S <= 100, then: low}}
      - {{if: 102 <= S < 200, then: medium}}
      - {{if: S > 200, then: high}}
      - {{name: Beyond, if: S > 480, then: extreme}}
    """)
    found = check_protocol(rules)
    assert found["conflicts"] == []
    assert [x["rule"] for x in found["unreachable"]] == ["Beyond"]
    assert places(found["gaps"]) == ["S is 200"]


def test_an_unfinished_search_does_not_pass(examples, monkeypatch):
    monkeypatch.setattr("clinaudit.rules.checking.search.MAX_STEPS", 1)
    found = check_protocol(examples / "diabetes.yaml")
    assert not found.passed
    assert "too intricate" in found.summary()
    assert "no conflicts" not in found.summary()


def test_long_lists_say_that_there_are_more(protocol):
    rules = protocol("rules:\n" + "".join(f"- {{if: A > {i}, then: {i}}}\n" for i in range(9)))
    found = check_protocol(rules)
    assert len(found["conflicts"]) == 20
    assert "There are more conflicts" in found.summary()


def test_look_up_tables_in_plain_language(framingham):
    text = str(framingham)
    assert "It is for patients where 20 ≤ age < 80 years." in text
    assert "In sex, female also stands for f, woman." in text
    assert "Where sex is female: <1 if points < 9; 1 if 9 ≤ points < 13; 2 if 13 ≤" in text
