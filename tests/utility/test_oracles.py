"""Whole audits of the Pima cohort against independent libraries."""

from functools import partial
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fairlearn.metrics import MetricFrame
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from clinaudit.adherence.auditing import audit
from clinaudit.adherence.scorers import (
    relative_accuracy,
    relative_sensitivity,
    relative_specificity,
)

STANDARD = {
    "accuracy": metrics.accuracy_score,
    "sensitivity": metrics.recall_score,
    "specificity": partial(metrics.recall_score, pos_label=0),
    "precision": metrics.precision_score,
    "f1": metrics.f1_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "mcc": metrics.matthews_corrcoef,
}
OPTIONS = {"protocol_column": "rule", "truth": "Outcome", "risks": "risk", "features": ["Age"]}


@pytest.fixture(scope="module")
def pima():
    table = pd.read_csv(files("clinaudit.examples") / "pima.csv")
    model, X = LogisticRegression(solver="newton-cholesky"), table.drop(columns="Outcome")
    risk = cross_val_predict(model, X, table.Outcome, method="predict_proba")[:, 1]
    high = (X.BMI >= 30) & (X.Glucose >= 126)
    low = X.BMI.between(1, 25) & X.Glucose.between(1, 100)
    parity = np.select([X.index % 7 == 0, X.Pregnancies > 2], [None, "many"], "few")
    rule = np.select([high, low], [1, 0], np.nan)
    return table.assign(risk=risk, said=(risk >= 0.5) * 1, rule=rule, Births=parity)


@pytest.fixture(scope="module")
def model(pima):
    return audit(pima, **OPTIONS, groups=["Births", "Age:30,45", "Births*BMI:32"])["models"]["risk"]


def values(estimates):
    return {name: estimate["value"] for name, estimate in estimates.items()}


def test_standard_metrics_equal_scikit_learn(pima, model):
    expected = {name: metric(pima.Outcome, pima.said) for name, metric in STANDARD.items()}
    expected["roc_auc"] = metrics.roc_auc_score(pima.Outcome, pima.risk)
    assert values(model["performance"]) == pytest.approx(expected)


def test_relative_metrics_equal_the_plain_functions(pima, model):
    functions = (relative_accuracy, relative_sensitivity, relative_specificity)
    expected = [function(pima.Outcome, pima.said, pima.rule) for function in functions]
    assert list(values(model["relative"]).values()) == expected


@pytest.mark.parametrize("column", ["Births", "Age", "Births × BMI"])
def test_subgroups_equal_fairlearn(pima, model, column):
    births = pima.Births.fillna("(missing)")
    bands = ["under 30", "30 to under 45", "45 or more"]
    member = {
        "Births": births,
        "Age": pd.cut(pima.Age, [0, 30, 45, 200], right=False, labels=bands).astype(str),
        "Births × BMI": births + " × " + np.where(pima.BMI < 32, "under 32", "32 or more"),
    }[column]

    def by_group(functions, rows):
        given = {"y_true": pima.Outcome[rows], "y_pred": pima.said[rows]}
        return MetricFrame(metrics=functions, **given, sensitive_features=member[rows]).by_group

    expected = by_group(STANDARD, pima.index)
    kept = by_group(metrics.accuracy_score, pima.rule == pima.Outcome)
    groups = model["groups"][column]
    assert set(groups) == set(expected.index)
    for name, group in groups.items():
        own = pima[member == name]

        area = {"roc_auc": metrics.roc_auc_score(own.Outcome, own.risk)}
        assert values(group["performance"]) == pytest.approx(expected.loc[name].to_dict() | area)
        assert group["relative"]["accuracy"]["value"] == pytest.approx(kept[name])
        assert (group["n"], group["coverage"]["k"]) == (len(own), own.rule.count())
        newly_wrong = (own.rule == own.Outcome) & (own.said != own.Outcome)
        assert group["changes"]["newly_wrong"] == newly_wrong.sum()


def test_calibration_equals_statsmodels(pima, model):
    x, family = logit(pima.risk.to_numpy()), sm.families.Binomial()
    expected = {
        "intercept": sm.GLM(pima.Outcome, np.ones(768), family, offset=x).fit().params.iloc[0],
        "slope": sm.GLM(pima.Outcome, sm.add_constant(x), family).fit().params.iloc[1],
        "brier": metrics.brier_score_loss(pima.Outcome, pima.risk),
    }
    assert values({x: model["calibration"][x] for x in expected}) == pytest.approx(expected)


def test_net_benefit_equals_dcurves(pima, model):
    dca, deployment = pytest.importorskip("dcurves").dca, model["deployment"]
    table = pima.assign(hybrid=pima.rule.fillna(pima.said))
    ours = {
        "all": deployment["treat_all"],
        "risk": [row["net_benefit"] for row in model["thresholds"]],
        "said": deployment["ways"]["model"]["best"]["net_benefit"],
        "hybrid": deployment["ways"]["model_where_silent"]["worst"]["net_benefit"],
    }
    curves = dca(table, "Outcome", list(ours)[1:], thresholds=deployment["thresholds"])
    for name, estimates in ours.items():
        expected = curves.loc[curves.model == name, "net_benefit"].tolist()
        assert [x["value"] for x in estimates] == pytest.approx(expected, abs=1e-12)


def test_with_patients_repeated_rows_add_no_certainty(pima, model):
    thrice = pd.concat([pima.assign(who=pima.index)] * 3, ignore_index=True)
    repeated = audit(thrice, **OPTIONS, groups=["Births"], patient="who")["models"]["risk"]

    def widths(model):
        gains = model["deployment"]["ways"]["model"]["best"]["versus_protocol"]
        estimates = [
            *model["performance"].values(),
            *model["groups"]["Births"]["many"]["performance"].values(),
            model["relative"]["accuracy"],
            model["calibration"]["slope"],
            model["thresholds"][7]["relative_accuracy"],
            gains["net_benefit"][7],
        ]
        return [x["high"] - x["low"] for x in estimates]

    assert widths(repeated) == pytest.approx(widths(model), rel=0.15)
