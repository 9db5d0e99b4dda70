"""Trials of the study, of surveys and of clinicians' reviews."""

import warnings

import numpy as np
import pandas as pd

from clinaudit import text
from clinaudit.learning import study
from clinaudit.review.analysis import from_answers
from clinaudit.rules import parse_protocol
from clinaudit.surveys import survey

from . import serious, trial

PROTOCOLS = (
    "rules: [{if: a >= 2, then: 1}, {if: a < 0, then: 0}]",
    "ordered: true\nrules: [{if: a >= 2.2, then: 1}, {if: b >= 2.4, then: 1}]\notherwise: 0",
    "features: {c: {formula: a + b}}\nrules: [{if: c >= 3.4, then: 1}]\notherwise: 0",
    "scores:\n  points:\n    items:\n"
    "      - {name: A, feature: a, cuts: [1, 2], points: [0, 1, 2]}\n"
    "      - {name: B, feature: b, cuts: [1], points: [0, 1]}\n"
    "rules: [{if: points >= 3, then: 1}]\notherwise: 0",
)


def quietly(analysis, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return analysis(*arguments, **options)


def codes(result):
    return {finding["code"]: finding for finding in result["findings"]}


def rare_outcome(seed, rows=20_000):
    """About 2% are cases, and hardly anybody's risk reaches a half."""
    rng = np.random.default_rng(seed)
    a, b = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], rows).T
    logit = -4.6 + rng.uniform(0.7, 1) * a + 0.45 * b
    return pd.DataFrame({"a": a, "b": b, "ill": (rng.logistic(size=rows) < logit).astype(int)})


@trial(
    "`study`: a rare outcome on which α = 0 finds no case",
    "Not recommended; the costs shown are those of the α recommended",
)
def rare_study(seed):
    """Odd seeds also try weights that are large enough to find cases."""
    result = quietly(
        study,
        rare_outcome(seed),
        protocol=parse_protocol(f"format: 1\n{PROTOCOLS[seed // 2 % len(PROTOCOLS)]}"),
        truth="ill",
        alphas=[1.5, 60] if seed % 2 else [1.5],
        leaves=[],
        folds=3,
        repeats=1,
        estimator="logistic",
        random_state=seed,
    )
    alpha, found = result["recommendation"]["alpha"], codes(result)
    if not serious(result, "flags_nobody"):
        return False
    if alpha is None:
        return result["findings"][0]["code"] == "flags_nobody" and "weight_costs" not in found
    chosen = next(entry for entry in result["alphas"] if entry["alpha"] == alpha)["performance"]
    said = found["weight_gains"]["text"] + found["weight_costs"]["text"]
    return (
        chosen["sensitivity"]["value"] >= 0.1
        and found["weight_costs"]["subject"] == {"alpha": f"{alpha:g}"}
        and f"to {text.percent(chosen['specificity']['value'])} (" in said
    )


def two_systems(seed, gap=None):
    """2 to 40 people a system, paired or not; every third survey is full of ties."""
    rng = np.random.default_rng(seed)
    n, paired = int(rng.choice([2, 4, 6, 7, 8, 10, 12, 20, 40])), seed % 2
    noise = 0.1 if seed % 3 == 0 else 0.8
    gap = rng.choice([0, 0.3, 0.6, 1]) if gap is None else gap
    who = np.r_[np.arange(n), np.arange(n) + (0 if paired else n)]
    liking = rng.normal(3.2, noise, 2 * n)[who] + np.repeat([gap, 0], n)
    ratings = np.clip(np.round(liking[:, None] + rng.normal(0, noise, (2 * n, 10))), 1, 5)
    table = pd.DataFrame(ratings.astype(int), columns=range(1, 11)).add_prefix("scs_")
    table = table.assign(who=who, system=np.repeat(["a", "b"], n))
    return quietly(survey, table, scale="scs", by="system", respondent="who", random_state=seed)


@trial("`survey`: any two systems", "Test, interval and sentence agree", clean=True)
def survey_agrees(seed):
    result = two_systems(seed)
    [pair] = result["comparisons"]
    side, claim = text.side(pair["difference"]), codes(result).get("systems_differ")
    said = {"a": 1, "b": -1}[claim["subject"]["higher"]] if claim else 0
    return (pair["p"] < 0.05) == (side != 0) and said == side


@trial("`survey`: two systems that are liked alike", "No difference claimed", clean=True)
def survey_alike(seed):
    result = two_systems(seed, gap=0)
    return "systems_differ" not in codes(result) and not serious(result)


def reviewed(seed, raters, cases, rely):
    """A review of one model, a third of whose cases are wrong. `rely(rng, cases)` answers."""
    rng = np.random.default_rng(seed)
    drawn = pd.DataFrame({"case": range(cases), "model": "model", "stratum": "all cases"})
    drawn = drawn.assign(population=1000, probability=cases / 1000)
    drawn = drawn.assign(correct=np.arange(cases) % 3 > 0, similarity=rng.random(cases).round(1))
    names = [f"rater {number}" for number in range(raters)]
    answers = pd.concat(
        drawn[["case", "model"]].assign(rater=name, step=drawn.index + 1, rely=rely(rng, drawn))
        for name in names
    )
    ratings = pd.DataFrame(rng.integers(1, 6, (raters, 10)), columns=range(1, 11))
    ratings = ratings.add_prefix("scs_").assign(score=ratings.sum(axis=1) / 50)
    progress = pd.DataFrame({"rater": names, "answered": cases + 1, "steps": cases + 1})
    settings = {"source": "audit", "sampling_seed": seed, "scores": ["similarity"]}
    return quietly(
        from_answers,
        settings | {"provenance": {}, "cautions": []},
        drawn,
        answers,
        ratings.assign(rater=names, model="model"),
        progress.assign(revoked=False),
        excluded=0,
        seed=seed,
    )


@trial(
    "`review`: answers at random, from 1 to 10 raters on 5 to 24 cases",
    "No link claimed",
    clean=True,
)
def random_answers(seed):
    raters, cases = 1 + seed % 10, 5 + seed // 10 % 20
    result = reviewed(seed, raters, cases, lambda rng, drawn: rng.random(len(drawn)) < 0.5)
    return "reliance_tracks_score" not in codes(result) and not serious(result)


@trial("`review`: 8 raters who follow the similarity on 24 cases", "The link is claimed")
def answers_follow_the_score(seed):
    def rely(rng, drawn):
        return rng.random(len(drawn)) < 0.1 + 0.8 * drawn["similarity"]

    return "reliance_tracks_score" in codes(reviewed(seed, 8, 24, rely))
