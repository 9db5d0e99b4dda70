"""Scores in formulas, and NEWS2."""

import itertools

import numpy as np
import pandas as pd
import pytest

from clinaudit import InputError, audit, check_protocol, parse_protocol, similarity

pytestmark = pytest.mark.filterwarnings("ignore::clinaudit.ClinauditWarning")

TWO = """
format: 1
features: {both: {formula: a + b}}
scores:
  a: {items: [{feature: x, cuts: [1, 2], points: [3, 0, 1]}]}
  b: {items: [{feature: y, cuts: [1, 2], points: [0, 1, 2]}]}
  later: {items: [{feature: both, cuts: [2, 4], points: [0, 5, 9]}]}
rules: [{if: '%s', then: 1}]
otherwise: 0
"""
WELL = {"respiration": 16, "spo2": 98, "spo2_scale": 1, "oxygen": "no", "sbp": 120, "pulse": 70}
WELL |= {"consciousness": "A", "temperature": 37}


@pytest.fixture(scope="module")
def news2(cli):
    return parse_protocol(cli("example", "news2").stdout)


@pytest.mark.parametrize(
    ("condition", "by_hand"),
    [
        ("a + b >= 3", lambda a, b, z: a + b >= 3),
        ("max(a, b) == 3", lambda a, b, z: max(a, b) == 3),
        ("both + z > 3", lambda a, b, z: a + b + z > 3),
        ("later > 0", lambda a, b, z: a + b >= 2),
    ],
)
def test_a_patient_is_decided_when_every_possible_total_agrees(condition, by_hand):
    rows = list(itertools.product([0, 1, 2, None], [0, 1, 2, None], [0, 1, 4]))
    expected = []
    for x, y, z in rows:
        a, b = ([3, 0, 1] if x is None else [[3, 0, 1][x]]), (range(3) if y is None else [y])
        possible = {str(int(by_hand(*pair, z))) for pair in itertools.product(a, b)}
        expected.append(possible.pop() if len(possible) == 1 else None)
    rules, table = parse_protocol(TWO % condition), pd.DataFrame(rows, columns=list("xyz"))
    assert rules.explain(table)["outcome"].tolist() == expected
    assert parse_protocol(rules.to_yaml()) == rules
    assert set(similarity(table, [rules, rules])["grid"]) == {"x", "y"}


def test_check_knows_which_sums_are_possible():
    assert check_protocol(parse_protocol(TWO % "a + b >= 5")).passed
    assert check_protocol(parse_protocol(TWO % "a + b > 5"))["unreachable"]


def test_a_score_cannot_read_itself_through_a_formula():
    with pytest.raises(InputError, match="'later' is used before it is defined"):
        parse_protocol((TWO % "a > 0").replace("a + b", "a + later"))


def test_an_explanation_shows_a_formulas_value():
    rules = parse_protocol("format: 1\nrules: [{if: AST / ALT >= 1, then: 1}]\notherwise: 0")
    explained = rules.explain({"AST": [40, 99_999, np.nan], "ALT": [30, 100_000, 30]})
    assert explained["AST / ALT"].tolist() == ["1.333", "0.99999", "unknown"]
    assert explained["reason"][0] == "AST / ALT ≥ 1 (AST / ALT is 1.333)"


# The edges of each band in chart 1 of the Royal College of Physicians (2017).
@pytest.mark.parametrize(
    ("given", "name", "points"),
    [
        ({}, "respiration", {8: 3, 9: 1, 11: 1, 12: 0, 20: 0, 21: 2, 24: 2, 25: 3}),
        ({}, "spo2", {91: 3, 92: 2, 93: 2, 94: 1, 95: 1, 96: 0}),
        ({"spo2_scale": 2}, "spo2", {83: 3, 84: 2, 85: 2, 86: 1, 87: 1, 88: 0, 93: 0, 100: 0}),
        ({"spo2_scale": 2, "oxygen": True}, "spo2", {92: 2, 93: 3, 94: 3, 95: 4, 96: 4, 97: 5}),
        ({}, "sbp", {90: 3, 91: 2, 100: 2, 101: 1, 110: 1, 111: 0, 219: 0, 220: 3}),
        ({}, "pulse", {40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130: 2, 131: 3}),
        ({}, "consciousness", {"alert": 0, "C": 3, "V": 3, "P": 3, "U": 3}),
        ({}, "temperature", {35: 3, 35.1: 1, 36: 1, 36.1: 0, 38: 0, 38.1: 1, 39: 1, 39.1: 2}),
    ],
)
def test_news2_gives_the_charts_points(news2, given, name, points):
    patients = pd.DataFrame([WELL | given | {name: value} for value in points])
    assert news2.explain(patients)["news2"].tolist() == list(map(str, points.values()))


def test_news2_gives_the_charts_risks(news2):
    changes = [
        {"pulse": 115, "respiration": 22},
        {"sbp": 85},
        {"sbp": 85, "pulse": 115},
        {"sbp": 85, "pulse": 115, "oxygen": "yes", "temperature": None},
        {"temperature": None},
    ]
    explained = news2.explain(pd.DataFrame([WELL | change for change in changes]))
    assert explained["outcome"].tolist() == ["low", "low-medium", "medium", "high", None]
    assert explained["news2"].tolist() == ["4", "3", "5", "7 to 10", "0 to 3"]
    assert "; sbp_points: 3 (sbp ≤ 90 mmHg); " in explained["reason"][1]


def test_news2_can_be_audited_against_a_yes_or_no_outcome(news2):
    rng = np.random.default_rng(0)
    pulse, sbp = rng.integers(60, 140, 200), rng.integers(80, 130, 200)
    table = pd.DataFrame(WELL | {"pulse": pulse, "sbp": sbp, "ill": (pulse > 110) * 1})
    table["model"] = (sbp < 95) * 1
    meanings = {"low": 0, "low-medium": "abstain", "medium": 1, "high": 1}
    result = audit(table, protocol=news2.mapped(meanings), truth="ill", predictions="model")
    total = np.digitize(pulse, [91, 111, 131]) + 3 - np.digitize(sbp, [91, 101, 111])
    abstains = (total < 5) & ((pulse > 130) | (sbp <= 90))
    assert result["protocol"]["coverage"]["k"] == 200 - abstains.sum()
