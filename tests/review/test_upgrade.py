"""A review that an earlier release began carries on, with its links and its answers."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from clinaudit.errors import InputError
from clinaudit.review import Review, store

RELEASE = Path(__file__).parents[1] / "release/ce6c872"


@pytest.fixture
def old(tmp_path):
    return Review(shutil.copy(RELEASE / "review.db", tmp_path))


def read(review, query):
    with closing(sqlite3.connect(review.path)) as db:
        return db.execute(query).fetchall()


def contents(review):
    return [read(review, f"SELECT * FROM {x}") for x in ("cases", "raters", "steps", "answers")]


def layout(review):
    return read(review, "PRAGMA user_version") + [
        (name, read(review, f"PRAGMA table_info({name})"))
        for (name,) in read(review, "SELECT name FROM sqlite_master ORDER BY name")
    ]


def test_reading_changes_nothing(old):
    assert old.answers["changes"].eq(0).all()
    assert not old.analyse()["closed"]
    assert old.path.read_bytes() == (RELEASE / "review.db").read_bytes()


def test_the_migration_keeps_everything_and_gives_a_new_files_layout(old, make_review):
    before, digest = contents(old), old.analyse()["answers_sha256"]
    old.close()
    assert layout(old) == layout(make_review(name="new.db"))
    assert contents(old) == before
    assert old.analyse()["answers_sha256"] == digest


def test_a_migration_that_fails_leaves_the_old_file(old, monkeypatch):
    before, upgrade = layout(old), store._upgrade
    monkeypatch.setattr(store, "_upgrade", lambda db: upgrade(db) or db.execute("nonsense"))
    with pytest.raises(InputError, match="Cannot use"):
        old.close()
    assert layout(old) == before


def test_an_old_link_carries_on_and_corrects_an_old_answer(old, serve, session):
    stored = json.loads((RELEASE / "review.json").read_text("utf-8"))
    before = old.answers
    page = session(f"http://127.0.0.1:{serve(old)}/#{stored['link'].partition('#')[2]}")
    page.get_by_role("button", name="Carry on").click()
    expect(page.locator("form")).to_have_attribute("data-step", str(stored["next_step"]))
    page.get_by_role("button", name="List of cases").click()
    page.get_by_role("button", name="Case 1:").first.click()
    expect(page.locator("[name=rely]:checked")).to_have_count(1)
    page.locator("[name=rely]:not(:checked)").click()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("form")).to_have_attribute("data-step", "2")
    changed = old.answers["rely"] != before["rely"]
    assert old.answers.loc[changed, ["step", "changes"]].to_numpy().tolist() == [[1, 1]]
