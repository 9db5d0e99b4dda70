import re
import subprocess
import sys
import threading
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup
from PIL import Image

from clinaudit.review import Review, store
from clinaudit.review.case_pool import Card, CasePool, Section

PATIENCE_MS = 90_000


@pytest.fixture
def make_review(tmp_path):
    """Makes a review of synthetic cases: 90 common ones, all right, and 10 rare, all wrong."""

    def make(models=("first",), size=4, seed=0, name="review.db"):
        rows = [
            (model, "rare" if n < 10 else "common", f"row{n}", "ill", "secret", n >= 10, n / 100)
            for model in models
            for n in range(100)
        ]
        columns = ["model", "stratum", "reference", "prediction", "truth", "correct", "similarity"]
        pool = CasePool(
            "audit",
            pd.DataFrame(rows, columns=columns),
            ["common", "rare"],
            lambda index: Card("<i>ill</i>", [Section("Values", f"patient number {index % 100}.")]),
            scores=["similarity"],
        )
        return Review._create(tmp_path / name, pool, size, seed)

    return make


@pytest.fixture
def answer_all():
    """Invites a rater, who answers each case by ``rely(case)`` and gives one rating throughout."""
    from clinaudit.review import raters
    from clinaudit.review.rater_session import Answer, RaterSession

    def answer(review, name, rely, rating=lambda model: 4, steps=None, comment=""):
        review.invite([name])
        cases = review.cases.set_index("case")
        with store.connect(review.path) as db:
            session = RaterSession(db, raters.find(db, name), "audit")
            query = (
                "SELECT step, case_id, name FROM steps JOIN models ON id = model WHERE rater = ?"
            )
            for step, case, model in db.execute(query, [session.rater]).fetchall()[:steps]:
                given = (
                    {"rely": bool(rely(cases.loc[case]))}
                    if case
                    else {"ratings": [rating(model)] * 10}
                )
                session.answer(step, Answer(**given, comment=comment))

    return answer


@pytest.fixture
def start():
    """Runs ``clinaudit review start`` on a free loopback port; returns the process and links."""
    processes = []

    def run(*arguments):
        command = [sys.executable, "-m", "clinaudit", "review", "start", *arguments, "--port", "0"]
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        processes.append(process)
        printed = ""
        for line in process.stdout:
            printed += line
            if line.startswith("Serving on 127.0.0.1"):
                return process, re.findall(r"http://127\.0\.0\.1:\d+/#\w+", printed)
        raise AssertionError(printed)

    yield run
    for process in processes:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def serve():
    """Serves a review from a thread, on a free loopback port, which it returns."""
    import uvicorn

    from clinaudit.review import server

    def run(review):
        listener = stack.enter_context(server.listen("127.0.0.1", 0))
        app = server.make_app(stack.enter_context(store.connect(review.path, upgrade=True)))
        running = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=running.run, args=([listener],))
        review._remember_port(port := listener.getsockname()[1])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, running, "should_exit", True)
        return port

    with ExitStack() as stack:
        yield run


@pytest.fixture
def session(browser):
    """Opens a link on a phone's screen, and checks that the page stays with its own server.

    With ``beside``, it opens as another tab of that page's browser.
    """
    from playwright.sync_api import expect

    faults, contexts = [], []
    expect.set_options(timeout=PATIENCE_MS)

    def open_(link, beside=None, **options):
        if beside is None:
            phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
            contexts.append(browser.new_context(**phone | options))
        page, (origin, token) = (
            (beside.context if beside else contexts[-1]).new_page(),
            link.split("#"),
        )
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith((origin, "data:")) or faults.append(r.url))
        page.on("request", lambda r: token in r.url.split("#")[0] and faults.append(r.url))
        page.goto(link)
        return page

    yield open_
    for context in contexts:
        context.close()
    expect.set_options(timeout=None)
    assert faults == []


@pytest.fixture(scope="session")
def check_access():
    """Unfolds a page, and checks it with axe and against the screen's width."""
    from axe_playwright_python.sync_playwright import Axe
    from playwright.sync_api import expect

    def check(page):
        expect(page.locator("#page")).to_have_attribute("aria-busy", "false")
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        found = Axe().run(page).response["violations"]
        assert [v["id"] for v in found if v["impact"] in ("serious", "critical")] == []
        assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")

    return check


