"""Remedies when the outcome is a time to an event."""

import numpy as np
import pytest

from clinaudit import InputError, MendedClassifier, audit, mend

FOLLOW_UP = {"time": "years", "event": "event", "horizon": 5}


@pytest.fixture(scope="module")
def table(patients):
    table, rng = patients(n=2000), np.random.default_rng(3)
    due = np.where(table["ill"] == 1, rng.uniform(0, 5, len(table)), np.inf)
    lost = rng.exponential(12, len(table)).clip(max=8)
    return table.assign(years=np.minimum(due, lost), event=(due < lost) * 1)


@pytest.fixture(scope="module")
def result(table, protocol):
    return mend(table.drop(columns="ill"), protocol=protocol, risks="risk", **FOLLOW_UP)


def test_censoring_never_raises_the_threshold(table, protocol, result):
    whole = mend(table, protocol=protocol, truth="ill", risks="risk")
    ours, theirs = (x["models"]["risk"]["remedies"]["threshold"] for x in (result, whole))
    assert 0 < ours["value"] <= theirs["value"]
    assert ours["censored"] == len(table.query("glucose >= 126 and years < 5 and event == 0"))
    assert "The worst is supposed" in result.summary()
    assert "keeps an estimated" in result.summary()


def test_months_with_their_unit_give_what_years_do(table, protocol, result):
    options = FOLLOW_UP | {"time": "t", "horizon": "5y", "time_unit": "months"}
    monthly = table.assign(t=12 * table["years"]).drop(columns="years")
    ours = mend(monthly, protocol=protocol, risks="risk", **options)["models"]["risk"]
    assert ours["as_is"]["tally"] == pytest.approx(result["models"]["risk"]["as_is"]["tally"])


def test_the_cases_are_those_of_kaplan_meier(table, result):
    curve = pytest.importorskip("lifelines").KaplanMeierFitter().fit(table["years"], table["event"])
    cases = result["models"]["risk"]["as_is"]["tally"]["cases"]
    assert cases == pytest.approx(len(table) * (1 - curve.predict(5)))


def test_an_audit_under_a_remedy_has_its_weighted_figures(table, protocol, tmp_path):
    options = {"protocol": protocol, "risks": "risk", **FOLLOW_UP}
    result = mend(table, choose="overrule", **options)
    (tmp_path / "remedy.yaml").write_text(result.to_yaml())
    audited = audit(table, remedy=tmp_path, **options)["models"]["risk"]["performance"]
    found = result["models"]["risk"]["mended"]["found"]
    assert found["value"] == pytest.approx(audited["sensitivity"]["value"])
    assert found["value"] != pytest.approx(found["k"] / found["n"])
    with pytest.raises(InputError, match="horizon of 5, not 3"):
        audit(table, remedy=tmp_path, **options | {"horizon": 3})


def test_a_group_that_nobody_outlasts_has_no_figures(table, protocol):
    early = table.assign(site=np.where((table["years"] < 1) & (table["event"] == 0), "new", "old"))
    result = mend(early, protocol=protocol, risks="risk", groups=["site"], **FOLLOW_UP)
    kept = result["models"]["risk"]["as_is"]["groups"]["site"]["new"]["kept"]
    assert "followed to the horizon" in kept["reason"]
    assert "shares are weighted for censoring" in result.to_html()


def test_referrals_count_the_censored_too(table, result):
    flagged = table["risk"] >= 0.5
    referred = (table["glucose"] >= 126) & ~flagged | (table["glucose"] < 100) & flagged
    ours = result["models"]["risk"]["remedies"]["referral"]["referrals"]
    assert (ours["k"], ours["n"], ours["value"]) == (referred.sum(), len(table), referred.mean())
    undecided = table["glucose"].between(100, 126, inclusive="left")
    assert result["protocol"]["alone"]["referrals"]["value"] == undecided.mean()


@pytest.mark.filterwarnings("ignore:Starting with pandas")
@pytest.mark.parametrize("library", ["lifelines", "sksurv"])
def test_the_wrapper_runs_a_survival_model_at_the_remedys_horizon(
    library, table, protocol, tmp_path
):
    pytest.importorskip(library)
    inputs, training, choosing, new = ["marker"], table[:300], table[300:1800], table[1800:]
    if library == "lifelines":
        from lifelines import CoxPHFitter

        model = CoxPHFitter().fit(training[[*inputs, "years", "event"]], "years", "event")
        risk = 1 - model.predict_survival_function(new, times=[5]).iloc[0].to_numpy()
    else:
        from sksurv.linear_model import CoxPHSurvivalAnalysis
        from sksurv.util import Surv

        outcome = Surv.from_dataframe("event", "years", training)
        model = CoxPHSurvivalAnalysis().fit(training[inputs], outcome)
        risk = np.array([1 - x(5) for x in model.predict_survival_function(new[inputs])])
    path = tmp_path / "remedy.yaml"
    for kind in ("threshold", "overrule"):
        result = mend(choosing, protocol=protocol, models={"m": model}, choose=kind, **FOLLOW_UP)
        path.write_text(result.to_yaml())
        mended = MendedClassifier(model, path, protocol=protocol)
        expected = (new["glucose"] >= 126) | (new["glucose"] >= 100) & (risk >= 0.5)
        if kind == "threshold":
            expected = risk >= result["models"]["m"]["remedies"][kind]["value"] - 1e-12
        assert mended.predict(new).tolist() == (1 * expected).tolist()
        assert mended.predict_proba(new)[:, 1] == pytest.approx(risk)
    path.write_text(path.read_text().replace("horizon: 5.0", ""))
    with pytest.raises(InputError, match="without a horizon"):
        mended.fit()
