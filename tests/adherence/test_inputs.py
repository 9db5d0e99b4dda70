"""Tables, labels and models as users bring them."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from clinaudit import InputError, audit, parse_protocol

INPUTS = ["Glucose", "BMI", "Age"]
WORDS = {1: "diabetes", 0: "healthy"}
IN_WORDS = parse_protocol("format: 1\nrules: [{if: Glucose > 140, then: diabetes}]")


def only(result):
    (model,) = result["models"].values()
    return model


def test_every_container_gives_the_same_figures(run, pima, tmp_path):
    pima.to_parquet(tmp_path / "t.parquet")
    pima.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    pima.to_excel(tmp_path / "t.xlsx", index=False, startrow=2)
    expected = run(risks="forest_risk")["models"]
    for data in (pl.from_pandas(pima), *tmp_path.iterdir()):
        assert run(data, risks="forest_risk")["models"] == expected


def test_values_can_stand_for_a_column(run, pima):
    expected = only(run(risks={"logistic": "logistic_risk"}, predictions="logistic"))
    frame = pima.drop(columns=["Outcome", "logistic", "logistic_risk"]).set_axis(pima.index + 7)
    given = {"predictions": pima["logistic"].tolist(), "risks": pima["logistic_risk"].to_numpy()}
    found = only(run(frame, truth=pima["Outcome"], **given))
    assert found["explanation"]["rules"] == expected["explanation"]["rules"]
    assert found["performance"] == expected["performance"]


def test_a_reordered_series_is_refused(run, pima):
    with pytest.raises(InputError, match="another order"):
        run(predictions=pima["logistic"].sample(frac=1, random_state=0))


def test_spellings_of_a_label_are_one_label(run, pima):
    expected = only(run())["confusion"]
    assert (
        only(run(pima.astype({"logistic": float, "Outcome": bool})))["changes"]
        == only(run())["changes"]
    )
    spelt = pima.assign(
        Outcome=pima["Outcome"].map({1: "Yes", 0: "No"}),
        logistic=pima["logistic"].map({1: "YES", 0: "no "}),
        recorded=np.resize(["yes ", "NO", ""], 768),
    )
    result = run(spelt, protocol=None, protocol_column="recorded", positive="yes")
    assert only(result)["confusion"]["Yes"] == {"No": expected["1"]["0"], "Yes": expected["1"]["1"]}
    assert result["protocol"]["coverage"]["k"] == 512


def test_missing_truths_and_predictions_are_counted(run, pima):
    pima = pima.astype({"Outcome": float, "logistic": object})
    pima.loc[:4, "Outcome"], pima.loc[3:9, "logistic"] = np.nan, "n/a"
    pima.loc[20:22, "forest_risk"] = np.nan
    pima.loc[30, "logistic_risk"] = np.nan
    risks = {"logistic": "logistic_risk", "forest_risk": "forest_risk"}
    result = run(pima, predictions="logistic", risks=risks)
    cohort = result["cohort"]
    assert (cohort["missing_truth"], cohort["missing_prediction"], cohort["audited"]) == (5, 8, 755)
    assert result["models"]["logistic"]["performance"]["roc_auc"]["n"] == 754
    assert sum("left out" in text for text in result["warnings"]) == 3
    assert any("1 of 768 rows have no risk from 'logistic'" in text for text in result["warnings"])


def test_a_risk_at_the_threshold_is_positive():
    table = {"y": [1, 1, 0, 0], "r": [1, 1, 0, 0], "p": [0.3, 0.29, 0.3, 0.1]}
    result = audit(table, protocol_column="r", truth="y", risks="p", threshold=0.3)
    assert only(result)["confusion"] == {"0": {"0": 1, "1": 1}, "1": {"0": 1, "1": 1}}
    assert result["threshold"] == 0.3


def test_probabilities_are_picked_through_classes(run, pima):
    truth = pima["Outcome"].map(WORDS)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(pima[INPUTS], truth)
    assert list(model.classes_) == ["diabetes", "healthy"]
    options = {"protocol": IN_WORDS, "models": {"m": model}, "positive": "diabetes"}
    risk = model.predict_proba(pima[INPUTS])[:, 0]
    found = only(run(pima.assign(Outcome=truth), **options))
    assert found["performance"]["roc_auc"]["value"] == pytest.approx(
        roc_auc_score(pima["Outcome"], risk)
    )
    assert found["performance"]["accuracy"]["value"] == model.score(pima[INPUTS], truth)
    assert set(found["explanation"]["by_feature"]) <= set(INPUTS)
    lowered = only(run(pima.assign(Outcome=truth), threshold=0.2, **options))
    assert lowered["performance"]["precision"]["n"] == (risk >= 0.2).sum()


def test_a_model_of_three_classes(run, pima):
    truth = np.where(pima["Outcome"] == 1, "diabetes", np.where(pima["Age"] > 30, "older", "young"))
    model = RandomForestClassifier(10, max_depth=3, random_state=0).fit(pima[INPUTS], truth)
    risks = model.predict_proba(pima[INPUTS])
    options = {"protocol": IN_WORDS, "truth": truth, "models": model}
    with pytest.raises(InputError, match="never uses"):
        run(**options | {"truth": "Outcome"})
    area = only(run(**options))["performance"]["roc_auc"]["value"]
    assert area == pytest.approx(roc_auc_score(truth, risks, multi_class="ovr"))
    area = only(run(**options, positive="diabetes"))["performance"]["roc_auc"]["value"]
    assert area == pytest.approx(roc_auc_score(truth == "diabetes", risks[:, 0]))


def test_a_model_without_names_or_probabilities(run, pima):
    order = ["BMI", "Age", "Glucose"]
    model = LinearSVC().fit(pima[order].to_numpy(), pima["Outcome"])
    result = run(models=model, features=order)
    expected = model.score(pima[order].to_numpy(), pima["Outcome"])
    assert result["models"]["LinearSVC"]["performance"]["accuracy"]["value"] == expected
    assert "in that order" in run(pima[[*order, "Outcome"]], models=model)["warnings"][0]
    with pytest.raises(InputError, match="no probabilities"):
        run(models=model, features=order, threshold=0.2)


def test_a_model_that_reads_the_truth_is_refused(run, pima):
    model = LogisticRegression().fit(pima[["Outcome"]], pima["Outcome"])
    with pytest.raises(InputError, match="right by construction"):
        run(models=model)


def test_a_pickle_needs_the_flag(command, cli, cli_json, pima, tmp_path):
    joblib.dump(LogisticRegression().fit(pima[INPUTS], pima["Outcome"]), tmp_path / "mine.joblib")
    arguments = [*command, "--model", tmp_path / "mine.joblib"]
    assert "--allow-pickle" in cli(*arguments, code=2).stderr
    result = cli_json(*arguments, "--allow-pickle")
    assert list(result["models"]) == ["mine"] and "mine.joblib" in result["inputs"]


def test_predictions_in_a_second_table(run, pima):
    pima["id"] = [f"P{i:04}" for i in range(768)]
    second = pima[["id", "logistic", "forest"]].rename(columns={"forest": "other"})
    first = pima.drop(columns=["logistic", "forest"])
    shuffled = run(first, predictions_table=second.sample(frac=1, random_state=0), on="id")
    assert shuffled["models"] == run()["models"]
    assert shuffled["features"]["left_out"]["other"] == "from the predictions file"
    with pytest.warns(UserWarning, match="P0000"):
        partial = run(first, predictions_table=second[3:], on="id")
    assert partial["cohort"]["join"]["only_in_data"] == partial["cohort"]["missing_prediction"] == 3
    assert "P0000" not in partial.to_json() + partial.to_html()


def test_other_units_are_noticed(run, pima):
    warnings = run(pima.assign(Glucose=pima["Glucose"] / 18))["warnings"]
    assert any("Glucose" in text and "never" in text for text in warnings)


def cell(column, value):
    def edit(frame):
        frame[column] = frame[column].astype(object)
        frame.loc[8, column] = value
        return frame

    return edit


PLAIN = ["--prediction", "logistic"]


@pytest.mark.parametrize(
    ("edit", "arguments", "words"),
    [
        (None, ["--prediction", "logistc"], ["'logistc'", "Did you mean 'logistic'"]),
        (None, [], ["--prediction"]),
        (None, ["--prediction", "Outcome"], ["is the truth"]),
        (None, ["--prediction", "logistic_risk"], ["--risk"]),
        (None, [*PLAIN, "--risk", "logistc=logistic_risk"], ["Did you mean 'logistic'"]),
        (None, [*PLAIN, "--risk", "l=logistic_risk"], ["not a prediction"]),
        (None, [*PLAIN, "--protocol-column", "forest"], ["either"]),
        (None, [*PLAIN, "--features", "Age,Outcome"], ["'Outcome' is the truth"]),
        (None, [*PLAIN, "--features", "logistic"], ["is a prediction"]),
        (None, [*PLAIN, "--positive", "2"], ["'2'", "'0', '1'"]),
        (None, [*PLAIN, "--leaves", "1"], ["--leaves"]),
        (None, [*PLAIN, "--threshold", "50"], ["--threshold"]),
        (None, [*PLAIN, "--threshold", "nan"], ["--threshold"]),
        (None, [*PLAIN, "--group", "Age:50,30"], ["rising"]),
        (None, [*PLAIN, "--group", "DiabetesPedigreeFunction"], ["bands"]),
        (None, [*PLAIN, "--plot", "Age"], ["two numeric"]),
        (None, [*PLAIN, "--cases", "cases.pdf"], [".xlsx"]),
        (cell("Glucose", "haemolysed"), PLAIN, ["'Glucose'", "row 10", "'haemolysed'"]),
        (cell("Insulin", "haemolysed"), PLAIN, ["'Insulin'", "row 10", "'haemolysed'"]),
        (cell("forest_risk", 9), ["--risk", "forest_risk"], ["row 10", "9 is outside"]),
        (cell("forest_risk", -1), ["--risk", "forest_risk"], ["row 10", "-1 is outside"]),
        (lambda x: x[:0], PLAIN, ["no rows"]),
        (lambda x: x.assign(Outcome=None), PLAIN, ["blank in every row"]),
        (lambda x: x.assign(logistic=None), PLAIN, ["no row with both"]),
        (lambda x: x.drop(columns="BMI"), PLAIN, ["'BMI'"]),
        (lambda x: x.replace({"Outcome": WORDS}), PLAIN, ["'diabetes', 'healthy'", "'1', '0'"]),
    ],
)
def test_bad_input_exits_2_and_keeps_the_report(
    command, cli, pima, tmp_path, edit, arguments, words
):
    if edit:
        edit(pima).to_csv(command[1], index=False)
    (tmp_path / "report.html").write_text("earlier")
    result = cli(*command, *arguments, "--out", tmp_path, code=2)
    assert all(word in result.stderr for word in words), result.stderr
    assert result.stdout == "" and (tmp_path / "report.html").read_text() == "earlier"


def test_words_need_a_positive_label_and_typos_are_named(run, pima):
    pima = pima.replace({"Outcome": WORDS, "logistic": WORDS})
    with pytest.raises(InputError, match="`positive`"):
        run(pima, protocol=IN_WORDS)
    pima.loc[5, "logistic"] = "diabetis"
    with pytest.raises(InputError, match=r"'diabetis'.*The truth's labels: 'diabetes', 'healthy'"):
        run(pima, protocol=IN_WORDS, positive="diabetes")


def test_conflicting_rules_name_the_row(run):
    text = "format: 1\nrules: [{if: BMI > 30, then: 1}, {if: Age > 40, then: 0}]"
    with pytest.raises(InputError, match=r"row 0.*conflict"):
        run(protocol=parse_protocol(text))


def test_the_callers_table_is_untouched(run, pima):
    before = pima.copy()
    run(pima, predictions=pima["forest"].to_numpy(), groups=["Age:40"], cases=True)
    pd.testing.assert_frame_equal(pima, before)


@pytest.mark.parametrize("rest", ["no cirrhosis", "other"])
def test_one_label_may_stand_for_all_but_the_positive_one(rest):
    truth = ["3=Cirrhosis", "3=Cirrhosis", "0=Donor", "1=Hepatitis"]
    table = {"y": truth, "rule": ["3=Cirrhosis", rest] * 2, "said": truth}
    options = {"protocol_column": "rule", "truth": "y", "predictions": "said"}
    result = audit(table, positive="3=Cirrhosis", **options)
    assert result["protocol"]["accuracy"]["k"] == 2
    assert result["models"]["said"]["changes"]["fixed"] == 2
    assert not any("never occurs" in warning for warning in result["warnings"])
    with pytest.raises(InputError, match="never uses"):
        audit(table, **options)
    with pytest.raises(InputError, match="3=Cirhosis"):
        audit(
            table | {"rule": ["3=Cirrhosis", "3=Cirhosis"] * 2}, positive="3=Cirrhosis", **options
        )
