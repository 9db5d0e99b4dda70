"""Mapped outcomes, groups given as values, and doubts about units. The data are synthetic."""

import numpy as np
import pandas as pd
import pytest

from clinaudit import InputError, audit, parse_protocol
from clinaudit.adherence.explanations import surrogates

pytestmark = pytest.mark.filterwarnings("ignore::clinaudit.ClinauditWarning")

RECORDED = {"kb": [1, 1, 0, 0.5, 0.5, 0], "y": [1, 0, 0, 1, 0, 0], "m": [1, 0, 0, 1, 0, 1]}
TIERS = parse_protocol(
    "format: 1\nordered: true\notherwise: good\n"
    "rules: [{if: x >= 126, then: poor}, {if: x >= 100, then: moderate}]"
)
MEANING = {"poor": 1, "good": 0, "moderate": "abstain"}


@pytest.fixture(autouse=True)
def few_refits(monkeypatch):
    monkeypatch.setattr(surrogates, "REFITS", 2)
    monkeypatch.setattr(surrogates, "SHUFFLES", 2)


def recorded(**options):
    return audit(RECORDED, protocol_column="kb", truth="y", predictions="m", **options)


def test_a_recorded_half_needs_a_meaning():
    with pytest.raises(InputError, match=r"outcome_map=\{'0.5': 'abstain'\}"):
        recorded()
    abstains, flags = (recorded(outcome_map={0.5: x})["protocol"] for x in ("abstain", 1))
    assert (abstains["coverage"]["k"], abstains["accuracy"]["k"]) == (4, 3)
    assert (flags["coverage"]["k"], flags["accuracy"]["k"]) == (6, 4)
    assert abstains["hash"] != flags["hash"]


def test_tiers_are_audited_against_two_outcomes():
    table = RECORDED | {"x": [130, 140, 90, 110, 105, 80]}
    with pytest.raises(InputError, match="outcome_map="):
        audit(table, protocol=TIERS, truth="y", predictions="m")
    protocol = audit(table, protocol=TIERS, truth="y", predictions="m", outcome_map=MEANING)[
        "protocol"
    ]
    assert (protocol["coverage"]["k"], protocol["accuracy"]["k"]) == (4, 3)


SEX = list("ffffmm")


@pytest.mark.parametrize(
    ("groups", "name"),
    [({"sex": SEX}, "sex"), (["y", pd.Series(SEX, name="sex")], "sex"), (np.array(SEX), "group")],
)
def test_groups_can_be_values_and_are_then_no_features(groups, name):
    result = recorded(groups=groups, outcome_map={0.5: None})
    found = result["models"]["m"]["groups"][name]
    assert {k: x["performance"]["accuracy"]["k"] for k, x in found.items()} == {"f": 4, "m": 1}
    assert result["features"]["used"] == []


@pytest.mark.parametrize(
    ("factors", "severities"),
    [([1], []), ([1 / 18], ["high"]), ([1, 1, 1 / 18], ["high"]), ([np.nan], ["medium"])],
)
def test_other_units_in_all_rows_or_some(factors, severities):
    x = np.exp(np.random.default_rng(0).normal(4.78, 0.22, 120))
    table = {"x": x * np.resize(factors, 120), "y": x > 130, "m": x > 120}
    result = audit(table, protocol=TIERS, truth="y", predictions="m", outcome_map=MEANING)
    assert [x["severity"] for x in result["findings"] if x["code"] == "suspect_input"] == severities
