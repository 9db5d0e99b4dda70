"""What a case says of its patient: the reasons, the threshold, and a score's table."""

import operator
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clinaudit import audit
from clinaudit.review import Review
from clinaudit.review.outcome_words import OutcomeWords
from clinaudit.review.patients import Patient
from clinaudit.review.protocol_conditions import protocol_reason
from clinaudit.review.thresholds import Threshold, risk_section
from clinaudit.rules import load_protocol, parse_protocol

SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
PRINTED = SIGNS | {"≤": operator.le, "≥": operator.ge, "=": operator.eq, "is": operator.eq}
TEST = st.tuples(st.sampled_from("xy"), st.sampled_from(list(SIGNS)), st.integers(1, 4))
RULE = st.tuples(st.lists(TEST, min_size=1, max_size=2), st.sampled_from(["ill", "well"]))
GRID = np.arange(0, 5.5, 0.5).tolist()


def patient_of(rules, **values):
    row = pd.DataFrame([values])
    rules = rules.bind(row.columns, "The table")
    return Patient(row, rules), OutcomeWords({}, rules.outcomes, "outcome")


def holds(words, x):
    """Reads a printed range of x, such as `x ≥ 2` or `1 < x ≤ 3`."""
    tokens = words.split()
    numbers = [x if token == "x" else float(token) for token in tokens[::2]]
    return all(PRINTED[sign](*numbers[n : n + 2]) for n, sign in enumerate(tokens[1::2]))


@settings(max_examples=60)
@given(st.lists(RULE, min_size=1, max_size=3), st.sampled_from(GRID), st.sampled_from(GRID))
def test_what_the_protocol_would_say_is_what_it_does_say(rules, x, y):
    def by_hand(x):
        values = {"x": x, "y": y}
        fired = (say for tests, say in rules if all(SIGNS[s](values[f], c) for f, s, c in tests))
        return next((f"say {say}" for say in fired), "give no answer")

    rules = [*rules, ([("x", ">", 4)], "ill")]
    lines = [(" and ".join(f"{f} {s} {c}" for f, s, c in tests), say) for tests, say in rules]
    body = "".join(f"\n  - {{if: {condition}, then: {say}}}" for condition, say in lines)
    patient, labels = patient_of(
        parse_protocol(f"format: 1\nordered: true\nrules:{body}"), x=x, y=y
    )
    reason = protocol_reason(patient, "x", labels)
    others = [value for value in GRID if by_hand(value) != by_hand(x)]
    if not others:
        assert reason == f"It would still {by_hand(x)} with any other value."
        return
    named = set()
    for change in reason.removeprefix("It would ").removesuffix(".").split(", and "):
        answer, where = change.split(" if ")
        inside = {value for value in GRID if all(holds(w, value) for w in where.split(" and "))}
        assert {by_hand(value) for value in inside} == {answer} != {by_hand(x)}
        named |= inside
    assert {*[v for v in others if v < x][-1:], *[v for v in others if v > x][:1]} <= named


@pytest.mark.parametrize(
    ("smoking", "expected"),
    [
        ("never", "It would say ill if Smoking is current."),
        ("current", "It would say well if Smoking is not current."),
        (None, "It must do without this value."),
    ],
)
def test_a_category_is_set_against_the_others(smoking, expected):
    text = "format: 1\nrules: [{if: Smoking == 'current', then: ill}]\notherwise: well"
    patient, labels = patient_of(parse_protocol(text), Smoking=smoking)
    assert protocol_reason(patient, "Smoking", labels) == expected


def test_a_value_behind_a_formula_is_not_said_to_change_alone():
    text = "format: 1\nfeatures: {ratio: {formula: a / b}}\notherwise: well\n"
    rules = parse_protocol(text + "rules: [{if: ratio > 1 and b > 5, then: ill}]")
    # Raising b above 5 would take the ratio under 1, so "it would say ill" would be false.
    patient, labels = patient_of(rules, a=4, b=2)
    assert "also works out ratio from it" in protocol_reason(patient, "b", labels)


def test_a_changed_item_reaches_a_sum_of_scores():
    item = "{{items: [{{name: {0}, feature: {0}, cuts: [10], points: [0, 2]}}]}}"
    rules = parse_protocol(
        f"format: 1\nscores: {{first: {item.format('CRP')}, second: {item.format('WBC')}}}\n"
        "features: {both: {formula: first + second}}\n"
        "rules: [{if: both >= 4, then: ill}]\notherwise: well"
    )
    patient, labels = patient_of(rules, CRP=3, WBC=12)
    assert protocol_reason(patient, "CRP", labels) == "It would say ill if CRP ≥ 10."


