import io
import warnings

import pandas as pd
import polars as pl
import pytest

from clinaudit.errors import ClinauditWarning, InputError
from clinaudit.rules import load_protocol


def table(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


@pytest.fixture
def cautions(protocol):
    def cautions_(text, **columns):
        with warnings.catch_warnings(record=True, action="always") as caught:
            protocol(text).apply(columns)
        return " ".join(str(x.message) for x in caught)

    return cautions_


def test_rows_come_back_as_written_with_outcome_and_rule(cli, examples):
    found = table(cli("apply", examples / "pima.csv", "--protocol", examples / "diabetes.yaml"))
    assert found.iloc[:, :-2].equals(pd.read_csv(examples / "pima.csv", dtype=str))
    assert found.groupby(["outcome", "rule"]).size().to_dict() == {
        ("", ""): 504,
        ("0", "Low BMI and glucose"): 48,
        ("1", "High BMI and glucose"): 216,
    }


def test_an_untidy_table_gives_the_same_decisions(cli, examples, write):
    path = write("t.csv", "Ward 3\n\nid; tsh ;outcome\n007;0,2;a\n\n008;n/a;=SUM(A1)\n009;4,6;c\n")
    result = cli("apply", path, "--protocol", examples / "tsh.yaml", "--explain")
    assert table(result).to_numpy().tolist() == [
        ["007", "0,2", "a", "hyper", "Low TSH", "tsh < 0.45 mIU/L"],
        ["008", "n/a", "'=SUM(A1)", "", "", "a value is missing (tsh)"],
        ["009", "4,6", "c", "hypo", "High TSH", "tsh > 4.5 mIU/L"],
    ]
    assert "is written as 'outcome (data)'" in result.stderr
    lines = result.stderr.splitlines()
    assert len(lines) == len(set(lines))


def test_decisions_and_warnings_span_partitions(cli, examples, tmp_path):
    frame = pd.DataFrame({"TSH": [0.1] * 250_000 + [9.0] * 20})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=250_000)
    result = cli("apply", tmp_path / "t.parquet", "--protocol", examples / "tsh.yaml")
    assert table(result).outcome.value_counts().to_dict() == {"hyper": 250_000, "hypo": 20}
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,TSH\n1,2\n2,low\n", "column 'TSH', row 3: 'low' is not a number"),
        ("id,TSHH\n1,2\n", "Did you mean 'TSHH'?"),
        ("id,TSH\n", "no rows"),
    ],
)
def test_bad_tables_print_no_rows(cli, examples, write, content, message):
    result = cli("apply", write("t.csv", content), "--protocol", examples / "tsh.yaml", code=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_zero_as_not_measured_moves_five_patients_to_abstaining(examples, protocol):
    naive = protocol("rules: [{if: BMI <= 25 and Glucose <= 100, then: 0}]")
    declared = load_protocol(examples / "diabetes.yaml")
    before, after = (rules.apply(examples / "pima.csv").outcome for rules in (naive, declared))
    assert ((before == "0") & after.isna()).sum() == 5


def test_glucose_in_other_units_is_warned_of(examples):
    frame = pd.read_csv(examples / "pima.csv")
    with pytest.warns(ClinauditWarning, match="never fire .* Glucose ≥ 126 mg/dL.* about 6.5"):
        load_protocol(examples / "diabetes.yaml").apply(frame.assign(Glucose=frame.Glucose / 18))


@pytest.mark.parametrize(
    ("condition", "values", "message"),
    [
        ('A == "f"', ["female", "male"], "names 'f' in 'A', which the data never holds"),
        ('A == "f"', ["F", "female", "m"], "names 'f' in 'A' but not 'female'"),
        ('A == "ex smoker"', ["Ex-smoker", "ex smoker"], "but not 'Ex-smoker'"),
        ('A == "yes"', [0, 1], "it does hold '0', '1'"),
        ('A == "yes"', ["yes", "no", "Unknown"], "'Unknown' in 'A' is read as a category"),
        ("A in (40, 60)", list(range(30, 70)), "those two values only"),
        ("1 / A > 1", [0, 0.5], "undefined for 1 of 2 rows"),
        ("A > 1", [None] * 10, "always missing"),
    ],
)
def test_a_protocol_that_does_not_fit_its_data_is_warned_of(cautions, condition, values, message):
    assert message in cautions(f"rules:\n- if: {condition}\n  then: 1", A=values)


@pytest.mark.parametrize(
    ("condition", "values"),
    [
        ('A == "I"', ["I", "II", "III", "IV"]),
        ('A == "A"', ["A", "AB", "A+"]),
        ("A in (1, 3)", [1, 2, 3]),
    ],
)
def test_distinct_categories_raise_no_warning(cautions, condition, values):
    assert cautions(f"rules:\n- if: {condition}\n  then: 1", A=values) == ""


def test_a_misspelt_declaration_is_warned_of(cautions):
    text = "features: {Glucos: {missing: 0}}\nrules: [{if: Glucose < 9, then: 1}]"
    assert "Did you mean 'Glucose'?" in cautions(text, Glucose=[0])


def test_a_score_that_always_has_gaps_can_still_fire(cautions):
    text = """
    scores: {S: {items: [{if: A > 1, points: 5}, {if: B > 1, points: 1}]}}
    rules: [{if: S >= 5, then: high}]
    """
    assert cautions(text, A=[2] * 10, B=[None] * 10) == ""


def test_declarations_follow_the_column_however_it_is_spelt(protocol):
    rules = protocol("features: {body_mass: {missing: 0}}\nrules: [{if: BODYMASS < 25, then: x}]")
    assert list(rules.apply({"Body Mass": [0, 20]}).outcome) == [None, "x"]


def test_columns_that_differ_only_in_case_stay_apart(protocol):
    rules = protocol("features: {CA: {missing: 9}}\nrules: [{if: Ca > 5, then: x}]")
    assert list(rules.apply({"Ca": [9, 1], "CA": [1, 8]}).outcome) == ["x", None]


@pytest.mark.parametrize(
    "features", ["{a_b: {formula: AB * 2}}", "{a_b: {missing: 0}, ab: {unit: g}}"]
)
def test_two_meanings_for_one_column_are_refused(protocol, features):
    with pytest.raises(InputError, match="two meanings to the column 'a_b'"):
        protocol(f"features: {features}\nrules: [{{if: a_b > 1, then: x}}]").apply({"a_b": [1]})


def test_spellings_of_one_label_match(protocol):
    rules = protocol('rules: [{if: A == "yes" and B == true and C == 1, then: x}]')
    data = {"A": ["Yes", "yes ", "YES"], "B": ["1.0", "TRUE", 1], "C": [True, True, True]}
    assert list(rules.apply(data).outcome) == ["x"] * 3


def test_results_line_up_with_the_callers_rows(examples):
    rules = load_protocol(examples / "tsh.yaml")
    frame = pd.DataFrame({"TSH": [9, 0.45]}, index=[7, 3], dtype="float32")
    assert rules.apply(frame).outcome.to_dict() == {7: "hypo", 3: "neither"}
    assert list(rules.apply(pl.from_pandas(frame)).outcome) == ["hypo", "neither"]


def test_one_patient_point_by_point(framingham):
    patient = {"sex": "male", "age": 55, "total_cholesterol": 250, "smoker": True}
    patient |= {"hdl": 55, "sbp": 125, "treated": False}
    assert framingham.explain(patient).reason[0].split("; ") == [
        "Age: +8 (sex is male, 55 ≤ age < 60 years)",
        "Total cholesterol: +4 (sex is male, 50 ≤ age < 60 years, "
        "240 ≤ total_cholesterol < 280 mg/dL)",
        "Smoking: +3 (sex is male, smoker is yes, 50 ≤ age < 60 years)",
        "HDL cholesterol: 0 (50 ≤ hdl < 60 mg/dL)",
        "Systolic blood pressure: 0 (sex is male, treated is no, 120 ≤ sbp < 130 mmHg)",
        "points: 15",
        "risk: 20%",
        "10 ≤ risk ≤ 20%",
    ]
    with pytest.raises(InputError, match=r"column 'sex', row 0: .* no points for '1'"):
        framingham.apply(patient | {"sex": 1})


def test_numbered_categories_can_also_be_compared(protocol):
    rules = protocol("""
    scores: {S: {items: [{feature: NYHA, categories: [1, [2, 3], 4], points: [0, 1, 5]}]}}
    rules: [{if: S >= 1 and NYHA < 3, then: x}]
    """)
    assert list(rules.apply({"NYHA": [1, 2, 3]}).outcome) == [None, "x", None]
    with pytest.raises(InputError, match="no points for '5'"):
        rules.apply({"NYHA": [5]})


def test_a_gap_between_two_possible_totals_is_not_assumed_filled(protocol):
    rules = protocol("""
    scores: {S: {items: [{if: A > 1, points: 0.1}, {if: B > 1, points: 0.2}]}}
    rules: [{if: 0.1 < S < 0.3, then: odd}]
    otherwise: even
    """)
    found = rules.explain({"A": [2, 2, 0], "B": [2, None, None]})
    assert list(found.outcome) == ["even", "even", None]
    assert list(found.S) == ["0.3", "0.1 to 0.3", "0 to 0.2"]


def test_too_many_possible_totals_are_refused(protocol, monkeypatch):
    monkeypatch.setattr("clinaudit.rules.evaluation.totals.MAX_STATES", 100)
    items = ", ".join(f"{{if: x{i} > 1, points: {2**i}}}" for i in range(9))
    rules = protocol(f"scores: {{S: {{items: [{items}]}}}}\nrules: [{{if: S >= 0, then: x}}]")
    few = pd.DataFrame(
        [[None if i in (j, j + 1, j + 2, j + 3) else 0 for i in range(9)] for j in range(6)]
    )
    assert set(rules.apply(few.add_prefix("x")).outcome) == {"x"}
    with pytest.raises(InputError, match="row 0: its missing values leave more than the limit"):
        rules.apply({f"x{i}": None for i in range(9)})


def test_two_bounds_of_a_feature_read_as_one_range(protocol):
    rules = protocol("""
        ordered: true
        rules:
          - {if: A <= 1, then: low}
          - {if: B > 0 and A <= 2, then: middle}
          - {if: A < 9 and B > 0 and A >= 5, then: high}
    """)
    assert "if B > 0 and 5 ≤ A < 9, then high" in str(rules)
    reasons = rules.explain({"A": [1.5, 6], "B": [1, 1]}).reason
    assert [set(x.split(" and ")) for x in reasons] == [
        {"1 < A ≤ 2", "B > 0"},
        {"5 ≤ A < 9", "B > 0"},
    ]