@pytest.fixture(scope="session")
def trust_run(tmp_path_factory, cli):
    """Eight synthetic images: maps on the lesion, maps off it, wrong predictions, healthy eyes."""
    folder, rng = tmp_path_factory.mktemp("trust"), np.random.default_rng(0)
    lesion = np.zeros((64, 64), bool)
    lesion[10:20, 30:42] = True
    Image.fromarray(lesion).save(folder / "mask.png")
    kinds = [("ill", "ill", 1), ("ill", "ill", -1), ("ill", "well", 1), ("well", "well", 0)] * 2
    rows = []
    for n, (label, prediction, focus) in enumerate(kinds):
        Image.fromarray(rng.integers(80, 200, (64, 64), np.uint8)).save(folder / f"smith{n}.png")
        np.save(folder / f"{n}.npy", rng.normal(size=(64, 64)) + 5 * focus * lesion)
        rows.append([f"smith{n}.png", label, "mask.png" * (label == "ill"), prediction, f"{n}.npy"])
    columns = ["image", "label", "mask", "prediction", "attribution"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "manifest.csv", index=False)
    options = ["--positive", "ill", "--out", folder, "--cases", folder / "cases.csv"]
    cli("trust", folder / "manifest.csv", *options)
    return folder


@pytest.fixture(scope="session")
def examples():
    return Path(str(files("clinaudit") / "examples"))


@pytest.fixture
def heart(tmp_path):
    """Synthetic patients: intermediate, low and high risk; two with gaps; one who is too old."""
    (tmp_path / "heart.csv").write_text(
        "Name,Sex,Age,Total cholesterol,Smoker,HDL,SBP,Treated,Seen\n"
        "Zed,male,55,250,yes,55,125,no,low\n"
        "Zed,female,61,180,yes,47,124,no,Low\n"
        "Zed,female,75,280,yes,39,160,yes,high\n"
        "Zed,female,25,0,no,65,110,,\n"
        "Zed,male,55,,yes,55,125,no,high\n"
        "Zed,female,80,250,no,55,125,no,high\n"
    )
    return tmp_path / "heart.csv"


@pytest.fixture(scope="session")
def audit_run(tmp_path_factory, cli, examples):
    """Two synthetic models on the Pima table, with columns that raters must never see."""
    folder = tmp_path_factory.mktemp("audit")
    table = pd.read_csv(examples / "pima.csv").iloc[:, :9]
    table["patient_id"] = [f"MRN{n}" for n in table.index]
    table["sugar_risk"] = table["Glucose"] / 200
    table["sugar"] = (table["Glucose"] >= 120).astype(int)
    table["bulk"] = ((table["BMI"] > 33) ^ (table.index % 3 == 0)).astype(int)
    table.to_csv(folder / "cohort.csv", index=False)
    options = ["--protocol", examples / "diabetes.yaml", "--truth", "Outcome", "--out", folder]
    options += ["--prediction", "sugar", "--prediction", "bulk", "--risk", "sugar=sugar_risk"]
    cli("audit", folder / "cohort.csv", *options, "--cases", folder / "cases.csv")
    return folder


@pytest.fixture
def pages():
    """The text of every case's page, by model and the case's row or file."""
    from clinaudit.review import raters
    from clinaudit.review.rater_session import Answer, RaterSession

    def read(review):
        review.invite(["reader"])
        cases, found = review.cases.set_index("case"), {}
        with store.connect(review.path) as db:
            db.execute("PRAGMA synchronous = OFF")
            session = RaterSession(db, raters.find(db, "reader"), store.settings(db)["source"])
            query = "SELECT step, case_id FROM steps WHERE rater = ? ORDER BY step"
            for step, case in db.execute(query, [session.rater]).fetchall():
                if case:
                    key = tuple(cases.loc[case, ["model", "reference"]])
                    found[key] = Markup(session.page(step).replace("><", "> <")).striptags()
                session.answer(step, Answer(rely=True) if case else Answer(ratings=[3] * 10))
        return found

    return read
