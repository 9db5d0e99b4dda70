"""A study and the weighted estimators under censoring."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from trials.cohorts import quick_audit

from clinaudit import InputError, parse_protocol
from clinaudit.learning import (
    ProtocolNetClassifier,
    ProtocolWeightedClassifier,
    censoring_weights,
    study,
)
from clinaudit.learning.folds import make_folds

N, HORIZON = 3000, 5
rng = np.random.default_rng(0)
MARKER = rng.integers(0, 2, N)
HAZARD = np.where(MARKER, 0.25, 0.05)
TIMES = rng.exponential([np.full(N, 6), 1 / HAZARD, np.full(N, 20)])
TABLE = pd.DataFrame({"marker": MARKER, "years": TIMES.min(axis=0), "status": TIMES.argmin(axis=0)})
# The cumulative incidence without the marker and with it, beside a competing hazard of 0.05.
TRUE_RISKS = [h / (h + 0.05) * (1 - np.exp(-HORIZON * (h + 0.05))) for h in (0.05, 0.25)]
PROTOCOL = parse_protocol("format: 1\nrules: [{if: marker >= 1, then: 1}]\notherwise: 0")
OUTCOME = {"time": "years", "event": "status", "horizon": HORIZON, "competing": [2]}
QUICK = {"estimator": "logistic", "alphas": [1], "leaves": [2], "folds": 3, "repeats": 1}
Y, WEIGHTS = censoring_weights(TABLE["years"], TABLE["status"], horizon=HORIZON, competing=[2])
BOTH = pd.DataFrame({"marker": [0, 1]})


@pytest.fixture(scope="module")
def result():
    return study(TABLE, protocol=PROTOCOL, **OUTCOME, **QUICK)


def test_the_weighted_share_of_cases_is_aalen_and_johansens():
    fitter = pytest.importorskip("lifelines").AalenJohansenFitter(calculate_variance=False)
    expected = fitter.fit(TABLE["years"], TABLE["status"], 1).predict(HORIZON)
    assert (Y @ WEIGHTS / N, WEIGHTS.sum()) == pytest.approx((expected, N))


@pytest.mark.parametrize(
    "classifier",
    [
        ProtocolWeightedClassifier(LogisticRegression(), protocol=PROTOCOL, alpha=0),
        ProtocolNetClassifier(
            protocol=PROTOCOL, alpha=0, batch_size=100, epochs=100, random_state=0
        ),
    ],
)
def test_weighted_estimators_learn_the_true_risks(classifier):
    fitted = classifier.fit(TABLE[["marker"]], Y, sample_weight=WEIGHTS)
    assert fitted.predict_proba(BOTH)[:, 1] == pytest.approx(TRUE_RISKS, abs=0.04)
    # Leaving the censored out, without weights, would be far too high.
    assert Y[(WEIGHTS > 0) & (MARKER == 1)].mean() > TRUE_RISKS[1] + 0.05


def test_the_loss_multiplies_both_weights():
    torch = pytest.importorskip("torch")
    from clinaudit.learning import ProtocolLoss

    right, weights = torch.tensor([True, False, True]), torch.tensor([2.0, 1.0, 0.0])
    loss = ProtocolLoss(1.5)(torch.zeros(3), torch.tensor([1, 0, 0]), right, weights)
    assert loss.item() == pytest.approx((5 + 1) * np.log(2) / 3)


def test_a_study_trains_with_the_weights_and_never_on_follow_up(result):
    assert result["features"]["used"] == ["marker"]
    model = result.final_model(0)
    assert model.predict_proba(BOTH)[:, 1] == pytest.approx(TRUE_RISKS, abs=0.04)
    assert model.classes_.tolist() == [0, 1]


def test_its_metrics_are_weighted_and_its_counts_are_real(result):
    y, weights, flags = (x[WEIGHTS > 0] for x in (Y, WEIGHTS, MARKER))
    folds = [x.test for x in make_folds(y, ["0", "1"], None, folds=3, repeats=1, seed=0)]
    plain = result["alphas"][0]
    for key, score in (("sensitivity", recall_score), ("roc_auc", roc_auc_score)):
        expected = np.mean([score(y[i], flags[i], sample_weight=weights[i]) for i in folds])
        assert plain["performance"][key]["value"] == pytest.approx(expected)
    assert plain["changes"]["kept"] == (y == flags).sum()
    cohort = result["cohort"]
    assert (cohort["censored"], cohort["missing_truth"]) == ((WEIGHTS == 0).sum(), 0)


def test_too_few_followed_is_a_finding_and_enough_is_not(result):
    late = study(TABLE, protocol=PROTOCOL, **OUTCOME | {"horizon": 16}, **QUICK)
    told = [{x["code"] for x in each["findings"]} for each in (result, late)]
    assert ["few_followed" in codes for codes in told] == [False, True]
    assert "weighted_estimates" in told[0]


def test_a_horizon_in_months_is_put_into_the_unit_of_the_times(result):
    options = OUTCOME | {"horizon": f"{12 * HORIZON}mo", "time_unit": "years"}
    assert study(TABLE, protocol=PROTOCOL, **options, **QUICK)["alphas"] == result["alphas"]


def test_an_audit_at_another_horizon_warns_of_the_saved_models(result):
    def warns(horizon):
        options = OUTCOME | {"horizon": horizon, "models": result.final_model(0)}
        warnings = quick_audit(TABLE, protocol=PROTOCOL, **options)["warnings"]
        return any("trained for the event by" in x for x in warnings)

    assert [warns(HORIZON), warns(2)] == [False, True]


def test_the_command_takes_a_pair_of_dates_and_shows_none(cli, tmp_path, result):
    start = pd.Timestamp("1987-03-17")
    end = start + pd.to_timedelta(np.ceil(TABLE["years"] * 365.25), "D")
    TABLE.drop(columns="years").assign(entry=start, end=end).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "p.yaml").write_text("format: 1\nrules: [{if: marker >= 1, then: 1}]")
    options = "--time entry,end --event status --horizon 5y --competing 2 --estimator logistic"
    options += " --alphas 1 --leaves 2 --folds 3 --repeats 1"
    files = "--protocol", tmp_path / "p.yaml", "--out", tmp_path / "out"
    cli("study", tmp_path / "a.csv", *files, *options.split())
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert f"{result['cohort']['cases']:,} had the event by day 1,826" in page
    assert "1987-0" not in page + (tmp_path / "out/results.json").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": "status"}, "one or the other"),
        ({"horizon": None}, "Add .horizon"),
        ({"competing": []}, "neither the event"),
        ({"horizon": 1826}, "Nobody was followed"),
        ({"protocol": parse_protocol("format: 1\nrules: [{if: years < 5, then: 1}]")}, "years"),
        ({"features": ["years"]}, "years"),
    ],
)
def test_bad_follow_up_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        study(TABLE, **{"protocol": PROTOCOL} | OUTCOME | QUICK | options)


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [([1, 6], [1], "one value a patient"), ([-1, 6], [1, 0], "negative"), ([1, 6], [1, 3], "3")],
)
def test_bad_arrays_are_refused(time, event, message):
    with pytest.raises(InputError, match=message):
        censoring_weights(time, event, horizon=5)
