"""Each remedy's figures, counted apart from the product, and the recommendation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

from clinaudit import InputError, MendResult, mend, parse_protocol


def codes(result):
    return {x["code"] for x in result["findings"]}


@pytest.fixture(scope="module")
def table(patients):
    return patients()


@pytest.fixture(scope="module")
def result(table, protocol):
    return mend(table, protocol=protocol, truth="ill", risks="risk", groups=["sex"])


def test_the_figures_of_a_table_counted_by_hand():
    # Truth, protocol, model, and how many patients are so.
    cells = [(1, 1, 1, 30), (1, 1, 0, 7), (1, 0, 1, 3), (1, 0, 0, 2), (1, None, 1, 11)]
    cells += [(0, 0, 0, 40), (0, 0, 1, 5), (0, 1, 0, 6), (0, 1, 1, 4), (0, None, 1, 1)]
    table = pd.DataFrame([x[:3] for x in cells for _ in range(x[3])], columns=["y", "p", "m"])
    model = mend(table, protocol_column="p", truth="y", predictions="m")["models"]["m"]
    keys = ("kept", "found", "false_alarms", "referrals", "fixed")

    def counts(outcome):
        return [(outcome[key]["k"], outcome[key]["n"]) for key in keys]

    remedies = model["remedies"]
    assert counts(model["as_is"]) == [(30, 37), (44, 53), (10, 56), (0, 109), (9, 15)]
    assert counts(remedies["overrule"]) == [(37, 37), (48, 53), (11, 56), (0, 109), (0, 15)]
    assert counts(remedies["referral"]) == [(30, 37), (41, 53), (5, 56), (21, 109), (0, 15)]
    assert remedies["overrule"]["net_benefit"]["value"] == pytest.approx((48 - 11) / 109)
    assert remedies["referral"]["net_benefit"]["value"] is None
    for kind in ("threshold", "recalibration"):
        assert remedies[kind]["reason"] == "the model gives no risks"
    assert remedies["threshold"]["value"] is None


def test_recalibration_is_statsmodels_logistic_regression(table, result):
    fit = sm.Logit(table["ill"], sm.add_constant(logit(table["risk"].clip(1e-5)))).fit(disp=0)
    steps = result["models"]["risk"]["remedies"]["recalibration"]["steps"]
    assert [steps["intercept"], steps["slope"]] == pytest.approx(list(fit.params), abs=2e-3)
    assert "recalibration_helps" in codes(result)


def test_risks_that_run_backwards_are_not_recalibrated(table, protocol):
    result = mend(table, protocol=protocol, truth="ill", risks={"back": 1 - table["true"]})
    model = result["models"]["back"]
    assert "no commoner at higher risks" in model["remedies"]["recalibration"]["reason"]
    assert (model["recommendation"]["verdict"], model["saved"]) == ("no_gain", None)
    assert "no_remedy_helps" in codes(result)


def test_only_the_rule_that_is_undone_overrules(result):
    assert result["models"]["risk"]["remedies"]["overrule_undone"]["steps"]["rules"] == ["High"]


def test_a_rule_that_one_patient_undoes_is_no_help_to_that_patient():
    table = {"y": [1] * 5 + [0] * 5, "p": [1] * 5 + [0] * 5, "m": [1] * 4 + [0] * 6}
    remedies = mend(table, protocol_column="p", truth="y", predictions="m")["models"]["m"]
    undone = remedies["remedies"]["overrule_undone"]
    assert undone["steps"]["rules"] == ["Recorded as 1"]
    assert undone["kept"]["k"] == 4


@pytest.mark.parametrize("worth", [0.5, 1, 9])
def test_the_keeping_remedy_of_highest_net_benefit_is_recommended(table, protocol, worth):
    model = mend(table, protocol=protocol, truth="ill", risks="risk", worth=worth)["models"]["risk"]
    benefits = {
        kind: x["found"]["k"] - x["false_alarms"]["k"] / worth
        for kind, x in model["remedies"].items()
        if x["keeps"]
    }
    assert model["saved"] == model["recommendation"]["remedy"] == max(benefits, key=benefits.get)
    assert model["mended"]["kept"]["value"] >= 0.95 > model["as_is"]["kept"]["value"]


@pytest.mark.parametrize(("flags_from", "acts_at"), [(0.1, 0.1), (0.5, 0.5), (None, 0.5)])
def test_recorded_flags_show_what_a_case_is_worth(table, protocol, flags_from, acts_at):
    flags = table["ill"] if flags_from is None else (table["true"] >= flags_from) * 1
    options = {"predictions": {"m": flags}, "risks": {"m": "true"}}
    model = mend(table, protocol=protocol, truth="ill", **options)["models"]["m"]
    assert model["worth"] == pytest.approx((1 - acts_at) / acts_at)
    assert model["remedies"]["recalibration"]["steps"]["threshold"] == acts_at


def test_a_remedy_that_costs_more_than_its_cases_are_worth_says_so():
    cells = [(1, 1, 1, 50), (1, 1, 0, 20), (1, None, 1, 40), (0, 1, 0, 300), (0, None, 0, 500)]
    table = pd.DataFrame([x[:3] for x in cells for _ in range(x[3])], columns=["y", "p", "m"])
    summary = mend(table, protocol_column="p", truth="y", predictions="m").summary()
    assert "15.0 more false alarms for each case gained, a loss of net benefit" in summary


def test_a_model_that_keeps_the_cases_is_left_alone(table, protocol):
    result = mend(table, protocol=protocol, truth="ill", risks="true", threshold=0.15)
    assert result["models"]["true"]["saved"] is None
    assert "no_remedy_needed" in codes(result)


def test_a_protocol_that_catches_nobody_leaves_nothing_to_keep():
    table = {"y": [1, 1, 0, 0], "p": [0, None, 0, 0], "r": [0.9, 0.2, 0.1, 0.6]}
    result = mend(table, protocol_column="p", truth="y", risks="r")
    assert result["models"]["r"]["recommendation"]["verdict"] == "no_cases"
    assert "nothing to keep" in result.summary()


def test_a_chosen_remedy_that_does_not_apply_is_not_saved(table, protocol):
    result = mend(
        table, protocol=protocol, truth="ill", predictions=table["ill"], choose="threshold"
    )
    assert "does not apply: the model gives no risks" in " ".join(result["warnings"])


def test_rows_without_a_risk_are_left_out_and_counted(table, protocol):
    gaps = table.assign(said=(table["risk"] >= 0.5) * 1, risk=table["risk"].mask(table.index < 25))
    result = mend(gaps, protocol=protocol, truth="ill", predictions="said", risks={"said": "risk"})
    assert (result["cohort"]["audited"], result["cohort"]["missing_prediction"]) == (975, 25)
    assert "No guarantee covers such patients" in " ".join(result["warnings"])


def test_three_classes_need_a_positive_one():
    table = {"y": list("abcabc"), "p": list("abcabb"), "m": list("abbabc")}
    with pytest.raises(InputError, match=r"Say which with.*positive"):
        mend(table, protocol_column="p", truth="y", predictions="m")
    result = mend(table, protocol_column="p", truth="y", predictions="m", positive="c")
    assert result["models"]["m"]["remedies"]["overrule"]["kept"]["k"] == 1


def test_the_order_of_the_rows_changes_nothing(table, protocol, result):
    shuffled = table.sample(frac=1, random_state=1)
    again = mend(shuffled, protocol=protocol, truth="ill", risks="risk", groups=["sex"])
    pd.testing.assert_frame_equal(again.remedies, result.remedies)
    assert again.to_yaml() == result.to_yaml()


row = st.tuples(st.integers(0, 1), st.sampled_from([0, 1, None]), st.sampled_from([0, 0.2, 0.5, 1]))


@settings(max_examples=40)
@given(st.lists(row, min_size=1, max_size=40), st.sampled_from([0, 0.3, 1]))
def test_any_small_table_gives_counts_that_add_up(rows, threshold):
    table = pd.DataFrame(rows, columns=["y", "p", "r"])
    options = {"threshold": threshold, "keep": 0.6, "confidence": 0.6}
    result = mend(table, protocol_column="p", truth="y", risks="r", **options)
    model = result["models"]["r"]
    for x in (model["as_is"], *(x for x in model["remedies"].values() if x["steps"])):
        assert x["kept"]["k"] <= x["found"]["k"] <= table["y"].sum() - x["referred_cases"]["k"]
        assert x["referrals"]["k"] == x["referred_cases"]["k"] + x["referred_non_cases"]["k"]
    assert model["saved"] is None or model["remedies"][model["saved"]]["keeps"]
    assert result.summary()


def test_the_command_writes_a_report_that_fits_a_phone(cli, table, protocol, tmp_path, open_report):
    name = "<b>$x$ =SUM(A1)"
    table.rename(columns={"risk": name}).to_csv(tmp_path / "t.csv", index=False)
    options = ["--protocol", protocol, "--truth", "ill", "--risk", name, "--group", "sex"]
    output = cli("mend", tmp_path / "t.csv", *options, "--every-group", "--out", tmp_path).output
    assert "remedy.yaml" in output
    assert MendResult.load(tmp_path).to_yaml() == (tmp_path / "remedy.yaml").read_text("utf-8")
    page = open_report(tmp_path / "report.html").inner_text("body")
    assert f"Remedies for “{name}”" in page
    assert "Its own threshold" in page


def test_the_command_judges_criteria_and_refuses_a_percentage(cli, table, protocol, tmp_path):
    table.to_csv(tmp_path / "t.csv", index=False)
    command = [
        "mend",
        tmp_path / "t.csv",
        "--protocol",
        protocol,
        "--truth",
        "ill",
        "--risk",
        "risk",
    ]
    assert "--keep must be a share" in cli(*command, "--keep", 95, code=2).stderr
    for way, code in {"mended": 0, "as_is": 1}.items():
        criteria = tmp_path / "criteria.yaml"
        criteria.write_text(
            f"format: 1\ncriteria: [{{figure: models.*.{way}.kept, at_least: 0.9}}]"
        )
        cli(*command, "--criteria", criteria, code=code)


def test_a_group_that_bears_the_whole_loss_is_named(patients, protocol):
    table = patients(n=4000).assign(ward=np.tile(list("ABCDE"), 800))
    table.loc[table["ward"] == "E", "risk"] /= 50
    result = mend(table, protocol=protocol, truth="ill", risks="risk", groups=["ward"])
    (finding,) = (x for x in result["findings"] if x["code"] == "group_not_kept")
    assert finding["subject"] == {"model": "risk", "group": "ward", "value": "E"}


@pytest.mark.parametrize(("lost", "named"), [("E" * 7, ["E"]), ("ABCDEEE", [])])
def test_a_small_group_is_named_only_if_the_losses_gather_there(lost, named):
    # The threshold of 250 cases is judged to lose the 7 lowest. In one ward of 50 that has only
    # p = 0.012 against 95%, but that all fall in the same one of five has p = 5 × 0.2 ** 7.
    wards = [*lost, *(x for x in "ABCDE" for _ in range(50 - lost.count(x)))]
    cases = pd.DataFrame({"ward": wards, "risk": np.linspace(0.2, 0.6, 250), "y": 1, "p": 1})
    table = pd.concat([cases, cases.assign(y=0, p=0, risk=0.1)], ignore_index=True)
    result = mend(table, protocol_column="p", truth="y", risks="risk", groups=["ward"])
    assert result["models"]["risk"]["remedies"]["threshold"]["kept"]["k"] == 243
    found = [x["subject"]["value"] for x in result["findings"] if x["code"] == "group_not_kept"]
    assert found == named


def test_a_rule_without_a_name_goes_by_its_condition(table):
    protocol = parse_protocol("format: 1\nrules: [{if: glucose >= 126, then: 1}]")
    result = mend(table, protocol=protocol, truth="ill", risks="risk", choose="overrule_undone")
    assert "letting the rule “glucose ≥ 126” overrule" in result.summary()
    assert "- Rule 1" in result.to_yaml()
