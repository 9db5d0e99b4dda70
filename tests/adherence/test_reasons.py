"""Extracted rules, their fidelity and their similarity to the protocol's."""

import numpy as np
import pandas as pd
import pytest

from clinaudit import InputError, audit, load_protocol, parse_protocol, similarity


def explanation(result):
    return next(iter(result["models"].values()))["explanation"]


def test_the_worked_example_with_supplied_rules(shared):
    folder = shared / "cases/similarity"
    (table,) = folder.glob("*.csv")
    protocol, tree = sorted(folder.glob("*.yaml"))
    predicted = load_protocol(tree).apply(table)["outcome"].to_numpy()
    options = {"truth": predicted, "predictions": predicted, "explanations": {"model": tree}}
    found = explanation(audit(table, protocol=protocol, positive=predicted[0], **options))
    scores = [x["value"] for x in found["similarity"].values()]
    assert scores == pytest.approx([0.55556, 0.46429, 0.63333, 0.65355], abs=1e-5)
    assert found["fidelity"]["value"] == 1 and found["supplied"]


def test_supplied_rules_score_as_worked_out_by_hand():
    """The cells are 0 to 5, 5 to 7 and 7 to 10. The protocol's reason and the model's are
    100 and 110 for the first two patients, 011 and 110 for the third, 011 and 001 for the rest."""
    protocol, supplied = (
        parse_protocol(f"format: 1\nrules: [{{if: x > {cut}, then: 1}}]\notherwise: 0")
        for cut in (5, 7)
    )
    table = {"x": [0, 2, 6, 8, 10], "ill": [0, 0, 1, 1, 1], "m": [0, 0, 0, 1, 0]}
    options = {"truth": "ill", "predictions": "m", "explanations": {"m": supplied}}
    figures = explanation(audit(table, protocol=protocol, **options))
    scores = {name: x["value"] for name, x in figures["similarity"].items()}
    cosine = (4 / 2**0.5 + 1 / 2) / 5
    expected = {"xnor": 3 / 5, "jaccard": 7 / 15, "dice": 19 / 30, "cosine": cosine}
    assert scores == pytest.approx(expected)
    assert (figures["fidelity"]["k"], figures["fidelity"]["n"]) == (4, 5) and figures["supplied"]
    assert figures["fidelity_f1"]["value"] == pytest.approx(2 / 3)
    assert figures["outcome_agreement"]["k"] == 3


def test_the_audit_agrees_with_similarity_on_its_own_rules(run, pima, examples):
    result = run(cases=True)
    direct = similarity(pima, [examples / "diabetes.yaml", result.rules("logistic")])
    found = explanation(result)
    for name, estimate in found["similarity"].items():
        assert estimate["value"] == pytest.approx(direct["similarity"][name]["value"])
        by_length = found["weighted"]["length"][name]["value"]
        assert by_length == pytest.approx(direct["weighted"]["length"][name]["value"])
    assert result.cases["similarity"].mean() == pytest.approx(found["similarity"]["xnor"]["value"])


def test_fidelity_is_held_out(run, pima):
    noise = np.random.default_rng(0).integers(2, size=768)
    result = run(predictions=noise, leaves=300)
    assert explanation(result)["fidelity"]["value"] < 0.6
    assert explanation(result)["fidelity"]["n"] == 230
    assert (result.rules("model").apply(pima)["outcome"] == noise.astype(str)).mean() > 0.8


def test_a_patients_rows_are_held_out_together(run, pima):
    pima = pima.assign(id=range(768), noise=np.random.default_rng(0).integers(2, size=768))
    result = run(pd.concat([pima] * 4), predictions="noise", leaves=300, patient="id")
    assert explanation(result)["fidelity"]["value"] < 0.6


def test_inverted_predictions_keep_the_score_and_lose_the_agreement(run, pima):
    plain, inverted = explanation(run()), explanation(run(predictions=1 - pima["logistic"]))
    assert inverted["similarity"]["xnor"]["value"] == plain["similarity"]["xnor"]["value"]
    agreements = [x["outcome_agreement"]["value"] for x in (plain, inverted)]
    assert sum(agreements) == pytest.approx(1)


