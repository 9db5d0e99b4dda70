import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from typer.testing import CliRunner

from clinaudit.adherence.explanations import surrogates
from clinaudit.cli import app
from clinaudit.results import Result
from clinaudit.results.schema import adapter

SHARED = Path(__file__).resolve().parents[2] / "shared"

SCREENING = """
format: 1
name: Screening
rules:
  - {name: High, if: glucose >= 126, then: 1}
  - {name: Low, if: glucose < 100, then: 0}
"""

CHART_FAULTS = """() => [...document.querySelectorAll(".chart text")].flatMap(text => {
    const m = text.getScreenCTM(), box = text.getBoundingClientRect();
    const frame = text.ownerSVGElement.getBoundingClientRect();
    const size = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(m.a, m.b);
    const cut = box.left < frame.left - 3 || box.right > frame.right + 3;
    if (!box.width) return [];
    return size < 11 ? [`${size}px: ${text.textContent}`] : cut ? [`cut: ${text.textContent}`] : [];
})"""
CUT_TABLES = """() => [...document.querySelectorAll("table")]
    .filter(table => table.getBoundingClientRect().right > window.innerWidth + 1)
    .map(table => table.innerText.slice(0, 60))"""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps cached attribution maps out of the home folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def typed_results():
    """Holds every result that a test computes to its declared type, and so to the schema."""
    build = Result._build.__func__

    def checked(cls, *arguments, **options):
        result = build(cls, *arguments, **options)
        if cls.KIND:
            adapter(cls.KIND).validate_json(result.to_json(), strict=True, extra="forbid")
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Result, "_build", classmethod(checked))
        yield


@pytest.fixture(scope="session")
def shared():
    """The reference folder beside the checkout; tests that need it skip without it."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the reference data in ../shared/data is not here")
    return SHARED


@pytest.fixture
def quick_surrogates(monkeypatch):
    """Two refits and two shuffles of each surrogate tree."""
    monkeypatch.setattr(surrogates, "REFITS", 2)
    monkeypatch.setattr(surrogates, "SHUFFLES", 2)


@pytest.fixture(scope="session")
def protocol(tmp_path_factory):
    """The file of a protocol on glucose. Some folders have their own."""
    path = tmp_path_factory.mktemp("protocol") / "screening.yaml"
    path.write_text(SCREENING)
    return path


@pytest.fixture(scope="session")
def cli():
    """Runs a command in this process, checks its exit code and returns Typer's result."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture(scope="session")
def cli_json(cli):
    """Runs a command with --json and parses its output strictly."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run(*arguments, code=0):
        return json.loads(cli(*arguments, "--json", code=code).stdout, parse_constant=refuse)

    return run


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=executable, args=flags)


@pytest.fixture
def open_report(browser):
    """Opens a report on a phone, and checks that it is offline and silent, fits, and prints."""

    def open_(path):
        page = browser.new_page(viewport={"width": 390, "height": 800})
        address, faults = Path(path).resolve().as_uri(), []
        page.on("console", lambda m: m.type == "error" and faults.append(m.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda r: r.url.startswith((address, "data:")) or faults.append(r.url))
        page.goto(address)
        assert faults == []
        assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
        assert page.evaluate(CHART_FAULTS) == []
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 688, "height": 1000})  # A4, less the margins.
        assert page.evaluate(CUT_TABLES) == []
        page.emulate_media(media="screen")
        page.set_viewport_size({"width": 390, "height": 800})
        return page

    return open_


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    """A real `dask scheduler` and two worker processes on loopback: .address and .workers."""
    from distributed import Client

    folder = tmp_path_factory.mktemp("dask")
    card = folder / "scheduler.json"

    def start(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0", "--scheduler-file", card)]
    try:
        while not (card.exists() and card.read_text().rstrip().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.1)
        address = json.loads(card.read_text())["address"]
        processes += [start("worker", address, "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, workers=processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()
