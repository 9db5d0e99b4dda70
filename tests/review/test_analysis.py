from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import ndtr
from sklearn.metrics import roc_auc_score
from statsmodels.stats.inter_rater import fleiss_kappa

from clinaudit.errors import InputError
from clinaudit.review import ReviewResult
from clinaudit.review.crossed import AnswerMatrix

tables = arrays(
    float, st.tuples(st.integers(1, 5), st.integers(1, 6)), elements=st.sampled_from([0, 1, np.nan])
)


def test_kappa_and_auc_match_other_libraries():
    rng = np.random.default_rng(0)
    scores = rng.integers(0, 6, 20) / 5
    rely = (rng.random((5, 20)) < 0.2 + 0.6 * scores).astype(float)
    answers = AnswerMatrix.of(rely, 0)
    counts = np.column_stack([rely.sum(0), 5 - rely.sum(0)])
    assert answers.agreement()[1]["value"] == pytest.approx(fleiss_kappa(counts))
    assert answers.tracking(scores)["value"] == pytest.approx(
        roc_auc_score(rely.ravel(), np.tile(scores, 5))
    )


@settings(max_examples=40)
@given(tables)
def test_any_pattern_of_gaps_gives_plain_counts_and_proper_intervals(rely):
    answers = AnswerMatrix.of(rely, 0)
    pairs = [a == b for case in rely.T for a, b in combinations(case[np.isfinite(case)], 2)]
    reliance, (agreement, kappa) = answers.reliance("none"), answers.agreement()
    assert (reliance["k"], reliance["n"]) == (np.nansum(rely), np.isfinite(rely).sum())
    assert agreement["value"] == (pytest.approx(np.mean(pairs)) if pairs else None)
    for e in (reliance, agreement, kappa, answers.tracking(np.arange(rely.shape[1]) / 2)):
        assert (
            e["reason"] if e["value"] is None else e["low"] - 1e-9 <= e["value"] <= e["high"] + 1e-9
        )
        assert e["value"] is None or e["low"] < e["high"]


@pytest.mark.parametrize(("rater_sd", "case_sd"), [(1, 0.2), (0.2, 1)])
def test_intervals_cover_the_truth_whether_raters_or_cases_differ(rater_sd, case_sd):
    rng = np.random.default_rng(0)
    truth, covered = ndtr(0.5 / np.sqrt(1 + rater_sd**2 + case_sd**2)), 0
    for seed in range(300):
        leaning = 0.5 + rng.normal(0, rater_sd, (6, 1)) + rng.normal(0, case_sd, 12)
        estimate = AnswerMatrix.of(
            (leaning > rng.normal(size=(6, 12))).astype(float), seed
        ).reliance("")
        covered += estimate["low"] <= truth <= estimate["high"]
    assert 0.93 <= covered / 300 < 1


def test_a_link_needs_more_cases_than_two_however_many_raters_agree():
    answers, scores = AnswerMatrix.of(np.tile([0.0, 0, 1, 1], (30, 1)), 0), np.arange(4.0)
    # Two of the six ways to choose the cases relied on are this extreme.
    assert answers.tracking_p(scores) == pytest.approx(2 / 6, abs=0.03)
    assert answers.tracking(scores)["low"] <= 0.5


@pytest.mark.parametrize(
    ("rely", "expected"),
    [
        (lambda case: case["correct"], {"reliance", "reliance_tracks_score"}),
        (lambda case: True, {"relies_on_errors"}),
        (lambda case: not case["correct"], {"relies_on_errors", "reliance_opposes_score"}),
        (lambda case: case.name % 2, {"reliance", "no_clear_link"}),
    ],
)
def test_findings_follow_the_answers(make_review, answer_all, rely, expected):
    review = make_review(size=16)
    for name in "ABCDE":
        answer_all(review, name, rely)
    codes = {finding["code"] for finding in review.analyse()["findings"]}
    assert codes == expected | {"participation", "rater_agreement", "scores"}


def test_eight_models_with_long_names_fit_a_phone(make_review, answer_all, tmp_path, open_report):
    names = [f"sepsis_gradient_boosting_2026_release_{n}_adults" for n in range(8)]
    review = make_review(models=names, size=2)
    for name in "AB":
        answer_all(review, name, lambda case: case["correct"])
    page = open_report(review.analyse().save(tmp_path))
    assert all(name in page.inner_text(".findings") for name in names)


