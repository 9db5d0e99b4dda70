import json
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def folder(cli, tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    cli("demo", "--out", out)
    return out


def results(folder):
    return json.loads((folder / "results.json").read_text("utf-8"))


def test_the_demo_ends_in_a_dossier(folder, open_report):
    dossier = results(folder)
    assert [part["kind"] for part in dossier["evidence"].values()] == ["audit", "trust"]
    protocol = dossier["evidence"]["audit"]["protocol"]
    assert protocol["decisions"] == {"0": {"0": 48, "1": 0}, "1": {"0": 64, "1": 152}}
    assert protocol["abstained"] == {"0": 388, "1": 116}
    assert "synthetic" in open_report(folder / "report.html").inner_text(".front")


def test_the_first_lines_tell_the_planted_fault_from_the_intact_model(folder):
    findings = results(folder / "audit")["findings"]
    faults = {(x["subject"].get("model"), x["code"]) for x in findings if x["severity"] != "low"}
    assert findings[0]["code"] == "reverses_condition"
    assert findings[0]["subject"].items() >= {"model": "planted fault", "feature": "BMI"}.items()
    assert ("planted fault", "misses_cases") in faults and ("intact", "misses_cases") not in faults
    assert not any(
        x["subject"].get("model") == "intact" for x in findings if x["severity"] == "high"
    )


def test_the_dossiers_command_makes_it_again(folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    first = results(folder)
    cli(*first["command"].split()[1:], code=0 if first["criteria"]["met"] else 1)
    assert results(folder / "dossier") == first


def test_the_tables_alone_need_no_pytorch_and_repeat(folder, tmp_path):
    script = (
        "import sys; from clinaudit.cli import app;"
        "app(['demo', '--no-images', '--json', '--out', sys.argv[1]], standalone_mode=False);"
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert json.loads(printed) == results(folder / "audit")
    assert list(results(tmp_path)["evidence"]) == ["audit"]


def test_a_users_own_table_is_not_overwritten(cli, tmp_path):
    (tmp_path / "pima.csv").write_text("mine")
    assert "overwrite" in cli("demo", "--out", tmp_path, code=2).stderr
    assert (tmp_path / "pima.csv").read_text() == "mine"
