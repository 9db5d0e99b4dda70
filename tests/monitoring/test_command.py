"""The command as a scheduled job runs it: criteria, remedies, large tables and the report."""

import json
from pathlib import Path

import numpy as np
import pytest

from clinaudit import InputError, audit, mend
from clinaudit.monitoring import tallies
from clinaudit.tables import table as table_module


@pytest.fixture(scope="module")
def table(visits):
    """The marker is blank in May and June."""
    table = visits(7)
    return table.assign(marker=table["marker"].mask(table.index.isin([5, 6])))


@pytest.fixture
def command(table, protocol, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.to_csv("visits.csv", index=False)
    words = "monitor visits.csv --truth ill --risk risk --threshold 0.4 --date day"
    return [*words.split(), "--protocol", protocol, "--reference-until", "2024-03-31"]


def gate(criterion):
    Path("gate.yaml").write_text(f"format: 1\ncriteria: [{{{criterion}}}]")
    return "--criteria", "gate.yaml"


def test_the_command_gives_what_the_call_does(cli_json, command, watch, table):
    found = cli_json(*command, "--every", "month", "--group", "ward")
    expected = json.loads(watch(table, groups="ward").to_json())
    assert found | {"inputs": {}} == expected | {"inputs": {}}
    assert found["flags"][0].keys() == {"period", "code", "subject"}


@pytest.mark.parametrize(
    ("count", "codes"), [("new", [0, 1, 0, 0]), ("open", [0, 1, 1, 0]), ("total", [0, 1, 1, 1])]
)
def test_a_criterion_sets_the_exit_code_month_by_month(cli_json, command, count, codes):
    criteria = gate(f"figure: alarm_counts.{count}, at_most: 0")
    for month, code in enumerate(codes, 4):
        result = cli_json(*command, *criteria, "--until", f"2024-0{month}", code=code)
        assert result["criteria"]["met"] == (code == 0)


def test_a_failed_gate_still_writes_its_report(cli, command):
    printed = cli(*command, *gate("figure: alarm_counts.total, at_most: 0"), "--out", "x", code=1)
    assert "Not met: total alarms" in printed.output
    assert "“marker” went blank" in Path("x/report.html").read_text("utf-8")


def test_a_criterion_on_the_latest_figures_waits_for_outcomes(cli_json, command):
    criteria = gate("figure: latest.models.*.relative.sensitivity, at_least: 70%")
    assert cli_json(*command, *criteria)["criteria"]["met"]
    early = cli_json(*command, *criteria, "--outcome-delay", "200d", code=1)
    assert early["criteria"]["items"][0]["verdict"] == "inconclusive"


def test_a_gate_is_not_passed_where_nothing_could_be_judged(cli_json, command, table):
    table.groupby(level=0).head(4).to_csv("visits.csv", index=False)
    result = cli_json(*command, *gate("figure: alarm_counts.open, at_most: 0"), code=1)
    assert result["criteria"]["items"][0]["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--horizon 5", "takes no time to an event"),
        ("--outcome-delay 30", "--outcome-delay"),
        ("--reference old/results.json --out old", "would overwrite the reference"),
    ],
)
def test_bad_input_exits_with_2(cli, command, words, message):
    assert message in cli(*command, *words.split(), code=2).output


def test_a_remedy_is_applied_to_every_period(cli_json, command, table, watch, protocol, told):
    options = {"protocol": protocol, "truth": "ill", "risks": "risk", "threshold": 0.4}
    early = table.loc[:3].drop(columns="day").reset_index(drop=True)
    Path("remedy.yaml").write_text(mend(early, choose="overrule", **options).to_yaml(), "utf-8")
    result = cli_json(*command, "--remedy", "remedy.yaml")
    flagged = (table["glucose"] >= 126) | ((table["risk"] >= 0.4) & (table["glucose"] >= 100))
    found = [x["models"]["risk"]["flagged"]["k"] for x in result["periods"]]
    assert found == flagged.groupby(level=0).sum().tolist()
    assert told(result, "under_remedy")

    stored = {"reference": audit(early, remedy="remedy.yaml", leaves=2, **options)}
    stored["reference_until"] = None
    later = watch(table.loc[4:], remedy="remedy.yaml", **stored)
    assert later["flags"] == result["flags"]
    with pytest.raises(InputError, match="not under the same remedy"):
        watch(table.loc[4:], **stored)


@pytest.fixture
def streamed(table, watch, tmp_path, monkeypatch):
    """Runs on a shuffled file in 7 partitions, and gives the result of one partition too."""
    monkeypatch.setattr(tallies, "RISK_ROWS", 10**6)
    rows = table.assign(who=np.arange(len(table)) % 900).sample(frac=1, random_state=0)
    rows.to_parquet(tmp_path / "visits.parquet", index=False, row_group_size=200)

    def run(**options):
        return watch(tmp_path / "visits.parquet", groups="ward", patient="who", **options).to_json()

    whole = run()
    monkeypatch.setattr(table_module, "PARTITION_ROWS", 200)
    return run, whole


@pytest.mark.parametrize("jobs", [1, 2])
def test_partitions_and_processes_change_nothing(streamed, jobs):
    run, whole = streamed
    assert run(jobs=jobs) == whole


def test_a_cluster_changes_nothing(streamed, dask_cluster):
    run, whole = streamed
    assert run(scheduler=dask_cluster.address) == whole


def test_only_a_sample_of_risks_is_kept_but_every_row_is_counted(visits, watch, monkeypatch):
    table = visits(4, 2000)
    whole = watch(table)["latest"]["models"]["risk"]
    monkeypatch.setattr(tallies, "RISK_ROWS", 500)
    sampled = watch(table)["latest"]["models"]["risk"]
    assert 400 < sampled["calibration"]["observed"]["n"] < 600
    assert sampled["relative"] == whole["relative"]
    area = sampled["performance"]["roc_auc"]
    assert area["low"] < whole["performance"]["roc_auc"]["value"] < area["high"]


def test_the_report_fits_a_phone_and_keeps_names_as_text(table, watch, tmp_path, open_report):
    name = "<script>$x$"
    rows = table.rename(columns={"marker": name})
    rows["risk"] /= 1 + 2 * ((rows.index > 5) & (rows["ward"] == "North"))
    (tmp_path / "report.html").write_text(watch(rows, groups="ward").to_html(), "utf-8")
    text = open_report(tmp_path / "report.html").inner_text("body")
    assert f"the input “{name}” went blank" in text
    assert "The groups that changed more than the others" in text
