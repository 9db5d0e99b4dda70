"""Remedies when the outcome is a time to an event."""

import numpy as np
import pytest

from clinaudit import InputError, audit, mend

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
    assert "Shares are weighted for censoring" in result.to_html()
