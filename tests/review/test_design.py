"""The draw, the order of models, and the file."""

import os
import sqlite3
from collections import Counter
from contextlib import closing
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.errors import InputError
from clinaudit.review import Review, store
from clinaudit.review.sampling import allocate, balanced_orders, draw


@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.integers(1, 100))
def test_strata_share_the_cases_as_equally_as_they_can(populations, size):
    shares = allocate(populations, size)
    assert sum(shares) == min(size, sum(populations))
    for share, population in zip(shares, populations, strict=True):
        assert share == population or max(shares) - 1 <= share < population


def test_stored_probabilities_are_how_often_cases_are_drawn():
    candidates = pd.DataFrame({"model": "m", "stratum": ["a"] * 8 + ["b"] * 3 + ["c"]})
    draws = pd.concat(draw(candidates, "abc", 5, seed) for seed in range(200))
    stored = draws.groupby(level=0)["probability"].first()
    assert stored.tolist() == [2 / 8] * 8 + [2 / 3] * 3 + [1]
    assert (draws.groupby(level=0).size() / 200).tolist() == pytest.approx(
        stored.tolist(), abs=0.11
    )


def test_the_seed_fixes_the_draw(make_review):
    first, again, other = (
        make_review(seed=s, name=f"{n}.db").cases for n, s in enumerate([1, 1, 2])
    )
    pd.testing.assert_frame_equal(first, again)
    assert first["reference"].tolist() != other["reference"].tolist()
    assert first["probability"].tolist() == [2 / 90, 2 / 90, 2 / 10, 2 / 10]


@pytest.mark.parametrize("size", [0, 1, 201])
def test_a_size_that_cannot_be_drawn_leaves_no_file(make_review, tmp_path, size):
    with pytest.raises(InputError, match="`size`"):
        make_review(size=size)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("n", range(2, 9))
def test_each_model_takes_each_place_and_follows_each_other_equally_often(n):
    orders = balanced_orders(n)
    places = Counter(pair for order in orders for pair in enumerate(order))
    successions = Counter(pair for order in orders for pair in pairwise(order))
    assert (len(places), len(set(places.values()))) == (n * n, 1)
    assert (len(successions), len(set(successions.values()))) == (n * (n - 1), 1)


def test_a_new_rater_takes_the_order_of_a_revoked_one(make_review, answer_all):
    review = make_review(models=["x", "y"])
    for name in "abc":
        answer_all(review, name, lambda case: True, steps=1)
    review.revoke("B ")
    answer_all(review, "d", lambda case: True, steps=1)
    assert review.answers["model"].tolist() == ["x", "y", "x", "y"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
def test_the_file_and_its_journal_are_private_and_hold_no_link(make_review, tmp_path):
    review = make_review()
    with store.connect(review.path):
        token = review.invite(1)["rater 1"].partition("#")[2]
        files = list(tmp_path.iterdir())
        assert len(files) == 3
        assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert len(token) == 64
    assert token.encode() not in review.path.read_bytes()
    assert bytes.fromhex(token) not in review.path.read_bytes()


def test_commits_wait_for_the_disk(make_review):
    with store.connect(make_review().path) as db:
        assert db.execute("PRAGMA synchronous").fetchone()[0] == 2


def test_a_review_is_never_replaced(make_review):
    make_review().invite(["Ann"])
    with pytest.raises(InputError, match="may hold answers"):
        make_review()


def test_a_newer_schema_and_other_files_are_refused(make_review, tmp_path):
    path = make_review().path
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {store.SCHEMA_VERSION + 1}")
    (tmp_path / "notes.txt").write_text("not a database, but long enough to have a header" * 5)
    (tmp_path / "empty.db").touch()
    for name, message in [
        ("review.db", "Upgrade clinaudit"),
        ("notes.txt", "not a database"),
        ("empty.db", "not a review"),
        ("absent.db", "There is no review"),
    ]:
        with pytest.raises(InputError, match=message):
            Review(tmp_path / name)


def test_inviting_is_all_or_nothing(make_review):
    review = make_review()
    review.invite(["Ann", "rater 1"])
    for who, options in [
        (["Bo", "ANN"], {}),
        (["Bo", ""], {}),
        (499, {}),
        (["Bo"], {"url": "review.example"}),
        (["Bo"], {"renew": True}),
    ]:
        with pytest.raises(InputError):
            review.invite(who, **options)
    assert list(review.invite(1, url="https://review.example/ward/")) == ["rater 2"]
    assert review.invite("Bo")["Bo"].startswith("https://review.example/ward/#")
    assert len(review.raters) == 4
