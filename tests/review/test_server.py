"""The web app, called in this process."""

import re
import socket
import threading
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from clinaudit.errors import ClinauditWarning
from clinaudit.review import api, server, store
from clinaudit.review.group_commit import GroupCommit
from clinaudit.review.rater_session import RefusalError

YES, NO, RATINGS = {"rely": True}, {"rely": False}, {"ratings": [4] * 10}


@pytest.fixture
def review(make_review):
    return make_review(models=["gradient", "forest"], size=2)


@pytest.fixture
def db(review):
    with store.connect(review.path) as connection:
        yield connection


@pytest.fixture
def client(db):
    """A client that holds the given link, or none."""
    app = server.make_app(db)
    return lambda link="#": TestClient(
        app, "http://127.0.0.1", headers={"Authorization": f"Bearer {link.split('#')[1]}".strip()}
    )


@pytest.fixture
def ann(review, client):
    return client(review.invite("Ann")["Ann"])


def test_a_whole_review_hides_names_outcomes_and_scores(review, ann):
    pages = [ann.get("/welcome"), ann.get("/steps/1")]
    pages += [ann.put(f"/steps/{n}", json=a) for n, a in enumerate([YES, NO, RATINGS] * 2, 1)]
    assert {page.status_code for page in pages} == {200}
    assert {page.headers["Cache-Control"] for page in pages} == {"no-store"}
    shown = "".join(page.text for page in [*pages, ann.get("/steps")])
    assert not re.search(r"gradient|forest|secret|similarity|rare|common|row\d|<i>", shown)
    assert "Model A: case 1 of 2" in pages[1].text
    assert "Model B: case 1 of 2" in pages[4].text
    assert "Thank you" in pages[-1].text
    assert review.answers["rely"].tolist() == [1, 0, 1, 0]
    assert review.ratings["score"].tolist() == [0.8, 0.8]


@pytest.mark.parametrize("link", ["#", "#" + "0" * 64])
def test_nothing_is_shown_or_stored_without_a_link(review, ann, client, link):
    stranger = client(link)
    replies = [
        stranger.get("/welcome"),
        stranger.get("/steps"),
        stranger.get("/steps/1"),
        stranger.put("/steps/1", json=YES),
    ]
    assert [reply.status_code for reply in replies] == [401] * 4
    assert "patient" not in stranger.get("/").text
    assert review.answers.empty


def test_there_are_no_other_routes(db):
    routes = {route.path for route in server.make_app(db).routes}
    files = {"/", "/review.js", "/drafts.js", "/pictures.js", "/review.css"}
    assert routes == {*files, "/welcome", "/steps", "/steps/{number}"}


def test_revoking_and_renewing_take_effect_at_once(review, ann, client):
    ann.put("/steps/1", json=YES)
    renewed = client(review.invite("ann", renew=True)["ann"])
    assert ann.get("/welcome").status_code == 401
    assert "answered 1 of 6" in renewed.get("/welcome").text
    review.revoke("Ann")
    assert renewed.get("/welcome").status_code == 401
    assert len(review.answers) == 1


def test_raters_see_only_their_own_answers(review, ann, client):
    ann.put("/steps/1", json=YES | {"comment": "</textarea>mine"})
    assert "&lt;/textarea&gt;mine" in ann.get("/steps/1").text
    other = client(review.invite(1)["rater 1"])
    assert not re.search(
        "mine|checked|Ann", other.get("/welcome").text + other.get("/steps/1").text
    )


def test_an_answer_sent_twice_is_stored_once(review, ann):
    for step, answer in enumerate([YES, NO, RATINGS], 1):
        first, second = (ann.put(f"/steps/{step}", json=answer) for _ in range(2))
        assert (second.status_code, second.text) == (200, first.text)
    assert review.raters["answered"].tolist() == [3]


def test_answers_can_change_until_the_review_is_closed(review, ann, cli):
    for step, answer in [(1, YES), (2, YES), (3, RATINGS), (1, NO), (3, {"ratings": [1] * 10})]:
        assert ann.put(f"/steps/{step}", json=answer).status_code == 200
    assert "still open" in review.analyse().to_html()
    assert "finished: 0 of 1" in cli("review", "close", review.path).output
    refused = [ann.put("/steps/1", json=YES), ann.put("/steps/4", json=YES)]
    refused += [ann.get("/steps/1"), ann.get("/steps")]
    assert [reply.status_code for reply in refused] == [410] * 4
    # An answer that was stored in time, and whose reply was lost, is not said to be lost.
    assert "is closed" in ann.put("/steps/1", json=NO).raise_for_status().text
    assert review.answers["rely"].tolist() == [0, 1]
    assert review.ratings["score"].tolist() == [0.2]
    assert review.analyse()["closed"]
    assert "was closed at" in cli("review", "status", review.path).output
    assert "Reopen it" in cli("review", "invite", review.path, "Bo", code=2).stderr
    cli("review", "reopen", review.path)
    assert ann.put("/steps/1", json=YES).status_code == 200
    assert review.answers["changes"].tolist() == [2, 0]


def test_a_models_cases_open_together_and_the_next_model_waits(review, ann):
    def reachable():
        return [step for step in range(1, 8) if ann.get(f"/steps/{step}").status_code == 200]

    assert reachable() == [1, 2]
    assert "Model A: case 1" in ann.put("/steps/2", json=YES).text
    assert reachable() == [1, 2]
    assert [model["shown_first"] for model in review.analyse()["models"].values()] == [1, 0]
    ann.put("/steps/1", json=YES)
    assert reachable() == [1, 2, 3]
    ann.put("/steps/3", json=RATINGS)
    assert reachable() == [1, 2, 3, 4, 5]


