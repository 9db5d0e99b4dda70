"""The weighted figures against published values, other libraries and a plain bootstrap."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, matthews_corrcoef, recall_score, roc_auc_score
from trials.cohorts import quick_audit
from trials.time_to_event import DEATHS, HORIZON, THRESHOLD, followed

lifelines = pytest.importorskip("lifelines")
pytestmark = pytest.mark.filterwarnings("ignore:Starting with pandas")

PLAIN, COMPETING = followed(1, 700), followed(2, 700, deaths=DEATHS)
NPI = {"outcome_map": {"poor": 1, "good": 0, "moderate": "abstain"}, "risks": ["cox", "cox_pgr"]}
# Observed over expected, Brier, ROC AUC, relative accuracy, sensitivity and specificity.
GBSG = {
    "cox": [1.01756, 0.22478, 0.67746, 0.93029, 0.56035, 0.71545],
    "cox_pgr": [0.99395, 0.21748, 0.70113, 0.91196, 0.58586, 0.68293],
}


def weighted(table):
    """Who is a case, and each row's weight by lifelines. The times have no ties."""
    years, status = table["years"], table["status"]
    staying = lifelines.KaplanMeierFitter().fit(years, status == 0)
    known = (status > 0) | (years >= HORIZON)
    weights = known / staying.predict(years.clip(upper=HORIZON)).to_numpy()
    return ((status == 1) & (years <= HORIZON)).to_numpy(), weights.to_numpy()


def incidence(table):
    fitter = lifelines.AalenJohansenFitter(calculate_variance=False)
    return fitter.fit(table["years"], table["status"], 1).predict(HORIZON)


@pytest.fixture(scope="module")
def plain(run):
    return run(PLAIN)


@pytest.fixture(scope="module")
def competing(run):
    return run(COMPETING, competing=2, groups="site", risks=["risk", "naive"])


def test_the_breast_cancer_validation_to_four_decimals(shared):
    result = quick_audit(
        shared / "data/tables/gbsg.csv",
        protocol=shared / "cases/npi.yaml",
        time="rfstime",
        event="status",
        horizon=1826,
        **NPI,
    )
    assert [result["cohort"][x] for x in ("cases", "non_cases", "censored")] == [285, 123, 278]
    assert result["time_to_event"]["risk"]["value"] == pytest.approx(0.50836, abs=1e-5)
    for name, expected in GBSG.items():
        model = result["models"][name]
        found = [model["calibration"][x] for x in ("observed_expected", "brier")]
        found += [model["performance"]["roc_auc"], model["relative"]["accuracy"]]
        found += [model["performance"][x] for x in ("sensitivity", "specificity")]
        assert [x["value"] for x in found] == pytest.approx(expected, abs=1e-5)
    assert {x["severity"] for x in result["findings"]} == {"low"}


def test_its_status_taken_as_the_truth_looks_censored(shared):
    data, protocol = shared / "data/tables/gbsg.csv", shared / "cases/npi.yaml"
    first = quick_audit(data, protocol=protocol, truth="status", **NPI)["findings"][0]
    assert (first["code"], first["severity"]) == ("looks_censored", "high")
    assert "--time rfstime --event status --horizon" in first["text"]


def test_the_observed_risk_is_kaplan_and_meiers_with_greenwoods_variance(plain):
    curve = lifelines.KaplanMeierFitter().fit(PLAIN["years"], PLAIN["status"])
    risk, ends = plain["time_to_event"]["risk"], curve.confidence_interval_.loc[:HORIZON].iloc[-1]
    assert risk["value"] == pytest.approx(1 - curve.predict(HORIZON))
    assert [risk["high"], risk["low"]] == pytest.approx(list(1 - ends), abs=0.002)


def test_roc_auc_and_brier_are_scikit_survivals(plain):
    metrics = pytest.importorskip("sksurv.metrics")
    y = pytest.importorskip("sksurv.util").Surv.from_dataframe("status", "years", PLAIN)
    model, risk = plain["models"]["risk"], PLAIN["risk"]
    area = metrics.cumulative_dynamic_auc(y, y, risk, [HORIZON])[1]
    assert model["performance"]["roc_auc"]["value"] == pytest.approx(area)
    brier = metrics.brier_score(y, y, 1 - risk, [HORIZON])[1][0]
    assert model["calibration"]["brier"]["value"] == pytest.approx(brier)


def curves(table, thresholds):
    dca, columns = pytest.importorskip("dcurves").dca, table[["status", "years", "risk"]]
    found = dca(columns, "status", ["risk"], thresholds, time=HORIZON, time_to_outcome_col="years")
    return {name: x["net_benefit"].tolist() for name, x in found.groupby("model")}


def test_net_benefit_of_treating_all_is_dcurves_and_the_models_is_close(plain):
    model = plain["models"]["risk"]
    rows = {x["threshold"]: x["net_benefit"] for x in model["thresholds"]}
    treat_all = dict(zip(rows, model["deployment"]["treat_all"], strict=True))
    theirs = curves(PLAIN, thresholds := [0.1, 0.3, 0.5])
    assert [treat_all[x]["value"] for x in thresholds] == pytest.approx(theirs["all"])
    # dcurves estimates the censoring of the treated from them alone.
    for threshold, benefit in zip(thresholds, theirs["risk"], strict=True):
        assert rows[threshold]["low"] < benefit < rows[threshold]["high"]


