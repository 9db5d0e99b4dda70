"""The row-level view that other analyses build on."""

from clinaudit.adherence.inputs.preparation import prepare_audit
from clinaudit.adherence.streaming.rows import UNKNOWN
from clinaudit.adherence.whole_table import read_whole

TABLE = {
    "died": [1, None, 0, 0, 1],
    "triage": [1, 1, 0, None, 0],
    "risk": [0.9, 0.2, None, 0.6, 0.1],
    "age": [50, 60, 70, 80, 90],
}
ROLES = {"protocol_column": "triage", "truth": "died"}


def test_incomplete_rows_are_left_out_and_counted():
    whole = read_whole(prepare_audit(TABLE, **ROLES, risks="risk", groups="age:65"))
    assert whole.positions.tolist() == [0, 3, 4]
    assert whole.rows.protocol.tolist() == [1, -1, 0]
    assert whole.rows.predictions["risk"].tolist() == [1, 1, 0]
    ((codes, names),) = whole.groups.values()
    assert [names[x] for x in codes] == ["under 65", "65 or more", "65 or more"]
    assert (whole.totals["missing_truth"], whole.totals["missing_prediction"]) == (1, 1)
    assert len(whole.cautions) == 2


def test_incomplete_rows_can_be_kept():
    whole = read_whole(prepare_audit(TABLE, **ROLES, risks="risk"), keep_incomplete=True)
    assert whole.rows.truth.tolist() == [1, UNKNOWN, 0, 0, 1]
    assert whole.rows.predictions["risk"].tolist() == [1, 0, -1, 1, 0]
    assert whole.cautions == []


def test_rows_need_no_model():
    whole = read_whole(prepare_audit(TABLE, **ROLES, exclude=["risk"], needs_model=False))
    assert whole.rows.predictions == {}
    assert whole.features.used == ["age"]