@pytest.fixture
def rated(make_review, answer_all):
    """Two raters rely only on right predictions, and one on everything."""
    review = make_review(models=["<b>x</b>", "y"])
    liking = {"<b>x</b>": 5, "y": 3}.get
    answer_all(review, "Ann", lambda case: case["correct"], liking, comment="=1+1")
    answer_all(review, "Bo", lambda case: case["correct"], liking)
    answer_all(review, "Cy", lambda case: True)
    return review


def test_figures_by_hand(rated):
    result = rated.analyse()
    model = result["models"]["y"]
    shares = {
        key: (model[key]["k"], model[key]["n"]) for key in ("reliance", "on_wrong", "on_right")
    }
    assert shares == {"reliance": (8, 12), "on_wrong": (2, 6), "on_right": (6, 6)}
    assert model["cohort"]["reliance"]["value"] == pytest.approx(0.9 * 1 + 0.1 / 3)
    assert model["cohort"]["on_right"]["value"] == 1
    assert model["agreement"]["value"] == pytest.approx((3 + 1) / 6)
    assert model["kappa"]["value"] == pytest.approx((2 / 3 - 5 / 9) / (1 - 5 / 9))
    # Six of the eight yeses outscore every no; the other two are on the noes' own cases.
    assert model["tracking"]["similarity"]["value"] == pytest.approx((6 + 2 * 0.5) / 8)
    assert model["strata"]["common"]["kappa"]["reason"] == "every answer is the same"
    assert result.figures.loc[("y", "rare", "reliance"), "k"] == 2
    assert result.scs.loc[("y", "score"), "value"] == pytest.approx((0.6 + 0.6 + 0.8) / 3)
    assert result["comparisons"][0]["paired"]
    assert result["comparisons"][0]["difference"]["value"] == pytest.approx(0.8 / 3)
    assert rated.analyse().to_json() == result.to_json()


def test_leaving_out_a_rater_is_recorded(rated):
    rated.revoke("Cy")
    assert "revoked" in " ".join(rated.analyse()["warnings"])
    result = rated.analyse(without=["cy"])
    assert (result["models"]["y"]["on_wrong"]["k"], result["raters"]["excluded"]) == (0, 1)
    assert "left 1 rater out" in result.to_html()


def test_a_review_that_has_barely_begun(make_review, answer_all):
    review = make_review(models=["x", "y"])
    with pytest.raises(InputError, match="No rater has answered"):
        review.analyse()
    answer_all(review, "Ann", lambda case: True, steps=1)
    result = review.analyse()
    assert result["models"]["x"]["cohort"]["reliance"]["reason"] == "a stratum has no answer"
    assert result["models"]["x"]["kappa"]["reason"] == "no case has two raters"
    assert "No case of “y” has been rated yet" in result.to_html()


def test_the_report_names_no_rater_or_patient(cli, rated, tmp_path, open_report):
    run = cli("review", "report", rated.path, "--out", tmp_path)
    assert "on “y” in 33.3% (2 of 6" in run.stdout
    assert ReviewResult.load(tmp_path).summary() in run.stdout
    page = open_report(tmp_path / "report.html")
    assert "<b>x</b>" in page.inner_text("main")
    for private in ("Ann", "=1+1", "patient number", rated.cases["reference"][0]):
        assert private not in page.content() + (tmp_path / "results.json").read_text()
    assert not [
        v for v in Axe().run(page).response["violations"] if v["impact"] in ("serious", "critical")
    ]


def test_export_and_status(cli, cli_json, rated, tmp_path):
    cli("review", "export", rated.path, "--out", tmp_path)
    answers = pd.read_csv(tmp_path / "answers.csv")
    assert (len(answers), answers["rely"].sum(), answers["comment"][0]) == (24, 16, "'=1+1")
    assert set(pd.read_csv(tmp_path / "drawn.csv")["probability"].round(4)) == {0.0222, 0.2}
    options = ["--scale", "scs", "--by", "model", "--respondent", "rater"]
    surveyed = cli_json("survey", tmp_path / "scs.csv", *options)["groups"]["y"]["score"]
    assert surveyed == rated.analyse()["models"]["y"]["scs"]["score"]
    cli("review", "revoke", rated.path, "Bo")
    assert "Di: http://127.0.0.1:8000/#" in cli("review", "invite", rated.path, "Di").stdout
    status = cli("review", "status", rated.path).stdout
    for line in ("rare, 2 of 10", "Ann: 10 of 10 steps", "(link revoked)", "Di: 0 of 10 steps"):
        assert line in status
