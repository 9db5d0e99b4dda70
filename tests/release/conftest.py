"""What a release wrote must keep working. These tests use only the public API and the CLI."""

import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

HERE = Path(__file__).parent
RELEASE = HERE / "ce6c872"


def read(path):
    return json.loads(Path(path).read_text("utf-8"))


def pytest_generate_tests(metafunc):
    lists = {"name": "commands.json", "model": "predictions.json", "protocol": "protocols.json"}
    for argument, file in lists.items():
        if argument in metafunc.fixturenames:
            metafunc.parametrize(argument, list(read(RELEASE / file)))


@pytest.fixture(scope="session")
def maker():
    """The functions of the script that made the fixtures."""
    return SimpleNamespace(**runpy.run_path(str(HERE / "make_fixtures.py")))


@pytest.fixture
def stored(maker, tmp_path, monkeypatch):
    """Works in a fresh copy of the release's files, and reads a JSON file among them."""
    maker.unpack(RELEASE, tmp_path)
    monkeypatch.chdir(tmp_path)
    return read
