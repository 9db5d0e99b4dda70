"""What the raters' answers show."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from sqlite3 import Connection
from typing import Any

import numpy as np
import pandas as pd

from clinaudit._typing import Floats, Mask
from clinaudit.errors import InputError, option
from clinaudit.results import Result, estimates_table
from clinaudit.results.review import (
    CaseFigures,
    Provenance,
    Reliance,
    ReviewData,
    ReviewedModel,
    ReviewStratum,
)
from clinaudit.review import records, store
from clinaudit.review.crossed import AnswerMatrix
from clinaudit.review.raters import find, names
from clinaudit.stats import Estimate, undefined
from clinaudit.surveys.scales import SCS
from clinaudit.surveys.statistics import SMALL_SAMPLE, compare, describe

_FIGURES = ("reliance", "on_wrong", "on_right", "agreement", "kappa")


class ReviewResult(Result[ReviewData]):
    """What `Review.analyse` found. It names no rater and no patient.

    Under ``result["models"][name]``, and again under its ``["strata"][stratum]``:

    - ``reliance``: the share of answers that would rely on the prediction; ``on_wrong`` and
      ``on_right`` are the same where it was wrong and right.
    - ``agreement``: the share of pairs of raters who answer a case alike; ``kappa`` (Fleiss)
      is 0 at chance and 1 when all agree, and undefined if every answer is the same.
    - ``tracking.SCORE``: the chance that a case which is relied on has the higher score; 0.5
      if the score does not track the answers.

    ``cohort`` has the three shares of reliance weighted back from the strata to all cases, and
    ``scs`` is described as a survey's group is.
    """

    KIND = "review"

    @property
    def scs(self) -> pd.DataFrame:
        """Each model's mean and median SCS score, and Cronbach's alpha."""
        rows = {
            (name, figure): model["scs"][figure]
            for name, model in self["models"].items()
            for figure in ("score", "median", "alpha")
        }
        return estimates_table(rows, ["model", "figure"])

    @property
    def figures(self) -> pd.DataFrame:
        """Reliance, agreement and tracking, by model and stratum (``"all"`` for every case)."""
        rows: dict[tuple[str, str, str], Estimate] = {}
        for name, model in self["models"].items():
            for stratum, part in {"all": model, **model["strata"]}.items():
                rows |= {(name, stratum, figure): part[figure] for figure in _FIGURES}
                rows |= {(name, stratum, f"tracking_{s}"): e for s, e in part["tracking"].items()}
        return estimates_table(rows, ["model", "stratum", "figure"])


def analyse(db: Connection, without: Collection[str], seed: int) -> ReviewResult:
    """The figures of every model, leaving out the raters named in `without`."""
    excluded = {find(db, name) for name in without}
    without = [name for name, rater in names(db).items() if rater in excluded]
    settings, cases = store.settings(db), records.cases(db)
    answers, ratings, raters = (
        table[~table["rater"].isin(without)]
        for table in (records.answers(db), records.ratings(db), records.progress(db))
    )
    hindsight = int(answers["hindsight"].sum() + ratings["hindsight"].sum())
    answers, ratings = (table.drop(columns=records.HISTORY) for table in (answers, ratings))
    options = {"excluded": len(without), "hindsight": hindsight, "seed": seed}
    return from_answers(settings, cases, answers, ratings, raters, **options)


def from_answers(
    settings: Mapping[str, Any],
    cases: pd.DataFrame,
    answers: pd.DataFrame,
    ratings: pd.DataFrame,
    raters: pd.DataFrame,
    *,
    excluded: int,
    seed: int,
    hindsight: int = 0,
) -> ReviewResult:
    """The result from a review's settings and its tables, as `records` gives them."""
    if answers.empty:
        raise InputError("No rater has answered yet, so there is nothing to analyse.")
    rely = answers.pivot(index="rater", columns="case", values="rely")
    models: dict[str, ReviewedModel] = {}
    scores, openings = {}, answers.sort_values("step").drop_duplicates("rater")
    for name, own in cases.groupby("model", sort=False):
        rated = ratings[ratings["model"] == name]
        scores[str(name)] = rated.set_index("rater")["score"]
        table = AnswerMatrix.of(rely.reindex(columns=own["case"]).to_numpy(float), seed)
        strata, cohort = _by_stratum(table, own, settings["scores"])
        models[str(name)] = {
            "scs": describe(rated[records.RATINGS].to_numpy(float), SCS, seed),
            "shown_first": (openings["model"] == name).sum(),
            **_figures(table, own, np.ones(len(own), bool), settings["scores"]),
            "tracking_p": {x: table.tracking_p(own[x].to_numpy(float)) for x in settings["scores"]},
            "cohort": cohort,
            "strata": strata,
        }
    counts = {
        "invited": len(raters),
        "started": int((raters["answered"] > 0).sum()),
        "finished": int((raters["answered"] == raters["steps"]).sum()),
        "revoked": int((raters["revoked"] & (raters["answered"] > 0)).sum()),
        "excluded": excluded,
    }
    contents = (answers.to_csv() + ratings.to_csv()).encode()
    provenance: Provenance = settings["provenance"]
    figures: ReviewData = {
        "seed": seed,
        "source": settings["source"],
        "sampling_seed": settings["sampling_seed"],
        "scores": settings["scores"],
        **provenance,
        "answers_sha256": hashlib.sha256(contents).hexdigest(),
        "raters": counts,
        "closed": bool(settings.get("closed_at")),
        "changed_with_hindsight": hindsight,
        "models": models,
        "comparisons": compare(scores, SCS, seed),
    }
    cautions = [*settings["cautions"], *_cautions(counts, models, hindsight)]
    return ReviewResult._build(figures, cautions=cautions)


