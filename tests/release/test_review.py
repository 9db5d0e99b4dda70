"""A review that was under way carries on, and stored results can start a new one."""

import json

import pytest

from clinaudit.review import Review


@pytest.mark.parametrize("table", ["cases", "answers", "ratings", "raters"])
def test_the_review_opens_whole(stored, table):
    old = stored("review.json")[table]
    new = getattr(Review("review.db"), table)[list(old[0])]
    assert json.loads(new.to_json(orient="records")) == old


def test_an_old_link_serves_and_takes_an_answer(stored, maker):
    old = stored("review.json")
    link, step = old["link"], f"/steps/{old['next_step']}"
    with maker.serving("review.db") as send:
        for route in ("/", "/review.js", "/review.css", "/welcome", "/steps/1", step):
            status, page = send("GET", route, link)
            assert status == 200 and page, route
        assert send("GET", "/welcome", old["revoked"])[0] == 401
        assert send("PUT", step, link, {"rely": True, "comment": "Later."})[0] == 200
    answers = Review("review.db").answers
    assert len(answers) == len(old["answers"]) + 1
    assert "Later." in answers["comment"].tolist()


@pytest.mark.parametrize("run", ["audit", "trust"])
def test_stored_results_start_a_review(stored, cli, run):
    sources = ["--results", f"results/{run}", "--cases", f"results/{run}_cases.csv"]
    cli("review", "start", "new.db", *sources, "--size", 4, "--no-serve")
    assert len(Review("new.db").cases) == {"audit": 8, "trust": 4}[run]
