"""One entry in the registry reaches comparisons, pools and their reports."""

import math

import pytest

from clinaudit.dossier import compare, judge, pool
from clinaudit.metrics import Metric, ratio, registry

MISS_RATE = Metric(
    key="fnr",
    title="Miss rate",
    definition="of those with the condition, the share overlooked",
    reason="nobody has the outcome",
    proportion=lambda d: (~d.flagged, d.case),
    higher_is_better=False,
)
ODDS = Metric(
    key="odds",
    title="Odds of being right",
    definition="right decisions for each wrong one",
    reason="no decision is wrong",
    formula=lambda d, counts: ratio(counts @ d.correct, counts @ ~d.correct),
    by_class=False,
    bounds=(0, math.inf),
    style="fine",
)


@pytest.fixture
def audits(cohort, audited, monkeypatch):
    """One audit from before the metrics were added, then a good and a poor one from after."""
    tables = cohort(900, 1), cohort(900, 2), cohort(900, 3, a=0.65)
    earlier = audited(tables[0], predictions="a", groups=["sex"])
    monkeypatch.setattr(registry, "METRICS", [*registry.METRICS, MISS_RATE, ODDS])
    return earlier, *(audited(table, predictions="a", groups=["sex"]) for table in tables[1:])


def test_a_comparison_knows_which_way_is_worse(audits):
    earlier, good, poor = audits
    for old, new, verdict in ((good, poor, "worse"), (poor, good, "better")):
        result = compare(old, new)
        changes = result["models"]["a"]["performance"]
        assert [changes[key]["verdict"] for key in ("fnr", "odds")] == [verdict] * 2
    page = result.to_html()
    assert "Miss rate" in page and "share overlooked" in page and "left is worse" not in page
    assert "fnr" not in compare(earlier, poor)["models"]["a"]["performance"]


def test_a_pool_tests_and_hides_it(audits):
    _, good, poor = audits
    pooled = pool([good, poor])
    model = pooled["models"]["a"]
    found = model["performance"]["sensitivity"]
    assert model["performance"]["fnr"]["k"] == found["n"] - found["k"]
    assert model["between_sites"]["performance"]["fnr"] < 0.05
    assert "miss rate" in pooled.summary()
    shown = pool([good, poor], hide_below=5)
    assert shown["models"]["a"]["performance"]["fnr"] == model["performance"]["fnr"]
    assert "odds" not in shown["models"]["a"]["performance"]
    assert "Miss rate" in shown.to_html()


@pytest.mark.parametrize("hide_below", [None, 5])
def test_a_site_may_lack_it(audits, hide_below):
    pooled = pool(audits, hide_below=hide_below)
    cases = sum(audit["cohort"]["classes"]["1"] for audit in audits)
    assert pooled["models"]["a"]["performance"]["fnr"]["n"] == cases
    assert "not in this site" in pooled.to_html()
    if not hide_below:
        assert pooled["models"]["a"]["between_sites"]["performance"]["fnr"] is None


def test_its_limit_may_be_over_one_if_its_scale_is(audits, tmp_path):
    (tmp_path / "c.yaml").write_text("criteria: [{figure: models.a.performance.odds, at_least: 3}]")
    assert [judge(x, tmp_path / "c.yaml")["criteria"]["met"] for x in audits[1:]] == [True, False]
