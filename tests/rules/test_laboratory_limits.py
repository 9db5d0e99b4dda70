"""Results such as ``<1.8`` settle what they can, and leave the rest unknown."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from clinaudit import InputError, audit, extract_rules, parse_protocol
from clinaudit.tables.censoring import to_measurements

pytestmark = pytest.mark.filterwarnings("ignore::clinaudit.ClinauditWarning")


def protocol(condition, more=""):
    return parse_protocol(
        f"format: 1\nrules: [{{if: '{condition}', then: 1}}]\notherwise: 0\n{more}"
    )


def answers(rules, table):
    return "".join(x or "?" for x in rules.apply(table)["outcome"])


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x <= 3", "01100?"),
        ("x < 1.8", "01?00?"),
        ("x > 50", "0001??"),
        ("x >= 50", "00011?"),
        ("x < 1", "0??00?"),
        ("x == 1.8", "00?00?"),
        ("x is missing", "000001"),
        ("x * 10 < 18", "01?00?"),
        ("100 / x < 2", "0??1??"),
        ("ln(x) < 1", "01100?"),
    ],
)
def test_a_limit_settles_a_comparison_or_leaves_it_unknown(condition, expected):
    assert (
        answers(protocol(condition), {"x": ["8", "<1.8", "≤ 1.8", ">50", ">=50", None]}) == expected
    )


SCORE = """
scores:
  s: {items: [{feature: x, cuts: [1, 3, 6], points: [2, 0, 1, 3]}, {if: y > 4, points: 1}]}
"""


@pytest.mark.parametrize(
    "condition",
    ["s >= 3", "s + y < 6", "x - y > 1", "abs(x - 4) < y", "x ^ 2 > y", "x * y >= 6", "y / x < 1"],
)
def test_no_value_within_the_limits_contradicts_a_decision(condition):
    rng, rules = np.random.default_rng(0), protocol(condition, SCORE)
    limits, signs = rng.integers(1, 9, (2, 200)), rng.choice([-1, 0, 1], (2, 200))
    written = np.char.add(np.array(["", ">", "<"])[signs], limits.astype(str))
    decided = answers(rules, dict(zip("xy", written, strict=True)))
    assert decided.count("?") < 170
    for _ in range(10):
        true = limits + signs * rng.exponential(4, (2, 200))
        exact = answers(rules, dict(zip("xy", true, strict=True)))
        assert all(x in (y, "?") for x, y in zip(decided, exact, strict=True))


def test_a_score_is_decided_by_the_bands_that_a_limit_leaves():
    explained = protocol("s >= 3", SCORE).explain({"x": ["<2", "<2", ">3"], "y": [1, 5, 1]})
    assert explained["s"].tolist() == ["0 to 2", "1 to 3", "1 to 3"]
    assert explained["outcome"].tolist() == ["0", None, None]
    assert "x is beyond a laboratory's limit" in explained["reason"][1]


def test_limits_follow_the_columns_decimal_mark():
    assert to_measurements(pd.Series(["1,5", "<=0,1"]))[0].tolist() == [1.5, 0.1]
    assert to_measurements(pd.Series(["1.020", ">=1.030"]))[0].tolist() == [1.02, 1.03]
    for cells in (["850", ">1.000"], ["850", ">1,000"]):
        with pytest.raises(InputError, match=r"row 1: the mark in '>1.000' could set off"):
            to_measurements(pd.Series(cells))


def test_extracted_rules_cut_beside_a_limit():
    table = {"x": ["<5", "5", "9", "12"]}
    rules = extract_rules(table, [0, 0, 1, 1], protocol=protocol("x > 1"))
    assert "x ≤ 7," in str(rules)
    assert answers(rules, table) == "0011"


def test_a_rule_names_a_label_or_its_code(tmp_path):
    labels = {"sex": {1: "Male", 2: "Female", 9: "Unknown"}, "pain": {1: "Some", 2: "Some"}}
    frame, path = pd.DataFrame({"sex": [1, 2, 9], "pain": [1, 2, 2]}), tmp_path / "t.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels)
    for condition in ('sex == "female"', "sex == 2", 'sex == "2"'):
        assert answers(protocol(condition), path) == "010"
        assert answers(protocol(condition, "features: {sex: {missing: unknown}}"), path) == "01?"
    assert answers(protocol("pain == 2"), path) == "011"
    with pytest.raises(InputError, match="'some' could mean any of the codes '1', '2'"):
        protocol('pain == "some"').apply(path)


def test_a_protocol_in_per_cent_refuses_excels_percent_format(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        percent = book.add_format({"num_format": "0.0%"})
        book.add_worksheet().write_column(0, 0, ["hba1c", 0.052, 0.071], percent)
    with pytest.raises(InputError, match="Excel's percent format"):
        protocol("hba1c >= 6.5", "features: {hba1c: {unit: '%'}}").apply(path)
    assert answers(protocol("hba1c * 100 >= 6.5"), path) == "01"


def test_an_audit_decides_by_the_limits_too():
    table = {"x": ["<1.8", "<5", ">50", "8", "1"] * 8, "y": [0, 0, 1, 1, 0] * 8, "m": [0, 1] * 20}
    result = audit(table, protocol=protocol("x > 3"), truth="y", predictions="m")
    assert result["protocol"]["coverage"]["k"] == result["protocol"]["accuracy"]["k"] == 32
    assert any("24 results beyond a laboratory's limit" in x for x in result["warnings"])