def test_an_answer_from_an_older_page_replaces_nothing(review, ann):
    sent = [(YES, 0), (YES, 0), (NO, 0), (NO, 1), (YES, 1), (YES, 3)]
    replies = [ann.put("/steps/1", json=answer | {"revision": n}) for answer, n in sent]
    assert [reply.status_code for reply in replies] == [200, 200, 409, 200, 409, 409]
    assert review.answers["rely"].tolist() == [0]
    assert 'data-revision="2"' in ann.get("/steps/1").text


def test_a_change_after_a_later_model_is_counted_and_warned_of(review, ann):
    for step, answer in [(1, YES), (2, YES), (3, RATINGS), (1, NO), (4, YES)]:
        ann.put(f"/steps/{step}", json=answer)
    ann.put("/steps/1", json=NO | {"comment": "Only the comment is new."})
    assert review.analyse()["changed_with_hindsight"] == 0
    ann.put("/steps/2", json=NO)
    ann.put("/steps/3", json={"ratings": [1] * 10})
    assert review.answers["hindsight"].tolist() == [0, 1, 0]
    result = review.analyse()
    assert result["changed_with_hindsight"] == 2
    assert any("a later model: 2." in warning for warning in result["warnings"])


@pytest.mark.parametrize(
    ("step", "answer", "status"),
    [
        (3, RATINGS, 404),
        (4, YES, 404),
        (0, YES, 404),
        (10**30, YES, 404),
        (1, RATINGS, 422),
        (1, YES | RATINGS, 422),
        (1, {}, 422),
        (1, {"rely": "no"}, 422),
        (1, YES | {"comment": "x" * 2001}, 422),
        (1, YES | {"comment": "x" * 20_000}, 413),
    ],
)
def test_an_unfit_answer_is_refused(review, ann, step, answer, status):
    assert ann.put(f"/steps/{step}", json=answer).status_code == status
    assert review.raters["answered"].tolist() == [0]


@pytest.mark.parametrize("ratings", [[4] * 9, [6] * 10, [0] * 10, [3.5] * 10])
def test_the_questionnaire_needs_ten_ratings_from_1_to_5(ann, ratings):
    ann.put("/steps/1", json=YES)
    ann.put("/steps/2", json=YES)
    assert ann.put("/steps/3", json={"ratings": ratings}).status_code == 422


def test_an_answer_that_cannot_be_written_is_not_acknowledged(review, db, ann):
    db.execute("PRAGMA query_only = ON")
    assert ann.put("/steps/1", json=YES).status_code == 503
    db.execute("PRAGMA query_only = OFF")
    assert ann.put("/steps/1", json=YES).status_code == 200
    assert len(review.answers) == 1


def test_a_batch_is_acknowledged_together_or_undone_together(review, db):
    commits, committed = GroupCommit(db), []

    def together(*tasks):
        running, release = threading.Event(), threading.Event()
        commits.submit(lambda: str(running.set() or release.wait(30)))
        running.wait(30)
        replies = [commits.submit(task) for task in tasks]
        replies[0].add_done_callback(lambda _: committed.append(review._settings["port"]))
        release.set()
        return [type(reply.exception(30)).__name__ for reply in replies]

    def write(port):
        return lambda: str(store.save_settings(db, {"port": port}))

    def refuse():
        raise RefusalError(401, "no")

    assert together(write(1), refuse, write(2)) == ["NoneType", "RefusalError", "NoneType"]
    assert together(write(3), lambda: db.execute("nonsense")) == ["OperationalError"] * 2
    assert committed == [2, 2]


def test_the_rate_limit_refills():
    now = 0
    limit = server.RateLimit(lambda: now)
    for allowed in (server.BURST, server.PER_SECOND):
        for _ in range(allowed):
            limit.admit(1)
        with pytest.raises(RefusalError, match="Too many"):
            limit.admit(1)
        now += 1


def test_strangers_who_hit_the_limit_do_not_lock_raters_out(ann, client, monkeypatch):
    monkeypatch.setattr(server, "BURST", 2)
    monkeypatch.setattr(server, "PER_SECOND", 0)
    assert [client().get("/welcome").status_code for _ in range(3)] == [401, 401, 429]
    assert [ann.get("/welcome").status_code for _ in range(3)] == [200, 200, 429]


def test_an_address_beyond_loopback_is_warned_of():
    with pytest.warns(ClinauditWarning, match="does not encrypt"):
        api.warn_if_exposed("0.0.0.0")


def test_a_port_in_use_leaves_no_review(cli, trust_run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        source = ["--results", trust_run, "--cases", trust_run / "cases.csv"]
        run = cli(
            "review", "start", tmp_path / "r.db", *source, "--port", taken.getsockname()[1], code=2
        )
    assert "another --port" in run.stderr
    assert list(tmp_path.iterdir()) == []


def test_killing_the_server_loses_no_acknowledged_answer(make_review, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from bench_review import simulate

    found = simulate(make_review(models=["x", "y"], size=4), raters=50)
    assert 250 <= found["before_kill"] < 500
    assert (found["acknowledged"], found["stored"], found["lost"]) == (500, 500, 0)