def test_framinghams_row_and_reasons_match_the_printed_tables(examples):
    rules = load_protocol(examples / "framingham.yaml")
    man = {"sex": "male", "age": 55, "smoker": "yes", "hdl": 55, "sbp": 125, "treated": "no"}

    def marked(cholesterol):
        patient, labels = patient_of(rules, **man, total_cholesterol=cholesterol)
        (row,) = (x.scale for x in patient.reasons("", labels) if x.scale)
        return [(total, risk) for total, risk, own in row if own]

    # In the NHLBI's table for men, 15 points are 20% and 16 are 25%.
    assert marked(250) == [("15", "20%")]
    assert [risk for _, risk in marked(np.nan)] == ["8%", "10%", "12%", "16%", "20%", "25%"]
    patient, labels = patient_of(rules, **man, total_cholesterol=250)
    assert protocol_reason(patient, "hdl", labels) == "It would say high if hdl < 50 mg/dL."
    assert protocol_reason(patient, "total_cholesterol", labels) == (
        "It would say low if total_cholesterol < 160 mg/dL, and say high if "
        "total_cholesterol ≥ 280 mg/dL."
    )


@pytest.mark.parametrize(
    ("flagged", "stated", "expected"),
    [
        ([0, 0, 1], 0.5, Threshold(0.5, 0.5)),
        ([0, 0, 0], 0.9, Threshold(0.9, 0.9)),
        ([0, 0, 1], 0.60000001, Threshold(0.6, 0.6)),
        ([0, 1, 1], 0.5, Threshold(0.2, 0.4)),
        ([0, 1, 1], None, Threshold(0.2, 0.4)),
        ([1, 0, 1], 0.5, None),
    ],
)
def test_a_threshold_is_shown_only_if_the_answers_bear_it_out(flagged, stated, expected):
    assert Threshold.of(pd.Series([0.2, 0.4, 0.6]), pd.Series(flagged) == 1, stated) == expected


def test_a_risk_is_never_rounded_onto_its_threshold():
    section = risk_section("sepsis", 0.19996, Threshold(0.2, 0.2))
    assert section.rows == [("Risk of sepsis", "19.996%"), ("Threshold", "20%")]
    assert "is below" in section.text


@pytest.fixture(scope="module")
def planted():
    """A synthetic cohort, with models whose use of sugar and of the ward is known."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sugar": rng.integers(60, 200, 1500), "ward": rng.integers(0, 3, 1500)})
    return table.assign(
        later=table["sugar"] >= 160,
        opposite=table["sugar"] < 126,
        by_ward=table["ward"] == 1,
        y=rng.random(1500) < table["sugar"] / 250,
    ).astype(int)


def shown_for(table, path, pages):
    text = (
        "format: 1\nrules: [{if: sugar >= 126, then: 1}]\notherwise: 0\nlabels: {1: ill, 0: well}"
    )
    options = {"truth": "y", "predictions": ["later", "opposite", "by_ward"], "cases": True}
    result = audit(table, protocol=parse_protocol(text), **options)
    return pages(Review.from_results(path, result, size=6))


def test_planted_reasons_reach_the_page_whatever_the_truth(planted, tmp_path, pages):
    shown = shown_for(planted, tmp_path / "a.db", pages)
    for (model, _), page in shown.items():
        sugar = int(re.search(r"sugar (\d+)", page)[1])
        change = "well if sugar < 126" if sugar >= 126 else "ill if sugar ≥ 126"
        assert f"sugar: {sugar} Protocol. It would say {change}. Model." in page
        verdict = {"later": "follows", "opposite": "reverses", "by_ward": "ignores"}[model]
        assert f"Model. It {verdict}" in page
        assert ("it says ill more often where ward is 1" in page) == (model == "by_ward")
        assert ("own cut is near 160, and the protocol's is 126" in page) == (model == "later")
        assert ("lies between the two" in page) == (model == "later" and 126 <= sugar < 160)
        if model == "opposite":
            assert f"it says ill for about {100 * (sugar < 126)} in 100" in page
    assert shown == shown_for(planted.assign(y=1 - planted["y"]), tmp_path / "b.db", pages)


def test_a_models_curve_is_quoted_only_for_a_patient_whom_it_describes(planted, tmp_path, pages):
    rules = parse_protocol(
        "format: 1\nfeatures: {half: {formula: (sugar + again) / 2}}\nlabels: {1: ill, 0: well}\n"
        "rules: [{if: half >= 126 and ward == 1, then: 1}]\notherwise: 0"
    )
    table = planted[["sugar", "ward", "y"]].assign(again=planted["sugar"].to_numpy()[::-1])
    table["net"] = ((table["sugar"] + table["again"] >= 260) & (table["ward"] == 1)).astype(int)
    result = audit(table, protocol=rules, truth="y", predictions="net", cases=True)
    shown = pages(Review.from_results(tmp_path / "review.db", result, size=16)).values()
    on_the_ward = ["ward: 1 " in page for page in shown]
    assert set(on_the_ward) == {True, False}
    assert ["for whom half decides" in page for page in shown] == on_the_ward
    assert result.cases["model_rule"].str.contains("(half is", regex=False).all()
    assert not any(re.search(r"\(half is [\d.]+\), it mostly", page) for page in shown)


def test_a_label_has_one_spelling_whoever_gives_it():
    labels = OutcomeWords({}, ["Healthy", "Cirrhosis", "cirrhosis", "healthy"], "stage")
    assert labels("cirrhosis") == labels("CIRRHOSIS") == "Cirrhosis"
