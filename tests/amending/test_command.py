"""The command: its files, its report, bad input, and the real tables."""

import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from clinaudit import AmendResult, InputError, amend

PROTOCOL = """# Agreed by the ward
format: 1
name: Screening
labels: {1: diabetes, 0: no diabetes}
features:
  glucose: {unit: mg/dL}
rules:
  - name: High <b>sugar</b>
    if: glucose >= 126   # fasting
    then: 1
otherwise: 0
"""
COMMAND = ["amend", "table.csv", "--protocol", "protocol.yaml", "--truth", "ill"]
EXAMPLES = files("clinaudit") / "examples"


@pytest.fixture
def table(grid, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = grid(3, glucose=range(80, 160), ward=["<i>north</i>", "south", "west"])
    ill = (table.glucose >= 110) & (table.ward != "<i>north</i>")
    table = table.assign(ill=ill.astype(int), risk=np.where(ill, 0.8, 0.1))
    table.to_csv("table.csv", index=False)
    Path("protocol.yaml").write_text(PROTOCOL)
    return table


def test_the_proposal_goes_straight_into_check_and_a_review(table, cli):
    printed = cli(*COMMAND, "--risk", "risk", "--group", "ward", "--out", "out").stdout
    assert "a proposal for clinicians: move the cut on glucose from 126 to 110 mg/dL" in printed
    written = Path("out/amended.yaml").read_text()
    assert written.startswith("# A proposal by clinaudit amend")
    assert "# Agreed by the ward" in written
    assert "# fasting" in written
    assert AmendResult.load("out").to_yaml() == written
    assert Path("protocol.yaml").read_text() == PROTOCOL

    checked = json.loads(cli("check", "out/amended.yaml", "table.csv", "--json").stdout)
    assert checked["protocol"]["hash"] == AmendResult.load("out")["amended"]["hash"]
    pytest.importorskip("clinaudit.review")
    cli(
        "review",
        "start",
        "r.db",
        "--protocol",
        "out/amended.yaml",
        "--data",
        "table.csv",
        "--no-serve",
    )
    assert b"Screening (proposed amendment)" in Path("r.db").read_bytes()


def test_the_command_gives_what_python_does(table, cli_json):
    options = ["--keep", "0.9", "--worth", "2", "--bar", "ward", "--exclude", "risk", "--seed", "3"]
    result = amend(
        "table.csv", protocol="protocol.yaml", truth="ill", keep=0.9, worth=2,
        bar="ward", exclude=["risk"], random_state=3,
    )  # fmt: skip
    assert cli_json(*COMMAND, *options) == result.to_dict()
    assert result.amendments[["kind", "to"]].to_numpy().tolist() == [["move_cut", 110]]


def test_the_report_fits_a_phone_and_keeps_text_as_text(table, cli, open_report):
    cli(*COMMAND, "--risk", "risk", "--group", "ward", "--out", "out")
    page = open_report("out/report.html")
    shown = page.inner_text("body")
    assert page.inner_text("h1") == "Proposed amendments to “Screening”"
    for words in (
        "High <b>sugar</b>:",
        "ward: <i>north</i>",
        "recovers 100%",
        "A proposal for clinicians",
    ):
        assert words in shown


def test_an_earlier_proposal_does_not_outlive_a_run_without_one(table, cli):
    cli(*COMMAND, "--exclude", "risk", "--out", "out")
    printed = cli(*COMMAND, "--bar", "glucose,ward,risk", "--out", "out").stdout
    assert Path("out/amended.yaml").read_text() == PROTOCOL
    assert "Proposed protocol" not in printed
    assert "No amendment to" in Path("out/report.html").read_text()


def test_a_criterion_sets_the_exit_code(table, cli):
    for limit, code in (("50%", 0), ("1%", 1)):
        criterion = f"{{figure: amended.performance.false_alarms, at_most: {limit}}}"
        Path("criteria.yaml").write_text(f"format: 1\ncriteria: [{criterion}]")
        cli(*COMMAND, "--bar", "ward,risk", "--criteria", "criteria.yaml", code=code)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--keep 95", "--keep must be a share from 0 to 1"),
        ("--keep -0.1", "--keep must be a share from 0 to 1"),
        ("--keep nan", "--keep must be a share from 0 to 1"),
        ("--worth 0", "--worth must be a number of false alarms above 0"),
        ("--lock Hihg", "--lock names 'Hihg', which is no rule or score"),
        ("--bar wrad", "Did you mean 'ward'"),
        ("--protocol-column ill", "have no rules to amend"),
        ("--time glucose --event ill --horizon 5", "cannot be amended against a time to an event"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(table, cli, options, message):
    assert message in cli(*COMMAND, *options.split(), "--out", "out", code=2).stderr
    assert not Path("out").exists()


def test_a_missing_protocol_or_truth_is_asked_for(table, cli):
    assert "--truth" in cli(*COMMAND[:4], code=2).stderr
    assert "--protocol" in cli(*COMMAND[:2], *COMMAND[4:], code=2).stderr


def test_the_protocol_is_never_overwritten(table, cli):
    Path("amended.yaml").write_text(PROTOCOL)
    command = [x.replace("protocol.yaml", "amended.yaml") for x in COMMAND]
    assert "would overwrite the protocol" in cli(*command, "--out", ".", code=2).stderr
    assert Path("amended.yaml").read_text() == PROTOCOL


def test_tables_and_protocols_that_cannot_be_amended(table, run):
    rule = "{if: glucose >= 126, then: 1}"
    one = f"rules: [{rule}]\notherwise: 0"
    with pytest.raises(InputError, match="at least 20 with a known outcome"):
        run(table[::40], table.ill[::40], one)
    with pytest.raises(InputError, match="at least 20 with a known outcome"):
        run(table, table.ill, one, patient="ward")
    with pytest.raises(InputError, match="has the outcome '1'"):
        run(table, table.ill * 0 + 1, one)
    with pytest.raises(InputError, match="does not pass `clinaudit check`"):
        run(table, table.ill, f"rules: [{rule}, {{if: glucose > 500, then: 0}}]")
    with pytest.raises(InputError, match="from 1 to 100 rules"):
        run(table, table.ill, f"rules: [{', '.join([rule] * 101)}]")


def test_rows_without_an_outcome_are_left_out_with_a_warning(table, run):
    truth = table.ill.mask(table.index % 10 == 0)
    result = run(table, truth, PROTOCOL.replace("format: 1\n", ""), exclude=["risk"])
    assert (result["cohort"]["audited"], result["cohort"]["missing_truth"]) == (648, 72)
    assert any("72 of 720 rows have no true outcome" in x for x in result["warnings"])


def test_the_thyroid_table_was_labelled_with_a_higher_limit_for_tsh(shared):
    table = shared / "data/tables/thyroid.csv.gz"
    result = amend(
        table, protocol=EXAMPLES / "tsh.yaml", truth="thyroid_class", exclude=["diagnosis_code"]
    )
    (edit,) = (x for x in result["amendments"] if x["kind"] == "move_cut")
    assert (edit["feature"], edit["to"], edit["confirmed"]) == ("TSH", 6, True)
    # The table has 288 patients with a TSH above 4.5 and at most 6 who are labelled "neither".
    assert edit["changes_in_all"]["false_alarms_removed"] == 288
    assert edit["changes_in_all"]["cases_lost"] == 0