def test_net_benefit_is_dcurves_where_every_risk_is_censored_alike(run):
    # At each risk, half of those who have had no event by year 1 leave in year 2.
    rows = [
        (risk, years, status)
        for risk, early, late, free in ((0.15, 2, 2, 16), (0.35, 4, 4, 10), (0.6, 10, 6, 4))
        for years, status, n in ((1, 1, early), (2, 0, late + free), (3, 1, late), (6, 0, free))
        for _ in range(n)
    ]
    table = pd.DataFrame(rows, columns=["risk", "years", "status"])
    result = run(table.assign(x=table["risk"] * 10, rule=1 * (table["risk"] > 0.5)))
    ours = {x["threshold"]: x["net_benefit"] for x in result["models"]["risk"]["thresholds"]}
    theirs = curves(table, thresholds := [0.1, 0.2, 0.4, 0.5])["risk"]
    assert [ours[x]["value"] for x in thresholds] == pytest.approx(theirs)


def test_a_competing_event_gives_aalen_and_johansens_risk_in_each_group(competing):
    model = competing["models"]["risk"]
    ratio = incidence(COMPETING) / COMPETING["risk"].mean()
    assert model["calibration"]["observed_expected"]["value"] == pytest.approx(ratio)
    for site, rows in COMPETING.groupby("site"):
        group, (case, weights) = model["groups"]["site"][site], weighted(rows)
        assert group["calibration"]["observed"]["value"] == pytest.approx(incidence(rows))
        found = recall_score(case, rows["risk"] >= THRESHOLD, sample_weight=weights)
        assert group["performance"]["sensitivity"]["value"] == pytest.approx(found)
        assert (group["n"], group["censored"]) == (len(rows), (weights == 0).sum())


def test_each_point_of_the_curve_is_its_own_incidence(competing):
    ordered, start = COMPETING.sort_values("risk"), 0
    known = np.cumsum(weighted(ordered)[1] > 0)
    means = ordered["risk"].cumsum().to_numpy()
    for point in competing["models"]["risk"]["calibration"]["curve"]:
        before = means[start - 1] if start else 0
        running = (means[start:] - before) / np.arange(1, len(means) - start + 1)
        end = start + 1 + int(np.abs(running - point["risk"]).argmin())
        assert point["observed"]["value"] == pytest.approx(incidence(ordered[start:end]))
        assert point["observed"]["n"] == known[end - 1] - (known[start - 1] if start else 0)
        start = end
    assert start == len(ordered)


def test_the_other_figures_are_scikit_learns_with_the_weights(competing):
    model, (case, weights) = competing["models"]["risk"], weighted(COMPETING)
    risk, flagged = COMPETING["risk"], COMPETING["risk"] >= THRESHOLD
    expected = {
        "f1": f1_score(case, flagged, sample_weight=weights),
        "mcc": matthews_corrcoef(case, flagged, sample_weight=weights),
        "roc_auc": roc_auc_score(case, risk, sample_weight=weights),
    }
    assert {x: model["performance"][x]["value"] for x in expected} == pytest.approx(expected)
    log_odds = np.log(risk / (1 - risk)).to_frame()
    fit = LogisticRegression(C=1e12, tol=1e-10).fit(log_odds, case, sample_weight=weights)
    assert model["calibration"]["slope"]["value"] == pytest.approx(fit.coef_[0, 0], abs=1e-4)
    gap = expected["roc_auc"] - roc_auc_score(case, COMPETING["naive"], sample_weight=weights)
    assert competing["comparisons"][0]["performance"]["roc_auc"]["value"] == pytest.approx(gap)
    either = (COMPETING["rule"] == 1) | flagged
    missed = model["deployment"]["ways"]["either_positive"]["missed"]
    assert missed["value"] == pytest.approx(np.average(case & ~either, weights=weights))
    assert missed["k"] == (case & ~either).sum()


def test_intervals_are_as_wide_as_a_bootstrap_that_fits_the_weights_again(competing):
    def figures(years, status, risk, rule):
        order = years.argsort()
        years, status, risk, rule = (x[order] for x in (years, status, risk, rule))
        lost = (status == 0) & (years < HORIZON)
        weights = ~lost / np.cumprod(1 - lost / np.arange(len(years), 0, -1))
        case, flagged = (status == 1) & (years <= HORIZON), risk >= THRESHOLD
        pairs = (np.sign(risk[case, None] - risk[~case]) + 1) / 2
        return [
            np.average(case, weights=weights) / risk.mean(),
            np.average((risk - case) ** 2, weights=weights),
            np.average(pairs, weights=np.outer(weights[case], weights[~case])),
            np.average(flagged, weights=weights * case),
            np.average(flagged == case, weights=weights),
            np.average(flagged == case, weights=weights * (rule == case)),
        ]

    columns = COMPETING[["years", "status", "risk", "rule"]].to_numpy().T
    draws = np.random.default_rng(0).integers(len(COMPETING), size=(600, len(COMPETING)))
    errors = np.std([figures(*columns[:, drawn]) for drawn in draws], axis=0)
    model = competing["models"]["risk"]
    found = [model["calibration"][x] for x in ("observed_expected", "brier")]
    found += [model["performance"][x] for x in ("roc_auc", "sensitivity", "accuracy")]
    found += [model["relative"]["accuracy"]]
    assert [x["value"] for x in found] == pytest.approx(figures(*columns))
    assert [(x["high"] - x["low"]) / 3.92 for x in found] == pytest.approx(errors, rel=0.12)