def test_intervals_include_refits(run, pima, examples, all_refits):
    result = run()
    fixed = similarity(pima, [examples / "diabetes.yaml", result.rules("logistic")])
    refitted, held = explanation(result)["similarity"]["xnor"], fixed["similarity"]["xnor"]
    assert refitted["high"] - refitted["low"] > 3 * (held["high"] - held["low"])
    assert 0.4 < explanation(result)["chance"]["xnor"]["value"] < 0.6


def test_a_model_that_is_the_protocol_scores_one(run, pima):
    protocol = parse_protocol("format: 1\nrules: [{if: Pregnancies > 3.5, then: 1}]\notherwise: 0")
    found = explanation(run(protocol=protocol, predictions=pima["Pregnancies"] > 3.5))
    assert [x["value"] for x in (*found["similarity"].values(), found["fidelity"])] == [1] * 5
    assert found["similarity"]["xnor"]["low"] < 1


def test_the_truth_predictions_and_identifiers_are_no_features(run, pima):
    rng = np.random.default_rng(0)
    extra = {
        "Patient ID": rng.permutation(768),
        "x": [f"name {i}" for i in range(768)],
        "seen": pd.Timestamp("2020-01-01"),
        "xgb": pima["forest"],
        "y_pred2": pima["forest"],
        "Diagnosis": pima["Outcome"].map({0: "no", 1: "yes"}),
        "flag": 1 - pima["logistic"],
        "Smoker": rng.integers(2, size=768),
    }
    features = run(pima.assign(**extra))["features"]
    assert features["used"] == [*pima.columns[:8], "Smoker"]
    assert set(features["left_out"]) == {*pima.columns[8:], *extra} - {"Smoker"}


def test_features_and_exclude(run):
    assert run(features=["age", "BMI"])["features"]["used"] == ["BMI", "Age"]
    result = run(exclude="Glucose")
    assert "Glucose" not in str(result.rules("logistic"))
    assert result["protocol"]["coverage"]["k"] == 264


def test_rules_name_categories(run, pima):
    pima["Smoking"] = np.resize(["never", "former", "current"], 768)
    result = run(pima, predictions=(pima["Smoking"] == "former") & (pima["Age"] > 25))
    assert "Smoking is former" in str(result.rules("model"))


def test_a_points_score_is_audited(examples):
    rng, protocol = np.random.default_rng(0), load_protocol(examples / "framingham.yaml")
    ranges = {
        "age": (30, 79),
        "total_cholesterol": (140, 300),
        "hdl": (30, 80),
        "sbp": (100, 180),
    }
    table = pd.DataFrame({name: rng.integers(*ends, 400) for name, ends in ranges.items()})
    table = table.assign(sex=rng.choice(["male", "female"], 400))
    table = table.assign(**{x: rng.choice(["yes", "no"], 400) for x in ("smoker", "treated")})
    outcome = protocol.apply(table)["outcome"]
    result = audit(table, protocol=protocol, truth=outcome, predictions=outcome, cases=True)
    assert result["models"]["model"]["relative"]["accuracy"]["value"] == 1
    assert 0 < explanation(result)["similarity"]["xnor"]["value"] < 1
    assert result["plot"]["regions"] and result["plot"]["held"]
    assert result.cases["protocol_reason"].str.contains("Age").all()


def test_recorded_decisions_have_rules_but_no_similarity(run):
    found = explanation(run(protocol=None, protocol_column="forest"))
    assert found["fidelity"]["value"] > 0.8 and found["rules"]
    assert (
        found["similarity"]["xnor"]["value"] is None
        and "no rules" in found["similarity"]["xnor"]["reason"]
    )


def test_supplied_rules_must_fit(run):
    rules = parse_protocol("format: 1\nrules: [{if: Outcome > 0.5, then: 1}]\notherwise: 0")
    with pytest.raises(InputError, match="right by construction"):
        run(explanations={"logistic": rules})
    with pytest.raises(InputError, match="Did you mean 'logistic'"):
        run(explanations={"logistik": rules})
