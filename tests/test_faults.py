"""Failures end with a message and their own exit code, and a folder never mixes two runs."""

import errno
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer

from clinaudit import InputError
from clinaudit.adherence import auditing
from clinaudit.cli import app
from clinaudit.files import write_together
from clinaudit.parallel import map_tasks


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = {"y": [1, 1, 0, 0] * 3, "rule": [1, 0, 0, 1] * 3, "a": [1, 0, 0, 0] * 3, "b": [1] * 12}
    pd.DataFrame(rows).to_csv("rows.csv", index=False)
    return ["audit", "rows.csv", "--truth", "y", "--protocol-column", "rule", "--prediction"]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def test_a_killed_worker_exits_with_3(cli, command, monkeypatch):
    def audit(*_, **__):
        return list(map_tasks(lambda _: os.kill(os.getpid(), signal.SIGTERM), [1, 2], jobs=2))

    monkeypatch.setattr(auditing, "audit", audit)
    output = cli(*command, "a", code=3).output
    assert "worker process was killed" in output and "--jobs" in output
    assert "Traceback" not in output


def test_a_full_disk_exits_with_4_and_keeps_the_earlier_run(cli, command, monkeypatch):
    files = ["--out", "out", "--cases", "out/cases.csv"]
    cli(*command, "a", *files)
    before, write = contents("out"), Path.write_bytes

    def until_full(path, content):
        if "results.json" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", until_full)
    assert "the disk is full" in cli(*command, "b", *files, code=4).output
    assert contents("out") == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_output_redirected_to_a_full_disk_exits_with_4():
    with Path("/dev/full").open("w") as full:
        arguments = [sys.executable, "-m", "clinaudit", "example", "diabetes"]
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 4
    assert "disk is full" in done.stderr and "Traceback" not in done.stderr


def test_a_bug_never_exits_as_an_unmet_criterion(cli, command, monkeypatch):
    monkeypatch.setattr(auditing, "audit", lambda *_, **__: 1 / 0)
    assert "a fault in clinaudit" in cli(*command, "a", code=5).output


@pytest.mark.parametrize("name", ["cases.csv", "cases.xlsx"])
def test_an_earlier_case_list_moves_away_with_its_own_report(cli, command, name):
    cli(*command, "a", "--out", "out", "--cases", f"out/{name}")
    first = contents("out")
    Path("out/notes.csv").write_text("row,note\n1,mine\n")
    assert "earlier-1" in cli(*command, "b", "--out", "out").output
    assert set(contents("out")) == {"report.html", "results.json", "notes.csv"}
    assert contents("out/earlier-1") == first


def test_a_new_case_list_replaces_the_one_of_its_name(cli, command):
    for model in "ab":
        cli(*command, model, "--out", "out", "--cases", "out/cases.csv")
    assert {path.name for path in Path("out").iterdir()} == {
        "report.html",
        "results.json",
        "cases.csv",
    }
    assert set(pd.read_csv("out/cases.csv")["model"]) == {"b"}


def test_a_file_that_cannot_be_replaced_undoes_the_others(tmp_path, monkeypatch):
    write_together(tmp_path, {"a": "old", "b": "old"})
    replace = Path.replace

    def locked(path, target):
        if path.suffix == ".new" and target.name == "b":
            raise PermissionError(errno.EACCES, "In use by another program")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="In use by another program"):
        write_together(tmp_path, {"a": "new", "b": "new"})
    assert contents(tmp_path) == {"a": b"old", "b": b"old"}


def test_files_are_made_in_their_folder_and_get_its_permissions(tmp_path, monkeypatch):
    (tmp_path / "plain").write_text("")
    made_in, write = [], Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda p, x: made_in.append(p.parent) or write(p, x))
    write_together(tmp_path, {"a": "", "b": ""})
    assert made_in == [tmp_path, tmp_path]
    assert len({stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}) == 1


def single_valued_flags(group, names=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from single_valued_flags(command, (*names, name))
        for option in command.params:
            if option.param_type_name == "option" and not (option.is_flag or option.multiple):
                yield (*names, name), option.opts[0]


def test_no_flag_of_any_command_replaces_its_first_value_in_silence(cli):
    flags = list(single_valued_flags(typer.main.get_command(app)))
    assert (("audit",), "--positive") in flags and (("review", "start"), "--seed") in flags
    for names, flag in dict(flags).items():
        assert f"{flag} takes one value" in cli(*names, flag, "1", f"{flag}=2", code=2).output


def test_the_same_value_twice_is_accepted(cli, command):
    assert "--seed" not in cli(*command, "a", "--seed", 1, "--seed", 1).output
