import re

import numpy as np
import pandas as pd
import pytest

from clinaudit.adherence.decisions.error_slices import failure_rules
from clinaudit.adherence.streaming.rows import Rows
from clinaudit.rules import RuleSet


def cohort(seed=0, n=2000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"Age": rng.integers(20, 90, n), "Noise": rng.normal(size=n)})
    return frame.assign(Ward=rng.choice(["north", "south", "east"], n)), rng.random(n)


def failures(frame, wrong, patients=None, seed=0, features=None):
    """The protocol is right about everyone."""
    truth = np.ones(len(frame), dtype=np.int8)
    rows = Rows(truth, truth, truth, {"m": 1 - np.asarray(wrong, dtype=np.int8)}, {}, patients)
    features = list(frame) if features is None else features
    return failure_rules(RuleSet("None", ()).view(frame), features, rows, "m", seed=seed)


def test_a_planted_pocket_is_described_in_the_datas_terms_and_counted_on_the_other_half():
    frame, luck = cohort()
    pocket = (frame.Age >= 70) & (frame.Ward == "east")
    wrong = luck < np.where(pocket, 0.6, 0.02)
    found = failures(frame, wrong)
    rule, held_out = found["rules"][0], found["newly_wrong"]
    assert rule["confirmed"]
    assert "east" in rule["if"]
    assert re.search(r"Age (>|≥) (69|70)", rule["if"])
    assert rule["newly_wrong"]["low"] < 0.6 < rule["newly_wrong"]["high"]
    assert held_out["k"] == wrong.sum() // 2
    assert found["searched"] + held_out["n"] == 2000
    assert rule["newly_wrong"]["n"] + rule["rest"]["n"] == held_out["n"]
    assert failures(frame, wrong) == found


@pytest.mark.parametrize("rows_each", [1, 5])
def test_errors_at_random_are_seldom_confirmed(rows_each):
    patient, claimed = np.arange(400 * rows_each) // rows_each, []
    for seed in range(100):
        frame, luck = cohort(seed, 400)
        frame = frame.iloc[patient].reset_index(drop=True)
        found = failures(frame, luck[patient] < 0.15, patient if rows_each > 1 else None, seed)
        claimed.append(any(rule["confirmed"] for rule in found["rules"]))
    assert np.mean(claimed) <= 0.05


def test_errors_where_a_value_is_missing_are_described_so():
    frame, luck = cohort()
    frame.loc[luck < 0.1, "Noise"] = np.nan
    assert failures(frame, luck < 0.1)["rules"][0]["if"] == "Noise is missing"


@pytest.mark.parametrize(
    ("wrong", "features", "reason"),
    [
        (0, None, "nobody is newly wrong"),
        (9, None, "it takes 10 newly wrong patients to search, and there are 9"),
        (95, None, "keeps only 5"),
        (30, [], "no features"),
    ],
)
def test_without_rules_the_reason_is_given(wrong, features, reason):
    found = failures(cohort(n=100)[0], np.arange(100) < wrong, features=features)
    assert found["rules"] == []
    assert reason in found["reason"]


def test_a_band_reads_as_a_range():
    frame, _ = cohort()
    assert failures(frame, frame.Age.between(40, 49))["rules"][0]["if"] == "39.5 < Age ≤ 49.5"


def test_rules_name_no_gap_that_only_undecided_patients_have():
    frame, luck = cohort()
    frame["Age"] = frame.Age.mask(luck < 0.2)
    truth, wrong = np.ones(len(frame), dtype=int), (frame.Age >= 80).to_numpy()
    rows = Rows(truth, np.where(luck < 0.2, -1, 1), truth, {"m": 1 - wrong}, {})
    for said, rule in ((1 - wrong, "Age > 79.5"), (wrong * 1, "Age ≤ 79.5")):
        rows.predictions["m"] = said
        found = failure_rules(RuleSet("None", ()).view(frame), ["Age"], rows, "m", seed=0)
        assert [x["if"] for x in found["rules"]] == [rule]
