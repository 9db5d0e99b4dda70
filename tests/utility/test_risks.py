from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, roc_auc_score

from clinaudit.adherence.risks.discrimination import auc_difference, class_aucs
from clinaudit.adherence.risks.figures import risk_figures
from clinaudit.adherence.streaming.risk_counts import RiskCounts
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.results import plain

both_ways = pytest.mark.parametrize("exact", [True, False])


def synthetic(seed=0, n=1000):
    """Risks that are too high and too extreme."""
    rng = np.random.default_rng(seed)
    x = rng.normal(-0.7, 1.3, n)
    return (rng.random(n) < expit(x)).astype(np.int8), expit(0.6 + 1.4 * x)


def rows(truth, risk, patients=None, **others):
    truth = np.asarray(truth, dtype=np.int8)
    protocol = (np.arange(len(truth)) % 3 - 1).astype(np.int8)
    risks = {"m": np.asarray(risk, dtype=float), **others}
    patients = None if patients is None else np.asarray(patients, dtype=np.uint64)
    return Rows(truth, protocol, protocol, {}, risks, patients)


def figures(truth, risk, patients=None, exact=True):
    return plain(risk_figures(RiskCounts.of(rows(truth, risk, patients), "m", exact=exact), seed=0))


def numbers(estimate):
    return [estimate[key] for key in ("value", "low", "high")]


def width(estimate):
    return estimate["high"] - estimate["low"]


def headline(found):
    return [found["roc_auc"], *(found["calibration"][x] for x in ("intercept", "slope", "brier"))]


@pytest.mark.parametrize(("seed", "n"), [(0, 1000), (1, 40), (2, 20_000)])
def test_calibration_equals_statsmodels(seed, n):
    truth, risk = synthetic(seed, n)
    found, family = figures(truth, risk)["calibration"], sm.families.Binomial()
    fits = {
        "intercept": sm.GLM(truth, np.ones(n), family, offset=logit(risk)),
        "slope": sm.GLM(truth, sm.add_constant(logit(risk)), family),
    }
    for name, model in fits.items():
        fit = model.fit(tol=1e-13)
        expected = [fit.params[-1], *fit.conf_int()[-1]]
        assert numbers(found[name]) == pytest.approx(expected, abs=1e-6)
    assert found["brier"]["value"] == pytest.approx(brier_score_loss(truth, risk))
    assert found["brier_baseline"] == pytest.approx(brier_score_loss(truth, [truth.mean()] * n))


def test_the_curve_equals_scikit_learns():
    truth, risk = synthetic()
    observed, given = calibration_curve(truth, risk, n_bins=10, strategy="quantile")
    curve = figures(truth, risk)["calibration"]["curve"]
    assert [band["risk"] for band in curve] == pytest.approx(given)
    assert [band["observed"]["value"] for band in curve] == pytest.approx(observed)


@both_ways
def test_tied_and_certain_risks(exact):
    truth, risk = synthetic()
    risk = risk.round(1)
    found, inside = figures(truth, risk, exact=exact), (risk > 0) & (risk < 1)
    calibration = found["calibration"]
    fit = sm.Logit(truth[inside], sm.add_constant(logit(risk[inside]))).fit(disp=False)
    assert calibration["slope"]["value"] == pytest.approx(fit.params[1])
    assert calibration["certain"] == (~inside).sum() > 0
    assert calibration["certain_wrong"] == (abs(risk - truth) == 1).sum() > 0
    assert calibration["brier"]["value"] == pytest.approx(brier_score_loss(truth, risk))
    assert sum(band["observed"]["n"] for band in calibration["curve"]) == 1000
    assert found["roc_auc"]["value"] == pytest.approx(roc_auc_score(truth, risk))


@both_ways
def test_a_risk_on_a_threshold_is_positive(exact):
    risk = np.arange(101) / 100
    risk = np.concatenate([risk, np.nextafter(risk[1:], 0)])
    truth = np.arange(len(risk)) % 2
    protocol = rows(truth, risk).protocol
    for row in figures(truth, risk, exact=exact)["thresholds"]:
        hit = (risk >= row["threshold"]) == truth
        among = {
            "relative_accuracy": protocol == truth,
            "fixed": protocol == 1 - truth,
            "sensitivity": truth == 1,
            "specificity": truth == 0,
        }
        for name, mask in among.items():
            assert (row[name]["k"], row[name]["n"]) == (hit[mask].sum(), mask.sum())


@pytest.mark.parametrize("rows_each", [None, 3])
def test_bins_give_nearly_the_exact_figures(rows_each):
    truth, risk = synthetic(n=30_000)
    patients = rows_each and np.arange(30_000) // rows_each
    exact, binned = (figures(truth, risk, patients, exact) for exact in (True, False))
    for a, b in zip(headline(exact), headline(binned), strict=True):
        assert a["value"] == pytest.approx(b["value"], abs=1e-5)
        assert width(a) == pytest.approx(width(b), rel=0.15 if rows_each else 1e-3)


