"""The command: its files, its criteria, its case list and its report."""

from pathlib import Path

import pandas as pd
import pytest

from clinaudit import AlertsResult, InputError


def test_the_command_stores_what_the_call_returns(cli, command, run):
    printed = cli(*command, "--out", "out").stdout
    stored = AlertsResult.load("out")
    assert stored["models"] == run()["models"]
    assert "it keeps 1 of the protocol's, misses 1 of them and adds 1" in printed
    assert stored.to_html() == Path("out/report.html").read_text("utf-8")
    assert list(stored["inputs"]) == ["scores.csv", "events.csv", "pulse.yaml"]


@pytest.mark.parametrize(
    ("criterion", "verdict"),
    [
        ("{figure: models.*.events.newly_missed, at_most: 1}", "met"),
        ("{figure: models.*.events.newly_missed, at_most: 0}", "not_met"),
        ("{figure: models.*.events_kept, at_least: 80%}", "inconclusive"),
        ("{figure: models.*.burden.per_100_patient_days, at_least: 2500}", "not_met"),
        ("{no_finding: medium}", "not_met"),
    ],
)
def test_criteria_set_the_exit_code(cli_json, command, criterion, verdict):
    Path("gate.yaml").write_text(f"criteria: [{criterion}]")
    result = cli_json(*command, "--criteria", "gate.yaml", code=int(verdict != "met"))
    assert [x["verdict"] for x in result["criteria"]["items"]] == [verdict]


def test_the_case_list_holds_the_newly_missed_events(cli, command, run):
    cli(*command, "--out", "out", "--cases", "out/missed.csv")
    assert pd.read_csv("out/missed.csv").to_dict("records") == [
        {
            "event_row": 3,
            "encounter": "lost",
            "event_time": 5,
            "protocol_rule": "Over 120",
            "protocol_lead": 2,
            "model": "risk",
            "highest_risk": 0.3,
            "threshold": 0.5,
        }
    ]
    assert "earlier case list was moved" in cli(*command, "--out", "out").stderr
    assert "is an input" in cli(*command, "--cases", "events.csv", code=2).stderr
    with pytest.raises(InputError, match="no case list"):
        _ = run().cases


def test_messages_name_the_flags(cli, command):
    assert "Say with --carry" in cli(*command, "--observations", "scores.csv", code=2).stderr


def test_the_report_fits_a_phone_and_keeps_names_as_text(run, scores, open_report, tmp_path):
    names = ["<script>alert(1)</script>", "$x$ with a very long name that goes on and on"]
    data = scores.assign(unit="<b>east</b>")
    result = run(data=data, risks=dict.fromkeys(names, "risk"), groups="unit", snooze=2)
    page = open_report(result.save(tmp_path))
    assert page.locator("svg").count() == 2
    assert all(x in page.inner_text("main") for x in (*names, "<b>east</b>"))
