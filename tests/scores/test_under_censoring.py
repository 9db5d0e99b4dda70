"""The score, the reclassification table, survival models and `compare`, for a time to an event."""

import json

import numpy as np
import pandas as pd
import pytest
from trials.cohorts import quick_audit

from clinaudit import InputError, parse_protocol
from clinaudit.dossier import compare

lifelines = pytest.importorskip("lifelines")
pytest.importorskip("sksurv")

from sksurv.linear_model import CoxPHSurvivalAnalysis  # noqa: E402
from sksurv.metrics import brier_score, cumulative_dynamic_auc  # noqa: E402
from sksurv.util import Surv  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:Starting with pandas")

HORIZON = 5
PROTOCOL = parse_protocol("""
format: 1
features: {chart_risk: {unit: "%"}}
rules:
  - {if: chart_risk < 25, then: low}
  - {if: 25 <= chart_risk < 40, then: middle}
  - {if: chart_risk >= 40, then: high}
""")


def patients(seed, n=800, mean_stay=8.0, competing=1e-9):
    rng = np.random.default_rng(seed)
    index, marker = rng.normal(0, 0.7, (2, n))
    hazard = 0.08 * np.exp(index + marker)
    times = rng.exponential([np.full(n, mean_stay), 1 / hazard, np.full(n, 1 / competing)])
    return pd.DataFrame(
        {
            "chart_risk": (100 * -np.expm1(-0.45 * np.exp(index))).round(),
            "marker": marker,
            "risk": -np.expm1(-HORIZON * hazard),
            "years": times.min(axis=0),
            "status": times.argmin(axis=0),
        }
    )


TABLE = patients(0)
Y = Surv.from_dataframe("status", "years", TABLE)


def audited(table=TABLE, **options):
    defaults = {"time": "years", "event": "status", "horizon": HORIZON, "risks": "risk"}
    defaults |= {"outcome_map": {"low": 0, "middle": 0, "high": 1}, "threshold": 0.4, "leaves": 2}
    return quick_audit(table, protocol=PROTOCOL, **defaults | options)


def incidence(rows, at=HORIZON):
    fitter = lifelines.AalenJohansenFitter(calculate_variance=False)
    return fitter.fit(rows["years"], rows["status"], 1).predict(at)


@pytest.fixture(scope="module")
def result():
    return audited()


def test_the_protocols_risk_agrees_with_scikit_survival_and_lifelines(result):
    versus, theirs = result["models"]["risk"]["versus_score"], TABLE["chart_risk"] / 100
    areas = [cumulative_dynamic_auc(Y, Y, x, [HORIZON])[1] for x in (TABLE["risk"], theirs)]
    briers = [brier_score(Y, Y, 1 - x, [HORIZON])[1][0] for x in (TABLE["risk"], theirs)]
    for key, (ours, other) in (("roc_auc", areas), ("brier", briers)):
        values = [versus[key][x]["value"] for x in ("model", "protocol", "difference")]
        assert values == pytest.approx([ours, other, ours - other])
    ratio = versus["calibration"]["protocol"]["observed_expected"]["value"]
    assert ratio == pytest.approx(incidence(TABLE) / theirs.mean())


def test_net_benefit_weighs_each_treated_patient(result):
    staying = lifelines.KaplanMeierFitter().fit(TABLE["years"], TABLE["status"] == 0)
    weights = 1 / staying.predict(TABLE["years"].clip(upper=HORIZON)).to_numpy()
    case, followed = Y["status"] & (Y["years"] <= HORIZON), Y["years"] > HORIZON
    expected = np.mean((TABLE["chart_risk"] >= 20) * weights * (case - followed / 4))
    benefits = result["models"]["risk"]["versus_score"]["net_benefit"]
    assert [x["protocol"]["value"] for x in benefits if x["threshold"] == 0.2] == pytest.approx(
        [expected]
    )


def test_cells_and_curves_are_each_groups_own_incidence():
    table = patients(1, competing=0.05)
    reclassified = audited(table, competing=2)["models"]["risk"]["reclassification"]
    assert reclassified["edges"] == [0.25, 0.4]
    lost = table[(table["chart_risk"] >= 40) & (table["risk"] < 0.4)]
    inside, cell = lost[lost["risk"] >= 0.25], reclassified["cells"][2][1]
    early = inside["status"][inside["years"] < HORIZON]
    assert (cell["n"], cell["cases"], cell["censored"]) == (
        len(inside),
        (early == 1).sum(),
        (early == 0).sum(),
    )
    assert cell["observed"]["value"] == pytest.approx(incidence(inside))
    curve = {x["time"]: x["incidence"]["value"] for x in reclassified["groups"]["lost"]["curve"]}
    assert curve == pytest.approx({at: incidence(lost, at) for at in (1, 2, 3, 4, 5)})


def test_a_cell_that_nobody_followed_to_the_horizon_has_no_risk(tmp_path, open_report):
    lost = (TABLE["chart_risk"] >= 40) & (TABLE["risk"] < 0.4)
    left = lost & (TABLE["years"] > 2.5)
    table = TABLE.assign(years=TABLE["years"].mask(left, 2.5), status=TABLE["status"] * ~left)
    result = audited(table)
    group = result["models"]["risk"]["reclassification"]["groups"]["lost"]
    assert group["observed"]["value"] is None
    assert [x["incidence"]["value"] is None for x in group["curve"]] == [0, 0, 1, 1, 1]
    result.save(tmp_path)
    assert "risk unknown" in open_report(tmp_path / "report.html").inner_text("body")