@both_ways
def test_partitions_add_up(exact):
    truth, risk = synthetic()
    risk[::50] = np.nan
    pieces = np.split(np.arange(1000), [1, 400])
    counts = reduce(add, (RiskCounts.of(rows(truth[i], risk[i]), "m", exact=exact) for i in pieces))
    added, kept = plain(risk_figures(counts, seed=0)), ~np.isnan(risk)
    assert (added["calibration"]["missing"], added["calibration"]["n"]) == (20, 980)
    whole = figures(truth[kept], risk[kept], exact=exact)
    for a, b in zip(headline(added), headline(whole), strict=True):
        assert numbers(a) == pytest.approx(numbers(b))


@both_ways
def test_copying_a_patients_row_adds_no_certainty(exact):
    truth, risk = synthetic(n=400)
    patient = np.repeat(np.arange(400), 4)
    once, copied = figures(truth, risk), figures(truth[patient], risk[patient], patient, exact)
    for a, b in zip(headline(once), headline(copied), strict=True):
        assert width(b) == pytest.approx(width(a), rel=0.1)


@both_ways
@pytest.mark.parametrize(
    ("truth", "risk", "reason"),
    [
        ([0, 0, 1, 1], [0.1, 0.2, 0.7, 0.9], "separate the outcomes"),
        ([0, 1, 0, 1], [0.3] * 4, "every risk is the same"),
        ([0, 0, 0], [0.1, 0.2, 0.7], "with and without the outcome"),
        ([0, 1, 1], [0, 1, 0], "no risk lies between"),
        ([0, 1], [np.nan] * 2, "no risk lies between"),
    ],
)
def test_a_slope_that_cannot_be_had_says_why(truth, risk, reason, exact):
    slope = figures(truth, risk, exact=exact)["calibration"]["slope"]
    assert slope["value"] is None
    assert reason in slope["reason"]


@pytest.mark.parametrize("scale", [0.01, 20])
def test_wildly_scaled_risks_still_converge(scale):
    truth, risk = synthetic()
    log_odds = scale * (logit(risk) - 8)
    found = figures(truth, expit(log_odds))["calibration"]
    usual = figures(truth, risk)["calibration"]
    assert found["slope"]["value"] * scale == pytest.approx(usual["slope"]["value"])
    assert expit(log_odds + found["intercept"]["value"]).mean() == pytest.approx(truth.mean())


def delong_half_width(truth, *risks):
    """DeLong et al. (1988), from every pair of a case and a non-case."""
    wins = [np.sign(risk[truth == 1, None] - risk[truth == 0]) / 2 for risk in risks]
    wins = wins[0] - sum(wins[1:])
    return 1.96 * sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)) ** 0.5


def test_areas_equal_scikit_learn_and_have_delongs_width():
    truth, risk = synthetic()
    other = (risk + np.random.default_rng(1).random(1000)).round(1) / 2
    area = figures(truth, risk)["roc_auc"]
    assert area["value"] == pytest.approx(roc_auc_score(truth, risk))
    assert width(area) / 2 == pytest.approx(delong_half_width(truth, risk), rel=0.01)
    gap = plain(auc_difference(rows(truth, risk, other=other), "m", "other", seed=0))
    assert gap["value"] == pytest.approx(area["value"] - roc_auc_score(truth, other))
    assert width(gap) / 2 == pytest.approx(delong_half_width(truth, risk, other), rel=0.01)


def test_a_perfect_area_and_twin_models_keep_an_interval():
    given = rows([0] * 5 + [1] * 5, np.arange(10) / 10)
    assert figures(given.truth, given.risks["m"])["roc_auc"]["low"] == pytest.approx(0.5655, 1e-3)
    gap = auc_difference(replace(given, risks=dict.fromkeys("ab", given.risks["m"])), *"ab", seed=0)
    assert gap["low"] < gap["value"] == 0 < gap["high"]


def test_areas_of_three_classes_equal_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=300)
    scores = rng.random((300, 3)) + 0.3 * np.eye(3)[truth]
    risks = scores / scores.sum(axis=1, keepdims=True)
    mean, by_class = class_aucs(truth, risks, None, seed=0)
    expected = roc_auc_score(truth, risks, multi_class="ovr", average=None)
    assert [area["value"] for area in by_class] == pytest.approx(expected)
    assert mean["low"] < mean["value"] == pytest.approx(expected.mean())
    assert class_aucs(truth % 2, risks, None, seed=0)[0]["reason"] == "a class never occurs"
