"""The protocol's own score and tiers beside a model's risks, for a plain outcome."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score
from trials.cohorts import quick_audit

from clinaudit import InputError, parse_protocol
from clinaudit.adherence.streaming import scan

EXAMPLES = files("clinaudit.examples")
N = 400
rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"index": rng.normal(4.4, 1.2, N).round(1), "marker": rng.normal(size=N)})
TABLE["risk"] = 1 / (1 + np.exp(4.8 - TABLE["index"] - TABLE["marker"]))
TABLE["ill"] = (rng.random(N) < TABLE["risk"]).astype(int)
THREE = parse_protocol("""
format: 1
rules:
  - {if: index > 5.4, then: poor}
  - {if: index <= 3.4, then: good}
  - {if: 3.4 < index <= 5.4, then: moderate}
""")
MAP = {"poor": 1, "good": 0, "moderate": "abstain"}


def audited(table=TABLE, **options):
    defaults = {"protocol": THREE, "outcome_map": MAP, "truth": "ill", "risks": "risk", "leaves": 2}
    return quick_audit(table, **defaults | options)


def codes(result):
    return {finding["code"] for finding in result["findings"]}


@pytest.fixture(scope="module")
def result():
    return audited(bands=[0.5, 0.2], threshold=0.8)


def test_the_score_ranks_everyone_even_where_the_protocol_abstains(result):
    areas = result["models"]["risk"]["versus_score"]["roc_auc"]
    ours, theirs = (roc_auc_score(TABLE["ill"], TABLE[x]) for x in ("risk", "index"))
    assert [areas[x]["value"] for x in ("model", "protocol", "difference")] == pytest.approx(
        [ours, theirs, ours - theirs]
    )
    assert result["protocol_ranking"]["score"]["kind"] == "score"
    assert "calibration" not in result["models"]["risk"]["versus_score"]


def test_cells_are_a_crosstab_with_the_mildest_tier_first(result):
    tiers = result["protocol_ranking"]["tiers"]
    assert [(x["name"], x["decision"]) for x in tiers] == [
        ("good", "0"),
        ("moderate", None),
        ("poor", "1"),
    ]
    tier = pd.cut(TABLE["index"], [-9, 3.4, 5.4, 99])
    band = pd.cut(TABLE["risk"], [0, 0.2, 0.5, 1], right=False)
    expected = TABLE.groupby([tier, band], observed=False)["ill"].agg(["size", "sum"])
    cells = result["models"]["risk"]["reclassification"]["cells"]
    assert [[x["n"], x["cases"]] for row in cells for x in row] == expected.to_numpy().tolist()


def test_those_who_would_lose_treatment_are_counted(result):
    lost = TABLE[(TABLE["index"] > 5.4) & (TABLE["risk"] < 0.8)]
    group = result["models"]["risk"]["reclassification"]["groups"]["lost"]
    assert (group["n"], group["observed"]["value"]) == (len(lost), lost["ill"].mean())
    assert group["risk"] == pytest.approx(lost["risk"].mean())
    assert "loses_treatment" in codes(result)


def test_the_direction_comes_from_the_rules_and_not_from_the_outcomes():
    result = audited(outcome_map={"poor": 0, "good": 1, "moderate": "abstain"})
    score = result["protocol_ranking"]["score"]
    assert score["direction"] == -1
    assert score["roc_auc"]["value"] == pytest.approx(roc_auc_score(TABLE["ill"], -TABLE["index"]))
    assert "score_reversed" in codes(result)


def test_rows_without_a_score_are_left_out_of_both_sides():
    table = TABLE.assign(index=TABLE["index"].where(TABLE.index % 4 > 0))
    result, rest = audited(table), table.dropna()
    versus = result["models"]["risk"]["versus_score"]
    assert versus["n"] == len(rest)
    area = roc_auc_score(rest["ill"], rest["risk"])
    assert versus["roc_auc"]["model"]["value"] == pytest.approx(area)
    assert result["protocol_ranking"]["tiers"][-1]["name"] is None
    assert "unscored_patients" in codes(result)


def test_recorded_tiers_rank_in_the_order_of_the_map():
    tier = pd.cut(TABLE["index"], [-9, 3.4, 5.4, 99], labels=["good", "moderate", "poor"])
    result = audited(TABLE.assign(tier=tier.astype(str)), protocol=None, protocol_column="tier")
    score = result["protocol_ranking"]["score"]
    assert score["kind"] == "tiers"
    assert score["roc_auc"]["value"] == pytest.approx(roc_auc_score(TABLE["ill"], tier.cat.codes))


def test_framingham_is_a_risk_with_its_own_bands(tmp_path, open_report):
    people = np.random.default_rng(1)
    table = TABLE[["ill", "risk"]].assign(
        sex="male",
        age=people.choice([42, 57, 72], N),
        total_cholesterol=250,
        hdl=45,
        sbp=125,
        treated="no",
        smoker="no",
    )
    # Age, cholesterol and HDL give 0 + 6 + 1, 8 + 4 + 1 and 12 + 1 + 1 points.
    theirs = table["age"].map({42: 0.03, 57: 0.12, 72: 0.16})
    result = audited(
        table,
        protocol=str(EXAMPLES / "framingham.yaml"),
        outcome_map={"low": 0, "intermediate": 1, "high": 1},
        threshold=0.15,
    )
    model = result["models"]["risk"]
    assert model["reclassification"]["edges"] == [0.1, 0.15, 0.2]
    versus = model["versus_score"]
    assert versus["brier"]["protocol"]["value"] == pytest.approx(
        brier_score_loss(table["ill"], theirs)
    )
    benefit = next(x for x in versus["net_benefit"] if x["threshold"] == 0.1)
    treated = table["ill"][theirs >= 0.1]
    by_hand = (treated.sum() - (1 - treated).sum() / 9) / N
    assert benefit["protocol"]["value"] == pytest.approx(by_hand)
    assert benefit["difference"]["value"] == pytest.approx(benefit["model"]["value"] - by_hand)
    assert "score_miscalibrated" in codes(result)
    result.save(tmp_path)
    assert "Who would lose or gain" in open_report(tmp_path / "report.html").inner_text("body")


def test_news2_ranks_by_its_total_and_keeps_four_tiers():
    people = np.random.default_rng(2)
    pulse, breaths = people.choice([70, 120, 140], N), people.choice([16, 22], N)
    oxygen = people.choice(["air", "oxygen"], N)
    table = TABLE[["ill", "risk"]].assign(
        respiration=breaths, spo2=98, spo2_scale=1, oxygen=oxygen, sbp=120, pulse=pulse
    )
    result = audited(
        table.assign(consciousness="alert", temperature=37),
        protocol=str(EXAMPLES / "news2.yaml"),
        outcome_map={"low": 0, "low-medium": 0, "medium": 1, "high": 1},
    )
    total = 2 * (pulse > 70) + (pulse > 120) + 2 * (breaths > 16) + 2 * (oxygen == "oxygen")
    ranking = result["protocol_ranking"]
    assert ranking["score"]["name"] == "news2"
    assert ranking["score"]["roc_auc"]["value"] == pytest.approx(roc_auc_score(table["ill"], total))
    names = [x["name"].removesuffix(" risk") for x in ranking["tiers"]]
    assert names == ["low", "low to medium", "medium", "high"]


def test_a_large_table_says_that_it_was_sampled(monkeypatch):
    monkeypatch.setattr(scan, "EXACT_ROWS", 300)
    result = audited()
    assert sum(x["n"] for x in result["protocol_ranking"]["tiers"]) == 300
    assert "In a random sample of 300 rows" in result.to_json()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": [10, 20]}, "between 0 and 1"),
        ({"bands": "0.1"}, "between 0 and 1"),
        ({"score": "indx"}, "index"),
        ({"score": "ill"}, "truth"),
        ({"score": "ward"}, "needs numbers"),
        ({"score": "same"}, "do not change with"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        audited(TABLE.assign(ward="east", same=1), **options)