def test_no_patients_time_shows_and_a_small_group_has_no_curve():
    table = TABLE.assign(risk=TABLE["chart_risk"] / 100)
    few = table.index[(table["chart_risk"] >= 40) & (table["status"] == 1)][:9]
    table.loc[few, ["risk", "years"]] = 0.123456, 2.718281
    result = audited(table)
    lost = result["models"]["risk"]["reclassification"]["groups"]["lost"]
    assert (lost["n"], lost["risk"], "curve" in lost) == (9, None, False)
    assert "2.71828" not in result.to_json()


def test_the_time_cannot_be_the_score():
    with pytest.raises(InputError, match="only once follow-up has ended"):
        audited(score="years")


def test_the_nottingham_index_on_the_breast_cancer_cohort(shared):
    table = pd.read_csv(shared / "data/tables/gbsg.csv")
    result = quick_audit(
        table,
        protocol=shared / "cases/npi.yaml",
        outcome_map={"poor": 1, "good": 0, "moderate": "abstain"},
        time="rfstime",
        event="status",
        horizon=1826,
        risks="cox",
    )
    tiers = result["protocol_ranking"]["tiers"]
    assert [x["n"] for x in tiers] == [22, 363, 301]
    stage = 1 + (table["nodes"] > 0) + (table["nodes"] > 3)
    poor = table[(0.02 * table["size"] + table["grade"] + stage).round(6) > 5.4]
    survival = lifelines.KaplanMeierFitter().fit(poor["rfstime"], poor["status"]).predict(1826)
    assert tiers[2]["observed"]["value"] == pytest.approx(1 - survival)
    area = result["models"]["cox"]["versus_score"]["roc_auc"]["model"]["value"]
    assert area == pytest.approx(0.67746, abs=1e-5)


def test_fitted_survival_models_are_audited_as_their_risks_would_be():
    training, inputs = patients(2), ["chart_risk", "marker"]
    cox = lifelines.CoxPHFitter().fit(training[[*inputs, "years", "status"]], "years", "status")
    other = CoxPHSurvivalAnalysis().fit(
        training[inputs], Surv.from_dataframe("status", "years", training)
    )
    columns = {
        "cox_risk": 1 - cox.predict_survival_function(TABLE, times=[HORIZON]).iloc[0],
        "other_risk": [1 - x(HORIZON) for x in other.predict_survival_function(TABLE[inputs])],
    }
    table = TABLE.drop(columns="risk").assign(**columns)
    models = audited(table, risks=list(columns), models={"cox": cox, "other": other})["models"]
    for name in ("cox", "other"):
        fitted, recorded = models[name], models[f"{name}_risk"]
        assert fitted["changes"] == recorded["changes"]
        for key in ("brier", "observed_expected"):
            assert fitted["calibration"][key] == pytest.approx(recorded["calibration"][key])
    with pytest.raises(InputError, match="only at a horizon"):
        audited(**PLAIN, models=cox)


PLAIN = {"truth": "status", "time": None, "event": None, "horizon": None}


def test_compare_refuses_another_horizon_and_a_plain_outcome(result):
    with pytest.raises(InputError, match="horizons differ"):
        compare(result, audited(horizon=3))
    plain = audited(**PLAIN)
    for pair in ((result, plain), (plain, result)):
        with pytest.raises(InputError, match="plain outcome"):
            compare(*pair)


def test_shorter_follow_up_is_not_taken_for_a_change_in_the_model(result, tmp_path):
    later = audited(patients(3, mean_stay=3))
    change = compare(result, later)
    assert [x for x in change["findings"] if x["severity"] != "low"] == []
    cohort = change["cohort"]
    assert cohort["censored"]["verdict"] == "moved"
    assert cohort["prevalence"]["old"]["value"] == pytest.approx(incidence(TABLE))
    change.save(tmp_path)
    assert "weighted for its own censoring" in (tmp_path / "report.html").read_text("utf-8")


def test_compare_subtracts_weighted_figures_on_one_cohort(result):
    compared = compare(result, audited(TABLE.assign(risk=TABLE["risk"] / 2)))
    assert "sensitivity went from an estimated" in compared.summary()
    change = compared["models"]["risk"]
    found = change["performance"]["sensitivity"]
    assert (found["verdict"], found["method"]) == ("worse", "worst_pairing")
    gap = found["new"]["value"] - found["old"]["value"]
    assert found["difference"]["value"] == pytest.approx(gap)
    assert change["calibration"]["observed_expected"]["verdict"] == "worse"


def test_compare_warns_of_other_columns_and_competing_events(result):
    table = patients(4, competing=0.05).rename(columns={"years": "stay"})
    warnings = json.dumps(compare(result, audited(table, time="stay", competing=2))["warnings"])
    assert "has the same unit" in warnings
    assert "competing events differ" in warnings
    assert compare(result, result)["models"]["risk"]["identical"]
