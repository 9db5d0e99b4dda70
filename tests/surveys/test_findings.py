"""What a survey concludes from synthetic answers whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from clinaudit.findings import derive
from clinaudit.surveys import survey


def answers(people, likings, scale="scs", seed=0):
    """Everybody rates every system, with a leaning of their own."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        [(f"p{n}", x) for n in range(people) for x in likings], columns=["zq", "app"]
    )
    liking = table["app"].map(likings) + np.repeat(rng.normal(0, 0.5, people), len(likings))
    ratings = np.round(liking.to_numpy()[:, None] + rng.normal(0, 0.6, (len(table), 10))).clip(1, 5)
    if scale == "sus":
        ratings[:, 1::2] = 6 - ratings[:, 1::2]
    return table.join(pd.DataFrame(ratings.astype(int), columns=range(1, 11)).add_prefix(scale))


def said(result):
    return {finding["code"]: finding for finding in result["findings"]}


def test_23_people_with_12_answers_each_are_23_people():
    table = answers(23, dict.fromkeys("abcdefghijkl", 3)).drop(columns="app")
    result = survey(table, scale="scs", respondent="zq")
    score = result["groups"]["all"]["score"]
    assert "23 people, in 276 responses, gave" in said(result)["scores"]["text"]
    assert (result["people"], score["n"], "averaged_responses" in said(result)) == (23, 23, True)
    means = table.set_index("zq").sum(axis=1).groupby("zq").mean() / 50
    # 2.074 is Student's t on 22 degrees of freedom.
    assert score["high"] - score["low"] == pytest.approx(2 * 2.074 * means.sem(), rel=0.15)


@pytest.mark.parametrize("kept", [1, 0.6], ids=["balanced", "uneven"])
def test_repeats_are_noticed_under_any_header(kept):
    table = answers(23, dict.fromkeys("abcdefghijkl", 3)).drop(columns="app")
    result = survey(table.sample(frac=kept, random_state=0), scale="scs")
    assert said(result)["repeated_respondents"]["subject"] == {"column": "zq"}
    assert "responses gave" in said(result)["scores"]["text"]
    assert "p22" not in result.to_json()


def test_different_people_who_share_ages_and_wards_raise_nothing():
    rng = np.random.default_rng(0)
    table = answers(120, {"a": 3}).assign(age=rng.integers(25, 60, 120), ward=[*"ABC"] * 40)
    assert list(said(survey(table, scale="scs"))) == ["scores", "assumed_coding"]
    assert "assumed_independent" in said(survey(table, scale="scs", by="ward"))


@pytest.mark.parametrize(("liking", "is_poor"), [(2.5, True), (4, False)])
def test_poor_usability(liking, is_poor):
    assert (
        "poor_usability" in said(survey(answers(20, {"a": liking}, "sus"), scale="sus"))
    ) == is_poor


def test_many_systems_are_ranked_and_none_is_dropped(tmp_path, open_report):
    names = [f"sepsis_gradient_boosting_2026_release_{n}_adults" for n in range(8)]
    likings = dict(zip(names, [3, 3, 1.5, 3, 3, 3, 4.5, 3], strict=True))
    result = survey(answers(14, likings, "sus"), scale="sus", by="app", respondent="zq")
    places = result.ranking
    assert places.iloc[[0, -1]].reset_index().values.tolist() == [
        [names[6], 1, 1, 1],
        [names[2], 8, 8, 8],
    ]
    assert places.loc[names[0], ["best", "worst"]].tolist() == [2, 7]
    assert said(result)["systems_differ"]["text"].startswith(f"Only “{names[6]}” could be first")
    page = open_report(result.save(tmp_path))
    assert all(name in page.inner_text(".findings") for name in names)


def test_like_systems_are_not_put_in_order():
    result = survey(answers(12, dict.fromkeys("abcd", 3)), scale="scs", by="app", respondent="zq")
    assert "do not settle that order" in said(result)["no_clear_difference"]["text"]
    assert set(result.ranking["best"]) == {1}


def test_a_stored_test_that_contradicts_its_interval_claims_nothing():
    data = survey(answers(12, {"a": 4, "b": 3}), scale="scs", by="app", respondent="zq").to_dict()
    assert said(data)["systems_differ"]["subject"] == {"higher": "a", "lower": "b"}
    del data["comparisons"][0]["difference_adjusted"]
    data["comparisons"][0]["difference"]["low"] = -0.01
    assert "disagree" in said({"findings": derive(data)})["no_clear_difference"]["text"]
