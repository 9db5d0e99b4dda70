"""The audit's figures against published counts, scikit-learn and plain counting."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn import metrics

from clinaudit import audit


def recorded(rows, **options):
    """Audits rows of (truth, protocol, prediction, how many)."""
    frame = pd.DataFrame([row[:3] for row in rows for _ in range(row[3])], columns=list("yrp"))
    return audit(frame, protocol_column="r", truth="y", predictions="p", **options)


def counts(estimate):
    return estimate["k"], estimate["n"]


def test_the_pima_counts(run):
    protocol = run()["protocol"]
    assert protocol["decisions"] == {"1": {"1": 152, "0": 64}, "0": {"1": 0, "0": 48}}
    assert protocol["abstained"] == {"1": 116, "0": 388}
    assert counts(protocol["coverage"]) == (264, 768)


def test_the_packaged_cohort_is_the_reference_one(pima, shared):
    reference = pd.read_csv(shared / "data/tables/pima.csv")
    pd.testing.assert_frame_equal(pima[reference.columns], reference)


@pytest.mark.parametrize(
    ("kept_cases", "fixed", "uncovered", "kept"), [(134, 22, 385, 182), (144, 13, 387, 192)]
)
def test_the_papers_relative_accuracy(kept_cases, fixed, uncovered, kept):
    rows = [(1, 1, 1, kept_cases), (1, 1, 0, 152 - kept_cases), (0, 0, 0, 48)]
    rows += [(0, 1, 0, fixed), (0, 1, 1, 65 - fixed)]
    rows += [(0, None, 0, uncovered), (1, None, 0, 503 - uncovered)]
    model = recorded(rows)["models"]["p"]
    assert counts(model["relative"]["accuracy"]) == (kept, 200)
    assert counts(model["relative"]["sensitivity"]) == (kept_cases, 152)
    assert counts(model["relative"]["specificity"]) == (48, 48)
    assert list(model["changes"].values()) == [
        *(kept, 200 - kept),
        *(fixed, 65 - fixed),
        *(uncovered, 503 - uncovered),
    ]


def test_the_hcv_counts(shared, examples, tmp_path):
    frame = pd.read_csv(shared / "data/tables/hcv.csv")
    text = (examples / "ast_alt.yaml").read_text().replace("cirrhosis\n", "3=Cirrhosis\n")
    (tmp_path / "p.yaml").write_text(text)
    predictions = np.where(frame["CHE"] < 5, "3=Cirrhosis", "0=Blood Donor")
    result = audit(
        frame,
        protocol=tmp_path / "p.yaml",
        truth="Category",
        positive="3=Cirrhosis",
        predictions=predictions,
    )
    yes, no = "3=Cirrhosis", "not 3=Cirrhosis"
    assert result["protocol"]["decisions"] == {yes: {yes: 27, no: 359}, no: {yes: 3, no: 225}}
    assert result["protocol"]["abstained"] == {yes: 0, no: 1}
    assert "ratio" in result["features"]["used"]
    assert "identifier" in result["features"]["left_out"]["PatientID"]
    assert result["warnings"] == []


def test_the_thyroid_counts(shared, examples):
    frame = pd.read_csv(shared / "data/tables/thyroid.csv.gz")
    predictions = np.select([frame["TSH"] > 6, frame["FTI"] > 170], ["hypo", "hyper"], "neither")
    result = audit(
        frame, protocol=examples / "tsh.yaml", truth="thyroid_class", predictions=predictions
    )
    assert result["classes"] == ["hyper", "hypo", "neither"]
    table = [list(row.values()) for row in result["protocol"]["decisions"].values()]
    assert table == [[186, 0, 1869], [8, 658, 506], [1, 0, 5102]]
    assert list(result["protocol"]["abstained"].values()) == [33, 1, 808]
    assert any("diagnosis_code" in text for text in result["warnings"])
    assert result["models"]["model"]["explanation"]["fidelity"]["value"] > 0.99


def test_one_label_against_the_rest_with_a_formula_and_an_identifier(examples):
    """Synthetic; the example protocol calls cirrhosis when AST / ALT is high."""
    ratio = np.repeat([2.5, 2.5, 2.5, 0.5, 0.5, np.nan], [12, 5, 3, 4, 30, 1])
    truth = np.repeat(
        ["cirrhosis", "donor", "fibrosis", "cirrhosis", "donor", "donor"], [12, 5, 3, 4, 30, 1]
    )
    alt = 20.0 + np.arange(55) % 7
    frame = pd.DataFrame({"PatientID": np.arange(55), "AST": ratio * alt, "ALT": alt, "y": truth})
    predictions = np.where(frame["AST"] > 57, "cirrhosis", "donor")
    result = audit(
        frame,
        protocol=examples / "ast_alt.yaml",
        truth="y",
        positive="cirrhosis",
        predictions=predictions,
    )
    yes, no = "cirrhosis", "not cirrhosis"
    assert result["protocol"]["decisions"] == {yes: {yes: 12, no: 8}, no: {yes: 4, no: 30}}
    assert result["protocol"]["abstained"] == {yes: 0, no: 1}
    assert "ratio" in result["features"]["used"]
    assert "identifier" in result["features"]["left_out"]["PatientID"]
    assert result["warnings"] == []


def test_three_classes_with_a_column_that_gives_away_the_truth(examples):
    """Synthetic; the example protocol reads a low TSH as hyper and a high one as hypo."""
    sizes = [30, 10, 40, 5, 100, 15]
    tsh = np.repeat([0.05, 0.05, 20, 20, 2, np.nan], sizes)
    truth = np.repeat(["hyper", "neither", "hypo", "neither", "neither", "hyper"], sizes)
    frame = pd.DataFrame({"TSH": tsh, "diagnosis_code": np.char.upper(truth), "y": truth})
    predictions = np.select([tsh > 6, tsh < 0.1], ["hypo", "hyper"], "neither")
    result = audit(frame, protocol=examples / "tsh.yaml", truth="y", predictions=predictions)
    assert result["classes"] == ["hyper", "hypo", "neither"]
    table = [list(row.values()) for row in result["protocol"]["decisions"].values()]
    assert table == [[30, 0, 10], [0, 40, 5], [0, 0, 100]]
    assert list(result["protocol"]["abstained"].values()) == [15, 0, 0]
    assert any("diagnosis_code" in text for text in result["warnings"])
    assert result["models"]["model"]["explanation"]["fidelity"]["value"] > 0.99


def test_the_packaged_cohort_has_the_published_size(pima):
    assert (len(pima), pima["Outcome"].sum()) == (768, 268)


patients = st.tuples(
    st.sampled_from("abc"), st.sampled_from(["a", "b", "c", None]), st.sampled_from("abc")
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(patients, max_size=40), st.sampled_from([None, "a", "c"]))
def test_any_cohort_equals_scikit_learn_and_counting(extra, positive):
    rows = [("a", "a", "a"), ("b", "b", "b"), ("c", "c", "c"), *extra]
    model = recorded([(*row, 1) for row in rows], positive=positive)["models"]["p"]
    if positive:
        rows = [tuple(x and str(x == positive) for x in row) for row in rows]
    y, _, p = zip(*rows, strict=True)
    how = {"pos_label": "True"} if positive else {"average": "macro"}
    expected = {
        "accuracy": metrics.accuracy_score(y, p),
        "sensitivity": metrics.recall_score(y, p, **how),
        "precision": metrics.precision_score(y, p, **how),
        "f1": metrics.f1_score(y, p, **how),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, p),
        "mcc": metrics.matthews_corrcoef(y, p),
    }
    for name, value in expected.items():
        found = model["performance"][name]
        assert found["value"] == pytest.approx(value)
        assert found["low"] <= found["value"] <= found["high"] and found["low"] < found["high"]
    classes = ["True"] if positive else "abc"
    cleared = [[p != c for y, r, p in rows if y != c and r not in (c, None)] for c in classes]
    found = [[p == c for y, r, p in rows if y == r == c] for c in classes]
    relative = {name: x["value"] for name, x in model["relative"].items()}
    assert relative == pytest.approx(
        {
            "accuracy": np.mean([p == y for y, r, p in rows if r == y]),
            "sensitivity": np.mean([np.mean(x) for x in found]),
            "specificity": np.mean([np.mean(x) for x in cleared]),
        }
    )
    assert sum(model["changes"].values()) == len(rows)
    for name, total in model["changes"].items():
        assert sum(x["changes"][name] for x in model["by_class"].values()) == total


def test_five_of_five_has_wilsons_interval():
    kept = recorded([(1, 1, 1, 3), (0, 0, 0, 2)])["models"]["p"]["relative"]["accuracy"]
    assert (kept["value"], round(kept["low"], 2), kept["high"]) == (1, 0.57, 1)


def test_a_class_that_never_occurs_is_undefined_with_its_reason():
    model = recorded([(0, 0, 0, 8), (0, 0, 1, 2)])["models"]["p"]
    for found in (model["performance"]["sensitivity"], model["relative"]["sensitivity"]):
        assert found["value"] is None and "nobody" in found["reason"]
    assert model["performance"]["mcc"]["value"] is None
    assert model["performance"]["specificity"]["value"] == 0.8


def test_a_models_figures_do_not_depend_on_its_neighbours(run):
    alone, beside = run(), run(predictions=["forest", "logistic"])
    alone, beside = (x.to_dict()["models"]["logistic"] for x in (alone, beside))
    # Models share one matrix product, which moves the last digits, and one correction of p.
    for name, condition in alone.pop("conditions").items():
        other = beside["conditions"].pop(name)
        assert condition["verdict"] == other["verdict"]
        assert condition["response"] == pytest.approx(other["response"], abs=1e-12)
    assert beside.pop("conditions") == {}
    for dependence in beside["beyond_protocol"]:
        dependence["p_adjusted"] /= 2
    assert alone == beside


def test_comparisons_are_paired_differences(run, pima):
    result = run(risks=["logistic_risk", "forest_risk"])
    (pair,) = result["comparisons"]
    first, second = result["models"].values()
    for kind in ("performance", "relative"):
        for name, gap in pair[kind].items():
            assert gap["value"] == pytest.approx(
                first[kind][name]["value"] - second[kind][name]["value"]
            )
            # Two similar models err on the same patients, so pairing narrows the interval.
            width = sum(x[kind][name]["high"] - x[kind][name]["low"] for x in (first, second))
            assert gap["high"] - gap["low"] <= 1.01 * width
    area = metrics.roc_auc_score(pima["Outcome"], pima["forest_risk"])
    assert second["performance"]["roc_auc"]["value"] == pytest.approx(area)


def test_repeated_patients_do_not_narrow_intervals(run, pima):
    def width(result):
        found = result["models"]["logistic"]["performance"]
        return np.array([found[x]["high"] - found[x]["low"] for x in ("accuracy", "mcc")])

    repeated = pd.concat([pima.assign(mrn=[f"P{i}" for i in range(768)])] * 4)
    clustered, naive = run(repeated, patient="mrn"), run(repeated)
    assert clustered["cohort"]["patients"] == 768
    assert width(clustered) == pytest.approx(width(run()), rel=0.15)
    assert width(naive) == pytest.approx(width(run()) / 2, rel=0.15)
    assert naive["findings"][0]["code"] == "repeated_patients"
    assert "--patient mrn" in naive["findings"][0]["text"]


def test_groups_add_up_and_a_missing_value_is_one(run, pima):
    pima["Site"] = np.resize(["North", " north", "South", None], 768)
    groups = run(pima, groups=["site", "BMI:25,30", "Site*Age:70"])["models"]["logistic"]["groups"]
    assert [x["n"] for x in groups["Site"].values()] == [384, 192, 192]
    assert list(groups["BMI"]) == ["under 25", "25 to under 30", "30 or more", "(missing)"]
    assert groups["BMI"]["(missing)"]["n"] == (pima["BMI"] == 0).sum()
    assert groups["BMI"]["30 or more"]["n"] == (pima["BMI"] >= 30).sum()
    old = [x for name, x in groups["Site × Age"].items() if "70 or more" in name]
    assert old and all(x["small"] for x in old)
    assert groups["BMI"]["25 to under 30"]["relative"]["sensitivity"]["value"] is None
    for values in groups.values():
        assert sum(x["n"] for x in values.values()) == 768