def _by_stratum(
    answers: AnswerMatrix, cases: pd.DataFrame, scores: list[str]
) -> tuple[dict[str, ReviewStratum], Reliance]:
    """Each stratum's figures, and reliance with each stratum weighted by its population."""
    strata: dict[str, ReviewStratum] = {}
    weights = np.zeros(len(cases))
    for name, drawn in cases.groupby("stratum", sort=False):
        inside = (cases["stratum"] == name).to_numpy()
        own = answers.on_cases(inside)
        strata[name] = {
            "population": drawn["population"].iloc[0],
            "probability": drawn["probability"].iloc[0],
            **_figures(own, cases, inside, scores),
        }
        # With every case answered by every rater, this is proportional to 1 / probability.
        weights[inside] = drawn["population"].iloc[0] / (own.answered.sum() or np.nan)
    if np.isfinite(weights).all():
        return strata, _reliance(answers, cases, weights)
    unknown = undefined("a stratum has no answer")
    return strata, Reliance(reliance=unknown, on_wrong=unknown, on_right=unknown)


def _figures(
    answers: AnswerMatrix, cases: pd.DataFrame, inside: Mask, scores: list[str]
) -> CaseFigures:
    agreement, kappa = answers.agreement()
    return {
        "raters": len(answers.answered),
        "cases": int(inside.sum()),
        "wrong_cases": int((inside & _correct_is(cases, 0)).sum()),
        **_reliance(answers, cases),
        "agreement": agreement,
        "kappa": kappa,
        "tracking": {name: answers.tracking(cases[name].to_numpy(float)) for name in scores},
    }


def _reliance(
    answers: AnswerMatrix, cases: pd.DataFrame, weights: Floats | None = None
) -> Reliance:
    def where(correct: int, kind: str) -> Estimate:
        known = cases["correct"].notna().any()
        reason = f"no {kind} prediction was rated" if known else "the true outcomes are not known"
        return answers.on_cases(_correct_is(cases, correct)).reliance(reason, weights)

    overall = answers.reliance("no answers", weights)
    return Reliance(reliance=overall, on_wrong=where(0, "wrong"), on_right=where(1, "right"))


def _correct_is(cases: pd.DataFrame, correct: int) -> Mask:
    return cases["correct"].eq(correct).to_numpy(bool, na_value=False)


def _cautions(
    raters: Mapping[str, int], models: Mapping[str, ReviewedModel], hindsight: int
) -> Iterator[str]:
    if raters["started"] == 1:
        yield "One person answered. The intervals of reliance say nothing about other people."
    elif raters["finished"] < SMALL_SAMPLE:
        yield (
            f"The sample is small: fewer than {SMALL_SAMPLE} people finished. Expect other people "
            "to answer differently, and read the intervals before the values."
        )
    if unfinished := raters["started"] - raters["finished"]:
        yield f"Raters who have not finished: {unfinished}. Their answers so far are included."
    if raters["revoked"]:
        yield (
            f"Raters whose links were revoked: {raters['revoked']}. Their answers are included; "
            f"{option('without')} leaves them out."
        )
    if hindsight:
        yield (
            f"Answers that were changed after the rater had gone on to a later model: {hindsight}. "
            "They count as changed, so what the later model showed may have swayed them."
        )
    first = [model["shown_first"] for model in models.values()]
    if max(first) - min(first) > 1:
        yield (
            "The order of the models is not balanced among those who answered, so tiredness or "
            "practice may favour one."
        )
