"""Survival models give 1 − S(horizon), as their own libraries compute it for one patient."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from clinaudit import InputError
from clinaudit.predictors import load_predictor, survival

lifelines = pytest.importorskip("lifelines")
pytest.importorskip("sksurv")

from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest  # noqa: E402
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis  # noqa: E402
from sksurv.metrics import as_concordance_index_ipcw_scorer  # noqa: E402
from sksurv.preprocessing import OneHotEncoder as CategoryEncoder  # noqa: E402
from sksurv.svm import FastSurvivalSVM  # noqa: E402
from sksurv.util import Surv  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:Starting with pandas")

HORIZON = 5
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"age": rng.normal(size=150), "size": rng.normal(size=150), "ward": rng.choice([*"bca"], 150)},
    index=rng.permutation(150) + 1000,
)
TABLE["years"] = np.minimum(rng.exponential(8 * np.exp(-TABLE["age"])) + 0.01, 12)
TABLE["died"] = (TABLE["years"] < 12) & (rng.random(150) < 0.8)
NUMBERS, Y = ["age", "size"], Surv.from_dataframe("died", "years", TABLE)
PLAIN = TABLE.drop(columns="ward")


def risks(model, table=TABLE, horizon=HORIZON):
    predictor = pickle.loads(pickle.dumps(load_predictor(model, horizon=horizon)))
    return predictor.predict(table[predictor.columns or NUMBERS]).probabilities[:, 1]


@pytest.fixture(scope="module")
def cox():
    return lifelines.CoxPHFitter().fit(PLAIN, "years", "died")


@pytest.mark.parametrize(
    ("fitter", "table", "options"),
    [
        ("CoxPHFitter", PLAIN, {}),
        ("CoxPHFitter", TABLE, {"formula": "age + np.exp(size) + C(ward)"}),
        ("CoxPHFitter", TABLE, {"strata": "ward"}),
        ("CoxPHFitter", TABLE, {"strata": ["ward"], "formula": "age * size"}),
        ("WeibullAFTFitter", TABLE, {"formula": "age + ward", "ancillary": "size"}),
    ],
)
def test_lifelines_models_give_each_row_its_own_risk(fitter, table, options):
    model = getattr(lifelines, fitter)().fit(table, "years", "died", **options)
    one_by_one = [
        1 - model.predict_survival_function(table.iloc[[i]], times=[HORIZON]).iloc[0, 0]
        for i in range(6)
    ]
    assert risks(model)[:6] == pytest.approx(one_by_one)
    assert set(load_predictor(model, horizon=HORIZON).columns) == set(table) - {"years", "died"}


def test_aalens_additive_model_is_read_at_the_horizon():
    model = lifelines.AalenAdditiveFitter(coef_penalizer=1).fit(PLAIN, "years", "died")
    curves = model.predict_survival_function(PLAIN)
    assert risks(model) == pytest.approx(1 - curves.loc[:HORIZON].iloc[-1].clip(upper=1))


def test_a_lifelines_model_at_the_end_of_a_pipeline(cox):
    scaler = StandardScaler().set_output(transform="pandas").fit(TABLE[NUMBERS])
    scaled = PLAIN.assign(**scaler.transform(TABLE[NUMBERS]))
    last = lifelines.CoxPHFitter().fit(scaled, "years", "died")
    assert risks(Pipeline([("scale", scaler), ("cox", last)])) == pytest.approx(risks(cox))


def encoded(model):
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["ward"]), ("passthrough", NUMBERS)
    )
    return make_pipeline(encoder, model)


@pytest.mark.parametrize(
    "model",
    [
        encoded(CoxPHSurvivalAnalysis()),
        encoded(CoxnetSurvivalAnalysis(alphas=[0.01], fit_baseline_model=True)),
        encoded(RandomSurvivalForest(5, random_state=0)),
        encoded(GradientBoostingSurvivalAnalysis(n_estimators=5)),
        make_pipeline(CategoryEncoder(), CoxPHSurvivalAnalysis()),
    ],
)
def test_scikit_survival_pipelines_agree_with_their_step_functions(model, monkeypatch):
    monkeypatch.setattr(survival, "_CELLS", 5000)
    X = TABLE[[*NUMBERS, "ward"]].astype({"ward": "category"})
    expected = [1 - curve(HORIZON) for curve in model.fit(X, Y).predict_survival_function(X)]
    assert risks(model, TABLE.assign(ward=TABLE["ward"].str.upper())) == pytest.approx(expected)


def test_a_search_and_a_model_without_names_give_the_same_risks():
    scorer = as_concordance_index_ipcw_scorer(CoxPHSurvivalAnalysis(), tau=HORIZON)
    search = GridSearchCV(scorer, {"estimator__alpha": [0]}, cv=2).fit(TABLE[NUMBERS], Y)
    nameless = CoxPHSurvivalAnalysis().fit(TABLE[NUMBERS].to_numpy(), Y)
    assert load_predictor(search, horizon=HORIZON).columns == NUMBERS
    assert risks(search) == pytest.approx(risks(nameless))


def test_nobody_is_at_risk_before_the_first_event():
    assert not risks(CoxPHSurvivalAnalysis().fit(TABLE[NUMBERS], Y), horizon=0.005).any()


def test_a_horizon_is_required(cox):
    with pytest.raises(InputError, match=r"risk only at a horizon. Give `time`"):
        load_predictor(cox)


def test_a_horizon_in_other_units_is_refused_or_queried(cox):
    with pytest.raises(InputError, match="up to about 12, and the horizon is 1826"):
        load_predictor(cox, horizon=1826)
    assert "same units" in load_predictor(cox, horizon=0.1).cautions[0]
    weibull = lifelines.WeibullAFTFitter().fit(PLAIN, "years", "died")
    assert "extrapolated" in load_predictor(weibull, horizon=15).cautions[0]


def test_competing_events_draw_a_caution(cox):
    assert not load_predictor(cox, horizon=HORIZON).cautions
    assert "overstates" in load_predictor(cox, horizon=HORIZON, competing=True).cautions[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FastSurvivalSVM(max_iter=50).fit(TABLE[NUMBERS], Y), "no survival curve"),
        (lambda: lifelines.KaplanMeierFitter().fit(TABLE["years"]), "no survival curve"),
        (lambda: CoxnetSurvivalAnalysis().fit(TABLE[NUMBERS], Y), "baseline"),
        (CoxPHSurvivalAnalysis, "not fitted"),
        (lifelines.WeibullAFTFitter, "not fitted"),
        (lifelines.CoxPHFitter, "fitted"),
    ],
)
def test_models_without_risks_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        load_predictor(make(), horizon=HORIZON)


def test_missing_inputs_are_named(cox):
    with pytest.raises(InputError, match=r"size. has missing values"):
        risks(cox, TABLE.assign(size=TABLE["size"].mask(TABLE["age"] > 1)))
