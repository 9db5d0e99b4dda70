"""A stored audit as the reference."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from clinaudit import InputError, audit, monitor, parse_protocol

RELEASE = Path(__file__).parents[1] / "release" / "ce6c872"


@pytest.fixture(scope="module")
def table(visits):
    return visits(7, 300)


@pytest.fixture(scope="module")
def approved(table, protocol, tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("approved"), table.loc[:3].drop(columns="day")
    options = {"truth": "ill", "risks": "risk", "threshold": 0.4, "groups": "ward", "leaves": 2}
    result = audit(rows.reset_index(drop=True), protocol=protocol, **options)
    (folder / "results.json").write_text(result.to_json(), "utf-8")
    return folder, result


@pytest.fixture
def against(watch, table, approved):
    defaults = {"reference": approved[0], "reference_until": None, "groups": "ward"}
    return lambda rows=table, **options: watch(rows.loc[4:], **defaults | options)


def test_it_gives_the_reference_that_its_rows_would(against, watch, table, approved):
    stored, own = against(), watch(table, groups="ward")
    assert stored["flags"] == []
    for key in ("n", "protocol", "outcome_rate", "models"):
        assert stored["reference"][key] == own["reference"][key]
        north = [x["reference"]["groups"]["ward"]["North"][key] for x in (stored, own)]
        assert north[0] == north[1]
    relative = approved[1]["models"]["risk"]["relative"]["sensitivity"]
    assert stored["reference"]["models"]["risk"]["relative"]["sensitivity"] == relative
    for source in (approved[1], approved[0] / "results.json"):
        assert against(reference=source)["periods"] == stored["periods"]


def test_a_fault_from_the_very_first_period_is_found(against, table):
    result = against(table.assign(marker=table["marker"] + 5, risk=table["risk"] / 2))
    first = {
        (x["code"], *x["subject"].values()) for x in result["flags"] if x["period"] < "2024-05"
    }
    assert {("input_changed", "marker"), ("misses_cases", "risk")} <= first


def test_inputs_that_went_or_came_are_reported(against, table, told):
    result = against(table.rename(columns={"marker": "assay"}))
    assert told(result, "input_changed")[0]["subject"] == {"feature": "marker"}
    assert "“assay”" in told(result, "inputs_unchecked")[0]["text"]


def test_a_renamed_model_is_matched_with_a_warning(against):
    assert "'v2' is held against 'risk'" in against(risks={"v2": "risk"})["warnings"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.5}, "threshold of 0.5 here, and of 0.4"),
        ({"positive": 0}, "positive label is '0'"),
        ({"risks": {"risk": "risk", "other": "risk"}}, "has no model 'other'"),
        (
            {"protocol": parse_protocol("format: 1\nrules: [{if: glucose >= 140, then: 1}]")},
            "audited against another protocol",
        ),
    ],
)
def test_an_audit_that_was_set_up_otherwise_is_refused(against, options, message):
    with pytest.raises(InputError, match=message):
        against(**options)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda x: x.update(kind="trust"), "kind 'trust'"),
        (lambda x: x.update(format=2), "newer"),
        (lambda x: x.update(time_to_event={"horizon": 5}), "weighted for censoring"),
        (lambda x: x.pop("counts"), "damaged"),
        (lambda x: x["counts"]["rows"].pop(), "do not add up"),
        (lambda x: x["profile"].update(marker=3), "damaged"),
    ],
)
def test_a_file_that_cannot_serve_is_refused(against, approved, tmp_path, edit, message):
    data = json.loads(approved[1].to_json())
    edit(data)
    (tmp_path / "results.json").write_text(json.dumps(data))
    with pytest.raises(InputError, match=message):
        against(reference=tmp_path)


@pytest.mark.parametrize("name", ["north", "audit", "recorded"])
def test_an_audit_stored_by_the_first_release_serves(tmp_path, told, name):
    stored = gzip.decompress((RELEASE / "results" / name / "results.json.gz").read_bytes())
    (tmp_path / "results.json").write_bytes(stored)
    rows = pd.read_csv(RELEASE / "inputs" / "north.csv")
    table = pd.concat(
        [rows.assign(day=f"2025-0{x}-28", patient=rows["patient"] + f"-{x}") for x in (1, 2, 3)],
        ignore_index=True,
    )
    march = table["day"] > "2025-03"
    table = table.assign(a=table["a"] * ~march, ast=np.where(march, np.nan, table["ast"]))
    rule = {"protocol": RELEASE / "inputs" / "plain.yaml"}
    options = {"protocol_column": "decision"} if name == "recorded" else rule
    options |= {"truth": "sick", "predictions": "a", "groups": "sex", "patient": "patient"}
    result = monitor(table, date="day", reference=tmp_path, **options)
    was = json.loads(stored)["models"]["a"]["performance"]["sensitivity"]
    found = result["reference"]["models"]["a"]["performance"]["sensitivity"]
    assert (found["k"], found["n"]) == (was["k"], was["n"])
    assert {x["period"] for x in result["flags"]} == {"2025-03-01"}
    assert told(result, "misses_cases")
    assert told(result, "input_changed")[0]["subject"]["feature"] == "ast"
    assert "held against January 2025" in told(result, "inputs_unchecked")[0]["text"]
    assert "a stored audit of 160 rows" in result.to_html()
